/*
 * server_check.c
 *		iceberg_check_server(): takes the steps of a first query one by one, past every cache, and
 *		says of each how it went.
 */
#include "postgres.h"

#include "foreign/foreign.h"
#include "funcapi.h"
#include "miscadmin.h"

#include "catalog/catalog.h"
#include "functions/monitoring.h"
#include "functions/server.h"
#include "link/step.h"
#include "options/foreign_tables.h"
#include "resolve/ice_table.h"
#include "table/manifest.h"

/* How far the check looks for a table. */
#define MAX_NAMESPACES 50
#define MAX_TABLES 5

#define TAIL_LENGTH 8

PGDLLEXPORT Datum iceberg_check_server(PG_FUNCTION_ARGS);
PG_FUNCTION_INFO_V1(iceberg_check_server);

typedef struct Check
{
	const ServerOptions *server;
	Catalog *catalog;
	List *tables; /* of IceTable: the candidates */

	const IceTable *table; /* the one that was loaded, or NULL */
	const TablePointer *pointer;

	const struct CheckStep *step; /* the one under way */
	const char *found;
	const char *skipped_for; /* set by a step that had nothing to try */
} Check;

typedef struct CheckStep
{
	const char *name;
	const char *(*run)(Check *check); /* says what it found */
	bool is_needed;					  /* by all later steps */
	const char *hint;				  /* for an error that has none */
} CheckStep;

static const char *
step_connect(Check *check)
{
	return catalog_connect(check->catalog);
}

static const char *
step_log_in(Check *check)
{
	return catalog_log_in(check->catalog);
}

static List *
namespaces_add_children(List *namespaces, const List *parent, const List *children)
{
	ListCell *cell;

	foreach (cell, children)
		namespaces = lappend(namespaces, lappend(list_copy(parent), lfirst(cell)));
	return namespaces;
}

/* Breadth first, and only until there are tables. */
static const char *
step_list(Check *check)
{
	List *namespaces;

	if (check->server->catalog == CATALOG_FILESYSTEM && check->server->warehouse == NULL)
		return check->skipped_for = "the server has no warehouse";
	namespaces = namespaces_add_children(NIL, NIL, catalog_list_namespaces(check->catalog, NIL));
	for (int i = 0; i < Min(list_length(namespaces), MAX_NAMESPACES); i++)
	{
		List *levels = list_nth(namespaces, i);
		List *names;

		(void) catalog_try_list(check->catalog, levels, catalog_list_tables, &names);
		for (int j = 0; j < Min(list_length(names), MAX_TABLES); j++)
			check->tables = lappend(
				check->tables, ice_table_for_name(check->server->oid, levels, list_nth(names, j)));
		if (names != NIL)
			return psprintf("namespace \"%s\" has %d %s",
							string_for_message(namespace_format(levels)), list_length(names),
							list_length(names) == 1 ? "table" : "tables");
		(void) catalog_try_list(check->catalog, levels, catalog_list_namespaces, &names);
		namespaces = namespaces_add_children(namespaces, levels, names);
	}
	return psprintf("no table was found in %d %s", Min(list_length(namespaces), MAX_NAMESPACES),
					list_length(namespaces) == 1 ? "namespace" : "namespaces");
}

/* An identity may be allowed to load its tables, but not to list them. */
static List *
foreign_tables_of(const ServerOptions *server)
{
	List *tables = NIL;
	ListCell *cell;

	foreach (cell, foreign_tables_find(InvalidOid, NULL, list_make1("metadata_view")))
	{
		Oid relid = lfirst_oid(cell);

		if (list_length(tables) < MAX_TABLES && GetForeignTable(relid)->serverid == server->oid &&
			caller_may_read(relid))
			tables = lappend(tables, ice_table_open_checked(relid));
	}
	return tables;
}

/* NULL if the catalog has no such Iceberg table: some list others too. */
static const TablePointer *
pointer_try_load(Catalog *catalog, const IceTable *table)
{
	MemoryContext caller = CurrentMemoryContext;
	const TablePointer *volatile pointer = NULL;

	PG_TRY();
	{
		pointer = catalog_load_pointer(catalog, table->options, NULL);
	}
	PG_CATCH();
	{
		if (geterrcode() != ERRCODE_FDW_TABLE_NOT_FOUND)
			PG_RE_THROW();
		MemoryContextSwitchTo(caller);
		FlushErrorState();
	}
	PG_END_TRY();
	return pointer;
}

