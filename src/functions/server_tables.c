/*
 * server_tables.c
 *		iceberg_tables(): what a catalog holds, without importing it.
 */
#include "postgres.h"

#include "foreign/foreign.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "catalog/catalog.h"
#include "ddl/command.h"
#include "ddl/local_names.h"
#include "functions/monitoring.h"
#include "functions/server.h"

PGDLLEXPORT Datum iceberg_tables(PG_FUNCTION_ARGS);
PG_FUNCTION_INFO_V1(iceberg_tables);

const ServerOptions *
server_of_call(FunctionCallInfo fcinfo)
{
	Oid server;

	if (PG_ARGISNULL(0))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("the server's name must not be null"));
	server = get_foreign_server_oid(NameStr(*PG_GETARG_NAME(0)), false);
	server_require_usage(server, GetUserId());
	return server_options_get(server);
}

static void
tables_return(const ReturnSetInfo *result, const List *levels, const List *names)
{
	NullableDatum cells[] = {cell_text(local_text(namespace_format(levels))), {0}};
	ListCell *cell;

	foreach (cell, names)
	{
		CHECK_FOR_INTERRUPTS();
		cells[1] = cell_text(local_text(lfirst(cell)));
		cells_return(result, cells, lengthof(cells));
	}
}

/* A namespace that is dropped meanwhile has no tables. */
static void
all_tables_return(const ReturnSetInfo *result, Catalog *catalog)
{
	List *namespaces = catalog_walk_namespaces(catalog, NIL);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg_tables", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	ListCell *cell;

	foreach (cell, namespaces)
	{
		List *names;

		if (catalog_try_list(catalog, lfirst(cell), catalog_list_tables, &names))
			tables_return(result, lfirst(cell), names);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
}

Datum
iceberg_tables(PG_FUNCTION_ARGS)
{
	const ServerOptions *server = server_of_call(fcinfo);
	Catalog *catalog = catalog_open(server, mapping_options_get(server->oid, GetUserId()));
	const ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	InitMaterializedSRF(fcinfo, 0);
	if (PG_ARGISNULL(1))
		all_tables_return(result, catalog);
	else
	{
		List *levels = namespace_parse(string_to_utf8(text_to_cstring(PG_GETARG_TEXT_PP(1))));

		tables_return(result, levels, catalog_list_tables(catalog, levels));
	}
	return (Datum) 0;
}
