/*
 * freshness.c
 *		The rows of iceberg_freshness: what has been seen of a table, judged against its promises.
 *
 * Nothing here makes a request, and no lock outlasts its row, so any number of tables will do.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "ddl/schema_drift.h"
#include "evidence/freshness.h"
#include "functions/monitoring.h"
#include "resolve/ttl.h"

PGDLLEXPORT Datum iceberg_table_freshness(PG_FUNCTION_ARGS);
PGDLLEXPORT Datum iceberg_schema_drift(PG_FUNCTION_ARGS);

PG_FUNCTION_INFO_V1(iceberg_table_freshness);
PG_FUNCTION_INFO_V1(iceberg_schema_drift);

typedef enum Verdict
{
	VERDICT_UNKNOWN, /* or nothing was promised */
	VERDICT_MET,
	VERDICT_BROKEN
} Verdict;

/* The table, now locked, if it is an Iceberg table that the caller may know about; else NULL. */
static const IceTable *
table_lock_if_visible(Oid relid)
{
	if (!caller_is_monitor() && !caller_may_read(relid))
		return NULL;
	LockRelationOid(relid, AccessShareLock);
	if (relation_is_iceberg(relid) && table_options_get(relid)->metadata_view == VIEW_NONE)
		return ice_table_open(relid, GetUserId());
	UnlockRelationOid(relid, AccessShareLock);
	return NULL;
}

/* Keeps -1, which stands for an absent option. */
static int64
microseconds_of(int64 ms)
{
	return ms >= 0 ? Min(ms, PG_INT64_MAX / 1000) * 1000 : -1;
}

/* While statements are served a pointer older than the promise, only the next check can tell. */
static Verdict
visibility_judge(const TableFreshness *seen, int64 sla)
{
	if (sla < 0 || seen->checked_at == 0)
		return VERDICT_UNKNOWN;
	if (seen->missed_by > sla)
		return VERDICT_BROKEN;
	return seen->unchecked_for > sla ? VERDICT_UNKNOWN : VERDICT_MET;
}

/* That nobody has looked for a while does not show that nobody has written. */
static Verdict
snapshot_age_judge(const TableFreshness *seen, const TableOptions *options, int64 max_age)
{
	bool is_pinned =
		options->has_snapshot_id || options->has_as_of || options->metadata_location != NULL;

	if (max_age < 0 || is_pinned || seen->snapshot_id == ICE_NO_SNAPSHOT)
		return VERDICT_UNKNOWN;
	if (seen->checked_at - seen->committed_at > max_age)
		return VERDICT_BROKEN;
	return GetCurrentTimestamp() - seen->committed_at > max_age ? VERDICT_UNKNOWN : VERDICT_MET;
}

static const char *
state_name(const TableFreshness *seen, bool breaks_promise)
{
	if (seen->is_failing)
		return "failing";
	if (seen->checked_at == 0)
		return "never read";
	return breaks_promise ? "stale" : "fresh";
}

static NullableDatum
cell_verdict(Verdict verdict)
{
	return cell_bool(verdict == VERDICT_MET, verdict != VERDICT_UNKNOWN);
}

static void
freshness_return(const ReturnSetInfo *result, const IceTable *table)
{
	const TableOptions *options = table->options;
	FreshnessOptions promised = freshness_options_of(table->server, options);
	TableFreshness seen = freshness_get(table->relid, options);
	bool has_snapshot = seen.snapshot_id != ICE_NO_SNAPSHOT;
	int64 interval = microseconds_of(promised.refresh_interval);
	int64 sla = microseconds_of(promised.visibility_sla);
	int64 max_age = microseconds_of(promised.max_snapshot_age);
	Verdict visibility = visibility_judge(&seen, sla);
	Verdict age = snapshot_age_judge(&seen, options, max_age);
	NullableDatum cells[] = {
		cell_text(state_name(&seen, visibility == VERDICT_BROKEN || age == VERDICT_BROKEN)),
		cell_int64(seen.snapshot_id, has_snapshot),
		cell_time(seen.committed_at),
		cell_time(seen.first_seen_at),
		cell_time(seen.checked_at),
		cell_time(seen.read_at),
		cell_interval(seen.first_seen_at - seen.committed_at, has_snapshot),
		cell_interval(microseconds_of(ttl_for_table(table).ms), true),
		cell_interval(interval, interval > 0),
		cell_interval(seen.missed_by, seen.checked_at != 0),
		cell_interval(sla, sla >= 0),
		cell_verdict(visibility),
		cell_interval(max_age, max_age >= 0),
		cell_verdict(age),
		cell_time(seen.failed_at),
		cell_text(seen.failed_at != 0 ? unpack_sql_state(seen.error_code) : NULL),
		cell_text(seen.error)};

	cells_return(result, cells, lengthof(cells));
}

Datum
iceberg_table_freshness(PG_FUNCTION_ARGS)
{
	const IceTable *table = table_lock_if_visible(PG_GETARG_OID(0));

	InitMaterializedSRF(fcinfo, 0);
	if (table != NULL)
	{
		freshness_return((ReturnSetInfo *) fcinfo->resultinfo, table);
		UnlockRelationOid(table->relid, AccessShareLock);
	}
	return (Datum) 0;
}

/* Compares the columns as they are now, so that it clears as soon as they are brought in line. */
Datum
iceberg_schema_drift(PG_FUNCTION_ARGS)
{
	const IceTable *table = table_lock_if_visible(PG_GETARG_OID(0));
	const IceField *schema;
	const char *uuid;
	const char *changes;

	if (table == NULL)
		PG_RETURN_NULL();
	schema = freshness_get_schema(table->relid, table->options, &uuid);
	changes = schema != NULL ? schema_drift_summary(table, schema, uuid) : NULL;
	UnlockRelationOid(table->relid, AccessShareLock);
	if (changes == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(changes));
}
