/*
 * rollback.c
 *		Pointing a table's branch at another of its snapshots.
 */
#include "postgres.h"

#include "commit/commit.h"
#include "commit/write.h"
#include "upkeep/upkeep.h"

typedef struct Rollback
{
	const IceTable *table;
	const char *branch;
	int64 snapshot_id;
	int64 previous_id;
} Rollback;

static bool
plan_rollback(Commit *commit, const TableState *state, MetadataUpdate *update, void *arg)
{
	Rollback *rollback = arg;
	const SnapshotRef *ref = table_metadata_ref(state->metadata, rollback->branch);

	if (table_metadata_snapshot(state->metadata, rollback->snapshot_id) == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("foreign table \"%s\" has no snapshot " INT64_FORMAT, rollback->table->name,
					   rollback->snapshot_id),
				errhint("iceberg_snapshots(%s) lists those that have not expired.",
						ice_table_literal(rollback->table)));
	if (ref != NULL ? !ref->is_branch : strcmp(rollback->branch, MAIN_BRANCH) != 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("foreign table \"%s\" follows \"%s\", which is not a branch",
					   rollback->table->name, string_for_message(rollback->branch)));
	rollback->previous_id = ref_snapshot_id(state->metadata, rollback->branch);
	update->branch = rollback->branch;
	update->branch_snapshot_id = rollback->snapshot_id;
	return rollback->previous_id != rollback->snapshot_id;
}

void
upkeep_roll_back(const IceTable *table, int64 snapshot_id)
{
	const TableState *state = resolve_latest(table);
	Rollback rollback = {table, table->options->ref != NULL ? table->options->ref : MAIN_BRANCH,
						 snapshot_id};

	table_refuse_own_writes(table, state);
	if (!commit_run(commit_target_open(table, state), state, NIL, plan_rollback, &rollback))
		ereport(NOTICE, errmsg("foreign table \"%s\" is at snapshot " INT64_FORMAT " already",
							   table->name, snapshot_id));
	else
		ereport(NOTICE,
				errmsg("moved foreign table \"%s\" from snapshot " INT64_FORMAT " to " INT64_FORMAT,
					   table->name, rollback.previous_id, snapshot_id));
}
