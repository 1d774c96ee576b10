/*
 * sync_tables.c
 *		The job that loads one table, and then creates, alters, renames or drops its foreign table.
 *
 * Loads go past the shared cache: a link looks once at each of very many tables, and would push out
 * what queries use.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "base/task.h"
#include "cache/cache.h"
#include "link/locks.h"
#include "link/names.h"
#include "link/step.h"
#include "link/store.h"
#include "link/sync_internal.h"
#include "resolve/ice_table.h"

/* The worker gives up a name only after the catalog has lacked it for this long. */
#define GRACE_MS 2000

typedef struct TableJob
{
	Job job;
	CacheTime queued_at;
	TableCause cause;
	const char *wanted_name; /* behind the key, or NULL */
	char key[FLEXIBLE_ARRAY_MEMBER];
} TableJob;

/* Exactly one of the two is set. */
typedef struct Load
{
	const TableMetadata *metadata;
	ErrorData *not_found;
} Load;

typedef struct Answer
{
	Load load;
	const Member *former; /* which has its UUID, under a name that the catalog now denies */
} Answer;

static const TableMetadata *
metadata_load(const IceTable *table)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch =
		AllocSetContextCreate(caller, "iceberg_fdw link load", ALLOCSET_DEFAULT_SIZES);
	const TablePointer *pointer;
	Catalog *catalog;
	Bytes content;

	MemoryContextSwitchTo(scratch);
	catalog = catalog_open(table->server, table->mapping);
	catalog_want_schema_only(catalog);
	pointer = catalog_load_pointer(catalog, table->options, NULL);
	content = pointer->metadata;
	if (content.length == 0)
		content = storage_read_file(catalog_table_storage(catalog, table->options, pointer),
									pointer->metadata_location);
	content = table_metadata_decode(content, pointer->metadata_location);
	MemoryContextSwitchTo(caller);
	content = bytes_copy(content);
	MemoryContextDelete(scratch);
	return table_metadata_of(content);
}

/* No subtransaction is needed: catalogs raise that error with nothing held but memory. */
static Load
table_load(const Link *link, const char *namespace, const char *key)
{
	MemoryContext caller = CurrentMemoryContext;
	const IceTable *table = ice_table_for_name(
		link->server, namespace_parse(string_to_utf8(namespace)), string_to_utf8(key));
	const TableMetadata *volatile metadata = NULL;
	ErrorData *volatile not_found = NULL;

	PG_TRY();
	{
		metadata = metadata_load(table);
	}
	PG_CATCH();
	{
		if (geterrcode() != ERRCODE_FDW_TABLE_NOT_FOUND)
			PG_RE_THROW();
		MemoryContextSwitchTo(caller);
		not_found = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();
	return (Load){metadata, not_found};
}

static bool
grace_is_over(const void *arg)
{
	return cache_clock() - ((const TableJob *) arg)->queued_at >= GRACE_MS * CACHE_TIME_PER_MS;
}

/*
 * Tools swap in a new version of a table by two renames.  Its name must not go missing, nor the
 * views on it follow the old version, so the worker lets the second rename happen.
 */
static bool
name_was_given_up(const TableJob *table, const Member *member)
{
	const Sync *sync = table->job.sync;
	bool is_final = sync_is_manual(sync) || grace_is_over(table);

	if (table_load(sync->link, member->namespace, member->name).not_found == NULL)
		return false;
	if (is_final)
		return true;
	current_task->suspend(grace_is_over, table);
	return table_load(sync->link, member->namespace, member->name).not_found != NULL;
}

/* A catalog that ignores case answers to names that it never lists. */
static void
refuse_other_spelling(const TableJob *table, const Member *member)
{
	if (table->cause == CAUSE_NAMED && pg_strcasecmp(table->key, member->name) == 0 &&
		pg_strcasecmp(table->job.namespace->names.key, member->namespace) == 0)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_TABLE),
				errmsg("the table is linked as \"%s.%s\"", member->namespace, member->name),
				errhint("Give its names in that spelling."));
}

static const Member *
former_self(const TableJob *table, const TableMetadata *metadata)
{
	const Link *link = table->job.sync->link;
	List *candidates = members_with_uuid(link, table_metadata_uuid(metadata));
	const Member *own =
		candidates != NIL ? member_find(link, table->job.namespace->names.key, table->key) : NULL;
	ListCell *cell;

	if (own != NULL && OidIsValid(own->rel))
		return NULL;
	foreach (cell, candidates)
	{
		const Member *member = lfirst(cell);

		if (!OidIsValid(member->rel))
			continue;
		if (name_was_given_up(table, member))
			return member;
		refuse_other_spelling(table, member);
	}
	return NULL;
}