static const char *
step_load(Check *check)
{
	List *tables = check->tables != NIL ? check->tables : foreign_tables_of(check->server);
	ListCell *cell;

	foreach (cell, tables)
	{
		const IceTable *table = lfirst(cell);

		check->pointer = table != llast(tables)
							 ? pointer_try_load(check->catalog, table)
							 : catalog_load_pointer(check->catalog, table->options, NULL);
		if (check->pointer == NULL)
			continue;
		check->table = table;
		return psprintf("\"%s\" is at %s", table->name,
						string_for_message(check->pointer->metadata_location));
	}
	return check->skipped_for = "there is no table to try";
}

/* Goes down to a data file if there is one, and returns the path of the last file read. */
static const char *
snapshot_read(Storage *storage, const IceSnapshot *snapshot)
{
	const char *path = flat_target(&snapshot->manifest_list);
	Bytes list = path != NULL ? manifest_list_decode(storage_read_file(storage, path), path)
							  : manifest_list_of_snapshot(snapshot);
	const ManifestFile *listed;
	const Manifest *manifest;
	ContentFile file;

	if (manifest_list_files(manifest_list_of(list), &listed) == 0)
		return path;
	path = flat_target(&listed->path);
	manifest = manifest_of(manifest_decode(storage_read_file(storage, path), path));
	if (manifest_file_count(manifest) == 0)
		return path;
	manifest_get_file(manifest, listed, 0, &file);
	(void) byte_source_tail(storage_open_file(storage, file.path, file.file_size, file.snapshot_id),
							TAIL_LENGTH);
	return file.path;
}

static const char *
step_read(Check *check)
{
	const TablePointer *pointer = check->pointer;
	const IceSnapshot *snapshot;
	const char *path = NULL;
	Storage *storage;
	Bytes metadata;

	if (check->table == NULL)
		return check->skipped_for = "no table was loaded";
	storage = catalog_table_storage(check->catalog, check->table->options, pointer);
	metadata = pointer->metadata.length > 0
				   ? pointer->metadata
				   : storage_read_file(storage, pointer->metadata_location);
	snapshot = table_metadata_current_snapshot(
		table_metadata_of(table_metadata_decode(metadata, pointer->metadata_location)));
	if (snapshot != NULL)
		path = snapshot_read(storage, snapshot);
	if (path == NULL)
	{
		path = pointer->metadata_location;
		(void) storage_read_file(storage, path);
	}
	return psprintf("read %s", string_for_message(path));
}

static const CheckStep steps[] = {
	{"connect", step_connect, true,
	 "Check the server's options, and that the database server can reach that address."},
	{"log in", step_log_in, true, "Check the user mapping, and the server's options."},
	{"list", step_list, false,
	 "Check the server's \"warehouse\", and that the identity in the user mapping may list."},
	{"load a table", step_load, false,
	 "Check that the identity in the user mapping may read the table."},
	{"read a file", step_read, false,
	 "Check the server's options for storage, and the storage keys in the user mapping."},
};

static void
step_take_now(void *arg)
{
	Check *check = arg;

	check->skipped_for = NULL;
	check->found = check->step->run(check);
}

static void
step_return(const ReturnSetInfo *result, const CheckStep *step, const char *status,
			CacheTime duration, const char *detail, const char *hint)
{
	NullableDatum cells[] = {cell_text(step->name), cell_text(status),
							 cell_interval(duration / 1000, duration >= 0), cell_text(detail),
							 cell_text(hint)};

	cells_return(result, cells, lengthof(cells));
}

/* False if it failed. */
static bool
step_take(const ReturnSetInfo *result, const CheckStep *step, Check *check)
{
	CacheTime start = cache_clock();
	const ErrorData *error;

	check->step = step;
	error = step_try(step_take_now, check);
	if (error != NULL)
		step_return(result, step, "failed", cache_clock() - start,
					error->detail != NULL ? psprintf("%s.  %s", error->message, error->detail)
										  : error->message,
					error->hint != NULL ? error->hint : step->hint);
	else if (check->skipped_for != NULL)
		step_return(result, step, "skipped", -1, check->skipped_for, NULL);
	else
		step_return(result, step, "ok", cache_clock() - start, check->found, NULL);
	return error == NULL;
}

Datum
iceberg_check_server(PG_FUNCTION_ARGS)
{
	const ServerOptions *server = server_of_call(fcinfo);
	const ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Check check = {server, catalog_open(server, mapping_options_get(server->oid, GetUserId()))};
	const char *obstacle = NULL;

	InitMaterializedSRF(fcinfo, 0);
	for (const CheckStep *step = steps; step < steps + lengthof(steps); step++)
		if (obstacle != NULL)
			step_return(result, step, "skipped", -1, obstacle, NULL);
		else if (!step_take(result, step, &check) && step->is_needed)
			obstacle = psprintf("step \"%s\" failed", step->name);
	return (Datum) 0;
}
