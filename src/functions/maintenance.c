/*
 * maintenance.c
 *		The procedures that optimize, expire, remove orphans and roll back.
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "commit/write.h"
#include "ddl/command.h"
#include "options/settings.h"
#include "resolve/for_commit.h"
#include "upkeep/upkeep.h"

PGDLLEXPORT Datum iceberg_optimize(PG_FUNCTION_ARGS);
PG_FUNCTION_INFO_V1(iceberg_optimize);
PGDLLEXPORT Datum iceberg_expire_snapshots(PG_FUNCTION_ARGS);
PG_FUNCTION_INFO_V1(iceberg_expire_snapshots);
PGDLLEXPORT Datum iceberg_remove_orphan_files(PG_FUNCTION_ARGS);
PG_FUNCTION_INFO_V1(iceberg_remove_orphan_files);
PGDLLEXPORT Datum iceberg_rollback(PG_FUNCTION_ARGS);
PG_FUNCTION_INFO_V1(iceberg_rollback);

/* Far beyond any table's age, and far from overflow. */
#define MAX_RETENTION_MS 1e15

/* A procedure cannot be STRICT. */
static Datum
required_argument(FunctionCallInfo fcinfo, int number, const char *name)
{
	if (PG_ARGISNULL(number))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("argument \"%s\" must not be null", name));
	return PG_GETARG_DATUM(number);
}

static const IceTable *
table_to_maintain(FunctionCallInfo fcinfo)
{
	Oid relid = DatumGetObjectId(required_argument(fcinfo, 0, "rel"));
	const IceTable *table;

	relation_require_owner(relid);
	table = ice_table_open_checked(relid);
	table_require_updatable(table);
	resolve_refuse_time_travel(table);
	return table;
}

static Retention
retention_of(FunctionCallInfo fcinfo, const char *command)
{
	double seconds = DatumGetFloat8(DirectFunctionCall2(interval_part, CStringGetTextDatum("epoch"),
														required_argument(fcinfo, 1, "retention")));
	bool is_dry_run = DatumGetBool(required_argument(fcinfo, 2, "dry_run"));

	if (seconds < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("retention must not be negative"));
	if (seconds < ice_settings.min_retention)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("retention is shorter than the minimum of %s",
					   GetConfigOptionByName("iceberg_fdw.min_retention", NULL, false)),
				errdetail("Running readers and writers may still need younger files."),
				errhint("If none runs that long, lower iceberg_fdw.min_retention."));
	if (!is_dry_run)
		PreventCommandIfReadOnly(command);
	return (Retention){(int64) Min(seconds * 1000, MAX_RETENTION_MS), is_dry_run};
}

Datum
iceberg_optimize(PG_FUNCTION_ARGS)
{
	const IceTable *table = table_to_maintain(fcinfo);

	PreventCommandIfReadOnly("iceberg_optimize()");
	upkeep_optimize(table, PG_ARGISNULL(1) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(1)));
	PG_RETURN_VOID();
}

Datum
iceberg_expire_snapshots(PG_FUNCTION_ARGS)
{
	const IceTable *table = table_to_maintain(fcinfo);

	upkeep_expire_snapshots(table, retention_of(fcinfo, "iceberg_expire_snapshots()"));
	PG_RETURN_VOID();
}

Datum
iceberg_remove_orphan_files(PG_FUNCTION_ARGS)
{
	const IceTable *table = table_to_maintain(fcinfo);

	upkeep_remove_orphans(table, retention_of(fcinfo, "iceberg_remove_orphan_files()"));
	PG_RETURN_VOID();
}

Datum
iceberg_rollback(PG_FUNCTION_ARGS)
{
	const IceTable *table = table_to_maintain(fcinfo);

	PreventCommandIfReadOnly("iceberg_rollback()");
	upkeep_roll_back(table, DatumGetInt64(required_argument(fcinfo, 1, "snapshot_id")));
	PG_RETURN_VOID();
}
