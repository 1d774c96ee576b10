/*
 * wait_for.c
 *		iceberg_wait_for(): returns once a commit is visible to every later statement.
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "cache/cache.h"
#include "catalog/catalog.h"
#include "options/settings.h"
#include "resolve/resolve.h"
#include "storage/http/http.h"

/* In the class of foreign-data wrappers, among the codes that the standard leaves to products. */
#define ERRCODE_WAIT_TIMED_OUT MAKE_SQLSTATE('H', 'V', 'T', '0', '0')

/* The pause between two looks doubles from the first to the last. */
#define FIRST_PAUSE_MS 25
#define LAST_PAUSE_MS 1000

/* What a request may take even when the time is nearly up. */
#define MIN_REQUEST_MS 1000

#define UNIX_EPOCH_MS ((double) (UNIX_EPOCH_JDATE - POSTGRES_EPOCH_JDATE) * SECS_PER_DAY * 1000)

typedef struct Wait
{
	const IceTable *table;
	bool has_snapshot_id;
	int64 snapshot_id;
	bool has_time;
	TimestampTz committed_after;
	double deadline_ms; /* may be infinite */

	/* What the last look found. */
	int64 head_id;		/* or ICE_NO_SNAPSHOT */
	const char *outage; /* the error's message, if the catalog could not be reached */
} Wait;

PGDLLEXPORT Datum iceberg_wait_for(PG_FUNCTION_ARGS);
PG_FUNCTION_INFO_V1(iceberg_wait_for);

static double
clock_ms(void)
{
	return (double) cache_clock() / CACHE_TIME_PER_MS;
}

/* The newest snapshot of the branch that the foreign table follows, or NULL. */
static const IceSnapshot *
head_snapshot(const IceTable *table, const TableMetadata *metadata)
{
	const SnapshotRef *ref;

	if (table->options->ref == NULL)
		return table_metadata_current_snapshot(metadata);
	ref = table_metadata_ref(metadata, table->options->ref);
	return ref != NULL ? table_metadata_snapshot(metadata, ref->snapshot_id) : NULL;
}

/* The count ends a chain of parents that is a circle. */
static bool
snapshot_descends_from(const TableMetadata *metadata, const IceSnapshot *snapshot, int64 ancestor)
{
	const IceSnapshot *all;

	for (int left = table_metadata_snapshots(metadata, &all); left > 0 && snapshot != NULL; left--)
	{
		CHECK_FOR_INTERRUPTS();
		if (snapshot->id == ancestor)
			return true;
		if (snapshot->parent_id == ICE_NO_SNAPSHOT)
			return false;
		if (snapshot->parent_id == ancestor)
			return true;
		snapshot = table_metadata_snapshot(metadata, snapshot->parent_id);
	}
	return false;
}

static bool
wait_is_met_by(Wait *wait, const TableState *state)
{
	const IceSnapshot *head = head_snapshot(wait->table, state->metadata);

	wait->head_id = head != NULL ? head->id : ICE_NO_SNAPSHOT;
	return head != NULL &&
		   (!wait->has_time || ((double) head->timestamp_ms + UNIX_EPOCH_MS) * 1000 >
								   (double) wait->committed_after) &&
		   (!wait->has_snapshot_id ||
			snapshot_descends_from(state->metadata, head, wait->snapshot_id));
}

