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
#include "utils/memutils.h"

#include "catalog/catalog.h"
#include "ddl/ddl.h"
#include "ddl/local_names.h"
#include "ddl/subtransaction.h"
#include "ddl/table_create.h"
#include "ddl/view_tables.h"
#include "resolve/resolve.h"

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
	List *others; /* the CatalogEntry of each table that is not Iceberg's */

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

static void
import_list(Import *import)
{
	Catalog *catalog;
	List *entries;
	ListCell *cell;

	if (import->is_listed)
		return;
	catalog = catalog_open(import->server, mapping_options_get(import->server->oid, GetUserId()));
	entries = catalog_list_entries(catalog, import->namespace_levels);
	foreach (cell, entries)
	{
		CatalogEntry *entry = lfirst(cell);

		if (entry->other_kind != NULL)
			import->others = lappend(import->others, entry);
		else
			import->listed = lappend(import->listed, entry->name);
	}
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

static bool
name_means_other(const char *given, const CatalogEntry *other)
{
	return local_name_stands_for(given, other->name);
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
	Oid relid;

	error_context_stack = &callback;
	table = ice_table_for_name(import->server->oid, import->namespace_levels, iceberg_name);
	relid = table_create(table, resolve_detached(table)->metadata,
						 (NewTable){import->schema, local_name, import->views});
	error_context_stack = callback.previous;

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	import->created = lappend_oid(import->created, relid);
}

typedef struct Attempt
{
	Import *import;
	const char *iceberg_name;
	const char *local_name;
} Attempt;

static void
attempt_run(void *arg)
{
	const Attempt *attempt = arg;

	import_table(attempt->import, attempt->iceberg_name, attempt->local_name);
}

/* Like import_table(), but returns the error if the catalog has no such table, and else NULL. */
static ErrorData *
import_table_if_found(Import *import, const char *iceberg_name, const char *local_name)
{
	Attempt attempt = {import, iceberg_name, local_name};
	ErrorData *error = subtransaction_try(attempt_run, &attempt);

	if (error != NULL && error->sqlerrcode != ERRCODE_FDW_TABLE_NOT_FOUND)
		ReThrowError(error);
	return error;
}

/* Imports the listed tables that `given` means, except those that are imported by their name. */
static bool
import_by_local_name(Import *import, const char *given, const List *named)
{
	bool found = false;
	ListCell *cell;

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
	foreach (cell, import->others)
	{
		if (!name_means_other(given, lfirst(cell)))
			continue;
		catalog_notice_skipped(import->namespace_levels, lfirst(cell));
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

/* Some catalogs list the tables of other formats too, and only a load tells them apart. */
static void
import_listed(Import *import, int index)
{
	const char *name = list_nth(import->listed, index);
	const ErrorData *missing =
		import_table_if_found(import, name, list_nth(import->listed_local, index));

	if (missing != NULL)
		ereport(NOTICE,
				errmsg("skipping \"%s\", which is listed but not found as an Iceberg table",
					   string_for_message(name)),
				errdetail("The cause: %s.", missing->message));
}

static void
import_notice_others(const Import *import, const List *excepted)
{
	ListCell *other;
	ListCell *cell;

	foreach (other, import->others)
	{
		bool wanted = true;

		foreach (cell, excepted)
			wanted &= !name_means_other(lfirst_node(RangeVar, cell)->relname, lfirst(other));
		if (wanted)
			catalog_notice_skipped(import->namespace_levels, lfirst(other));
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
			import_listed(import, i);
	}
	import_notice_others(import, tables);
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