static void
table_fetch(Job *job)
{
	const TableJob *table = (const TableJob *) job;
	Answer *answer = job->fetched = palloc0(sizeof(Answer));

	if (table->cause == CAUSE_UNUSABLE)
		name_refuse_unusable(table->key);
	answer->load = table_load(job->sync->link, job->namespace->names.key, table->key);
	if (answer->load.metadata != NULL && !job->sync->is_first)
		answer->former = former_self(table, answer->load.metadata);
}

static void
table_note_problem(const TableJob *table, Problem problem, bool awaits_listing, int sqlstate,
				   const char *error)
{
	const Link *link = table->job.sync->link;
	Member member = {table->job.namespace->names.key, table->key, .wanted_name = table->wanted_name,
					 .problem = problem, .awaits_listing = awaits_listing};

	/* So the next pass asks again, but not one that is just about to. */
	if (problem == PROBLEM_MISSING)
		member.retry_at = TimestampTzPlusMilliseconds(
			GetCurrentTimestamp(), Max(link->settings.interval_ms / 2, GRACE_MS));
	member_note_problem(link, &member, sqlstate, error);
}

static bool
member_was_missing(const Member *member)
{
	return member->problem == PROBLEM_MISSING ||
		   (member->problem == PROBLEM_BLOCKED && member->awaits_listing);
}

/*
 * Dropping takes the user's word or a listing's, besides the catalog's denial.  The worker also
 * needs an earlier denial, so that a table that is being replaced keeps its foreign table, and must
 * have looked at every new name.
 */
static bool
member_may_be_dropped(const TableJob *table, const Member *member)
{
	const Sync *sync = table->job.sync;

	return table->cause == CAUSE_NAMED ||
		   (table->cause == CAUSE_UNLISTED &&
			(sync_is_manual(sync) || (member_was_missing(member) && !sync->has_skipped)));
}

/* If it was renamed, dropping it would lose the grants and settings that should go with it. */
static void
refuse_drop_if_maybe_renamed(const Link *link, const Member *member)
{
	const Member *other = member_possible_successor(link, member);

	if (other != NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("the catalog lacks the table, but it may have been renamed to \"%s.%s\", "
					   "which is not in sync",
					   other->namespace, other->name[0] != '\0' ? other->name : "*"),
				errdetail("To drop it now, give its name to iceberg_sync_link."));
}

static void
apply_absence(TableJob *table, const Member *member, ErrorData *error)
{
	Sync *sync = table->job.sync;

	if (table->cause == CAUSE_LISTED)
		table_note_problem(table, PROBLEM_FAILING, true, error->sqlerrcode, error_to_store(error));
	else if (member == NULL)
	{
		if (table->cause == CAUSE_NAMED)
			ReThrowError(error);
	}
	else if (!OidIsValid(member_open(sync->link, member)))
		member_delete(sync->link, member->namespace, member->name);
	else if (member_may_be_dropped(table, member))
	{
		if (table->cause != CAUSE_NAMED)
			refuse_drop_if_maybe_renamed(sync->link, member);
		table->job.takes_exclusive_lock = true;
		linked_table_drop(sync->link, member);
		member_delete(sync->link, member->namespace, member->name);
		sync->progress.dropped++;
	}
	else if (!member_was_missing(member))
		table_note_problem(table, PROBLEM_MISSING, true, error->sqlerrcode, error_to_store(error));
}

/* The former self as it is under its lock, if it is still what it was; else NULL. */
static const Member *
former_open(const Job *job, const Member *former)
{
	const Link *link = job->sync->link;
	const Member *member;

	if (former == NULL)
		return NULL;
	step_limit_lock_waits();
	(void) lock_namespace(link->server, former->namespace, true);
	member = member_find(link, former->namespace, former->name);
	return member_open(link, member) == former->rel &&
				   !member_was_checked_since(member, job->started_at)
			   ? member
			   : NULL;
}

/* Returns the foreign table, or InvalidOid if the patterns leave it out. */
static Oid
apply_arrival(TableJob *table, const Member *member, const Answer *answer)
{
	Sync *sync = table->job.sync;
	FoundTable found = {&table->job.namespace->names, string_to_utf8(table->key),
						table->wanted_name, answer->load.metadata};
	const Member *former;
	Oid relid;

	if (!patterns_take_table(sync->patterns, found.namespace->levels, found.name))
		return InvalidOid;
	if (found.wanted_name == NULL && member != NULL)
		found.wanted_name = member->wanted_name;
	table->job.takes_exclusive_lock = answer->former != NULL;
	former = former_open(&table->job, answer->former);
	if (former == NULL)
	{
		relid = linked_table_create(sync->link, &found);
		sync->progress.created++;
		return relid;
	}
	linked_table_move(sync->link, former, &found);
	member_delete(sync->link, former->namespace, former->name);
	sync->progress.renamed++;
	return former->rel;
}

