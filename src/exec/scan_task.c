/*
 * scan_task.c
 *		Turning planned files into tasks, and gathering the delete files that go with them.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "exec/scan_task.h"
#include "options/settings.h"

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

static ScanTask *
task_create(const TaskQueue *queue, const ContentFile *entry, const IcePartitionSpec *spec)
{
	MemoryContext context =
		AllocSetContextCreate(queue->context, "iceberg_fdw data file", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	ScanTask *task = palloc0(sizeof(ScanTask));

	task->context = context;
	scan_file_init(&task->file, entry, spec);
	task->snapshot_id = entry->snapshot_id;
	task->first_row_id = entry->first_row_id;
	if (queue->needs_partition_json)
	{
		StringInfoData json;

		initStringInfo(&json);
		content_file_append_partition_json(&json, entry, spec);
		task->partition_json = bytes_make(json.data, json.len);
	}
	task->source = storage_open_file(queue->store.state->storage, task->file.path, task->file.size);
	storage_warm_file(task->source);
	MemoryContextSwitchTo(caller);
	return task;
}

static void
plan_one_more(TaskQueue *queue)
{
	const IcePartitionSpec *spec;
	ContentFile entry;
	ScanTask *task;

	if (!file_plan_next(queue->plan, &entry, &spec))
	{
		queue->plan = NULL;
		return;
	}
	task = task_create(queue, &entry, spec);
	queue->waiting = lappend(queue->waiting, task);
	if (queue->store.context == NULL)
		gather_delete_files(queue);
	if (queue->position_deletes != NULL)
		position_deletes_warm(queue->position_deletes, &task->file);
}

ScanTask *
task_queue_take(TaskQueue *queue)
{
	MemoryContext caller = MemoryContextSwitchTo(queue->context);
	ScanTask *task = NULL;

	while (queue->plan != NULL && list_length(queue->waiting) <= queue->lookahead)
		plan_one_more(queue);
	if (queue->waiting != NIL)
	{
		task = linitial(queue->waiting);
		queue->waiting = list_delete_first(queue->waiting);
	}

	/* The look-ahead grows only as files are finished, so that a LIMIT fetches little in vain. */
	queue->lookahead = Min(queue->lookahead * 4 + 3, ice_settings.max_concurrent_requests);
	MemoryContextSwitchTo(caller);
	return task;
}
