/*
 * target.c
 *		Opening a table for commits, and making sure that it is still the same table.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "commit/conflict.h"
#include "commit/publish.h"
#include "commit/target.h"
#include "commit/version_file.h"

CommitTarget
commit_target_open(const IceTable *table, const TableState *state)
{
	MemoryContext caller;
	CommitTarget target;

	if (table_metadata_format_version(state->metadata) < 2)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot write to foreign table \"%s\", which has Iceberg format version 1",
				   table->name),
			errhint(
				"Upgrade it: set the table property \"format-version\" to 2 with the engine that wrote it."));
	ice_check(table_metadata_uuid(state->metadata)[0] != '\0',
			  "table metadata has no \"table-uuid\"");
	publish_check_possible(table, state);
	caller = MemoryContextSwitchTo(TopTransactionContext);
	target.table = ice_table_reopen(table);
	target.storage = resolve_make_storage(target.table, state);
	MemoryContextSwitchTo(caller);
	if (table->server->catalog == CATALOG_FILESYSTEM)
		version_file_check_store(target, state->metadata_location);
	return target;
}

void
commit_target_check_uuid(CommitTarget target, const char *uuid, const TableState *state)
{
	if (pg_strcasecmp(table_metadata_uuid(state->metadata), uuid) != 0)
		conflict_raise(target.table->name, "The table was dropped and created again.");
}

const TableState *
commit_load_state(CommitTarget target, const char *uuid)
{
	const TableState *state = resolve_for_commit(target.table);

	commit_target_check_uuid(target, uuid, state);
	return state;
}
