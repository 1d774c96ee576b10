/*
 * commit.c
 *		The commit loop.
 *
 * From the moment that an update may leave this process, its files are kept.  Only a definite
 * refusal, or a state of the table in which it can no longer be applied, gives them up again.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "commit/commit.h"
#include "commit/conflict.h"
#include "commit/guarded.h"
#include "commit/publish.h"
#include "commit/retry.h"
#include "evidence/freshness.h"
#include "resolve/manifests.h"
#include "storage/http/http.h"

/* On a busy table, a request that is invalid for good would else be tried until the end. */
#define MAX_REJECTIONS 10

#define FIRST_STATUS_WAIT_MS 50
#define MAX_STATUS_WAIT_MS 2000

/* How much of what a commit wrote is put into the cache, for the statement that follows. */
#define MAX_PRIMED_BYTES ((size_t) 1024 * 1024)

typedef struct WrittenFile
{
	const char *path;
	Bytes content;
	bool is_list;
} WrittenFile;

/* The files of one attempt, or of all. */
typedef struct CommitFiles
{
	MemoryContext context;
	List *tracked; /* of TrackedFile */
	List *written; /* of WrittenFile: those that fit MAX_PRIMED_BYTES */
	size_t written_bytes;
} CommitFiles;

struct Commit
{
	CommitTarget target;
	const char *uuid;
	CommitPlanner planner;
	void *arg;
	RetryPolicy policy;
	CommitFiles lasting;
	int rejections;

	/* Of the attempt. */
	CommitFiles own;
	const TableState *state;
	MetadataUpdate update;
	bool has_update;
	Publication publication;
	bool is_offered;

	/* What the table was found to be afterwards, and the context that holds it. */
	const TableState *newer;
	MemoryContext newer_context;
};

void
commit_write_file(Commit *commit, const char *path, Bytes content, CommitFileKind kind)
{
	CommitFiles *files = kind == COMMIT_LASTING_MANIFEST ? &commit->lasting : &commit->own;
	MemoryContext caller = MemoryContextSwitchTo(files->context);

	files->tracked = lappend(
		files->tracked, cleanup_track(commit->target.storage, path, GetCurrentSubTransactionId()));
	if (files->written_bytes + content.length <= MAX_PRIMED_BYTES)
	{
		WrittenFile *written = palloc(sizeof(WrittenFile));

		*written = (WrittenFile){pstrdup(path), bytes_copy(content), kind == COMMIT_MANIFEST_LIST};
		files->written = lappend(files->written, written);
		files->written_bytes += content.length;
	}
	MemoryContextSwitchTo(caller);
	storage_write_file(commit->target.storage, path, content);
}

static bool
commit_is_transactional(const Commit *commit)
{
	return catalog_is_transactional(commit->target.table->server);
}

static void
commit_set_offered(Commit *commit, bool is_offered)
{
	FileFate kept = commit_is_transactional(commit) ? FATE_KEEP_IF_COMMITTED : FATE_KEEP;

	commit->is_offered = is_offered;
	cleanup_set_fate(commit->lasting.tracked, is_offered ? kept : FATE_REMOVE);
	cleanup_set_fate(commit->own.tracked, is_offered ? kept : FATE_REMOVE);
}

static void
attempt_run(void *arg)
{
	Commit *commit = arg;
	Publication *publication = &commit->publication;

	commit->has_update = commit->planner(commit, commit->state, &commit->update, commit->arg);
	if (!commit->has_update || !publish_prepare(publication))
		return;
	commit->own.tracked = list_concat(commit->own.tracked, publication->files);
	commit_set_offered(commit, true);
	publish_offer(publication);
}

static void
commit_reload(void *arg)
{
	Commit *commit = arg;
	MemoryContext caller = MemoryContextSwitchTo(commit->newer_context);

	commit->newer = NULL;
	MemoryContextReset(commit->newer_context);
	commit->newer = resolve_for_commit(commit->target.table);
	MemoryContextSwitchTo(caller);
}

