/*
 * logs.c
 *		The logs' events that are in memory, as rows of the tables that store them.
 *
 * Anyone may call these functions, since the views do so with the caller's rights.  So they apply
 * the views' rules of visibility themselves.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/tuplestore.h"

#include "evidence/log_queue.h"
#include "evidence/scan_log.h"
#include "functions/monitoring.h"

PGDLLEXPORT Datum iceberg_log_origin(PG_FUNCTION_ARGS);
PGDLLEXPORT Datum iceberg_queued_refreshes(PG_FUNCTION_ARGS);
PGDLLEXPORT Datum iceberg_queued_scans(PG_FUNCTION_ARGS);
PGDLLEXPORT Datum iceberg_last_scans(PG_FUNCTION_ARGS);
PGDLLEXPORT Datum iceberg_log_stats(PG_FUNCTION_ARGS);

PG_FUNCTION_INFO_V1(iceberg_log_origin);
PG_FUNCTION_INFO_V1(iceberg_queued_refreshes);
PG_FUNCTION_INFO_V1(iceberg_queued_scans);
PG_FUNCTION_INFO_V1(iceberg_last_scans);
PG_FUNCTION_INFO_V1(iceberg_log_stats);

/* The columns that both tables begin with.  A record's fields follow. */
enum
{
	COLUMN_EVENT_ID,
	COLUMN_RUN,
	COLUMN_ORIGIN,
	COLUMN_EXPIRES_AT,
	COLUMN_RELID,
	COLUMN_ROLE_ID,
	HEADER_COLUMN_COUNT
};

typedef enum Audience
{
	READERS_OF_TABLE,
	OWN_ROLE /* if it may read the table, too */
} Audience;

/* Differs once the table has been restored or upgraded, which makes the OIDs in its rows void. */
static int64
origin_of(Oid stored_table)
{
	return (int64) (GetSystemIdentifier() ^ stored_table);
}

Datum
iceberg_log_origin(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(origin_of(PG_GETARG_OID(0)));
}

static bool
record_is_visible(const LogRecord *record, Audience audience)
{
	if (caller_is_monitor())
		return true;
	if ((audience == OWN_ROLE || !OidIsValid(record->relid)) &&
		!has_privs_of_role(GetUserId(), record->role))
		return false;
	return !OidIsValid(record->relid) || caller_may_read(record->relid);
}

static Datum
field_datum(LogField field, Oid type)
{
	if ((type == TEXTOID) != (field.text != NULL))
		elog(ERROR, "a log's table has a column of the wrong type");
	switch (type)
	{
		case TEXTOID:
			return CStringGetTextDatum(field.text);
		case INT4OID:
			return Int32GetDatum((int32) field.number);
		case INT8OID:
		case TIMESTAMPTZOID:
			return Int64GetDatum(field.number);
		case INTERVALOID:
			return interval_of_microseconds(field.number);
		default:
			elog(ERROR, "a log's table has a column of the wrong type");
	}
}

static void
record_return(const ReturnSetInfo *result, const LogRecord *record, int64 origin)
{
	TupleDesc desc = result->setDesc;
	Datum *values = palloc0(desc->natts * sizeof(Datum));
	bool *nulls = palloc0(desc->natts * sizeof(bool));
	size_t position = 0;

	values[COLUMN_EVENT_ID] = Int64GetDatum(record->id);
	values[COLUMN_RUN] = Int32GetDatum(record->run);
	values[COLUMN_ORIGIN] = Int64GetDatum(origin);
	values[COLUMN_EXPIRES_AT] = TimestampTzGetDatum(record->expires_at);
	nulls[COLUMN_EXPIRES_AT] = record->expires_at == 0;
	values[COLUMN_RELID] = ObjectIdGetDatum(record->relid);
	nulls[COLUMN_RELID] = !OidIsValid(record->relid);
	values[COLUMN_ROLE_ID] = ObjectIdGetDatum(record->role);
	for (int i = HEADER_COLUMN_COUNT; i < desc->natts; i++)
	{
		LogField field = log_record_next_field(record, &position);

		nulls[i] = field.is_null;
		if (!field.is_null)
			values[i] = field_datum(field, TupleDescAttr(desc, i)->atttypid);
	}
	tuplestore_putvalues(result->setResult, desc, values, nulls);
}

static Datum
records_return(FunctionCallInfo fcinfo, const List *records, Audience audience)
{
	const ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	MemoryContext per_row =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw log row", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller_context;
	int64 origin;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	if (result->setDesc->natts < HEADER_COLUMN_COUNT)
		elog(ERROR, "a log's table has too few columns");
	origin = origin_of(get_typ_typrelid(result->setDesc->tdtypeid));
	caller_context = MemoryContextSwitchTo(per_row);
	foreach (cell, records)
	{
		CHECK_FOR_INTERRUPTS();
		if (record_is_visible(lfirst(cell), audience))
			record_return(result, lfirst(cell), origin);
		MemoryContextReset(per_row);
	}
	MemoryContextSwitchTo(caller_context);
	MemoryContextDelete(per_row);
	return (Datum) 0;
}

/* A reader who comes across events that found no writer gives them another chance. */
static List *
queue_read(LogQueue queue, bool only_pending)
{
	if (!only_pending && log_queue_has_pending(queue))
		(void) log_queue_wake_writer();
	return log_queue_read(queue, only_pending);
}

Datum
iceberg_queued_refreshes(PG_FUNCTION_ARGS)
{
	List *manual = queue_read(QUEUE_MANUAL, PG_GETARG_BOOL(0));

	return records_return(fcinfo,
						  list_concat(manual, queue_read(QUEUE_AUTOMATIC, PG_GETARG_BOOL(0))),
						  READERS_OF_TABLE);
}

Datum
iceberg_queued_scans(PG_FUNCTION_ARGS)
{
	return records_return(fcinfo, queue_read(QUEUE_SCANS, PG_GETARG_BOOL(0)), OWN_ROLE);
}

Datum
iceberg_last_scans(PG_FUNCTION_ARGS)
{
	return records_return(fcinfo, scan_log_last_statement(), OWN_ROLE);
}

Datum
iceberg_log_stats(PG_FUNCTION_ARGS)
{
	static const char *const names[LOG_QUEUE_COUNT] = {
		[QUEUE_MANUAL] = "manual", [QUEUE_AUTOMATIC] = "automatic", [QUEUE_SCANS] = "scans"};
	const ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	InitMaterializedSRF(fcinfo, 0);
	for (LogQueue queue = 0; queue < LOG_QUEUE_COUNT; queue++)
	{
		NullableDatum cells[] = {cell_text(names[queue]),
								 cell_int64(list_length(log_queue_read(queue, true)), true),
								 cell_int64(log_queue_lost(queue), true)};

		cells_return(result, cells, lengthof(cells));
	}
	return (Datum) 0;
}