/* Until the nest level ends, a request is not repeated, and does not outlast the wait by much. */
static void
requests_limit(const Wait *wait)
{
	double left = Max(wait->deadline_ms - clock_ms(), MIN_REQUEST_MS);

	if (left < (ice_settings.request_timeout > 0 ? ice_settings.request_timeout : PG_INT32_MAX))
		(void) set_config_option("iceberg_fdw.request_timeout", psprintf("%d", (int) left),
								 PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	(void) set_config_option("iceberg_fdw.max_retries", "0", PGC_USERSET, PGC_S_SESSION,
							 GUC_ACTION_SAVE, true, 0, false);
}

/* Asks the catalog once.  An outage holds nothing but memory, so no subtransaction is needed. */
static bool
wait_look(Wait *wait)
{
	MemoryContext context = CurrentMemoryContext;
	int nest_level = NewGUCNestLevel();
	volatile bool is_met = false;

	requests_limit(wait);
	wait->outage = NULL;
	PG_TRY();
	{
		const TableState *state = resolve_latest(wait->table);

		is_met = wait_is_met_by(wait, state);
		if (is_met)
			resolve_make_oldest(state);
	}
	PG_CATCH();
	{
		if (!http_error_is_outage(geterrcode()))
			PG_RE_THROW();
		MemoryContextSwitchTo(context);
		wait->outage = CopyErrorData()->message;
		FlushErrorState();
	}
	PG_END_TRY();
	AtEOXact_GUC(true, nest_level);
	return is_met;
}

static int
errdetail_last_look(const Wait *wait)
{
	if (wait->outage != NULL)
		return errdetail("The last attempt failed: %s.", wait->outage);
	if (wait->head_id == ICE_NO_SNAPSHOT)
		return errdetail("The table has no snapshot.");
	return errdetail("The table is at snapshot " INT64_FORMAT ".", wait->head_id);
}

static void
sleep_until(double end_ms)
{
	while (clock_ms() < end_ms)
	{
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 (long) Max(end_ms - clock_ms(), 0) + 1, PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
}

static void
wait_on_catalog(Wait *wait)
{
	MemoryContext look =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg_wait_for", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(look);

	for (int pause = FIRST_PAUSE_MS; !wait_look(wait); pause = Min(pause * 2, LAST_PAUSE_MS))
	{
		if (clock_ms() >= wait->deadline_ms)
			ereport(
				ERROR, errcode(ERRCODE_WAIT_TIMED_OUT),
				errmsg("timed out waiting for a commit to foreign table \"%s\"", wait->table->name),
				errdetail_last_look(wait),
				errhint("Check that the writer has committed, or give a longer \"timeout\"."));
		MemoryContextReset(look);
		sleep_until(Min(clock_ms() + pause, wait->deadline_ms));
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(look);
}

static void
wait_on_held(Wait *wait, const TableState *held)
{
	if (!wait_is_met_by(wait, held))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("this transaction's state of foreign table \"%s\" lacks the awaited commit",
					   wait->table->name),
				errdetail("Under REPEATABLE READ and SERIALIZABLE, a table's state is kept from "
						  "its first use to the transaction's end."),
				errhint("Start a new transaction, and wait before it reads the table."));
	resolve_make_oldest(held);
}

static double
interval_in_ms(Datum interval)
{
	return DatumGetFloat8(DirectFunctionCall2(
			   interval_part, PointerGetDatum(cstring_to_text("epoch")), interval)) *
		   1000;
}

static Wait
wait_of_arguments(FunctionCallInfo fcinfo)
{
	Wait wait = {.has_snapshot_id = !PG_ARGISNULL(1), .has_time = !PG_ARGISNULL(2)};
	double timeout_ms;

	if (PG_ARGISNULL(0) || PG_ARGISNULL(3))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("neither the table to wait for nor the timeout may be null"));
	if (!wait.has_snapshot_id && !wait.has_time)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("there is no commit to wait for"),
				errhint("Give \"snapshot_id\", \"committed_after\" or both."));
	timeout_ms = interval_in_ms(PG_GETARG_DATUM(3));
	if (timeout_ms < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the timeout must not be negative"));

	wait.table = ice_table_open_checked(PG_GETARG_OID(0));
	wait.snapshot_id = wait.has_snapshot_id ? PG_GETARG_INT64(1) : 0;
	wait.committed_after = wait.has_time ? PG_GETARG_TIMESTAMPTZ(2) : 0;
	wait.deadline_ms = clock_ms() + timeout_ms;
	if (wait.table->options->has_snapshot_id || wait.table->options->has_as_of)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("foreign table \"%s\" is pinned, so no commit can become visible in it",
					   wait.table->name),
				errhint("Wait on a foreign table without the options \"snapshot_id\" and "
						"\"as_of\"."));
	return wait;
}

Datum
iceberg_wait_for(PG_FUNCTION_ARGS)
{
	Wait wait = wait_of_arguments(fcinfo);
	const TableState *held = resolve_transaction_state(wait.table);

	if (held != NULL)
		wait_on_held(&wait, held);
	else
		wait_on_catalog(&wait);
	PG_RETURN_INT64(wait.head_id);
}
