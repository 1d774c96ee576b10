/*
 * table_ddl.c
 *		iceberg_sync_schema() and iceberg_create_metadata_views(), which alter a foreign table.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/tuplestore.h"

#include "ddl/command.h"
#include "ddl/schema_sync.h"
#include "ddl/view_tables.h"
#include "functions/table_ddl.h"
#include "options/text_array.h"

PGDLLEXPORT Datum iceberg_sync_schema(PG_FUNCTION_ARGS);
PG_FUNCTION_INFO_V1(iceberg_sync_schema);
PGDLLEXPORT Datum iceberg_create_metadata_views(PG_FUNCTION_ARGS);
PG_FUNCTION_INFO_V1(iceberg_create_metadata_views);

/*
 * The lock keeps other DDL out but lets readers in, who so never wait for our request.  Only an
 * owner gets as far as asking for it.
 */
IceTable *
table_open_to_alter(Oid relid)
{
	relation_require_owner(relid);
	LockRelationOid(relid, ShareUpdateExclusiveLock);
	relation_require_owner(relid);
	return ice_table_open_checked(relid);
}

static void
change_put(ReturnSetInfo *result, const SchemaChange *change)
{
	Datum values[] = {change->column != NULL ? CStringGetTextDatum(change->column) : (Datum) 0,
					  CStringGetTextDatum(change->change), CStringGetTextDatum(change->detail)};
	bool nulls[] = {change->column == NULL, false, false};

	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

Datum
iceberg_sync_schema(PG_FUNCTION_ARGS)
{
	const IceTable *table = table_open_to_alter(PG_GETARG_OID(0));
	const SchemaDrift *drift = schema_drift_find(table, resolve_refresh(table)->metadata);
	const List *changes = schema_drift_describe(drift);
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	schema_sync_apply(table->relid, drift);
	foreach (cell, changes)
		change_put((ReturnSetInfo *) fcinfo->resultinfo, lfirst(cell));
	return (Datum) 0;
}

static MetadataViewSet
views_from_names(const List *names)
{
	MetadataViewSet views = 0;
	ListCell *cell;

	foreach (cell, names)
		views |= metadata_views_parse(lfirst(cell));
	return views;
}

/* With no list: the server's views, or the usual ones if the server's option says none. */
Datum
iceberg_create_metadata_views(PG_FUNCTION_ARGS)
{
	const IceTable *table;
	MetadataViewSet views;

	if (PG_ARGISNULL(0))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("table must not be null"));
	table = table_open_to_alter(PG_GETARG_OID(0));
	if (!PG_ARGISNULL(1))
		views = views_from_names(text_array_argument(fcinfo, 1));
	else if (table->server->metadata_views != 0)
		views = table->server->metadata_views;
	else
		views = DEFAULT_METADATA_VIEWS;
	view_tables_create(table->relid, views, ERROR);
	PG_RETURN_VOID();
}
