/*
 * link_procedures.c
 *		iceberg_link, iceberg_sync_link and iceberg_unlink, which commit as they go.
 */
#include "postgres.h"

#include "executor/spi.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/fmgrprotos.h"
#include "utils/timestamp.h"

#include "evidence/progress.h"
#include "link/locks.h"
#include "link/patterns.h"
#include "link/step.h"
#include "link/sync.h"
#include "link/unlink.h"
#include "link/worker.h"
#include "options/text_array.h"
#include "storage/http/http.h"

PGDLLEXPORT Datum iceberg_link(PG_FUNCTION_ARGS);
PGDLLEXPORT Datum iceberg_sync_link(PG_FUNCTION_ARGS);
PGDLLEXPORT Datum iceberg_unlink(PG_FUNCTION_ARGS);
PGDLLEXPORT Datum iceberg_link_has_worker(PG_FUNCTION_ARGS);

PG_FUNCTION_INFO_V1(iceberg_link);
PG_FUNCTION_INFO_V1(iceberg_sync_link);
PG_FUNCTION_INFO_V1(iceberg_unlink);
PG_FUNCTION_INFO_V1(iceberg_link_has_worker);

#define MIN_INTERVAL_MS 100
#define MAX_INTERVAL_DAYS 366

/* Jobs that wait are looked at no less often. */
#define TICK_MS 20

typedef struct Call
{
	SyncRequest request;
	LinkSettings settings;
	bool is_new; /* it has made the link */
	const SyncProgress *progress;
	int64 problems;
} Call;

static void
argument_require(FunctionCallInfo fcinfo, int number, const char *name)
{
	if (PG_ARGISNULL(number))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("%s must not be null", name));
}

static char *
text_argument(FunctionCallInfo fcinfo, int number)
{
	return PG_ARGISNULL(number) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(number));
}

static bool
call_may_commit(FunctionCallInfo fcinfo)
{
	return fcinfo->context != NULL && IsA(fcinfo->context, CallContext) &&
		   !((CallContext *) fcinfo->context)->atomic;
}

/* Connects to SPI, whose memory context outlasts the commits, and returns the server. */
static Oid
call_begin(FunctionCallInfo fcinfo, const char *procedure, bool needs_commits)
{
	Oid server;

	PreventCommandIfReadOnly(procedure);
	argument_require(fcinfo, 0, "server");
	server = get_foreign_server_oid(NameStr(*PG_GETARG_NAME(0)), false);
	(void) server_options_get(server);
	if (needs_commits && !call_may_commit(fcinfo))
		ereport(ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
				errmsg("%s cannot run inside a transaction block or a function", procedure),
				errdetail("It commits in batches.  Only the sync of one table does not."),
				errhint("Send the CALL on its own, with autocommit on."));
	if (SPI_connect_ext(call_may_commit(fcinfo) ? SPI_OPT_NONATOMIC : 0) != SPI_OK_CONNECT)
		elog(ERROR, "SPI_connect failed");
	return server;
}

static void
sync_drive(Sync *sync)
{
	const SyncProgress *progress = sync_progress(sync);
	TimestampTz reported_at = 0;

	while (!progress->is_over)
	{
		if (sync_advance(sync))
			http_poll();
		else
			http_serve_tasks(TICK_MS);
		CHECK_FOR_INTERRUPTS();
		if (progress_is_due(&reported_at))
			ereport(NOTICE, errhidecontext(true),
					errmsg("tables created so far: " INT64_FORMAT
						   ", loads and listings waiting: " INT64_FORMAT,
						   progress->created, progress->pending));
	}
}

static void
problems_count(void *arg)
{
	Call *call = arg;

	call->problems = link_count_problems(call->progress->link);
}

static void
link_undo(void *arg)
{
	link_forget(((const Call *) arg)->progress->link->id);
}

static void
call_report(Call *call)
{
	const SyncProgress *progress = call->progress;

	if (progress->created + progress->altered + progress->renamed + progress->dropped > 0)
		ereport(NOTICE, errhidecontext(true),
				errmsg("tables of server \"%s\": " INT64_FORMAT " created, " INT64_FORMAT
					   " altered, " INT64_FORMAT " renamed, " INT64_FORMAT " dropped",
					   progress->link->server_name, progress->created, progress->altered,
					   progress->renamed, progress->dropped));
	if (call->request.kind == SYNC_TABLE)
		return;
	step_run_or_fail(GetUserId(), true, problems_count, call);
	if (call->problems > 0)
		ereport(WARNING, errhidecontext(true),
				errmsg("tables and namespaces of server \"%s\" that are not in sync: " INT64_FORMAT,
					   progress->link->server_name, call->problems),
				errhint("The view iceberg_links says why."));
}