static void
apply_columns(TableJob *table, Oid relid, const TableMetadata *metadata)
{
	Sync *sync = table->job.sync;
	Member member = {table->job.namespace->names.key, table->key, relid};

	if (!linked_table_differs(relid, metadata))
		return;
	table->job.takes_exclusive_lock = true;
	linked_table_update(sync->link, &member, metadata);
	sync->progress.altered++;
}

static void
apply_presence(TableJob *table, const Member *member, const Answer *answer)
{
	const Link *link = table->job.sync->link;
	const char *namespace = table->job.namespace->names.key;
	const TableMetadata *metadata = answer->load.metadata;
	Oid relid = member_open(link, member);
	bool is_new = !OidIsValid(relid);

	if (is_new)
		relid = apply_arrival(table, member, answer);
	if (!OidIsValid(relid) && table->cause == CAUSE_NAMED)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the link's patterns leave out table \"%s.%s\"", namespace, table->key),
				errhint("Call iceberg_link with other patterns."));
	if (!OidIsValid(relid))
	{
		member_delete(link, namespace, table->key);
		return;
	}
	if (!is_new || answer->former != NULL)
		apply_columns(table, relid, metadata);

	/* With a backoff, so that a listing that stays short does not cost a load for each table. */
	if (table->cause == CAUSE_UNLISTED && !is_new)
		table_note_problem(table, PROBLEM_FAILING, true, ERRCODE_PROTOCOL_VIOLATION,
						   "the catalog has the table, but leaves it out of its listing");
	else
		member_note_success(link, namespace, table->key, relid, table_metadata_uuid(metadata),
							table->job.started_at);
}

static void
table_apply(Job *job)
{
	TableJob *table = (TableJob *) job;
	const Answer *answer = job->fetched;
	const Member *member = member_find(job->sync->link, job->namespace->names.key, table->key);

	/* Another sync has applied a newer answer, or has removed the table since this one's began. */
	if (member != NULL
			? OidIsValid(member->rel) && member_was_checked_since(member, job->started_at)
			: table->cause == CAUSE_CHECK || table->cause == CAUSE_UNLISTED)
		return;
	if (answer->load.metadata != NULL)
		apply_presence(table, member, answer);
	else
		apply_absence(table, member, answer->load.not_found);
}

/* Changing the type of a column that a view uses is "not supported". */
Problem
problem_of_error(const Job *job, const ErrorData *error)
{
	int code = error->sqlerrcode;

	return code == ERRCODE_LOCK_NOT_AVAILABLE || code == ERRCODE_OBJECT_IN_USE ||
				   code == ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST ||
				   (code == ERRCODE_FEATURE_NOT_SUPPORTED && job->takes_exclusive_lock)
			   ? PROBLEM_BLOCKED
			   : PROBLEM_FAILING;
}

static void
table_fail(Job *job, ErrorData *error)
{
	const TableJob *table = (const TableJob *) job;
	const Answer *answer = job->fetched;
	bool is_absent = answer != NULL && answer->load.not_found != NULL;
	bool is_listed = table->cause == CAUSE_LISTED || table->cause == CAUSE_UNUSABLE;

	if (is_listed || member_find(job->sync->link, job->namespace->names.key, table->key) != NULL)
		table_note_problem(table, problem_of_error(job, error),
						   is_absent || table->cause == CAUSE_UNLISTED ||
							   table->cause == CAUSE_UNUSABLE,
						   error->sqlerrcode, error_to_store(error));
	if (table->cause == CAUSE_NAMED)
		job->sync->progress.error = error;
}

void
table_queue(Sync *sync, SyncNamespace *namespace, const char *key, const char *wanted_name,
			TableCause cause)
{
	static const JobKind table_job = {table_fetch, table_apply, table_fail};
	size_t key_size = strlen(key) + 1;
	size_t wanted_size = wanted_name != NULL ? strlen(wanted_name) + 1 : 0;
	TableJob *table =
		job_create(sync, &table_job, namespace, offsetof(TableJob, key) + key_size + wanted_size);

	table->queued_at = cache_clock();
	table->cause = cause;
	memcpy(table->key, key, key_size);
	if (wanted_name != NULL)
		table->wanted_name = memcpy(table->key + key_size, wanted_name, wanted_size);

	if (cause == CAUSE_UNLISTED)
		dlist_push_tail(&sync->unlisted, &table->job.node);
	else
		job_queue(&table->job, PRIORITY_TABLE);
}