static bool
commit_table_has_changed(const Commit *commit)
{
	return strcmp(commit->newer->metadata_location, commit->state->metadata_location) != 0;
}

/* What `newer` proves of an update that was offered. */
static CommitOutcome
commit_judge(const Commit *commit)
{
	const TableMetadata *base = commit->state->metadata;
	const TableMetadata *now = commit->newer->metadata;
	bool may_still_land;

	if (pg_strcasecmp(table_metadata_uuid(now), commit->uuid) != 0)
		return COMMIT_UNKNOWN;
	if (commit_table_has_changed(commit) && update_is_applied(&commit->update, base, now))
		return COMMIT_DONE;
	may_still_land = commit->target.table->server->catalog == CATALOG_REST
						 ? update_requirements_hold(&commit->update, base, now)
						 : !commit_table_has_changed(commit);
	return !may_still_land && update_is_surely_absent(&commit->update, now) ? COMMIT_CONFLICT
																			: COMMIT_UNKNOWN;
}

static void
report_unknown_outcome(const Commit *commit, int level)
{
	const IceTable *table = commit->target.table;
	const char *cause = commit->publication.doubt;

	resolve_outdate(commit->state, NULL);
	ereport(level, errcode(ERRCODE_TRANSACTION_RESOLUTION_UNKNOWN),
			errmsg("the outcome of the commit to foreign table \"%s\" is unknown", table->name),
			errdetail("It may have been made, or may still be, so its files were kept.%s",
					  cause != NULL ? psprintf(" The cause: %s.", cause) : ""),
			commit->update.snapshot != NULL
				? errhint("Look for snapshot " INT64_FORMAT
						  " in iceberg_snapshots() before you write the rows again.",
						  commit->update.snapshot->id)
				: errhint("Look at the table's snapshots and refs."));
}

static CommitOutcome
commit_find_out(Commit *commit)
{
	double give_up_at = http_clock() + commit->policy.status_timeout_ms;
	double wait_ms = FIRST_STATUS_WAIT_MS;

	for (;;)
	{
		ErrorData *error = freshness_catch(commit_reload, commit);
		CommitOutcome outcome = error == NULL ? commit_judge(commit) : COMMIT_UNKNOWN;

		if (error != NULL && error->sqlerrcode == ERRCODE_QUERY_CANCELED)
			ReThrowError(error);
		if (outcome != COMMIT_UNKNOWN)
			return outcome;
		if (http_clock() >= give_up_at)
			report_unknown_outcome(commit, ERROR);
		retry_sleep(Min(wait_ms, give_up_at - http_clock()));
		wait_ms = Min(wait_ms * 2, MAX_STATUS_WAIT_MS);
	}
}

/*
 * Returns if an attempt's error may only mean that it was planned on an old state: its files have
 * expired, or a REST catalog finds its sequence number or its row ids taken by another branch.
 */
static void
commit_weigh_error(Commit *commit, ErrorData *error)
{
	bool may_be_outdated = commit->is_offered
							   ? commit->target.table->server->catalog == CATALOG_REST &&
									 error->sqlerrcode == ERRCODE_COMMIT_REJECTED
							   : error->sqlerrcode == ERRCODE_UNDEFINED_FILE;

	if (!may_be_outdated)
	{
		if (!error_is_interruption(error) || commit_is_transactional(commit))
			commit_set_offered(commit, false);
		ReThrowError(error);
	}
	commit->publication.outcome = COMMIT_CONFLICT;
	commit_reload(commit);
	if (commit->is_offered && commit_judge(commit) == COMMIT_DONE)
		return;
	if (!commit_table_has_changed(commit) || ++commit->rejections > MAX_REJECTIONS)
	{
		commit_set_offered(commit, false);
		ReThrowError(error);
	}
}

