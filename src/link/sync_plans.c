/*
 * sync_plans.c
 *		Which tables a sync loads: by a listing, by what queries found, for a retry, or in turn.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "ddl/local_names.h"
#include "link/names.h"
#include "link/reads.h"
#include "link/sync_internal.h"
#include "options/settings.h"

#define MAX_RETRIES_AT_ONCE 256

typedef struct Listed
{
	const char *key;
	const char *name;
	int index; /* among the usable names, or -1 */
} Listed;

/* A listing beside the rows of its namespace. */
typedef struct Comparison
{
	Sync *sync;
	const Job *listing;
	List *usable_names;
	List *wanted_names; /* for each of those, once one is needed */
	int tables;
} Comparison;

static bool
member_is_due(const Sync *sync, const Member *member)
{
	return sync_is_manual(sync) || member->retry_at <= GetCurrentTimestamp();
}

/* Whether a sync that is newer than this moment has seen the table.  Clocks may be set back. */
bool
member_was_checked_since(const Member *member, TimestampTz moment)
{
	return member->checked_at > moment && member->checked_at <= GetCurrentTimestamp();
}

static const char *
wanted_name_of(Comparison *comparison, const Listed *listed)
{
	if (listed->index < 0)
		return NULL;
	if (comparison->wanted_names == NIL)
		comparison->wanted_names =
			local_names_choose(comparison->usable_names, NIL,
							   server_options_get(comparison->sync->link->server)->preserve_case);
	return list_nth(comparison->wanted_names, listed->index);
}

static bool
listed_member_needs_load(const Sync *sync, const Member *member)
{
	if (sync->is_relisting)
		return false;
	if (sync->request.kind == SYNC_NAMESPACE || member->problem == PROBLEM_MISSING)
		return true;
	if (member->problem == PROBLEM_NONE)
		return !OidIsValid(member->rel);
	return sync_is_manual(sync) || (member->awaits_listing && member_is_due(sync, member));
}

/* `member` may be NULL. */
static void
compare_listed(Comparison *comparison, const Listed *listed, const Member *member)
{
	Sync *sync = comparison->sync;
	SyncNamespace *namespace = comparison->listing->namespace;
	bool has_table = member != NULL && OidIsValid(member->rel);

	if (!has_table && !patterns_take_table(sync->patterns, namespace->names.levels, listed->name))
	{
		if (member != NULL)
			member_delete(sync->link, member->namespace, member->name);
	}
	else if (member == NULL || listed_member_needs_load(sync, member))
		table_queue(sync, namespace, listed->key,
					has_table ? NULL : wanted_name_of(comparison, listed),
					listed->index >= 0 ? CAUSE_LISTED : CAUSE_UNUSABLE);
}

static void
compare_unlisted(const Comparison *comparison, const Member *member)
{
	Sync *sync = comparison->sync;

	if (sync->is_relisting || member_was_checked_since(member, comparison->listing->started_at))
		return;
	if (!OidIsValid(member->rel))
		member_delete(sync->link, member->namespace, member->name);
	else if (!member->awaits_listing || member_is_due(sync, member))
		table_queue(sync, comparison->listing->namespace, member->name, NULL, CAUSE_UNLISTED);
}

static int
listed_compare(const void *a, const void *b)
{
	return strcmp(((const Listed *) a)->key, ((const Listed *) b)->key);
}

/* In the order of their keys, as the rows are. */
static Listed *
listing_sort(Comparison *comparison, const List *names)
{
	Listed *listed = palloc(list_length(names) * sizeof(Listed));

	for (int i = 0; i < list_length(names); i++)
	{
		char *name = list_nth(names, i);
		bool is_usable;
		const char *key = table_key_of(name, &is_usable);

		CHECK_FOR_INTERRUPTS();
		listed[i] = (Listed){key, name, is_usable ? list_length(comparison->usable_names) : -1};
		if (is_usable)
			comparison->usable_names = lappend(comparison->usable_names, name);
	}
	qsort(listed, list_length(names), sizeof(Listed), listed_compare);
	return listed;
}

