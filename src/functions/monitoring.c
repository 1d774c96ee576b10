/*
 * monitoring.c
 *		What the monitoring functions share: who sees what, and making rows.
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"
#include "utils/tuplestore.h"

#include "functions/monitoring.h"

bool
caller_is_monitor(void)
{
	return has_privs_of_role(GetUserId(), ROLE_PG_MONITOR);
}

bool
caller_may_read(Oid relid)
{
	bool is_missing = false;

	return pg_class_aclcheck_ext(relid, GetUserId(), ACL_SELECT, &is_missing) == ACLCHECK_OK;
}

Datum
interval_of_microseconds(int64 microseconds)
{
	Interval *interval = palloc0(sizeof(Interval));

	interval->day = (int32) (microseconds / USECS_PER_DAY);
	interval->time = microseconds % USECS_PER_DAY;
	return IntervalPGetDatum(interval);
}

NullableDatum
cell_text(const char *text)
{
	return (NullableDatum){text != NULL ? CStringGetTextDatum(text) : (Datum) 0, text == NULL};
}

NullableDatum
cell_time(TimestampTz time)
{
	return (NullableDatum){TimestampTzGetDatum(time), time == 0};
}

NullableDatum
cell_bool(bool value, bool is_known)
{
	return (NullableDatum){BoolGetDatum(value), !is_known};
}

NullableDatum
cell_int64(int64 value, bool is_known)
{
	return (NullableDatum){Int64GetDatum(value), !is_known};
}

NullableDatum
cell_interval(int64 microseconds, bool is_known)
{
	return (NullableDatum){interval_of_microseconds(microseconds), !is_known};
}

void
cells_return(const ReturnSetInfo *result, const NullableDatum *cells, int count)
{
	Datum *values = palloc(count * sizeof(Datum));
	bool *nulls = palloc(count * sizeof(bool));

	if (result->setDesc->natts != count)
		elog(ERROR, "function is declared with the wrong result type");
	for (int i = 0; i < count; i++)
	{
		values[i] = cells[i].value;
		nulls[i] = cells[i].isnull;
	}
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}
