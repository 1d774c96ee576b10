/*
 * prefetch_targets.h
 *		Which tables the prefetch worker loads, for whom, and when.  For this folder only.
 */
#ifndef ICE_PREFETCH_TARGETS_H
#define ICE_PREFETCH_TARGETS_H

#include "cache/cache.h"
#include "resolve/ice_table.h"

typedef struct TargetKey
{
	Oid relid;
	Oid mapping;
} TargetKey;

/* A table under one user mapping. */
typedef struct Target
{
	TargetKey key;
	Oid user; /* a reader who has that mapping */
	Oid server;
	uint64 reach; /* a hash of the options that say what is reached, and how */
	CacheTime interval;
	bool needs_readers; /* the interval is the server's */
	CacheTime last_read;

	CacheTime due;
	const void *job; /* that is loading it, or waits to; else NULL */
	int failures;	 /* in a row */
	uint64 warmed;	 /* as resolve_prefetch() left it */
	CacheTime warmed_at;
} Target;

extern void targets_initialize(void);

/*
 * Brings the targets in line with the reads, and with PostgreSQL's catalogs if those may have
 * changed or `thoroughly` is set.  False if there is nothing to prefetch.  Needs a transaction.
 */
extern bool targets_update(bool thoroughly);

/* Calls `take` for each target that is due and has no job.  Returns when the next one is due. */
extern CacheTime targets_take_due(void (*take)(Target *target));

/* NULL if it is a target no more. */
extern Target *target_find(TargetKey key);

/* Sets when the target is due again, after a load that began at `started`. */
extern void target_reschedule(Target *target, CacheTime started, bool failed);

/*
 * The table, now locked, if it is to be prefetched for the user.  Otherwise NULL, and *is_locked
 * says whether that is only because another transaction is changing it.
 */
extern IceTable *target_open(Oid relid, Oid user, bool *is_locked);

#endif
