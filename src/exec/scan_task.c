/*
 * scan_task.c
 *		Turning planned files into tasks, and gathering the delete files that go with them.
 */
#include "postgres.h"

#include "optimizer/paths.h"
#include "utils/memutils.h"

#include "exec/scan_task.h"
#include "options/settings.h"

/* How many of the most promising files are read first for each of an advisor's goals. */
#define FAVORITES_PER_GOAL 8

/* A parallel scan claims no more than this ahead of need, so that its processes end together. */
#define MAX_BYTES_CLAIMED_AHEAD ((int64) 1024 * 1024)

#define MAX_PARTS_PER_FILE (1 << FILE_POSITION_SPARE_BITS)
#define MAX_PARTS_WITHOUT_OFFSETS 16

TaskQueue *
task_queue_create(const ScanSpec *spec)
{
	TaskQueue *queue = palloc0(sizeof(TaskQueue));

	queue->context = CurrentMemoryContext;
	queue->spec = spec;
	queue->plan = file_plan_begin(&spec->version, spec->predicate, false, &spec->counters->data);
	queue->store.state = spec->version.state;
	queue->store.name_mapping = table_metadata_name_mapping(spec->version.state->metadata);
	queue->store.files_read = &spec->counters->delete_files_read;
	queue->facts = (FileFacts){&queue->entry, NULL, queue->store.name_mapping};
	if (spec->advisor != NULL)
		queue->summary = palloc(file_summary_size(spec->advisor));
	for (int i = 0; i < spec->columns->count; i++)
		queue->needs_partition_json |=
			spec->columns->columns[i].metadata == METADATA_COLUMN_PARTITION;
	return queue;
}

static void
add_delete_file(TaskQueue *queue, const ContentFile *entry, const IcePartitionSpec *spec)
{
	MemoryContext caller = MemoryContextSwitchTo(queue->store.context);

	delete_store_reserve(&queue->store, 0);
	queue->spec->counters->rows_examined += Min(Max(entry->record_count, 0), PG_INT32_MAX);
	if (entry->content == CONTENT_EQUALITY_DELETES)
	{
		if (queue->equality_deletes == NULL)
			queue->equality_deletes = equality_deletes_create(&queue->store);
		equality_deletes_add(queue->equality_deletes, entry, spec);
	}
	else
	{
		if (queue->position_deletes == NULL)
			queue->position_deletes = position_deletes_create(&queue->store);
		position_deletes_add(queue->position_deletes, entry, spec);
	}
	MemoryContextSwitchTo(caller);
}

static void
gather_delete_files(TaskQueue *queue)
{
	const ScanSpec *scan = queue->spec;
	FilePlan *plan =
		file_plan_begin(&scan->version, scan->predicate, true, &scan->counters->deletes);
	const IcePartitionSpec *spec;
	ContentFile entry;

	queue->store.context =
		AllocSetContextCreate(queue->context, "iceberg_fdw deletes", ALLOCSET_START_SMALL_SIZES);
	while (file_plan_next(plan, &entry, &spec))
		add_delete_file(queue, &entry, spec);
}

