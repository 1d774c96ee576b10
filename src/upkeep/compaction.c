/*
 * compaction.c
 *		Planning a compaction from the manifests alone.
 *
 * A data file is a candidate if it is small, or if a delete file may apply to it.  A partition is
 * rewritten if it has two candidates, or one with deletes.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "base/bytes_map.h"
#include "commit/file_set.h"
#include "exec/file_plan.h"
#include "storage/path.h"
#include "upkeep/compaction.h"

#define SMALL_SHARE_OF_TARGET 0.75

/* The files of a partition, or for equality deletes without one, of the table. */
typedef struct Scope
{
	int64 deletes_below;  /* data files with a lower sequence number may have deletes */
	int64 oldest_staying; /* the least sequence number of a data file that is not rewritten */
	List *candidates;
	bool has_deletes; /* one of those */
} Scope;

typedef struct Candidate
{
	int64 size;
	int batch; /* or -1 */
} Candidate;

/* The data files of one name, which some delete file names.  Writers spell folders differently. */
typedef struct Named
{
	bool one_stays;
} Named;

struct Compaction
{
	MemoryContext context;
	CompactionGoal goal;
	Scope table;
	BytesMap *scopes; /* by partition key */
	List *scope_list;
	BytesMap *candidates; /* by path */
	BytesMap *named;	  /* by the last part of the path */
	CompactionSize size;
	int64 batch_bytes;
};

static const Scope empty_scope = {.deletes_below = PG_INT64_MIN, .oldest_staying = PG_INT64_MAX};

/* The key is allocated in the current memory context, and a new scope in the compaction's. */
static Scope *
scope_of(const Compaction *constant, const ContentFile *file, const IcePartitionSpec *spec)
{
	Compaction *compaction = unconstify(Compaction *, constant);
	StringInfoData key;
	void **scope;

	if (file->content == CONTENT_EQUALITY_DELETES && partition_spec_is_unpartitioned(spec))
		return &compaction->table;
	initStringInfo(&key);
	content_file_append_partition_key(&key, file, spec);
	scope = bytes_map_slot(compaction->scopes, bytes_make(key.data, key.len));
	if (*scope == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(compaction->context);

		*scope = memcpy(palloc(sizeof(Scope)), &empty_scope, sizeof(Scope));
		compaction->scope_list = lappend(compaction->scope_list, *scope);
		MemoryContextSwitchTo(caller);
	}
	return *scope;
}

static Bytes
last_name(Bytes path)
{
	return bytes_of_string(path_last_name(pnstrdup((const char *) path.data, path.length)));
}

/* Position deletes also apply to the data files of their own commit. */
static int64
applies_below(const ContentFile *deletes)
{
	return deletes->data_sequence_number + (deletes->content == CONTENT_POSITION_DELETES &&
											deletes->data_sequence_number < PG_INT64_MAX);
}

static void
note_delete_file(void *arg, const ContentFile *file, const IcePartitionSpec *spec)
{
	Compaction *compaction = arg;
	Bytes target = delete_file_target(file);

	if (target.data != NULL)
	{
		void **named = bytes_map_slot(compaction->named, last_name(target));

		if (*named == NULL)
			*named = MemoryContextAllocZero(compaction->context, sizeof(Named));
	}
	else
	{
		Scope *scope = scope_of(compaction, file, spec);

		scope->deletes_below = Max(scope->deletes_below, applies_below(file));
	}
}

static void
note_candidate(void *arg, const ContentFile *file, const IcePartitionSpec *spec)
{
	Compaction *compaction = arg;
	Bytes path = bytes_of_string(file->path);
	Scope *scope = scope_of(compaction, file, spec);
	bool has_deletes =
		file->data_sequence_number < Max(scope->deletes_below, compaction->table.deletes_below) ||
		bytes_map_get(compaction->named, last_name(path)) != NULL;
	MemoryContext caller;
	Candidate *candidate;

	if (!has_deletes &&
		(double) file->file_size >= (double) compaction->goal.target_size * SMALL_SHARE_OF_TARGET)
		return;
	caller = MemoryContextSwitchTo(compaction->context);
	candidate = palloc(sizeof(Candidate));
	*candidate = (Candidate){Min(Max(file->file_size, 0), PG_UINT32_MAX), -1};
	*bytes_map_slot(compaction->candidates, path) = candidate;
	scope->candidates = lappend(scope->candidates, candidate);
	scope->has_deletes |= has_deletes;
	MemoryContextSwitchTo(caller);
}

static void
choose_files(Compaction *compaction, const Scope *scope)
{
	CompactionSize *size = &compaction->size;
	ListCell *cell;

	if (!scope->has_deletes && list_length(scope->candidates) < 2)
		return;
	foreach (cell, scope->candidates)
	{
		Candidate *candidate = lfirst(cell);

		if (size->batches == 0 || compaction->batch_bytes >= compaction->goal.batch_size)
		{
			size->batches++;
			compaction->batch_bytes = 0;
		}
		candidate->batch = size->batches - 1;
		compaction->batch_bytes += candidate->size;
		size->bytes += candidate->size;
		size->files++;
	}
}

static int
batch_of(const Compaction *compaction, Bytes path)
{
	const Candidate *candidate = bytes_map_get(compaction->candidates, path);

	return candidate != NULL ? candidate->batch : -1;
}

static void
note_if_staying(void *arg, const ContentFile *file, const IcePartitionSpec *spec)
{
	Compaction *compaction = arg;
	Bytes path = bytes_of_string(file->path);
	Named *named = bytes_map_get(compaction->named, last_name(path));
	Scope *scopes[] = {scope_of(compaction, file, spec), &compaction->table};

	if (batch_of(compaction, path) >= 0)
		return;
	if (named != NULL)
		named->one_stays = true;
	for (size_t i = 0; i < lengthof(scopes); i++)
		scopes[i]->oldest_staying = Min(scopes[i]->oldest_staying, file->data_sequence_number);
}

Compaction *
compaction_plan(const TableVersion *version, CompactionGoal goal)
{
	Compaction *compaction = palloc(sizeof(Compaction));
	const Predicate *all = predicate_constant(true);
	ListCell *cell;

	*compaction = (Compaction){.context = CurrentMemoryContext,
							   .goal = goal,
							   .table = empty_scope,
							   .scopes = bytes_map_create(),
							   .candidates = bytes_map_create(),
							   .named = bytes_map_create()};
	file_plan_visit(version, all, true, note_delete_file, compaction);
	file_plan_visit(version, goal.filter, false, note_candidate, compaction);
	foreach (cell, compaction->scope_list)
		choose_files(compaction, lfirst(cell));
	file_plan_visit(version, all, false, note_if_staying, compaction);
	return compaction;
}

CompactionSize
compaction_size(const Compaction *compaction)
{
	return compaction->size;
}

bool
compaction_batch_has(const Compaction *compaction, int batch, const char *path)
{
	return batch_of(compaction, bytes_of_string(path)) == batch;
}

bool
compaction_leaves_unused(const Compaction *compaction, const ContentFile *deletes,
						 const IcePartitionSpec *spec)
{
	Bytes target = delete_file_target(deletes);

	if (target.data == NULL)
		return scope_of(compaction, deletes, spec)->oldest_staying >= applies_below(deletes);
	return batch_of(compaction, target) < 0 &&
		   !((Named *) bytes_map_get(compaction->named, last_name(target)))->one_stays;
}
