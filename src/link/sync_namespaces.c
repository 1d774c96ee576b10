/*
 * sync_namespaces.c
 *		The jobs that find a catalog's namespaces, list their tables, and drop the schemas of those
 *		that are gone.
 *
 * A namespace that the link knows is listed whether or not its parent has named it.  So it is gone
 * only if the catalog says so of that namespace.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "base/error.h"
#include "ddl/local_names.h"
#include "link/names.h"
#include "link/store.h"
#include "link/sync_internal.h"

/* Stops a catalog whose namespaces never end. */
#define MAX_LEVELS 32
#define MAX_NAMESPACES 1000000

static SyncNamespace *
namespace_enter(Sync *sync, const char *key, const List *levels, bool is_usable)
{
	MemoryContext caller = MemoryContextSwitchTo(sync->context);
	SyncNamespace **slot =
		(SyncNamespace **) bytes_map_slot(sync->namespaces_by_key, bytes_of_string(key));
	List *copy = NIL;
	ListCell *cell;

	if (*slot == NULL)
	{
		foreach (cell, levels)
			copy = lappend(copy, pstrdup(lfirst(cell)));
		*slot = palloc0(sizeof(SyncNamespace));
		**slot = (SyncNamespace){{pstrdup(key), copy}, is_usable};
		sync->namespaces = lappend(sync->namespaces, *slot);
	}
	MemoryContextSwitchTo(caller);
	return *slot;
}

SyncNamespace *
sync_namespace_by_key(Sync *sync, const char *key)
{
	return namespace_enter(sync, key, namespace_parse(string_to_utf8(key)), true);
}

static SyncNamespace *
namespace_by_levels(Sync *sync, const List *levels)
{
	bool is_usable;
	const char *key = namespace_key_of(levels, &is_usable);
	SyncNamespace *namespace = namespace_enter(sync, key, levels, is_usable);

	/* It may have been entered by a key that was made up. */
	namespace->is_usable = is_usable;
	return namespace;
}

/* By Iceberg's name, or else by its schema's. */
SyncNamespace *
sync_named_namespace(Sync *sync)
{
	const char *given = sync->request.namespace;
	const LinkedNamespace *known = namespace_find(sync->link, given);
	SyncNamespace *namespace;

	if (known == NULL)
		known = namespace_of_schema(sync->link, given);
	namespace =
		namespace_by_levels(sync, namespace_parse(string_to_utf8(known ? known->key : given)));
	namespace->is_known = known != NULL;
	if (!namespace->is_usable)
		name_refuse_unusable(namespace->names.key);
	if (known == NULL && patterns_cover(sync->patterns, namespace->names.levels) == COVERS_NOTHING)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the link's patterns leave out namespace \"%s\"", given),
				errhint("Call iceberg_link with other patterns."));
	return namespace;
}

static void
job_add(Sync *sync, const JobKind *kind, SyncNamespace *namespace)
{
	bool is_new = namespace != NULL && !namespace->is_known;

	job_queue(job_create(sync, kind, namespace, sizeof(Job)),
			  is_new ? PRIORITY_NEW_NAMESPACE : PRIORITY_NAMESPACE);
}

static void
end_sync(Job *job, ErrorData *error)
{
	job->sync->progress.error = error;
}

static void
namespace_note_problem(const Job *job, Problem problem, int sqlstate, const char *error)
{
	Member itself = {job->namespace->names.key, NAMESPACE_ITSELF, .problem = problem,
					 .awaits_listing = true};

	member_note_problem(job->sync->link, &itself, sqlstate, error);
}

/* Finding namespaces */

static void
top_fetch(Job *job)
{
	job->fetched = catalog_list_namespaces(sync_catalog(job->sync), NIL);
}

static void
children_fetch(Job *job)
{
	const List *levels = job->namespace->names.levels;
	List *children = NIL;

	if (list_length(levels) > MAX_LEVELS)
		ice_too_large("namespaces are nested more than %d levels deep", MAX_LEVELS);
	if (catalog_try_list(sync_catalog(job->sync), levels, catalog_list_namespaces, &children))
		job->fetched = children;
}

static void children_apply(Job *job);

/* Its own tables are still listed, and that stores the error. */
static void
children_fail(Job *job, ErrorData *error)
{
	job->namespace->error_code = error->sqlerrcode;
	job->namespace->error = MemoryContextStrdup(job->sync->context, error_to_store(error));
}

static const JobKind children_job = {children_fetch, children_apply, children_fail};

