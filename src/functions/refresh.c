/*
 * refresh.c
 *		iceberg_refresh(), flush_metadata_cache(), and the cache's counters.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_foreign_table.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "cache/cache.h"
#include "ddl/schema_drift.h"
#include "options/settings.h"
#include "resolve/manifests.h"

PGDLLEXPORT Datum iceberg_refresh(PG_FUNCTION_ARGS);
PGDLLEXPORT Datum flush_metadata_cache(PG_FUNCTION_ARGS);
PGDLLEXPORT Datum iceberg_cache_stats(PG_FUNCTION_ARGS);

PG_FUNCTION_INFO_V1(iceberg_refresh);
PG_FUNCTION_INFO_V1(flush_metadata_cache);
PG_FUNCTION_INFO_V1(iceberg_cache_stats);

static void
manifests_warm(const TableState *state, const IceSnapshot *snapshot)
{
	const ManifestFile *files;
	int count = manifest_list_files(manifest_list_load(state, snapshot), &files);
	const ManifestFile **listed = palloc(count * sizeof(ManifestFile *));
	ManifestStream *stream;
	const ManifestFile *loaded;

	for (int i = 0; i < count; i++)
		listed[i] = &files[i];
	stream = manifest_stream_open(state, listed, count);
	while (manifest_stream_next(stream, &loaded) != NULL)
		;
}

Datum
iceberg_refresh(PG_FUNCTION_ARGS)
{
	MemoryContext caller_context = CurrentMemoryContext;
	MemoryContext context;
	const IceTable *table;
	const TableState *state;
	const IceSnapshot *snapshot;
	int64 snapshot_id;

	if (PG_ARGISNULL(0))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("the table to refresh must not be null"));
	context = AllocSetContextCreate(caller_context, "iceberg_refresh", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(context);

	table = ice_table_open_checked(PG_GETARG_OID(0));
	state = resolve_refresh(table);
	snapshot = table_metadata_current_snapshot(state->metadata);
	if (snapshot != NULL && ice_settings.metadata_cache_enabled)
		manifests_warm(state, snapshot);
	schema_drift_notice(table, state->metadata);

	fcinfo->isnull = snapshot == NULL;
	snapshot_id = snapshot != NULL ? snapshot->id : 0;
	MemoryContextSwitchTo(caller_context);
	MemoryContextDelete(context);
	PG_RETURN_INT64(snapshot_id);
}

static List *
foreign_tables_all(void)
{
	Relation catalog = table_open(ForeignTableRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
	List *relids = NIL;
	HeapTuple tuple;

	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
		relids = lappend_oid(relids, ((Form_pg_foreign_table) GETSTRUCT(tuple))->ftrelid);
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return relids;
}

/*
 * The table, if it is an Iceberg table that the caller may read; else NULL.  The lock is not kept,
 * since there may be more tables than a transaction can lock.
 */
static IceTable *
table_open_if_readable(Oid relid)
{
	IceTable *table = NULL;
	bool is_missing = false;

	if (pg_class_aclcheck_ext(relid, GetUserId(), ACL_SELECT, &is_missing) != ACLCHECK_OK)
		return NULL;
	LockRelationOid(relid, AccessShareLock);
	if (relation_is_iceberg(relid) && table_options_get(relid)->metadata_view == VIEW_NONE)
		table = ice_table_open(relid, GetUserId());
	UnlockRelationOid(relid, AccessShareLock);
	return table;
}

/* In one schema, or in all for InvalidOid. */
static List *
tables_readable(Oid schema)
{
	List *relids = foreign_tables_all();
	List *tables = NIL;
	ListCell *cell;

	foreach (cell, relids)
	{
		IceTable *table;

		CHECK_FOR_INTERRUPTS();
		if (OidIsValid(schema) && get_rel_namespace(lfirst_oid(cell)) != schema)
			continue;
		table = table_open_if_readable(lfirst_oid(cell));
		if (table != NULL)
			tables = lappend(tables, table);
	}
	return tables;
}

static Oid
schema_require(const char *name)
{
	Oid schema = get_namespace_oid(name, true);

	if (!OidIsValid(schema))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_SCHEMA),
				errmsg("schema \"%s\" does not exist", name),
				errhint("Give the PostgreSQL schema's name, without quotes, and the table's name "
						"as the second argument."));
	return schema;
}

/* Looks along the search path if `schema` is InvalidOid. */
static IceTable *
table_require(Oid schema, const char *name)
{
	Oid relid = OidIsValid(schema) ? get_relname_relid(name, schema) : RelnameGetRelid(name);

	if (!OidIsValid(relid))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				OidIsValid(schema) ? errmsg("foreign table \"%s.%s\" does not exist",
											get_namespace_name(schema), name)
								   : errmsg("foreign table \"%s\" does not exist", name),
				errhint("Give the PostgreSQL names of the schema and the table, without quotes, as "
						"schema_name and table_name."));
	return ice_table_open_checked(relid);
}

Datum
flush_metadata_cache(PG_FUNCTION_ARGS)
{
	Oid schema = InvalidOid;
	List *tables;

	if (!PG_ARGISNULL(0))
		schema = schema_require(text_to_cstring(PG_GETARG_TEXT_PP(0)));
	if (PG_ARGISNULL(1))
		tables = tables_readable(schema);
	else
		tables = list_make1(table_require(schema, text_to_cstring(PG_GETARG_TEXT_PP(1))));
	PG_RETURN_INT32(resolve_flush(tables));
}

Datum
iceberg_cache_stats(PG_FUNCTION_ARGS)
{
	CacheStats stats = cache_stats();
	Datum values[] = {Int64GetDatum(stats.bytes),
					  Int64GetDatum((int64) ice_settings.metadata_cache_size * 1024),
					  Int64GetDatum(stats.entries),
					  Int64GetDatum(stats.pinned_entries),
					  Int64GetDatum(stats.hits),
					  Int64GetDatum(stats.misses),
					  Int64GetDatum(stats.evictions)};
	bool nulls[lengthof(values)] = {0};
	TupleDesc desc;

	if (get_call_result_type(fcinfo, NULL, &desc) != TYPEFUNC_COMPOSITE ||
		desc->natts != lengthof(values))
		elog(ERROR, "iceberg_cache_stats is declared with the wrong result type");
	PG_RETURN_DATUM(HeapTupleGetDatum(heap_form_tuple(desc, values, nulls)));
}
