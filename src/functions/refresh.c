/*
 * refresh.c
 *		iceberg_refresh(), flush_metadata_cache(), and the cache's counters.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "cache/cache.h"
#include "ddl/schema_drift.h"
#include "evidence/freshness.h"
#include "evidence/log_queue.h"
#include "evidence/served.h"
#include "options/foreign_tables.h"
#include "options/settings.h"
#include "resolve/manifests.h"

PGDLLEXPORT Datum iceberg_refresh(PG_FUNCTION_ARGS);
PGDLLEXPORT Datum flush_metadata_cache(PG_FUNCTION_ARGS);
PGDLLEXPORT Datum iceberg_cache_stats(PG_FUNCTION_ARGS);

PG_FUNCTION_INFO_V1(iceberg_refresh);
PG_FUNCTION_INFO_V1(flush_metadata_cache);
PG_FUNCTION_INFO_V1(iceberg_cache_stats);

/* A flush logs this many tables at a time, which is well within what the queue holds. */
#define FLUSH_LOG_BATCH 400

/* Of more linked tables than this, a flush opens only those that have been read. */
#define FLUSH_MAX_UNREAD 2000

typedef struct Refresh
{
	const IceTable *table;
	const TableState *state; /* NULL until the catalog has answered */
} Refresh;

static void
refresh_run(void *arg)
{
	Refresh *refresh = arg;
	const IceSnapshot *snapshot;

	refresh->state = resolve_refresh(refresh->table);
	snapshot = table_metadata_current_snapshot(refresh->state->metadata);
	if (snapshot != NULL && ice_settings.metadata_cache_enabled)
		manifests_warm(refresh->state, snapshot);
}

/* Leaves one event in the log, whatever the outcome. */
static const TableState *
refresh_logged(const IceTable *table, const char *reason)
{
	TableCheck check = {table->relid, table->options, TRIGGER_REFRESH, cache_clock()};
	TableFreshness before = freshness_get(table->relid, table->options);
	Refresh refresh = {table};
	ErrorData *error = freshness_catch(refresh_run, &refresh);
	RefreshEvent event = {.relid = table->relid,
						  .trigger = TRIGGER_REFRESH,
						  .reason = reason,
						  .snapshot_before = before.snapshot_id,
						  .snapshot_after = ICE_NO_SNAPSHOT,
						  .started = check.started,
						  .missed_by = -1,
						  .error = error};

	if (refresh.state != NULL)
	{
		event.snapshot_after = served_snapshot(table->options, refresh.state->metadata).id;
		if (before.checked_at != 0 && event.snapshot_after != before.snapshot_id)
			event.missed_by = freshness_get(table->relid, table->options).missed_by;
		if (error != NULL)
			freshness_note_failure(&check, error);
	}
	refresh_log_add(&event);
	if (error == NULL || error->sqlerrcode != ERRCODE_QUERY_CANCELED)
		log_queue_await_writer(QUEUE_MANUAL);
	if (error != NULL)
		ReThrowError(error);
	return refresh.state;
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
	state = refresh_logged(table, PG_ARGISNULL(1) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(1)));
	snapshot = table_metadata_current_snapshot(state->metadata);
	schema_drift_notice(table, state->metadata);

	fcinfo->isnull = snapshot == NULL;
	snapshot_id = snapshot != NULL ? snapshot->id : 0;
	MemoryContextSwitchTo(caller_context);
	MemoryContextDelete(context);
	PG_RETURN_INT64(snapshot_id);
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

/*
 * A link may have very many tables.  Those that no query has read have nothing cached, but for a
 * first reply that is on its way.  So many tables would outdate every pointer in any case.
 */
static List *
linked_tables_to_flush(Oid schema)
{
	List *linked = foreign_tables_find(schema, "linked", NIL);
	List *seen = NIL;
	ListCell *cell;

	if (list_length(linked) <= FLUSH_MAX_UNREAD)
		return linked;
	cache_outdate_all();
	foreach (cell, linked)
		if (freshness_is_known(lfirst_oid(cell)))
			seen = lappend_oid(seen, lfirst_oid(cell));
	return seen;
}

/* In one schema, or in all for InvalidOid. */
static List *
tables_readable(Oid schema)
{
	List *relids =
		list_concat(foreign_tables_find(schema, NULL, list_make2("linked", "metadata_of")),
					linked_tables_to_flush(schema));
	List *tables = NIL;
	ListCell *cell;

	foreach (cell, relids)
	{
		IceTable *table;

		CHECK_FOR_INTERRUPTS();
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

/*
 * An event for the table that was named, or for each of the many that has been read.  If that makes
 * none, one event for no table.
 */
static void
flush_log(const List *tables, bool is_named, CacheTime started)
{
	RefreshEvent event = {.trigger = TRIGGER_FLUSH,
						  .snapshot_before = ICE_NO_SNAPSHOT,
						  .snapshot_after = ICE_NO_SNAPSHOT,
						  .started = started,
						  .missed_by = -1};
	int count = 0;
	ListCell *cell;

	foreach (cell, tables)
	{
		const IceTable *table = lfirst(cell);
		TableFreshness seen = freshness_get(table->relid, table->options);

		if (!is_named && seen.checked_at == 0)
			continue;
		event.relid = table->relid;
		event.snapshot_before = seen.snapshot_id;
		refresh_log_add(&event);
		if (++count % FLUSH_LOG_BATCH == 0)
			log_queue_await_writer(QUEUE_MANUAL);
	}
	if (count == 0)
		refresh_log_add(&event);
	log_queue_await_writer(QUEUE_MANUAL);
}

Datum
flush_metadata_cache(PG_FUNCTION_ARGS)
{
	CacheTime started = cache_clock();
	Oid schema = InvalidOid;
	List *tables;
	int flushed;

	if (!PG_ARGISNULL(0))
		schema = schema_require(text_to_cstring(PG_GETARG_TEXT_PP(0)));
	if (PG_ARGISNULL(1))
		tables = tables_readable(schema);
	else
		tables = list_make1(table_require(schema, text_to_cstring(PG_GETARG_TEXT_PP(1))));
	flushed = resolve_flush(tables);
	flush_log(tables, !PG_ARGISNULL(1), started);
	PG_RETURN_INT32(flushed);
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
					  Int64GetDatum(stats.evictions),
					  Int64GetDatum(stats.requests_saved)};
	bool nulls[lengthof(values)] = {0};
	TupleDesc desc;

	if (get_call_result_type(fcinfo, NULL, &desc) != TYPEFUNC_COMPOSITE ||
		desc->natts != lengthof(values))
		elog(ERROR, "iceberg_cache_stats is declared with the wrong result type");
	PG_RETURN_DATUM(HeapTupleGetDatum(heap_form_tuple(desc, values, nulls)));
}
