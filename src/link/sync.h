/*
 * sync.h
 *		Bringing a link in line with its catalog, in steps that the caller drives.
 *
 * Several syncs of one link may be under way, in one process or in many.
 */
#ifndef ICE_LINK_SYNC_H
#define ICE_LINK_SYNC_H

#include "link/link.h"

typedef enum SyncKind
{
	/* What a procedure asks for.  These heed no backoff, and drop a table at once. */
	SYNC_EVERYTHING, /* all of the worker's four */
	SYNC_NAMESPACE,	 /* its listing, and each of its tables */
	SYNC_TABLE,

	/* The worker's, which run side by side so that a stalled request delays only its own kind. */
	SYNC_READS,	  /* the tables in which queries have found changes */
	SYNC_PASS,	  /* all listings, and the tables that have come or gone */
	SYNC_RETRIES, /* the failed tables that are due */
	SYNC_SWEEP,	  /* the tables that were checked longest ago */
	SYNC_KIND_COUNT
} SyncKind;

typedef struct SyncRequest
{
	Oid server;
	SyncKind kind;
	const char *namespace; /* as the user gave them, and valid for as long as the sync */
	const char *table;
	bool commits;		  /* see step_run() */
	uint64 read_position; /* see link_next_changed() */
} SyncRequest;

typedef struct SyncProgress
{
	const Link *link; /* NULL until it has been found */
	int64 created;
	int64 altered;
	int64 renamed;
	int64 dropped;
	int64 pending; /* listings and loads that are known to be needed */
	bool has_listed;
	bool is_over;
	ErrorData *error; /* that ended it; those of single tables are only stored */
} SyncProgress;

typedef struct Sync Sync;

/* Lives in a child of the current memory context, which must outlast transactions. */
extern Sync *sync_begin(SyncRequest request);

/* Does what needs no waiting.  False if that was nothing: then call http_serve_tasks(). */
extern bool sync_advance(Sync *sync);

extern const SyncProgress *sync_progress(const Sync *sync);

/* Abandons what is under way, as fiber_abandon() does, and frees the sync. */
extern void sync_end(Sync *sync);

#endif
