/*
 * sync_internal.h
 *		What the files of the sync share.
 *
 * sync.c runs phases and their jobs.  sync_namespaces.c and sync_tables.c say what the jobs do, and
 * sync_plans.c which tables get one.
 */
#ifndef ICE_LINK_SYNC_INTERNAL_H
#define ICE_LINK_SYNC_INTERNAL_H

#include "lib/ilist.h"

#include "base/bytes_map.h"
#include "catalog/catalog.h"
#include "link/objects.h"
#include "link/patterns.h"
#include "link/sync.h"
#include "workers/fiber.h"

/* Queues jobs, within a step.  The next phase begins when they, and all that they add, are done. */
typedef void (*Phase)(Sync *sync);

typedef struct SyncNamespace
{
	Namespace names;
	bool is_usable;
	bool is_known;	 /* the link has a row for it */
	bool was_found;	 /* in its parent's listing */
	bool is_resting; /* its last listing failed, and the backoff has not passed */
	bool is_gone;	 /* the catalog says so */
	Oid schema;		 /* as the sync began; or InvalidOid */

	/* Why the namespaces below it could not be listed; else 0. */
	int error_code;
	const char *error;
} SyncNamespace;

typedef struct Job Job;

/* Jobs start in this order.  A new table does not wait for the rest of a long pass. */
typedef enum Priority
{
	PRIORITY_PROBE,
	PRIORITY_TABLE,
	PRIORITY_NEW_NAMESPACE,
	PRIORITY_NAMESPACE,
	PRIORITY_COUNT
} Priority;

typedef struct JobKind
{
	/* Asks the catalog, in a fiber.  May be NULL. */
	void (*fetch)(Job *job);

	/* Both run under the namespace's lock.  An error in fetch() or apply() leads to fail(). */
	void (*apply)(Job *job);
	void (*fail)(Job *job, ErrorData *error);
} JobKind;

/* The start of one chunk in the sync's memory context. */
struct Job
{
	const JobKind *kind;
	Sync *sync;
	SyncNamespace *namespace; /* NULL for the catalog's top */
	dlist_node node;

	MemoryContext context; /* from its start on; all three functions allocate there */
	Fiber *fiber;
	TimestampTz started_at;
	void *fetched;
	bool takes_exclusive_lock; /* which readers wait for, so its step ends after it */
};

struct Sync
{
	SyncRequest request;
	SyncProgress progress;
	MemoryContext context;
	TimestampTz started_at;
	const Phase *next_phase;
	const Link *link;
	const Patterns *patterns;

	dlist_head waiting[PRIORITY_COUNT];
	dlist_head running;
	dlist_head fetched;
	dlist_head unlisted; /* jobs for the phase that asks about tables which were not listed */
	int running_count;
	int fetched_count;
	bool is_first; /* the link had no namespaces when it began, so nothing can have been renamed */
	bool has_skipped;  /* a job, because its namespace was locked */
	bool is_relisting; /* see plan_rediscovery() */
	int outages;	   /* in a row */

	BytesMap *namespaces_by_key;
	List *namespaces; /* of SyncNamespace */
};

static inline bool
sync_is_manual(const Sync *sync)
{
	return sync->request.kind <= SYNC_TABLE;
}

/* sync.c */
extern void *job_create(Sync *sync, const JobKind *kind, SyncNamespace *namespace, size_t size);
extern void job_queue(Job *job, Priority priority);
extern Catalog *sync_catalog(const Sync *sync);

/* sync_namespaces.c */
extern SyncNamespace *sync_namespace_by_key(Sync *sync, const char *key);
extern SyncNamespace *sync_named_namespace(Sync *sync);
extern void sync_probe_catalog(Sync *sync);
extern void plan_discovery(Sync *sync);
extern void plan_listings(Sync *sync);
extern void plan_rediscovery(Sync *sync);
extern void plan_relistings(Sync *sync);
extern void plan_named_listing(Sync *sync);
extern void plan_pruning(Sync *sync);

/* Why a table is looked at. */
typedef enum TableCause
{
	CAUSE_LISTED,
	CAUSE_UNLISTED,
	CAUSE_UNUSABLE, /* it is listed, under a name that cannot be linked */
	CAUSE_CHECK,
	CAUSE_NAMED
} TableCause;

/* sync_tables.c.  A job for CAUSE_UNLISTED waits for plan_unlisted(). */
extern void table_queue(Sync *sync, SyncNamespace *namespace, const char *key,
						const char *wanted_name, TableCause cause);
extern Problem problem_of_error(const Job *job, const ErrorData *error);

/* sync_plans.c */
extern bool member_was_checked_since(const Member *member, TimestampTz moment);
extern void plan_from_listing(const Job *listing, const List *names);
extern void plan_unlisted(Sync *sync);
extern void plan_reads(Sync *sync);
extern void plan_retries(Sync *sync);
extern void plan_sweep(Sync *sync);
extern void plan_named_table(Sync *sync);

#endif
