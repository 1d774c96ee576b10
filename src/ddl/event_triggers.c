/*
 * event_triggers.c
 *		What completes CREATE FOREIGN TABLE, keeps `$` views with their table, and keeps a renamed
 *		server with its catalog.
 *
 * Event triggers load the library, so none of this needs preloading.  They fire for other people's
 * tables too: each looks at the command first, and leaves before it reads a catalog if it can.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "commands/event_trigger.h"
#include "executor/executor.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/tuplestore.h"

#include "ddl/command.h"
#include "ddl/schema_sync.h"
#include "ddl/view_tables.h"

/* Columns of pg_event_trigger_ddl_commands(). */
#define COMMAND_CLASSID 1
#define COMMAND_OBJID 2

PGDLLEXPORT Datum iceberg_fdw_before_ddl(PG_FUNCTION_ARGS);
PG_FUNCTION_INFO_V1(iceberg_fdw_before_ddl);
PGDLLEXPORT Datum iceberg_fdw_after_ddl(PG_FUNCTION_ARGS);
PG_FUNCTION_INFO_V1(iceberg_fdw_after_ddl);

static Node *
event_command(FunctionCallInfo fcinfo)
{
	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("function was not called as an event trigger"));
	return ((EventTriggerData *) fcinfo->context)->parsetree;
}

/*
 * The Iceberg foreign table that the command created or altered; InvalidOid if there is none, as
 * after an IF EXISTS or IF NOT EXISTS that did nothing.
 */
static Oid
event_table(void)
{
	LOCAL_FCINFO(call, 0);
	FmgrInfo function;
	ReturnSetInfo result = {.type = T_ReturnSetInfo,
							.econtext = CreateStandaloneExprContext(),
							.allowedModes = SFRM_Materialize};
	TupleTableSlot *row;
	Oid table = InvalidOid;

	fmgr_info(F_PG_EVENT_TRIGGER_DDL_COMMANDS, &function);
	InitFunctionCallInfoData(*call, &function, 0, InvalidOid, NULL, (Node *) &result);
	(void) FunctionCallInvoke(call);

	row = MakeSingleTupleTableSlot(result.setDesc, &TTSOpsMinimalTuple);
	while (!OidIsValid(table) && tuplestore_gettupleslot(result.setResult, true, false, row))
	{
		bool is_null;
		Oid class = DatumGetObjectId(slot_getattr(row, COMMAND_CLASSID, &is_null));
		Oid object = DatumGetObjectId(slot_getattr(row, COMMAND_OBJID, &is_null));

		if (!is_null && class == RelationRelationId && relation_is_iceberg(object))
			table = object;
	}
	ExecDropSingleTupleTableSlot(row);
	tuplestore_end(result.setResult);
	FreeExprContext(result.econtext, true);
	return table;
}

static bool
relation_has_columns(Oid relid)
{
	Relation relation = relation_open(relid, AccessShareLock);
	bool has_columns = RelationGetNumberOfAttributes(relation) > 0;

	relation_close(relation, NoLock);
	return has_columns;
}

static void
table_infer_columns(Oid relid)
{
	const IceTable *table = ice_table_open(relid, GetUserId());
	const SchemaDrift *drift = schema_drift_find(table, resolve_detached(table)->metadata);

	schema_sync_apply(relid, drift);
	schema_sync_comment(relid, drift);
}

/*
 * A table with columns and a metadata_views option is complete, as one from a dump is.  So is one
 * from a dump that had no columns left, and only pg_dump's settings tell that from a request to
 * infer them.
 */
static void
table_complete(Oid relid)
{
	const TableOptions *options = table_options_get(relid);
	bool is_marked = options->metadata_views >= 0;
	bool infer = !relation_has_columns(relid) && (check_function_bodies || !is_marked);

	if (options->metadata_view != VIEW_NONE)
	{
		if (infer)
			view_table_fill(relid, options->metadata_view);
		view_table_link(relid);
		return;
	}
	if (options->location == NULL)
	{
		const List *given = GetForeignTable(relid)->options;

		if (option_list_value(given, "namespace") == NULL)
			table_option_set(relid, "namespace",
							 string_from_utf8(namespace_format(options->namespace_levels)));
		if (option_list_value(given, "table") == NULL)
			table_option_set(relid, "table", get_rel_name(relid));
	}
	if (infer)
		table_infer_columns(relid);
	if (!is_marked)
		view_tables_create(
			relid, server_options_get(GetForeignTable(relid)->serverid)->metadata_views, WARNING);
	else if (infer)
		view_tables_create(relid, options->metadata_views, WARNING);
}

/* A column without column_name has its field's name, which must not be lost with a rename. */
static void
column_keep_field_name(Oid relid, const RenameStmt *rename)
{
	AttrNumber attnum = get_attnum(relid, rename->newname);
	const List *options = GetForeignColumnOptions(relid, attnum);

	if (option_list_value(options, "field_id") != NULL &&
		option_list_value(options, "column_name") == NULL)
		column_option_set(relid, attnum, "column_name", rename->subname);
}

