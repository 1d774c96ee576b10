/*
 * prefetch.c
 *		The prefetch worker: runs the loads of one database's tables side by side.
 *
 * It only hides latency.  What it loads goes through the same cache, under the same rules, as what
 * a query loads, so a worker that is slow, stuck or absent never makes a read stale.
 */
#include "postgres.h"

#include "access/xact.h"
#include "lib/ilist.h"
#include "storage/fd.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "options/settings.h"
#include "resolve/resolve.h"
#include "storage/http/http.h"
#include "workers/fiber.h"
#include "workers/prefetch.h"
#include "workers/prefetch_targets.h"

/* Jobs under way.  One server may have half of them, and always one. */
#define MAX_JOBS 128

/* A job that has taken this long no longer holds back its server's others. */
#define SLOW_JOB (1000 * CACHE_TIME_PER_MS)

/* This often, an unchanged table's manifests are checked for having been evicted. */
#define REWARM_AFTER (60000 * CACHE_TIME_PER_MS)

/* The targets are gone through at most this often, and jobs that wait are looked at no less. */
#define TICK_MS 20

/* The jobs of one foreign server. */
typedef struct Lane
{
	Oid server;
	dlist_head waiting;
	dlist_head running;
	int running_count;
} Lane;

/* One load of a target, which it may outlive. */
typedef struct Job
{
	dlist_node node;
	TargetKey key;
	Oid user;
	uint64 warmed;
	const char *name; /* of the table, once that is open */
	CacheTime started;
	MemoryContext context; /* NULL while it waits */
	Fiber *fiber;
} Job;

static List *lanes;
static int job_count;
static int running_count;

PGDLLEXPORT void iceberg_fdw_prefetch_main(Datum argument);

static Lane *
lane_of(Oid server)
{
	MemoryContext caller;
	ListCell *cell;
	Lane *lane;

	foreach (cell, lanes)
		if (((Lane *) lfirst(cell))->server == server)
			return lfirst(cell);
	caller = MemoryContextSwitchTo(TopMemoryContext);
	lane = palloc0(sizeof(Lane));
	lane->server = server;
	dlist_init(&lane->waiting);
	dlist_init(&lane->running);
	lanes = lappend(lanes, lane);
	MemoryContextSwitchTo(caller);
	return lane;
}

static void
job_queue(Target *target)
{
	Job *job = MemoryContextAlloc(TopMemoryContext, sizeof(Job));

	if (cache_clock() - target->warmed_at >= REWARM_AFTER)
	{
		target->warmed = 0;
		target->warmed_at = cache_clock();
	}
	*job = (Job){.key = target->key, .user = target->user, .warmed = target->warmed, .name = ""};
	target->job = job;
	dlist_push_tail(&lane_of(target->server)->waiting, &job->node);
	job_count++;
}

static void
job_body(void *arg)
{
	Job *job = arg;
	bool is_locked;
	const IceTable *table = target_open(job->key.relid, job->user, &is_locked);

	if (table == NULL)
		return;
	job->name = table->name;
	resolve_prefetch(table, &job->warmed);
}

static void
job_start(Lane *lane, Job *job)
{
	MemoryContext caller;

	job->context =
		AllocSetContextCreate(TopMemoryContext, "iceberg_fdw prefetch job", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(job->context);
	job->fiber = fiber_create(job_body, job, job->user);
	MemoryContextSwitchTo(caller);
	job->started = cache_clock();
	dlist_push_tail(&lane->running, &job->node);
	lane->running_count++;
	running_count++;
}

static void
job_finish(Lane *lane, Job *job)
{
	const ErrorData *error = fiber_error(job->fiber);
	Target *target = target_find(job->key);

	if (target != NULL && target->job == job)
	{
		if (error != NULL && target->failures == 0)
			ereport(
				LOG, errcode(error->sqlerrcode),
				errmsg("could not prefetch foreign table \"%s\": %s", job->name, error->message),
				errdetail("Further failures are not logged here until a load has succeeded."));
		target->warmed = job->warmed;
		target_reschedule(target, job->started, error != NULL);
	}
	dlist_delete(&job->node);
	lane->running_count--;
	running_count--;
	job_count--;
	MemoryContextDelete(job->context);
	pfree(job);
}

static bool
lane_has_room(Lane *lane)
{
	int most = Min(MAX_JOBS, max_safe_fds / 8);
	CacheTime now = cache_clock();
	int brisk = 0;
	dlist_iter iter;

	if (lane->running_count == 0)
		return true;
	dlist_foreach (iter, &lane->running)
		brisk += now - dlist_container(Job, node, iter.cur)->started < SLOW_JOB;
	return brisk < ice_settings.max_concurrent_requests && lane->running_count < most / 2 &&
		   running_count < most;
}

/*
 * Starts the jobs that have room, and gives a turn to those that can go on.  True if any had one.
 */
static bool
lane_advance(Lane *lane)
{
	bool advanced = false;
	dlist_mutable_iter iter;

	while (!dlist_is_empty(&lane->waiting) && lane_has_room(lane))
		job_start(lane, dlist_container(Job, node, dlist_pop_head_node(&lane->waiting)));
	dlist_foreach_modify (iter, &lane->running)
	{
		Job *job = dlist_container(Job, node, iter.cur);

		if (!fiber_is_ready(job->fiber))
			continue;
		if (fiber_run(job->fiber))
			job_finish(lane, job);
		worker_attend();
		advanced = true;
	}
	return advanced;
}

static bool
jobs_advance(void)
{
	bool advanced = false;
	ListCell *cell;

	foreach (cell, lanes)
		advanced |= lane_advance(lfirst(cell));
	return advanced;
}

static bool
has_targets(bool thoroughly)
{
	bool has_any;

	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	has_any = targets_update(thoroughly);
	CommitTransactionCommand();
	return has_any;
}

/* Queues what is due, or exits if there is nothing to prefetch.  Returns the time of the next. */
static CacheTime
jobs_plan(void)
{
	if (!has_targets(false))
		while (!has_targets(true))
			worker_leave_if_idle();
	return targets_take_due(job_queue);
}

/* What a database or role sets for its queries must not change what is loaded. */
static void
settings_fix(void)
{
	SetConfigOption("iceberg_fdw.metadata_cache_enabled", "on", PGC_SUSET, PGC_S_OVERRIDE);
	SetConfigOption("iceberg_fdw.snapshot", "", PGC_SUSET, PGC_S_OVERRIDE);
	SetConfigOption("iceberg_fdw.as_of", "", PGC_SUSET, PGC_S_OVERRIDE);
}

void
iceberg_fdw_prefetch_main(Datum argument)
{
	CacheTime planned_at = 0;
	CacheTime next_due = 0;

	worker_begin(argument);
	settings_fix();
	targets_initialize();
	for (;;)
	{
		bool advanced;

		if (cache_clock() - planned_at >= TICK_MS * CACHE_TIME_PER_MS)
		{
			next_due = jobs_plan();
			planned_at = cache_clock();
		}
		advanced = jobs_advance();
		if (job_count > 0)
		{
			http_serve_tasks(advanced ? 0 : TICK_MS);
			worker_attend();
		}
		else if (advanced)
			worker_sleep(TICK_MS);
		else
			worker_sleep(Min(Max((next_due - cache_clock()) / CACHE_TIME_PER_MS + 1, TICK_MS),
							 WORKER_ATTENTION_MS));
	}
}
