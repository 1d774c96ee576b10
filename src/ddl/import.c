/*
 * import.c
 *		IMPORT FOREIGN SCHEMA.
 *
 * The tables are created here, and PostgreSQL gets no commands back.  It would take only CREATE
 * FOREIGN TABLE, so no comments or grants, and would drop each command whose table is not spelled
 * as in LIMIT TO, which a folded or shortened name and a `$` view are not.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "commands/defrem.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

#include "catalog/catalog.h"
#include "ddl/command.h"
#include "ddl/ddl.h"
#include "ddl/local_names.h"
#include "ddl/schema_sync.h"
#include "ddl/view_tables.h"

typedef struct Import
{
	const ServerOptions *server;
	List *namespace_levels; /* UTF-8 */
	Oid schema;
	MetadataViewSet views;

	/* The namespace's tables and their PostgreSQL names, once they have been asked for. */
	bool is_listed;
	List *listed;
	List *listed_local;

	List *created; /* of Oid */
} Import;

static void
import_options_parse(Import *import, const ImportForeignSchemaStmt *statement)
{
	const char *remote_schema = statement->remote_schema;
	ListCell *cell;

	import->views = import->server->metadata_views;
	foreach (cell, statement->options)
	{
		DefElem *option = lfirst_node(DefElem, cell);

		if (strcmp(option->defname, "metadata_views") == 0)
			import->views = metadata_views_parse(defGetString(option));
		else if (strcmp(option->defname, "namespace") == 0)
			remote_schema = defGetString(option);
		else
			ereport(ERROR, errcode(ERRCODE_FDW_INVALID_OPTION_NAME),
					errmsg("invalid option \"%s\"", option->defname),
					errhint("The options of IMPORT FOREIGN SCHEMA are \"metadata_views\" and "
							"\"namespace\"."));
	}
	import->namespace_levels = namespace_parse(string_to_utf8(remote_schema));
}

static int
name_compare(const ListCell *a, const ListCell *b)
{
	return strcmp(lfirst(a), lfirst(b));
}

static void
import_list(Import *import)
{
	Catalog *catalog;

	if (import->is_listed)
		return;
	catalog = catalog_open(import->server, mapping_options_get(import->server->oid, GetUserId()));
	import->listed = catalog_list_tables(catalog, import->namespace_levels);
	list_sort(import->listed, name_compare);
	import->listed_local = local_names_choose(import->listed, NIL, import->server->preserve_case);
	import->is_listed = true;
}

/* Whether a name in LIMIT TO or EXCEPT, which the parser has cut to length, means this table. */
static bool
import_name_means(const Import *import, const char *given, int index)
{
	char *name = local_text(list_nth(import->listed, index));
	int length = (int) strlen(name);

	if (strcmp(given, list_nth(import->listed_local, index)) == 0)
		return true;
	name[pg_mbcliplen(name, length, NAMEDATALEN - 1)] = '\0';
	return strcmp(given, name) == 0 || (length >= NAMEDATALEN && !import->server->preserve_case &&
										strcmp(given, local_name_fold(name)) == 0);
}

static char *
import_command(const Import *import, const char *iceberg_name, const char *local_name,
			   const SchemaDrift *drift)
{
	const char *levels = string_from_utf8(namespace_format(import->namespace_levels));
	StringInfoData sql;
	ListCell *cell;

	initStringInfo(&sql);
	appendStringInfo(&sql, "CREATE FOREIGN TABLE %s (",
					 quote_qualified_identifier(get_namespace_name(import->schema), local_name));
	foreach (cell, drift->columns)
		appendStringInfo(&sql, "%s%s", foreach_current_index(cell) > 0 ? ", " : "",
						 column_plan_definition(((const ColumnDrift *) lfirst(cell))->plan));
	appendStringInfo(&sql, ") SERVER %s OPTIONS (namespace %s, \"table\" %s",
					 quote_identifier(import->server->name), quote_literal_cstr(levels),
					 quote_literal_cstr(string_from_utf8(iceberg_name)));
	if (drift->table_uuid != NULL)
		appendStringInfo(&sql, ", table_uuid %s", quote_literal_cstr(drift->table_uuid));
	appendStringInfo(&sql, ", metadata_views '%s')", metadata_views_format(import->views));
	return sql.data;
}