static bool
alter_includes(const Node *command, AlterTableType type)
{
	ListCell *cell;

	if (!IsA(command, AlterTableStmt))
		return false;
	foreach (cell, ((const AlterTableStmt *) command)->cmds)
	{
		if (lfirst_node(AlterTableCmd, cell)->subtype == type)
			return true;
	}
	return false;
}

/* ALTER TABLE, and for a rename even ALTER INDEX, may be used on a foreign table. */
static bool
command_renames_relation(const Node *command)
{
	ObjectType type;

	if (!IsA(command, RenameStmt))
		return false;
	type = ((const RenameStmt *) command)->renameType;
	return type == OBJECT_FOREIGN_TABLE || type == OBJECT_TABLE || type == OBJECT_INDEX;
}

static bool
command_renames_column(const Node *command)
{
	return IsA(command, RenameStmt) && ((const RenameStmt *) command)->renameType == OBJECT_COLUMN;
}

/* The relation whose name, schema or owner the command changes, or NULL. */
static RangeVar *
command_moved_relation(const Node *command)
{
	if (command_renames_relation(command))
		return ((const RenameStmt *) command)->relation;
	if (IsA(command, AlterObjectSchemaStmt))
		return ((const AlterObjectSchemaStmt *) command)->relation;
	if (alter_includes(command, AT_ChangeOwner))
		return ((const AlterTableStmt *) command)->relation;
	return NULL;
}

static void
table_relink(const RangeVar *name)
{
	Oid relid = RangeVarGetRelid(name, NoLock, true);

	if (relation_is_iceberg(relid) && relation_is_own(relid))
		view_tables_relink(relid);
}

/* At ddl_command_start, while a table and its views still have the names that pair them. */
Datum
iceberg_fdw_before_ddl(PG_FUNCTION_ARGS)
{
	const Node *command = event_command(fcinfo);
	const RangeVar *moved = command_moved_relation(command);
	ListCell *cell;

	if (moved != NULL)
		table_relink(moved);
	else if (IsA(command, DropStmt))
	{
		foreach (cell, ((const DropStmt *) command)->objects)
			table_relink(makeRangeVarFromNameList(lfirst(cell)));
	}
	PG_RETURN_VOID();
}

static void
table_altered(Oid relid, const Node *command)
{
	bool is_view = table_options_get(relid)->metadata_view != VIEW_NONE;
	bool changes_schema = IsA(command, AlterObjectSchemaStmt);

	if (alter_includes(command, AT_GenericOptions) || (is_view && changes_schema))
		view_table_link(relid);

	if (command_renames_column(command))
		column_keep_field_name(relid, (const RenameStmt *) command);
	else if (command_renames_relation(command))
		view_tables_follow_name(relid);
	else if (changes_schema)
		view_tables_follow_schema(relid);
	else if (alter_includes(command, AT_ChangeOwner))
		view_tables_follow_owner(relid);
}

static bool
command_renames_server(const Node *command)
{
	return IsA(command, RenameStmt) &&
		   ((const RenameStmt *) command)->renameType == OBJECT_FOREIGN_SERVER;
}

/* A `jdbc` catalog without catalog_name has its server's name, which a rename must not change. */
static void
server_keep_catalog_name(const RenameStmt *rename)
{
	const ForeignServer *server = GetForeignServerByName(rename->newname, true);

	if (server == NULL || !server_is_iceberg(server->serverid) ||
		server_options_get(server->serverid)->catalog != CATALOG_JDBC ||
		option_list_value(server->options, "catalog_name") != NULL)
		return;
	command_run(psprintf("ALTER SERVER %s OPTIONS (ADD catalog_name %s)",
						 quote_identifier(server->servername),
						 quote_literal_cstr(strVal(rename->object))));
	ereport(NOTICE,
			errmsg("server \"%s\" keeps the catalog \"%s\"", server->servername,
				   strVal(rename->object)),
			errdetail("Its option \"catalog_name\" has been set."));
}

/* At ddl_command_end. */
Datum
iceberg_fdw_after_ddl(PG_FUNCTION_ARGS)
{
	const Node *command = event_command(fcinfo);
	bool creates = IsA(command, CreateForeignTableStmt);
	Oid relid;

	if (command_renames_server(command))
		server_keep_catalog_name((const RenameStmt *) command);
	if (!creates && command_moved_relation(command) == NULL && !command_renames_column(command) &&
		!alter_includes(command, AT_GenericOptions))
		PG_RETURN_VOID();

	relid = event_table();
	if (OidIsValid(relid) && creates)
		table_complete(relid);
	else if (OidIsValid(relid))
		table_altered(relid, command);
	PG_RETURN_VOID();
}