void
plan_from_listing(const Job *listing, const List *names)
{
	Comparison comparison = {listing->sync, listing};
	const char *namespace = listing->namespace->names.key;
	const Listed *listed = listing_sort(&comparison, names);
	const Listed *end = listed + list_length(names);
	List *members = members_of_namespace(listing->sync->link, namespace);
	ListCell *cell;

	foreach (cell, members)
	{
		const Member *member = lfirst(cell);

		while (listed < end && strcmp(listed->key, member->name) < 0)
			compare_listed(&comparison, listed++, NULL);
		if (listed < end && strcmp(listed->key, member->name) == 0)
			compare_listed(&comparison, listed++, member);
		else
			compare_unlisted(&comparison, member);
		comparison.tables += OidIsValid(member->rel);
	}
	while (listed < end)
		compare_listed(&comparison, listed++, NULL);
	namespace_set_tables(listing->sync->link, namespace, comparison.tables);
}

void
plan_unlisted(Sync *sync)
{
	while (!dlist_is_empty(&sync->unlisted))
		job_queue(dlist_container(Job, node, dlist_pop_head_node(&sync->unlisted)), PRIORITY_TABLE);
}

static void
members_queue(Sync *sync, const List *members)
{
	ListCell *cell;

	foreach (cell, members)
	{
		const Member *member = lfirst(cell);

		table_queue(sync, sync_namespace_by_key(sync, member->namespace), member->name,
					member->wanted_name, CAUSE_CHECK);
	}
}

/* The member that a foreign table's options name, if that is its table; else NULL. */
static Member *
member_of_relation(const Link *link, Oid relid)
{
	const TableOptions *options;
	Member *member;

	if (!relation_is_iceberg(relid) || GetForeignTable(relid)->serverid != link->server)
		return NULL;
	options = table_options_get(relid);
	if (options->location != NULL)
		return NULL;
	member = member_find(link, string_from_utf8(namespace_format(options->namespace_levels)),
						 string_from_utf8(options->table));
	return member != NULL && member->rel == relid ? member : NULL;
}

/* A table that is blocked goes on differing, and its readers must not defeat its backoff. */
void
plan_reads(Sync *sync)
{
	List *relids = NIL;
	List *members = NIL;
	TimestampTz read_at;
	Oid relid;

	while (link_next_changed(&sync->request.read_position, &relid, &read_at))
	{
		Member *member =
			list_member_oid(relids, relid) ? NULL : member_of_relation(sync->link, relid);

		if (member == NULL || member_was_checked_since(member, read_at) ||
			(member->problem != PROBLEM_NONE && member->problem != PROBLEM_MISSING))
			continue;
		relids = lappend_oid(relids, relid);
		members = lappend(members, member);
	}
	members_queue(sync, members);
}

void
plan_retries(Sync *sync)
{
	members_queue(sync, members_to_retry(sync->link, MAX_RETRIES_AT_ONCE));
}

void
plan_sweep(Sync *sync)
{
	members_queue(
		sync, members_least_checked(sync->link, sync->started_at, ice_settings.link_sweep_size));
}

/* By Iceberg's name, or else by its foreign table's. */
static const char *
named_table_key(const Sync *sync, const SyncNamespace *namespace)
{
	const char *given = sync->request.table;
	const LinkedNamespace *row = namespace_find(sync->link, namespace->names.key);
	const Member *member = member_find(sync->link, namespace->names.key, given);
	bool is_usable;
	const char *key = table_key_of(string_to_utf8(given), &is_usable);

	if (!is_usable)
		name_refuse_unusable(key);
	if (member == NULL && row != NULL && row->schema_name != NULL && strlen(given) < NAMEDATALEN)
		member = member_of_relation(
			sync->link, get_relname_relid(given, get_namespace_oid(row->schema_name, true)));
	return member != NULL && strcmp(member->namespace, namespace->names.key) == 0 ? member->name
																				  : key;
}

void
plan_named_table(Sync *sync)
{
	SyncNamespace *namespace = sync_named_namespace(sync);

	table_queue(sync, namespace, named_table_key(sync, namespace), NULL, CAUSE_NAMED);
}
