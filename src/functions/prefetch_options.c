/*
 * prefetch_options.c
 *		What follows a command that sets refresh_interval or a TTL: advice, and starting the worker.
 *
 * This is an event trigger because the validator sees neither a table's server nor the commit.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "commands/event_trigger.h"
#include "fmgr.h"
#include "foreign/foreign.h"

#include "catalog/catalog.h"
#include "resolve/ttl.h"
#include "workers/prefetch.h"

PGDLLEXPORT Datum iceberg_fdw_after_options(PG_FUNCTION_ARGS);
PG_FUNCTION_INFO_V1(iceberg_fdw_after_options);

static bool
options_bear_on_prefetch(const List *options)
{
	ListCell *cell;

	foreach (cell, options)
	{
		const char *name = lfirst_node(DefElem, cell)->defname;

		if (strcmp(name, "refresh_interval") == 0 || strcmp(name, "metadata_cache_ttl") == 0)
			return true;
	}
	return false;
}

static bool
commands_bear_on_prefetch(const List *commands)
{
	ListCell *cell;

	foreach (cell, commands)
	{
		const AlterTableCmd *command = lfirst_node(AlterTableCmd, cell);

		if (command->subtype == AT_GenericOptions &&
			options_bear_on_prefetch((List *) command->def))
			return true;
	}
	return false;
}

static void
advise_on_ttl(const char *kind, const char *name, const ServerOptions *server,
			  const TableOptions *table)
{
	int64 interval = freshness_options_of(server, table).refresh_interval;
	int64 ttl = ttl_of_options(server, table).ms;

	if (interval > 0 && ttl <= interval && !catalog_is_transactional(server))
		ereport(
			NOTICE,
			errmsg("the TTL of %s \"%s\" is too short to gain from \"refresh_interval\"", kind,
				   name),
			errdetail("With a TTL of " INT64_FORMAT " ms and an interval of " INT64_FORMAT
					  " ms, queries still ask the catalog.  Only manifests are loaded for them.",
					  ttl, interval),
			errhint("Set \"metadata_cache_ttl\" to at least twice the interval."));
}

static void
server_changed(const char *name)
{
	Oid server = get_foreign_server_oid(name, true);
	TableOptions inheriting = {.metadata_cache_ttl = -1, .freshness = NO_FRESHNESS_OPTIONS};

	if (server_is_iceberg(server))
		advise_on_ttl("server", name, server_options_get(server), &inheriting);
}

static void
table_changed(const RangeVar *name)
{
	Oid relid = RangeVarGetRelid(name, NoLock, true);
	const TableOptions *options;

	if (!relation_is_iceberg(relid))
		return;
	options = table_options_get(relid);
	advise_on_ttl("foreign table", name->relname,
				  server_options_get(GetForeignTable(relid)->serverid), options);
	if (options->freshness.refresh_interval > 0)
		prefetch_wake_at_commit();
}

Datum
iceberg_fdw_after_options(PG_FUNCTION_ARGS)
{
	const Node *command;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("iceberg_fdw_after_options can only be called as an event trigger"));
	command = ((EventTriggerData *) fcinfo->context)->parsetree;

	if (IsA(command, CreateForeignServerStmt) &&
		options_bear_on_prefetch(((CreateForeignServerStmt *) command)->options))
		server_changed(((CreateForeignServerStmt *) command)->servername);
	else if (IsA(command, AlterForeignServerStmt) &&
			 options_bear_on_prefetch(((AlterForeignServerStmt *) command)->options))
		server_changed(((AlterForeignServerStmt *) command)->servername);
	else if (IsA(command, CreateForeignTableStmt) &&
			 options_bear_on_prefetch(((CreateForeignTableStmt *) command)->options))
		table_changed(((CreateForeignTableStmt *) command)->base.relation);
	else if (IsA(command, AlterTableStmt) &&
			 commands_bear_on_prefetch(((AlterTableStmt *) command)->cmds))
		table_changed(((AlterTableStmt *) command)->relation);
	PG_RETURN_VOID();
}
