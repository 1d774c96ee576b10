/*
 * sync.c
 *		Runs the phases of a sync, and their jobs.
 *
 * Many jobs wait for the catalog at once, each in a fiber.  Meanwhile those that have their answer
 * are applied, a batch to a transaction.  Each looks at the link's rows again under its namespace's
 * lock, so it does no harm if another sync has been quicker, or if this one is cut off.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/fd.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "link/locks.h"
#include "link/step.h"
#include "link/sync_internal.h"
#include "options/settings.h"
#include "storage/http/http.h"

/* A sync may run this many jobs whatever the others of its process do. */
#define ASSURED_JOBS 4

/* After so many requests in a row could not be answered, the whole catalog is suspected. */
#define SUSPECT_OUTAGES 128

typedef struct Failure
{
	Job *job;
	ErrorData *error;
} Failure;

static int running_in_process;

static void
phase_open(Sync *sync)
{
	MemoryContext caller = MemoryContextSwitchTo(sync->context);
	const Link *link = link_require(sync->request.server);

	link_require_control(link);
	link_require_active(link);
	sync->patterns = patterns_compile(&link->settings);
	sync->link = sync->progress.link = link;
	MemoryContextSwitchTo(caller);
}

static void
phase_note_attempt(Sync *sync)
{
	link_note_attempt(sync->link);
}

static void
phase_check(Sync *sync)
{
	link_require_usable(sync->link);
}

/* Tables that are gone come after all new ones, any of which may be one of them renamed. */
static const Phase phases[SYNC_KIND_COUNT][12] = {
	[SYNC_EVERYTHING] = {phase_open, phase_note_attempt, phase_check, plan_reads, plan_discovery,
						 plan_listings, plan_rediscovery, plan_relistings, plan_unlisted,
						 plan_pruning, plan_sweep},
	[SYNC_NAMESPACE] = {phase_open, phase_check, plan_named_listing, plan_unlisted, plan_pruning},
	[SYNC_TABLE] = {phase_open, phase_check, plan_named_table},
	[SYNC_READS] = {phase_open, phase_check, plan_reads},
	[SYNC_PASS] = {phase_open, phase_note_attempt, phase_check, plan_discovery, plan_listings,
				   plan_unlisted, plan_pruning},
	[SYNC_RETRIES] = {phase_open, phase_check, plan_retries},
	[SYNC_SWEEP] = {phase_open, phase_check, plan_sweep},
};

Sync *
sync_begin(SyncRequest request)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw sync", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Sync *sync = palloc0(sizeof(Sync));

	sync->request = request;
	sync->context = context;
	sync->started_at = GetCurrentTimestamp();
	sync->next_phase = phases[request.kind];
	sync->namespaces_by_key = bytes_map_create();
	for (int i = 0; i < PRIORITY_COUNT; i++)
		dlist_init(&sync->waiting[i]);
	dlist_init(&sync->running);
	dlist_init(&sync->fetched);
	dlist_init(&sync->unlisted);
	MemoryContextSwitchTo(caller);
	return sync;
}

const SyncProgress *
sync_progress(const Sync *sync)
{
	return &sync->progress;
}

Catalog *
sync_catalog(const Sync *sync)
{
	Oid server = sync->link->server;

	return catalog_open(server_options_get(server), mapping_options_get(server, GetUserId()));
}

void *
job_create(Sync *sync, const JobKind *kind, SyncNamespace *namespace, size_t size)
{
	Job *job = MemoryContextAllocZero(sync->context, size);

	*job = (Job){kind, sync, namespace};
	sync->progress.pending++;
	return job;
}

void
job_queue(Job *job, Priority priority)
{
	dlist_push_tail(&job->sync->waiting[priority], &job->node);
}

static void
job_fetch(void *arg)
{
	Job *job = arg;

	job->kind->fetch(job);
}

static void
job_has_fetched(Job *job)
{
	dlist_delete(&job->node);
	dlist_push_tail(&job->sync->fetched, &job->node);
	job->sync->fetched_count++;
}