static void
children_apply(Job *job)
{
	Sync *sync = job->sync;
	const List *parent = job->namespace != NULL ? job->namespace->names.levels : NIL;
	ListCell *cell;

	foreach (cell, (List *) job->fetched)
	{
		List *levels = lappend(list_copy(parent), lfirst(cell));
		SyncNamespace *child;

		if (patterns_cover(sync->patterns, levels) == COVERS_NOTHING)
			continue;
		if (list_length(sync->namespaces) >= MAX_NAMESPACES)
			ice_too_large("the catalog has more than %d namespaces", MAX_NAMESPACES);
		child = namespace_by_levels(sync, levels);
		child->was_found = true;
		if (child->is_usable && !child->is_resting)
			job_add(sync, &children_job, child);
	}
}

static bool
link_has_tables(const Link *link)
{
	List *known = namespaces_of_link(link);
	ListCell *cell;

	foreach (cell, known)
		if (((const LinkedNamespace *) lfirst(cell))->tables > 0)
			return true;
	return false;
}

/* A catalog that has lost its database, or its mount, would also deny each single table. */
static void
top_apply(Job *job)
{
	const Link *link = job->sync->link;

	if (job->fetched == NULL && link_has_tables(link))
		ereport(
			ERROR, errcode(ERRCODE_FDW_NO_SCHEMAS),
			errmsg("the catalog of server \"%s\" suddenly has no namespaces", link->server_name),
			errdetail("Nothing was dropped."),
			errhint("If that is right, sync each namespace by name, or call iceberg_unlink."));
	job->sync->progress.has_listed = true;
	children_apply(job);
}

void
plan_discovery(Sync *sync)
{
	static const JobKind top_job = {top_fetch, top_apply, end_sync};
	List *known = namespaces_of_link(sync->link);
	ListCell *cell;

	foreach (cell, known)
	{
		const LinkedNamespace *row = lfirst(cell);
		SyncNamespace *namespace = sync_namespace_by_key(sync, row->key);

		namespace->is_known = true;
		namespace->schema = schema_by_name(row->schema_name);
		namespace->is_resting = !sync_is_manual(sync) && row->retry_at > sync->started_at;
	}
	sync->is_first = known == NIL;
	job_add(sync, &top_job, NULL);
}

static void
probe_apply(Job *job)
{
	job->sync->outages = 0;
}

/* Ends the sync if the catalog is down, which spares each of the other tables its time-outs. */
void
sync_probe_catalog(Sync *sync)
{
	static const JobKind probe_job = {top_fetch, probe_apply, end_sync};

	job_queue(job_create(sync, &probe_job, NULL, sizeof(Job)), PRIORITY_PROBE);
}

/* Listing tables */

static void
listing_fetch(Job *job)
{
	SyncNamespace *listed = job->namespace;
	Catalog *catalog = sync_catalog(job->sync);
	List *names = NIL;

	if (!listed->is_usable)
		name_refuse_unusable(listed->names.key);
	listed->is_gone = false;
	if (!listed->is_known && !listed->was_found)
		names = catalog_list_tables(catalog, listed->names.levels);
	else if (!catalog_try_list(catalog, listed->names.levels, catalog_list_tables, &names))
		listed->is_gone = !listed->was_found;
	job->fetched = names;
}

static void
listing_apply(Job *job)
{
	const Sync *sync = job->sync;
	const SyncNamespace *namespace = job->namespace;

	if (!namespace->is_gone &&
		patterns_cover(sync->patterns, namespace->names.levels) == COVERS_NAMESPACE)
		(void) schema_ensure(sync->link, &namespace->names);
	if (namespace->error_code != 0)
		namespace_note_problem(job, PROBLEM_FAILING, namespace->error_code, namespace->error);
	else if (!namespace->is_gone)
		member_delete(sync->link, namespace->names.key, NAMESPACE_ITSELF);
	plan_from_listing(job, job->fetched);
}

/* The patterns leave it out, and there is nothing of it to keep current. */
static bool
namespace_is_unwanted(const Sync *sync, const Namespace *names)
{
	const LinkedNamespace *row = namespace_find(sync->link, names->key);
	List *members;
	ListCell *cell;

	if (row == NULL || row->schema_name != NULL ||
		patterns_cover(sync->patterns, names->levels) != COVERS_NOTHING)
		return false;
	members = members_of_namespace(sync->link, names->key);
	foreach (cell, members)
		if (OidIsValid(((const Member *) lfirst(cell))->rel))
			return false;
	return true;
}

