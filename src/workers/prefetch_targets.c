/*
 * prefetch_targets.c
 *		Which tables the prefetch worker loads, for whom, and when.
 *
 * A table with an interval of its own is a target under the mapping of each role that may read it.
 * With only its server's interval, it is one under the mappings with which it was read lately.
 * Either way, only mappings that its owner could use count.
 */
#include "postgres.h"

#include <math.h>

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_class.h"
#include "catalog/pg_user_mapping.h"
#include "common/pg_prng.h"
#include "foreign/foreign.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "ddl/command.h"
#include "options/foreign_tables.h"
#include "options/settings.h"
#include "resolve/table_key.h"
#include "workers/launcher.h"
#include "workers/prefetch_demand.h"
#include "workers/prefetch_targets.h"

#define SECOND (1000 * CACHE_TIME_PER_MS)

#define MIN_INTERVAL_MS 100

/* A load comes up to this share of the interval early, so that tables drift apart. */
#define JITTER 0.2

/* A new target's first load comes within this long, or within its interval. */
#define FIRST_LOAD_SPREAD (SECOND / 4)

#define MAX_BACKOFF (60 * SECOND)

/* The catalogs are surveyed soon after a change of options, and now and then for new grants. */
#define MIN_SURVEY_GAP (SECOND / 2)
#define MAX_SURVEY_GAP (30 * SECOND)

/*
 * A search of all foreign tables that nobody asked for takes no more than this share of the time.
 */
#define SEARCH_SHARE 0.001

/* The tables with an interval of their own, which only a search of all foreign tables finds. */
typedef struct Standing
{
	List *relids;
	bool may_have_changed;
	uint32 announcements; /* before the search */
	CacheTime rests_until;
} Standing;

static Standing standing = {.may_have_changed = true};
static HTAB *targets;
static bool needs_survey = true;
static CacheTime surveyed_at;

static void
options_changed(Datum arg, int cache, uint32 hash)
{
	needs_survey = true;
	standing.may_have_changed |= cache == FOREIGNTABLEREL;
}

void
targets_initialize(void)
{
	HASHCTL layout = {.keysize = sizeof(TargetKey), .entrysize = sizeof(Target)};

	targets = hash_create("iceberg_fdw prefetch", 64, &layout, HASH_ELEM | HASH_BLOBS);
	CacheRegisterSyscacheCallback(FOREIGNTABLEREL, options_changed, 0);
	CacheRegisterSyscacheCallback(FOREIGNSERVEROID, options_changed, 0);
	CacheRegisterSyscacheCallback(USERMAPPINGOID, options_changed, 0);
}

Target *
target_find(TargetKey key)
{
	return hash_search(targets, &key, HASH_FIND, NULL);
}

static CacheTime
random_share(CacheTime span, double least, double most)
{
	return (CacheTime) ((double) span *
						(least + (most - least) * pg_prng_double(&pg_global_prng_state)));
}

void
target_reschedule(Target *target, CacheTime started, bool failed)
{
	target->job = NULL;
	target->failures = failed ? Min(target->failures + 1, 30) : 0;
	if (failed)
	{
		double backoff = Min(ldexp((double) target->interval, target->failures), MAX_BACKOFF);

		target->due =
			cache_clock() + random_share(Max((CacheTime) backoff, target->interval), 1 - JITTER, 1);
	}
	else
		target->due = started + random_share(target->interval, 1 - JITTER, 1);
}

static bool
role_may_read(Oid relid, Oid user)
{
	return SearchSysCacheExists1(AUTHOID, ObjectIdGetDatum(user)) &&
		   (pg_class_aclcheck(relid, user, ACL_SELECT) == ACLCHECK_OK ||
			pg_attribute_aclcheck_all(relid, user, ACL_SELECT, ACLMASK_ANY) == ACLCHECK_OK);
}

/*
 * The owner chooses which table is loaded, and learns of it from iceberg_freshness.  A server's
 * owner can direct any of its mappings anyway.
 */
static bool
owner_may_use_mapping(const IceTable *table)
{
	Oid owner = table->options->owner;

	return has_privs_of_role(owner, table->user) ||
		   has_privs_of_role(owner, table->server->owner) ||
		   table->mapping->oid == mapping_options_get(table->server->oid, InvalidOid)->oid;
}

IceTable *
target_open(Oid relid, Oid user, bool *is_locked)
{
	IceTable *table;

	*is_locked = !ConditionalLockRelationOid(relid, AccessShareLock);
	if (*is_locked || !relation_is_iceberg(relid) || !role_may_read(relid, user) ||
		table_options_get(relid)->metadata_view != VIEW_NONE)
		return NULL;
	table = ice_table_open(relid, user);
	if (freshness_options_of(table->server, table->options).refresh_interval <= 0)
		return NULL;
	return owner_may_use_mapping(table) ? table : NULL;
}

