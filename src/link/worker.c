/*
 * worker.c
 *		The background worker that keeps a database's links current.
 *
 * It stays for as long as the database has a link.  On a standby it only waits for a promotion.
 * All of its syncs take turns, so no catalog holds up another's link.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "link/locks.h"
#include "link/reads.h"
#include "link/step.h"
#include "link/sync.h"
#include "link/worker.h"
#include "storage/http/http.h"
#include "workers/launcher.h"

/* The links' rows are read this often. */
#define SURVEY_MS 500

/* Syncs that wait are looked at no less often. */
#define TICK_MS 20

/*
 * Passes begin this share of the interval apart, which leaves time to load a table that one has
 * just missed.  However long a pass takes, the rest of the interval lies between it and the next.
 */
#define PERIOD_SHARE 0.9

/* The backoff for what concerns a whole link starts here, and ends at its interval. */
#define FIRST_BACKOFF_MS 1000

typedef struct Watch
{
	LinkSchedule schedule;
	bool is_current; /* the last survey has found it */
	Sync *syncs[SYNC_KIND_COUNT];
	TimestampTz rests_until[SYNC_KIND_COUNT];
	int failures; /* of passes, in a row */
	uint64 read_position;
} Watch;

static const WorkerKind link_worker = {"iceberg_fdw link", "iceberg_fdw_link_main", true};

static List *watches;

PGDLLEXPORT void iceberg_fdw_link_main(Datum argument);

void
link_worker_install(void)
{
	link_reads_install();
	if (process_shared_preload_libraries_in_progress && !IsBinaryUpgrade)
		worker_start_at_boot(&link_worker);
}

bool
link_worker_wake(void)
{
	return worker_wake(&link_worker, MyDatabaseId);
}

static Watch *
watch_of(int64 id)
{
	MemoryContext caller;
	ListCell *cell;

	foreach (cell, watches)
		if (((Watch *) lfirst(cell))->schedule.id == id)
			return lfirst(cell);
	caller = MemoryContextSwitchTo(TopMemoryContext);
	watches = lappend(watches, palloc0(sizeof(Watch)));
	MemoryContextSwitchTo(caller);
	return llast(watches);
}

static void
watch_stop(Watch *watch, SyncKind kind)
{
	if (watch->syncs[kind] != NULL)
		sync_end(watch->syncs[kind]);
	watch->syncs[kind] = NULL;
}

static void
survey_read(void *has_any)
{
	List *schedules = links_schedule(has_any);
	ListCell *cell;

	foreach (cell, watches)
		((Watch *) lfirst(cell))->is_current = false;
	foreach (cell, schedules)
	{
		const LinkSchedule *schedule = lfirst(cell);
		Watch *watch = watch_of(schedule->id);

		watch->schedule = *schedule;
		watch->is_current = true;
	}
}

/* False if the database has no link.  While its rows are locked, all stays as it was. */
static bool
survey(void)
{
	bool has_any = true;
	ListCell *cell;

	(void) step_run(GetUserId(), true, survey_read, &has_any);
	foreach (cell, watches)
	{
		Watch *watch = lfirst(cell);

		if (watch->is_current)
			continue;
		for (SyncKind kind = 0; kind < SYNC_KIND_COUNT; kind++)
			watch_stop(watch, kind);
		watches = foreach_delete_current(watches, cell);
		pfree(watch);
	}
	pgstat_report_stat(false);
	return has_any;
}

static void
watch_start(Watch *watch, SyncKind kind, TimestampTz now)
{
	MemoryContext caller;

	if (watch->syncs[kind] != NULL || now < watch->rests_until[kind])
		return;
	caller = MemoryContextSwitchTo(TopMemoryContext);
	watch->syncs[kind] = sync_begin((SyncRequest){watch->schedule.server, kind, .commits = true,
												  .read_position = watch->read_position});
	MemoryContextSwitchTo(caller);
}

static TimestampTz
watch_next_pass(const Watch *watch, TimestampTz now)
{
	const LinkSchedule *schedule = &watch->schedule;
	int64 period = (int64) ((double) schedule->interval_ms * PERIOD_SHARE);

	if (watch->failures > 0)
		period = Min(period, (int64) FIRST_BACKOFF_MS << Min(watch->failures - 1, 30));

	/* The clock has been set back. */
	if (schedule->attempted_at > now)
		return now;
	return TimestampTzPlusMilliseconds(schedule->attempted_at, period);
}

