/*
 * removal.c
 *		Deleting files, or naming them in a dry run.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "commit/write.h"
#include "evidence/progress.h"
#include "exec/datum.h"
#include "upkeep/removal.h"

#define MAX_FILES_SHOWN 100
#define FILES_PER_STEP 500

const TableState *
removal_load_state(const IceTable *table)
{
	const TableState *state = resolve_latest(table);

	table_refuse_own_writes(table, state);
	if (!table_property_bool(state->metadata, "gc.enabled", true))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot delete files of foreign table \"%s\"", table->name),
				errdetail("Its property \"gc.enabled\" is false: other tables may use them."));
	return state;
}

CommitTarget
removal_target(const IceTable *table, const TableState *state, Retention retention)
{
	return retention.is_dry_run ? (CommitTarget){table, state->storage}
								: commit_target_open(table, state);
}

/* No state that the transaction can see is older than its start. */
int64
removal_cutoff(int64 age_ms)
{
	return GetCurrentTransactionStartTimestamp() / 1000 +
		   (int64) EPOCH_DIFFERENCE_DAYS * SECS_PER_DAY * 1000 - age_ms;
}

List *
removal_filter(const List *paths, const References *references)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw path", ALLOCSET_DEFAULT_SIZES);
	List *kept = NIL;
	ListCell *cell;

	foreach (cell, paths)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		bool is_referenced = references_have(references, lfirst(cell));

		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
		if (!is_referenced)
			kept = lappend(kept, lfirst(cell));
		CHECK_FOR_INTERRUPTS();
	}
	MemoryContextDelete(scratch);
	return kept;
}

void
removal_show(const List *paths)
{
	ListCell *cell;

	foreach (cell, paths)
		ereport(foreach_current_index(cell) < MAX_FILES_SHOWN ? NOTICE : DEBUG1,
				errmsg("would delete \"%s\"", string_for_message(lfirst(cell))));
	if (list_length(paths) > MAX_FILES_SHOWN)
		ereport(NOTICE, errmsg("and %d more", list_length(paths) - MAX_FILES_SHOWN),
				errhint("To see all, set client_min_messages to debug1."));
}

void
removal_run(Storage *storage, const List *paths)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw removal", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	TimestampTz reported_at = 0;

	for (int done = 0; done < list_length(paths);)
	{
		List *step = NIL;

		if (progress_is_due(&reported_at))
			ereport(NOTICE, errmsg("deleted %d of %d files", done, list_length(paths)));
		while (done < list_length(paths) && list_length(step) < FILES_PER_STEP)
			step = lappend(step, list_nth(paths, done++));
		storage_delete_files(storage, step);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}