static void
listing_fail(Job *job, ErrorData *error)
{
	const SyncNamespace *namespace = job->namespace;

	job->namespace->is_gone = false;
	if (namespace_is_unwanted(job->sync, &namespace->names))
		namespace_delete(job->sync->link, namespace->names.key);
	else if (namespace->is_known || namespace->was_found)
		namespace_note_problem(job, PROBLEM_FAILING, error->sqlerrcode, error_to_store(error));
	if (job->sync->request.kind == SYNC_NAMESPACE)
		end_sync(job, error);
}

static const JobKind listing_job = {listing_fetch, listing_apply, listing_fail};

/* Of two whose schemas would have one name, the one with fewer levels keeps it. */
static int
namespace_compare(const ListCell *left, const ListCell *right)
{
	const Namespace *a = &((const SyncNamespace *) lfirst(left))->names;
	const Namespace *b = &((const SyncNamespace *) lfirst(right))->names;
	int difference = list_length(a->levels) - list_length(b->levels);

	return difference != 0 ? difference : strcmp(a->key, b->key);
}

/* All at once, so that the names do not depend on which listing arrives first. */
static void
schema_names_plan(Sync *sync)
{
	List *named = NIL;
	List *flattened = NIL;
	List *names;
	ListCell *cell;
	ListCell *name;

	foreach (cell, sync->namespaces)
	{
		SyncNamespace *namespace = lfirst(cell);

		if (!namespace->is_usable || !namespace->was_found)
			continue;
		named = lappend(named, namespace);
		flattened =
			lappend(flattened, unconstify(char *, schema_name_flatten(&sync->link->settings,
																	  namespace->names.levels)));
	}
	names =
		local_names_choose(flattened, NIL, server_options_get(sync->link->server)->preserve_case);
	forboth (cell, named, name, names)
		((SyncNamespace *) lfirst(cell))->names.wanted_schema =
			MemoryContextStrdup(sync->context, lfirst(name));
}

/*
 * A new namespace is listed first, and stays near the front.  If it moved to the end of a long
 * pass, its next listing would come more than an interval later.
 */
static int
newest_first(const ListCell *left, const ListCell *right)
{
	Oid a = ((const SyncNamespace *) lfirst(left))->schema;
	Oid b = ((const SyncNamespace *) lfirst(right))->schema;

	return a != b ? (a < b) - (a > b) : namespace_compare(left, right);
}

void
plan_listings(Sync *sync)
{
	ListCell *cell;

	list_sort(sync->namespaces, namespace_compare);
	schema_names_plan(sync);
	list_sort(sync->namespaces, newest_first);
	foreach (cell, sync->namespaces)
	{
		SyncNamespace *namespace = lfirst(cell);

		if ((namespace->is_known || namespace->was_found) && !namespace->is_resting)
			job_add(sync, &listing_job, namespace);
	}
}

/*
 * A table that moves during a pass may be in neither namespace's listing.  The worker's next pass
 * finds it before it is dropped.  A procedure drops at once, so it looks for new names once more.
 */
void
plan_rediscovery(Sync *sync)
{
	sync->is_relisting = !dlist_is_empty(&sync->unlisted);
	if (sync->is_relisting)
		plan_discovery(sync);
}

void
plan_relistings(Sync *sync)
{
	if (sync->is_relisting)
		plan_listings(sync);
}

void
plan_named_listing(Sync *sync)
{
	job_add(sync, &listing_job, sync_named_namespace(sync));
}

/* Dropping schemas */

static void
pruning_apply(Job *job)
{
	const Link *link = job->sync->link;
	const char *key = job->namespace->names.key;
	const LinkedNamespace *row = namespace_find(link, key);
	const Member *itself = member_find(link, key, NAMESPACE_ITSELF);

	if (row == NULL || members_of_namespace(link, key) != NIL ||
		(itself != NULL && !sync_is_manual(job->sync) && itself->retry_at > job->started_at))
		return;
	job->takes_exclusive_lock = true;
	schema_drop(row->schema_name);
	namespace_delete(link, key);
}

static void
pruning_fail(Job *job, ErrorData *error)
{
	namespace_note_problem(job, problem_of_error(job, error), error->sqlerrcode,
						   error_to_store(error));
}

void
plan_pruning(Sync *sync)
{
	static const JobKind pruning_job = {NULL, pruning_apply, pruning_fail};
	ListCell *cell;

	foreach (cell, sync->namespaces)
		if (((const SyncNamespace *) lfirst(cell))->is_gone)
			job_add(sync, &pruning_job, lfirst(cell));
}
