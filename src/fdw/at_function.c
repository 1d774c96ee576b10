/*
 * at_function.c
 *		iceberg_at() as a function, for the calls that the planner cannot turn into a scan.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "utils/tuplestore.h"

#include "exec/row_scan.h"
#include "fdw/at.h"

PGDLLEXPORT Datum iceberg_at(PG_FUNCTION_ARGS);
PG_FUNCTION_INFO_V1(iceberg_at);

typedef struct WholeScan
{
	Reading reading;
	TupleDesc desc;
	ScanCounters counters;
	MemoryContext context;
	RowScan *rows;

	/* The row that was fetched last, if there was one: */
	bool found;
	Datum *values;
	bool *nulls;
} WholeScan;

SnapshotSelector
at_selector_make(const NullableDatum *arguments)
{
	SnapshotSelector selector = {.has_snapshot_id = !arguments[AT_SNAPSHOT_ID].isnull,
								 .has_as_of = !arguments[AT_AS_OF].isnull};

	if (selector.has_snapshot_id + selector.has_as_of + !arguments[AT_REF].isnull != 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("iceberg_at needs exactly one of snapshot_id, ref and as_of"),
				errdetail("An argument that is null counts as not given."),
				errhint("For the table's present, query the table itself."));
	if (selector.has_snapshot_id)
		selector.snapshot_id = DatumGetInt64(arguments[AT_SNAPSHOT_ID].value);
	else if (selector.has_as_of)
		selector.as_of = DatumGetTimestampTz(arguments[AT_AS_OF].value);
	else
		selector.ref = string_to_utf8(TextDatumGetCString(arguments[AT_REF].value));
	return selector;
}

/* The table of this row type, now locked.  All its columns are read, so all need the privilege. */
static const IceTable *
table_of_type(Oid type)
{
	Oid relid = get_typ_typrelid(type);

	if (!OidIsValid(relid))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("type %s is not the row type of a table", format_type_be(type)),
				errhint("Name the table as in iceberg_at(NULL::analytics.orders, ...)."));
	LockRelationOid(relid, AccessShareLock);
	if (pg_attribute_aclcheck_all(relid, GetUserId(), ACL_SELECT, ACLMASK_ALL) != ACLCHECK_OK)
		ice_table_require_select(relid, GetUserId());
	return ice_table_open(relid, GetUserId());
}

static void
start_and_fetch(void *arg)
{
	WholeScan *scan = arg;
	MemoryContext caller = MemoryContextSwitchTo(scan->context);
	Bitmapset *all = bms_add_range(NULL, 1, scan->desc->natts);
	ScanSpec spec = {
		scan->reading.table, scan->reading.version,
		scan_columns_bind(scan->reading.table, &scan->reading.version, scan->desc, all),
		predicate_constant(true), &scan->counters};

	scan->rows = row_scan_begin(&spec, all);
	MemoryContextSwitchTo(caller);
	scan->found = row_scan_next(scan->rows, scan->values, scan->nulls);
}

static void
rows_store(WholeScan *scan, Tuplestorestate *store)
{
	MemoryContext per_row =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg_at row", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(per_row);

	reading_attempt(&scan->reading, scan->context, start_and_fetch, scan);
	while (scan->found)
	{
		CHECK_FOR_INTERRUPTS();
		tuplestore_putvalues(store, scan->desc, scan->values, scan->nulls);
		scan->counters.rows_returned++;
		MemoryContextReset(per_row);
		scan->found = row_scan_next(scan->rows, scan->values, scan->nulls);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(per_row);
}

Datum
iceberg_at(PG_FUNCTION_ARGS)
{
	const ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	const IceTable *table = table_of_type(get_fn_expr_argtype(fcinfo->flinfo, 0));
	SnapshotSelector selector = at_selector_make(&fcinfo->args[1]);
	WholeScan scan = {.reading = {.table = table,
								  .statement = GetActiveSnapshot(),
								  .selector = &selector,
								  .view = VIEW_NONE}};

	InitMaterializedSRF(fcinfo, 0);
	scan.desc = result->setDesc;
	scan.values = palloc0(sizeof(Datum) * scan.desc->natts);
	scan.nulls = memset(palloc(scan.desc->natts), true, scan.desc->natts);
	scan.context =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg_at", ALLOCSET_DEFAULT_SIZES);

	reading_resolve(&scan.reading);
	scan_columns_warn_if_recreated(table, scan.reading.version.state->metadata);
	rows_store(&scan, result->setResult);
	reading_log(&scan.reading, scan_statement_current(0), &scan.counters);
	MemoryContextDelete(scan.context);
	return (Datum) 0;
}