/* A new link whose catalog cannot be listed is more likely a mistake than something to retry. */
static void
call_conclude(Call *call)
{
	const SyncProgress *progress = call->progress;

	if (progress->error == NULL)
		call_report(call);
	else
	{
		if (call->is_new && progress->link != NULL && !progress->has_listed)
			step_run_or_fail(GetUserId(), true, link_undo, call);
		ReThrowError(progress->error);
	}
	if (progress->link->settings.interval_ms > 0 && !link_worker_wake())
		ereport(WARNING, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("no background worker is free to keep the link current"),
				errhint("Raise max_worker_processes, or call iceberg_sync_link yourself."));
}

/* A sync of everything takes over the lock of the pass. */
static void
call_sync(Call *call)
{
	MemoryContext caller = CurrentMemoryContext;
	Sync *sync = sync_begin(call->request);
	ErrorData *volatile error = NULL;

	call->progress = sync_progress(sync);
	PG_TRY();
	{
		sync_drive(sync);
		call_conclude(call);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();
	sync_end(sync);
	if (error != NULL)
		ReThrowError(error);
	if (call->request.kind == SYNC_EVERYTHING)
		unlock_pass(call->request.server);
}

static int64
interval_argument_ms(FunctionCallInfo fcinfo, int number)
{
	double ms;

	if (PG_ARGISNULL(number))
		return 0;
	ms = 1000 * DatumGetFloat8(DirectFunctionCall2(interval_part, CStringGetTextDatum("epoch"),
												   PG_GETARG_DATUM(number)));
	if (ms != 0 && (ms < MIN_INTERVAL_MS || ms > 1000.0 * MAX_INTERVAL_DAYS * SECS_PER_DAY))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("sync_interval must be from %d ms to %d days", MIN_INTERVAL_MS,
					   MAX_INTERVAL_DAYS),
				errhint("NULL or zero turns the background sync off."));
	return (int64) (ms + 0.5);
}

static LinkSettings
settings_from_arguments(FunctionCallInfo fcinfo)
{
	LinkSettings settings;

	argument_require(fcinfo, 3, "schema_prefix");
	argument_require(fcinfo, 4, "separator");
	argument_require(fcinfo, 6, "metadata_views");
	settings = (LinkSettings){
		text_array_argument(fcinfo, 1),	 text_array_argument(fcinfo, 2),
		text_argument(fcinfo, 3),		 text_argument(fcinfo, 4),
		interval_argument_ms(fcinfo, 5), metadata_views_parse(text_argument(fcinfo, 6))};
	if (!PG_ARGISNULL(1) && settings.include == NIL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("include must not be empty"), errhint("Leave it out to link everything."));
	(void) patterns_compile(&settings);
	return settings;
}

static void
call_define(void *arg)
{
	Call *call = arg;

	call->is_new = link_define(call->request.server, &call->settings);

	/* From before the link is visible, so that the worker never begins the same work. */
	lock_pass(call->request.server);
}

/* The lock stops the worker's pass, which not everyone may do. */
static void
call_take_pass(void *arg)
{
	Oid server = ((const Call *) arg)->request.server;

	link_require_control(link_require(server));
	lock_pass(server);
}

Datum
iceberg_link(PG_FUNCTION_ARGS)
{
	Call call = {{call_begin(fcinfo, "iceberg_link", true), SYNC_EVERYTHING, .commits = true}};

	call.settings = settings_from_arguments(fcinfo);
	step_run_or_fail(GetUserId(), true, call_define, &call);

	/* It takes over if this call is cancelled. */
	if (call.settings.interval_ms > 0)
		(void) link_worker_wake();
	call_sync(&call);
	SPI_finish();
	PG_RETURN_VOID();
}

Datum
iceberg_sync_link(PG_FUNCTION_ARGS)
{
	SyncKind kind = !PG_ARGISNULL(2)   ? SYNC_TABLE
					: !PG_ARGISNULL(1) ? SYNC_NAMESPACE
									   : SYNC_EVERYTHING;
	Call call = {{call_begin(fcinfo, "iceberg_sync_link", kind != SYNC_TABLE), kind}};

	if (kind == SYNC_TABLE)
		argument_require(fcinfo, 1, "the namespace of a table");
	call.request.namespace = text_argument(fcinfo, 1);
	call.request.table = text_argument(fcinfo, 2);
	call.request.commits = call_may_commit(fcinfo);
	if (kind == SYNC_EVERYTHING)
		step_run_or_fail(GetUserId(), true, call_take_pass, &call);
	call_sync(&call);
	SPI_finish();
	PG_RETURN_VOID();
}

Datum
iceberg_unlink(PG_FUNCTION_ARGS)
{
	link_remove(call_begin(fcinfo, "iceberg_unlink", true));
	SPI_finish();
	PG_RETURN_VOID();
}

Datum
iceberg_link_has_worker(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(link_worker_wake());
}