/* A task for the queue's current entry. */
static ScanTask *
task_create(const TaskQueue *queue, const FilePlan *plan)
{
	MemoryContext context =
		AllocSetContextCreate(queue->context, "iceberg_fdw data file", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	ScanTask *task = palloc0(sizeof(ScanTask));

	task->context = context;
	task->position = file_plan_position(plan);
	task->part_count = 1;
	scan_file_init(&task->file, &queue->entry, queue->facts.spec);
	task->snapshot_id = queue->entry.snapshot_id;
	task->first_row_id = queue->entry.first_row_id;
	if (queue->needs_partition_json)
	{
		StringInfoData json;

		initStringInfo(&json);
		content_file_append_partition_json(&json, &queue->entry, queue->facts.spec);
		task->partition_json = bytes_make(json.data, json.len);
	}
	if (queue->summary != NULL)
	{
		size_t size = file_summary_size(queue->spec->advisor);

		task->summary = memcpy(palloc(size), queue->summary, size);
	}
	MemoryContextSwitchTo(caller);
	return task;
}

static void
task_enqueue(TaskQueue *queue, ScanTask *task)
{
	MemoryContext caller = MemoryContextSwitchTo(task->context);

	task->source = scan_file_open(&task->file, queue->store.state);
	storage_warm_file(task->source);
	if (queue->position_deletes != NULL)
		position_deletes_warm(queue->position_deletes, &task->file);
	MemoryContextSwitchTo(caller);
	queue->waiting = lappend(queue->waiting, task);
	queue->bytes_waiting += task->file.size / task->part_count;
}

/* Makes the plan's next file the queue's current entry. */
static bool
next_entry(TaskQueue *queue, FilePlan *plan)
{
	const ScanSpec *scan = queue->spec;

	if (!file_plan_next(plan, &queue->entry, &queue->facts.spec))
		return false;
	if (queue->store.context == NULL)
		gather_delete_files(queue);
	if (scan->advisor != NULL)
		file_summary_fill(queue->summary, scan->advisor, &queue->facts, scan->predicate);
	return true;
}

static bool
has_delete_files(const TaskQueue *queue)
{
	return queue->position_deletes != NULL || queue->equality_deletes != NULL;
}

static bool
advisor_settles(TaskQueue *queue, const FileSummary *summary)
{
	const ScanAdvisor *advisor = queue->spec->advisor;

	if (advisor == NULL || !advisor->settle(advisor->arg, summary))
		return false;
	queue->spec->counters->files_settled++;
	return true;
}

/* Queues the task, unless the advisor can do without it. */
static void
task_offer(TaskQueue *queue, ScanTask *task)
{
	if (queue->spec->advisor != NULL)
	{
		if ((queue->position_deletes != NULL &&
			 position_deletes_may_apply(queue->position_deletes, &task->file)) ||
			(queue->equality_deletes != NULL &&
			 equality_deletes_may_apply(queue->equality_deletes, &task->file)))
			task->summary->all_rows_count = false;
		if (advisor_settles(queue, task->summary))
		{
			MemoryContextDelete(task->context);
			return;
		}
	}
	task_enqueue(queue, task);
}

/* Keeps `best` the most promising tasks for one goal, in descending order. */
static List *
rank_entry(TaskQueue *queue, const FilePlan *plan, int goal_index, List *best)
{
	const ScanGoal *goal = &queue->spec->advisor->goals[goal_index];
	int128 promise = goal_promise(goal, &queue->summary->goal_stats[goal_index]);
	int place = list_length(best);

	while (place > 0 && promise > goal_promise(goal, &((ScanTask *) list_nth(best, place - 1))
														  ->summary->goal_stats[goal_index]))
		place--;
	if (place < FAVORITES_PER_GOAL)
		best = list_insert_nth(best, place, task_create(queue, plan));
	if (list_length(best) > FAVORITES_PER_GOAL)
	{
		MemoryContextDelete(((ScanTask *) llast(best))->context);
		best = list_delete_last(best);
	}
	return best;
}

static bool
is_favorite(const TaskQueue *queue, uint64 position)
{
	for (int i = 0; i < queue->favorite_count; i++)
	{
		if (queue->favorite_positions[i] == position)
			return true;
	}
	return false;
}

/* A pass over the manifests of its own, so that memory does not grow with the table. */
static void
choose_favorites(TaskQueue *queue)
{
	const ScanSpec *scan = queue->spec;
	int goal_count = scan->advisor->goal_count;
	PruneCounters ignored = {0};
	FilePlan *plan = file_plan_begin(&scan->version, scan->predicate, false, &ignored);
	List **best = palloc0(sizeof(List *) * goal_count);

	while (next_entry(queue, plan))
	{
		for (int goal = 0; goal < goal_count; goal++)
			best[goal] = rank_entry(queue, plan, goal, best[goal]);
	}
	queue->favorite_positions = palloc(sizeof(uint64) * goal_count * FAVORITES_PER_GOAL);
	for (int i = 0; i < goal_count * FAVORITES_PER_GOAL; i++)
	{
		const List *ranking = best[i % goal_count];
		ScanTask *task =
			i / goal_count < list_length(ranking) ? list_nth(ranking, i / goal_count) : NULL;

		if (task != NULL && !is_favorite(queue, task->position))
		{
			queue->favorite_positions[queue->favorite_count++] = task->position;
			queue->favorites = lappend(queue->favorites, task);
		}
	}
}

/* A large file is shared out by row groups.  The setting counts blocks of a heap. */
static int
count_parts(const ContentFile *file)
{
	int groups = content_file_layout(file).split_offset_count;
	int64 parts = file->file_size / Max((int64) min_parallel_table_scan_size * BLCKSZ / 2, 1);

	if (file->format == FORMAT_AVRO)
		return 1;
	parts = Min(parts, groups > 0 ? groups : MAX_PARTS_WITHOUT_OFFSETS);
	return (int) Min(Max(parts, 1), MAX_PARTS_PER_FILE);
}

/*
 * All processes walk the same files in the same order, and each part goes to the first that
 * comes to it.  A file that one of them prunes has no rows for any, so they need not agree.
 */
static bool
claim(pg_atomic_uint64 *cursor, uint64 position)
{
	uint64 unclaimed = pg_atomic_read_u64(cursor);

	while (unclaimed <= position)
	{
		if (pg_atomic_compare_exchange_u64(cursor, &unclaimed, position + 1))
			return true;
	}
	return false;
}

static void
plan_one_more(TaskQueue *queue)
{
	pg_atomic_uint64 *cursor = queue->spec->shared_cursor;
	const GroupChooser *chooser = queue->spec->chooser;
	ScanTask *task;
	int part;

	if (queue->next_part == queue->part_count)
	{
		if (!next_entry(queue, queue->plan))
		{
			queue->plan = NULL;
			return;
		}
		queue->next_part = 0;
		queue->part_count =
			cursor != NULL && queue->summary == NULL ? count_parts(&queue->entry) : 1;
		if (chooser != NULL)
			queue->part_count = file_group_count(&queue->entry);
	}
	part = queue->next_part++;
	if (chooser != NULL &&
		!chooser->choose(chooser->arg, (double) queue->entry.record_count / queue->part_count))
		return;
	if (is_favorite(queue, file_plan_position(queue->plan)) ||
		(cursor != NULL && !claim(cursor, file_plan_position(queue->plan) + part)))
		return;

	/* Without deletes to look up, a file that is settled costs no task. */
	if (!has_delete_files(queue) && advisor_settles(queue, queue->summary))
		return;
	task = task_create(queue, queue->plan);
	task->part = part;
	task->part_count = queue->part_count;
	if (has_delete_files(queue))
		task_offer(queue, task);
	else
		task_enqueue(queue, task);
}

static bool
wants_more(const TaskQueue *queue)
{
	if (queue->waiting == NIL)
		return true;
	return list_length(queue->waiting) <= queue->lookahead &&
		   (queue->spec->shared_cursor == NULL || queue->bytes_waiting < MAX_BYTES_CLAIMED_AHEAD);
}

static void
fill(TaskQueue *queue)
{
	const ScanAdvisor *advisor = queue->spec->advisor;

	if (advisor != NULL && advisor->goal_count > 0 && queue->favorite_positions == NULL)
		choose_favorites(queue);

	/* Favorites go one by one, since each may make the rest needless. */
	while (queue->favorites != NIL)
	{
		task_offer(queue, linitial(queue->favorites));
		queue->favorites = list_delete_first(queue->favorites);
		if (queue->waiting != NIL)
			return;
	}
	while (queue->plan != NULL && wants_more(queue))
		plan_one_more(queue);

	/* The look-ahead grows only as files are finished, so that a LIMIT fetches little in vain. */
	queue->lookahead = Min(queue->lookahead * 4 + 3, ice_settings.max_concurrent_requests);
}

ScanTask *
task_queue_take(TaskQueue *queue)
{
	MemoryContext caller = MemoryContextSwitchTo(queue->context);
	ScanTask *task = NULL;

	fill(queue);
	if (queue->waiting != NIL)
	{
		task = linitial(queue->waiting);
		queue->waiting = list_delete_first(queue->waiting);
		queue->bytes_waiting -= task->file.size / task->part_count;
	}
	MemoryContextSwitchTo(caller);
	return task;
}