/* True if the update is made or is not needed.  Else `newer` is the state to try next. */
static bool
commit_attempt(Commit *commit, int attempt)
{
	ErrorData *error = freshness_catch(attempt_run, commit);
	CommitOutcome outcome;

	if (error != NULL)
		commit_weigh_error(commit, error);
	else if (!commit->has_update || commit->publication.outcome == COMMIT_DONE)
		return true;
	if (commit->publication.outcome == COMMIT_UNKNOWN)
		outcome = commit_find_out(commit);
	else
	{
		/* A gateway that repeats a request makes a commit conflict with itself. */
		retry_back_off(&commit->policy, attempt);
		commit_reload(commit);
		outcome = commit->is_offered ? commit_judge(commit) : COMMIT_CONFLICT;
	}
	if (outcome != COMMIT_DONE)
		commit_set_offered(commit, false);
	return outcome == COMMIT_DONE;
}

/* An interruption while an update is out must not pass for a rollback. */
static bool
commit_attempt_and_warn(Commit *commit, int attempt)
{
	MemoryContext caller = CurrentMemoryContext;
	volatile bool is_done = false;

	PG_TRY();
	{
		is_done = commit_attempt(commit, attempt);
	}
	PG_CATCH();
	{
		ErrorData *error;

		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
		if (commit->is_offered && commit->publication.outcome == COMMIT_UNKNOWN &&
			!commit_is_transactional(commit) &&
			error->sqlerrcode != ERRCODE_TRANSACTION_RESOLUTION_UNKNOWN)
			report_unknown_outcome(commit, WARNING);
		ReThrowError(error);
	}
	PG_END_TRY();
	return is_done;
}

static void
commit_prime_cache(void *arg)
{
	const Commit *commit = arg;
	ListCell *cell;

	foreach (cell, list_concat_copy(commit->lasting.written, commit->own.written))
	{
		const WrittenFile *file = lfirst(cell);

		manifests_prime(commit->state, file->path, file->content, file->is_list);
	}
}

static MemoryContext
context_create(MemoryContext parent)
{
	return AllocSetContextCreate(parent, "iceberg_fdw commit", ALLOCSET_DEFAULT_SIZES);
}

static void
attempt_begin(Commit *commit, const TableState *state, MemoryContext context)
{
	commit->own = (CommitFiles){context};
	commit->state = state;
	commit->update = (MetadataUpdate){0};
	commit->has_update = false;
	commit->publication = (Publication){commit->target, state, &commit->update, COMMIT_CONFLICT};
	commit->newer_context = context_create(commit->lasting.context);
}

bool
commit_run(CommitTarget target, const TableState *state, const List *files, CommitPlanner planner,
		   void *arg)
{
	MemoryContext context = context_create(CurrentMemoryContext);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Commit *commit = palloc(sizeof(Commit));
	MemoryContext attempt_context = context_create(context);
	bool has_update;

	*commit = (Commit){target,
					   pstrdup(table_metadata_uuid(state->metadata)),
					   planner,
					   arg,
					   retry_policy(state->metadata),
					   {context, list_copy(files)}};
	for (int attempt = 0;; attempt++)
	{
		MemoryContextSwitchTo(attempt_context);
		attempt_begin(commit, state, attempt_context);
		if (commit_attempt_and_warn(commit, attempt))
			break;
		commit_target_check_uuid(target, commit->uuid, commit->newer);
		if (retry_is_over(&commit->policy, attempt))
			conflict_raise(
				target.table->name,
				psprintf("Other writers came first in each of %d attempts.", attempt + 1));
		state = commit->newer;
		MemoryContextSwitchTo(context);
		MemoryContextDelete(attempt_context);
		attempt_context = commit->newer_context;
	}
	has_update = commit->has_update;
	if (has_update)
		publish_finish(&commit->publication);
	if (has_update && !commit_is_transactional(commit))
		best_effort(commit_prime_cache, commit);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return has_update;
}