static void
watch_plan(Watch *watch)
{
	TimestampTz now = GetCurrentTimestamp();
	uint64 position = watch->read_position;
	TimestampTz read_at;
	Oid relid;

	if (watch->syncs[SYNC_READS] == NULL && link_next_changed(&position, &relid, &read_at))
	{
		while (link_next_changed(&position, &relid, &read_at))
			;
		watch_start(watch, SYNC_READS, now);
		if (watch->syncs[SYNC_READS] != NULL)
			watch->read_position = position;
	}
	if (pass_is_locked(watch->schedule.server))
	{
		watch_stop(watch, SYNC_PASS);
		return;
	}
	if (watch->schedule.has_retries)
		watch_start(watch, SYNC_RETRIES, now);
	watch->schedule.has_retries = false;
	if (watch->syncs[SYNC_PASS] == NULL && now >= watch_next_pass(watch, now))
		watch_start(watch, SYNC_PASS, now);
}

static void
pass_has_ended(Watch *watch, const ErrorData *error, TimestampTz now)
{
	int64 rest = (int64) ((double) watch->schedule.interval_ms * (1 - PERIOD_SHARE));

	if (error != NULL && watch->failures == 0)
		ereport(LOG, errcode(error->sqlerrcode),
				errmsg("could not sync a link: %s", error->message),
				errdetail("Further failures are only shown in iceberg_links."));
	watch->failures = error != NULL ? watch->failures + 1 : 0;
	watch->rests_until[SYNC_PASS] =
		TimestampTzPlusMilliseconds(now, error != NULL ? Min(rest, FIRST_BACKOFF_MS) : rest);
	if (error == NULL)
		watch_start(watch, SYNC_SWEEP, now);
}

/* Returns whether there was anything to do.  *has_ended is set if a sync has. */
static bool
watch_advance(Watch *watch, SyncKind kind, bool *has_ended)
{
	const SyncProgress *progress = sync_progress(watch->syncs[kind]);
	bool advanced = sync_advance(watch->syncs[kind]);
	TimestampTz now = GetCurrentTimestamp();

	if (!progress->is_over)
		return advanced;
	if (kind == SYNC_PASS)
		pass_has_ended(watch, progress->error, now);
	else if (kind == SYNC_RETRIES || progress->error != NULL)
		watch->rests_until[kind] = TimestampTzPlusMilliseconds(now, SURVEY_MS);
	watch_stop(watch, kind);
	*has_ended = true;
	return true;
}

/* Gives each sync a turn, and waits if none could use it.  True if one has ended. */
static bool
watches_advance(void)
{
	bool is_busy = false;
	bool advanced = false;
	bool has_ended = false;
	ListCell *cell;

	foreach (cell, watches)
	{
		Watch *watch = lfirst(cell);

		watch_plan(watch);
		for (SyncKind kind = 0; kind < SYNC_KIND_COUNT; kind++)
		{
			if (watch->syncs[kind] == NULL)
				continue;
			is_busy = true;
			advanced |= watch_advance(watch, kind, &has_ended);
			worker_attend();
		}
	}
	if (is_busy)
		http_serve_tasks(advanced ? 0 : TICK_MS);
	else
		worker_sleep(watches != NIL ? WORKER_ATTENTION_MS / 4 : SURVEY_MS);
	return has_ended;
}

void
iceberg_fdw_link_main(Datum argument)
{
	MemoryContext round =
		AllocSetContextCreate(TopMemoryContext, "iceberg_fdw link round", ALLOCSET_DEFAULT_SIZES);
	TimestampTz surveyed_at = 0;

	worker_begin(argument);

	/* Failures have a backoff of their own, and a locked row must not hold up the other links. */
	SetConfigOption("iceberg_fdw.max_retries", "1", PGC_SUSET, PGC_S_OVERRIDE);
	SetConfigOption("lock_timeout", "500ms", PGC_SUSET, PGC_S_OVERRIDE);
	for (;;)
	{
		TimestampTz now = GetCurrentTimestamp();

		MemoryContextReset(round);
		MemoryContextSwitchTo(round);
		if (now < surveyed_at || TimestampDifferenceExceeds(surveyed_at, now, SURVEY_MS))
		{
			while (!survey())
				worker_leave_if_idle();
			surveyed_at = now;
		}
		if (RecoveryInProgress())
			worker_sleep(SURVEY_MS);
		else if (watches_advance())
			surveyed_at = 0;
	}
}