static void
job_take_turn(Job *job)
{
	Sync *sync = job->sync;
	const ErrorData *error;

	if (!fiber_run_nested(job->fiber))
		return;
	sync->running_count--;
	running_in_process--;
	job_has_fetched(job);

	error = fiber_error(job->fiber);
	if (error != NULL && error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		ReThrowError(unconstify(ErrorData *, error));
	if (error == NULL || !http_error_is_outage(error->sqlerrcode))
		sync->outages = 0;
	else if (++sync->outages == SUSPECT_OUTAGES)
		sync_probe_catalog(sync);
}

static void
job_start(Job *job)
{
	Sync *sync = job->sync;
	MemoryContext caller;

	job->context = AllocSetContextCreate(sync->context, "iceberg_fdw job", ALLOCSET_DEFAULT_SIZES);
	job->started_at = GetCurrentTimestamp();
	if (job->kind->fetch == NULL)
	{
		job_has_fetched(job);
		return;
	}
	caller = MemoryContextSwitchTo(job->context);
	job->fiber = fiber_create(job_fetch, job, sync->link->role);
	MemoryContextSwitchTo(caller);
	dlist_delete(&job->node);
	dlist_push_tail(&sync->running, &job->node);
	sync->running_count++;
	running_in_process++;
	job_take_turn(job);
}

/* NULL if none waits, or there is no room.  Answers that pile up are not asked for any faster. */
static Job *
job_to_start(Sync *sync)
{
	int most = ice_settings.max_link_requests;

	if (sync->running_count >= most ||
		sync->running_count + sync->fetched_count >= most + MAX_TRIES_PER_STEP ||
		(sync->running_count >= ASSURED_JOBS && running_in_process >= max_safe_fds / 8))
		return NULL;
	for (int i = 0; i < PRIORITY_COUNT; i++)
		if (!dlist_is_empty(&sync->waiting[i]))
			return dlist_head_element(Job, node, &sync->waiting[i]);
	return NULL;
}

static bool
jobs_can_run(Sync *sync)
{
	dlist_iter iter;

	dlist_foreach (iter, &sync->running)
		if (fiber_is_ready(dlist_container(Job, node, iter.cur)->fiber))
			return true;
	return job_to_start(sync) != NULL;
}

static void
jobs_run(void *arg)
{
	Sync *sync = arg;
	dlist_mutable_iter iter;

	dlist_foreach_modify (iter, &sync->running)
	{
		Job *job = dlist_container(Job, node, iter.cur);

		if (fiber_is_ready(job->fiber))
			job_take_turn(job);
	}
	for (Job *job = job_to_start(sync); job != NULL; job = job_to_start(sync))
		job_start(job);
}

static void
job_apply(void *arg)
{
	Job *job = arg;

	job->kind->apply(job);
}

static void
job_fail(void *arg)
{
	const Failure *failure = arg;

	failure->job->kind->fail(failure->job, failure->error);
}

/* Returns how many tries it took.  A failure that cannot be stored ends the sync. */
static int
job_conclude(Job *job)
{
	MemoryContext caller = MemoryContextSwitchTo(job->context);
	Failure failure = {job};
	ErrorData *unstored = NULL;

	if (job->fiber != NULL)
		failure.error = unconstify(ErrorData *, fiber_error(job->fiber));
	if (failure.error == NULL)
		failure.error = step_try(job_apply, job);
	if (failure.error != NULL)
		unstored = step_try(job_fail, &failure);
	if (unstored != NULL)
		job->sync->progress.error = unstored;
	MemoryContextSwitchTo(caller);
	return failure.error != NULL ? 2 : 1;
}

static void
job_discard(Job *job)
{
	Sync *sync = job->sync;

	dlist_delete(&job->node);
	sync->fetched_count--;
	sync->progress.pending--;

	/* The sync's error may lie in the job's memory. */
	if (sync->progress.error == NULL)
		MemoryContextDelete(job->context);
	pfree(job);
}

/*
 * A procedure waits for a namespace, but only while it holds no other.  The worker never does: a
 * user's transaction may keep one for long, and what is left out comes up again.
 */
static void
jobs_apply(void *arg)
{
	Sync *sync = arg;
	Oid server = sync->link->server;
	bool is_last = false;
	int tries = 0;

	(void) lock_link(server, false, true);
	link_require_active(sync->link);

	/* What a crash loses is found again.  A procedure's pass ends with a commit that does wait. */
	if (sync->request.kind == SYNC_EVERYTHING || !sync_is_manual(sync))
		step_commit_lazily();
	while (!is_last && tries < MAX_TRIES_PER_STEP && !dlist_is_empty(&sync->fetched))
	{
		Job *job = dlist_head_element(Job, node, &sync->fetched);

		CHECK_FOR_INTERRUPTS();
		if (job->namespace == NULL ||
			lock_namespace(server, job->namespace->names.key, sync_is_manual(sync) && tries == 0))
			tries += job_conclude(job);
		else if (sync_is_manual(sync))
			return;
		else
			sync->has_skipped = true;
		is_last = job->takes_exclusive_lock || sync->progress.error != NULL;
		job_discard(job);
	}
}

static void
phase_begin(void *arg)
{
	Sync *sync = arg;

	(*sync->next_phase++)(sync);
}

static void
outcome_note(void *arg)
{
	const Sync *sync = arg;

	link_note_outcome(sync->link, sync->progress.error);
}

/* Until the link's role is known to exist, nothing is done that needs its rights. */
static void
sync_step(Sync *sync, StepBody body)
{
	MemoryContext caller = MemoryContextSwitchTo(sync->context);
	Oid role = sync->link != NULL && OidIsValid(sync->link->role) ? sync->link->role : GetUserId();
	ErrorData *error = step_run(role, sync->request.commits, body, sync);

	if (sync->progress.error == NULL)
		sync->progress.error = error;
	MemoryContextSwitchTo(caller);
}

static void
sync_finish(Sync *sync)
{
	SyncKind kind = sync->request.kind;

	if (sync->link != NULL && (kind == SYNC_EVERYTHING || kind == SYNC_PASS))
		sync_step(sync, outcome_note);
	sync->progress.is_over = true;
}

bool
sync_advance(Sync *sync)
{
	bool can_run = jobs_can_run(sync);
	bool is_idle = !can_run && sync->running_count == 0 && sync->fetched_count == 0;

	if (sync->progress.error != NULL || (is_idle && *sync->next_phase == NULL))
		sync_finish(sync);
	else if (is_idle)
		sync_step(sync, phase_begin);
	else if (!can_run && sync->fetched_count == 0)
		return false;
	else
	{
		if (can_run)
			sync_step(sync, jobs_run);
		if (sync->fetched_count > 0 && sync->progress.error == NULL)
			sync_step(sync, jobs_apply);
	}
	return true;
}

void
sync_end(Sync *sync)
{
	dlist_iter iter;

	dlist_foreach (iter, &sync->running)
		fiber_abandon(dlist_container(Job, node, iter.cur)->fiber);
	running_in_process -= sync->running_count;
	MemoryContextDelete(sync->context);
}