/* A target that is new, or whose options have changed, starts afresh. */
static Target *
target_enter(const IceTable *table)
{
	int64 interval_ms = freshness_options_of(table->server, table->options).refresh_interval;
	CacheTime interval = Min(Max(interval_ms, MIN_INTERVAL_MS), PG_INT32_MAX) * CACHE_TIME_PER_MS;
	TargetKey key = {table->relid, table->mapping->oid};
	uint64 reach = table_key(table).hash;
	bool found;
	Target *target = hash_search(targets, &key, HASH_ENTER, &found);

	if (!found || target->reach != reach || target->interval != interval)
		*target =
			(Target){.key = key,
					 .server = table->server->oid,
					 .reach = reach,
					 .interval = interval,
					 .last_read = found ? target->last_read : 0,
					 .due = cache_clock() + random_share(Min(interval, FIRST_LOAD_SPREAD), 0, 1)};
	target->user = table->user;
	target->needs_readers = table->options->freshness.refresh_interval <= 0;
	return target;
}

/*
 * Makes the table a target for the user, if it should be one.  Keeps neither the lock nor memory,
 * since there may be more tables than a transaction can lock.
 */
static Target *
target_consider(Oid relid, Oid user, bool *is_locked)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw target", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	const IceTable *table = target_open(relid, user, is_locked);
	Target *target = table != NULL ? target_enter(table) : NULL;

	if (!*is_locked)
		UnlockRelationOid(relid, AccessShareLock);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	worker_attend();
	return target;
}

static bool
read_is_recent(CacheTime at)
{
	return at != 0 && cache_clock() - at < ice_settings.prefetch_idle_timeout * CACHE_TIME_PER_MS;
}

static void
targets_note_reads(void)
{
	TableRead read;
	bool is_locked;

	while (prefetch_next_read(&read))
	{
		Target *target =
			read_is_recent(read.at) ? target_consider(read.relid, read.user, &is_locked) : NULL;

		if (target != NULL)
			target->last_read = Max(target->last_read, read.at);
	}
}

/* The roles that have a mapping.  The owner stands for PUBLIC, and for all if there is none. */
static List *
roles_with_mappings(Oid server, Oid owner)
{
	Relation catalog = table_open(UserMappingRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
	List *roles = NIL;
	HeapTuple tuple;

	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_user_mapping mapping = (Form_pg_user_mapping) GETSTRUCT(tuple);

		if (mapping->umserver == server)
			roles = lappend_oid(roles, OidIsValid(mapping->umuser) ? mapping->umuser : owner);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return roles != NIL ? roles : list_make1_oid(owner);
}

static void
targets_add_table(Oid relid)
{
	List *roles;
	ListCell *cell;

	if (!relation_is_iceberg(relid))
		return;
	roles = roles_with_mappings(GetForeignTable(relid)->serverid, relation_owner(relid));
	foreach (cell, roles)
	{
		bool is_locked;

		(void) target_consider(relid, lfirst_oid(cell), &is_locked);
		needs_survey |= is_locked;
	}
}

/* A change that was not announced, as on a standby, is looked for when the search has rested. */
static void
standing_search_if_due(void)
{
	uint32 announcements = prefetch_announcements();
	CacheTime started = cache_clock();
	MemoryContext caller;
	List *found;

	if (announcements == standing.announcements &&
		(!standing.may_have_changed || started < standing.rests_until))
		return;
	standing.announcements = announcements;
	standing.may_have_changed = false;
	InvalidateCatalogSnapshot();
	found = foreign_tables_find(InvalidOid, "refresh_interval", NIL);
	caller = MemoryContextSwitchTo(TopMemoryContext);
	list_free(standing.relids);
	standing.relids = list_copy(found);
	MemoryContextSwitchTo(caller);
	standing.rests_until =
		started + (CacheTime) ((double) (cache_clock() - started) / SEARCH_SHARE);
}

static void
targets_add_standing(void)
{
	ListCell *cell;

	standing_search_if_due();
	foreach (cell, standing.relids)
		targets_add_table(lfirst_oid(cell));
}

/* A reader whose mapping is now another one becomes a new target. */
static void
targets_drop_outdated(void)
{
	HASH_SEQ_STATUS scan;
	Target *target;

	hash_seq_init(&scan, targets);
	while ((target = hash_seq_search(&scan)) != NULL)
	{
		bool is_locked;
		Target *successor = target_consider(target->key.relid, target->user, &is_locked);

		needs_survey |= is_locked;
		if (successor != NULL)
			successor->last_read = Max(successor->last_read, target->last_read);
		if (successor != target && !is_locked)
			hash_search(targets, &target->key, HASH_REMOVE, NULL);
	}
}

bool
targets_update(bool thoroughly)
{
	CacheTime since_survey = cache_clock() - surveyed_at;

	targets_note_reads();
	if (thoroughly || since_survey >= (needs_survey ? MIN_SURVEY_GAP : MAX_SURVEY_GAP))
	{
		needs_survey = false;
		targets_drop_outdated();
		targets_add_standing();
		surveyed_at = cache_clock();
	}
	return needs_survey || hash_get_num_entries(targets) > 0;
}

CacheTime
targets_take_due(void (*take)(Target *target))
{
	CacheTime now = cache_clock();
	CacheTime next = PG_INT64_MAX;
	HASH_SEQ_STATUS scan;
	Target *target;

	hash_seq_init(&scan, targets);
	while ((target = hash_seq_search(&scan)) != NULL)
	{
		if (target->needs_readers && !read_is_recent(target->last_read))
			hash_search(targets, &target->key, HASH_REMOVE, NULL);
		else if (target->job == NULL && target->due <= now)
			take(target);
		else if (target->job == NULL)
			next = Min(next, target->due);
	}
	return next;
}