static void
import_error_context(void *name)
{
	errcontext("importing Iceberg table \"%s\", which EXCEPT can leave out", (const char *) name);
}

/* One catalog load, and the foreign table without its views. */
static void
import_table(Import *import, const char *iceberg_name, const char *local_name)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw import", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	ErrorContextCallback callback = {error_context_stack, import_error_context,
									 local_text(iceberg_name)};
	const IceTable *table;
	const SchemaDrift *drift;
	Oid relid;

	error_context_stack = &callback;
	table = ice_table_for_name(import->server->oid, import->namespace_levels, iceberg_name);
	drift = schema_drift_find(table, resolve_detached(table)->metadata);
	command_run(import_command(import, iceberg_name, local_name, drift));
	relid = get_relname_relid(local_name, import->schema);
	schema_sync_comment(relid, drift);
	error_context_stack = callback.previous;

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	import->created = lappend_oid(import->created, relid);
}

/* Like import_table(), but returns the error if the catalog has no such table, and else NULL. */
static ErrorData *
import_table_if_found(Import *import, const char *iceberg_name, const char *local_name)
{
	MemoryContext caller = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(caller);
	PG_TRY();
	{
		import_table(import, iceberg_name, local_name);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	CurrentResourceOwner = owner;

	if (error != NULL && error->sqlerrcode != ERRCODE_FDW_TABLE_NOT_FOUND)
		ReThrowError(error);
	return error;
}

/* Imports the listed tables that `given` means, except those that are imported by their name. */
static bool
import_by_local_name(Import *import, const char *given, const List *named)
{
	bool found = false;

	import_list(import);
	for (int i = 0; i < list_length(import->listed); i++)
	{
		const char *name = list_nth(import->listed, i);

		CHECK_FOR_INTERRUPTS();
		if (!import_name_means(import, given, i) || strcmp(local_text(name), given) == 0)
			continue;
		if (!list_member(named, makeString(local_text(name))))
			import_table(import, name, list_nth(import->listed_local, i));
		found = true;
	}
	return found;
}

/* LIMIT TO.  The namespace is listed only for a name that is not one of Iceberg's own. */
static void
import_named(Import *import, const List *tables)
{
	List *named = NIL;
	List *iceberg_names = NIL;
	List *local_names;
	ListCell *cell;

	foreach (cell, tables)
		named = list_append_unique(named, makeString(lfirst_node(RangeVar, cell)->relname));
	foreach (cell, named)
		iceberg_names = lappend(iceberg_names, pstrdup(string_to_utf8(strVal(lfirst(cell)))));
	local_names = local_names_choose(iceberg_names, NIL, import->server->preserve_case);

	for (int i = 0; i < list_length(named); i++)
	{
		ErrorData *missing =
			import_table_if_found(import, list_nth(iceberg_names, i), list_nth(local_names, i));

		if (missing != NULL && !import_by_local_name(import, strVal(list_nth(named, i)), named))
		{
			missing->context = NULL;
			ReThrowError(missing);
		}
	}
}

static void
import_all_except(Import *import, const List *tables)
{
	import_list(import);
	for (int i = 0; i < list_length(import->listed); i++)
	{
		bool wanted = true;
		ListCell *cell;

		CHECK_FOR_INTERRUPTS();
		foreach (cell, tables)
			wanted = wanted && !import_name_means(import, lfirst_node(RangeVar, cell)->relname, i);
		if (wanted)
			import_table(import, list_nth(import->listed, i), list_nth(import->listed_local, i));
	}
}

/* After all tables, so that a table keeps its name if it is also that of another's view. */
static void
import_views(const Import *import)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw import", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	ListCell *cell;

	foreach (cell, import->created)
	{
		view_tables_create(lfirst_oid(cell), import->views, WARNING);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

List *
import_foreign_schema(ImportForeignSchemaStmt *statement, Oid server)
{
	Import import = {.server = server_options_get(server),
					 .schema = LookupCreationNamespace(statement->local_schema)};

	import_options_parse(&import, statement);
	if (statement->list_type == FDW_IMPORT_SCHEMA_LIMIT_TO)
		import_named(&import, statement->table_list);
	else
		import_all_except(&import, statement->table_list);
	import_views(&import);
	return NIL;
}
