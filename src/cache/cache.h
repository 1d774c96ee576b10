/*
 * cache.h
 *		The shared-memory store of immutable blobs.  It knows keys and bytes, not Iceberg.
 *
 * Nothing here fails for want of shared memory: a blob that cannot be stored is kept privately.
 */
#ifndef ICE_CACHE_H
#define ICE_CACHE_H

#include "base/bytes.h"

/* Nanoseconds on a monotonic clock that all processes share. */
typedef int64 CacheTime;

#define CACHE_TIME_PER_MS INT64CONST(1000000)

extern CacheTime cache_clock(void);

/* This process's view of the settings.  The cache is off until this is called. */
extern void cache_configure(bool enabled, size_t capacity);

typedef struct CacheKey
{
	Bytes bytes;
	uint64 hash;
	uint64 group; /* entries that are forgotten, or outdated, together */
} CacheKey;

extern CacheKey cache_key(Bytes bytes, uint64 group);

/*
 * A blob that stays where it is: pinned in shared memory or, when the cache is off or full, a
 * private copy.  It is released by cache_release(), or with the memory context that was current
 * when it was acquired, whichever comes first.
 */
typedef struct CachePin CachePin;

extern Bytes cache_pin_bytes(const CachePin *pin);
extern void cache_release(CachePin *pin);

/* The entry, however old, or NULL.  Counts as neither a hit nor a miss. */
extern CachePin *cache_peek(const CacheKey *key);

/* Stores a copy of a blob whose key can never mean anything else. */
extern CachePin *cache_insert(const CacheKey *key, Bytes blob);

/* A pin on a copy that no other process gets to see. */
extern CachePin *cache_keep_private(Bytes blob);

/* Like cache_insert(), for a blob that is cheap to make again.  The cache may turn it down. */
extern void cache_offer_spare(const CacheKey *key, Bytes blob);

/*
 * The promise to fetch and store an entry, so that others wait rather than fetch it too.  It ends
 * with cache_claim_release() (which accepts NULL), or with the memory context that it was made
 * in.  Claims only save work: one that lasts too long is taken over.
 */
typedef struct CacheClaim CacheClaim;

extern void cache_claim_release(CacheClaim *claim);

/*
 * The entry, after waiting for a process that is fetching it.  Or else NULL: the caller fetches
 * it, and then releases *claim.
 */
extern CachePin *cache_acquire(const CacheKey *key, CacheClaim **claim);

/* The same without waiting.  If both results are NULL, another process is fetching the entry. */
extern CachePin *cache_try_acquire(const CacheKey *key, CacheClaim **claim);

/*
 * Replies are entries whose key means something else from time to time.  A reply is known to have
 * been true at some moment between `sent` and `arrived`.
 */
typedef struct ReplyTimes
{
	CacheTime sent;
	CacheTime arrived;
	CacheTime exempt_from; /* the barrier of its group that does not outdate it, or 0 */
} ReplyTimes;

/* Like cache_acquire(), for a reply that was requested at or after `oldest` and is not outdated. */
extern CachePin *cache_acquire_reply(const CacheKey *key, CacheTime oldest, CacheClaim **claim);

/* The same reply or NULL, like cache_peek(). */
extern CachePin *cache_peek_reply(const CacheKey *key, CacheTime oldest);

extern ReplyTimes cache_pin_times(const CachePin *pin);

/*
 * Stores a reply unless that could take the cache back in time.  Two replies say the same if
 * their first `identity_length` bytes do.
 */
extern void cache_offer_reply(const CacheKey *key, Bytes reply, size_t identity_length,
							  ReplyTimes times);

/* Removes a reply, and keeps out those that are on their way.  Works with the cache off as well. */
extern void cache_revoke_reply(const CacheKey *key);

/*
 * Raises a barrier that outdates every reply of the group that has been requested so far, stored
 * or not.  If `own` is not NULL, that reply is exempted where this is safe.  Works with the cache
 * off as well, since other processes may have it on.
 */
extern void cache_outdate_group(uint64 group, ReplyTimes *own);

/* The same for every group. */
extern void cache_outdate_all(void);

/* When the group was last outdated, or 0. */
extern CacheTime cache_group_barrier(uint64 group);

/* Outdates some groups and removes their entries.  Returns how many had any; sorts the array. */
extern int cache_forget_groups(uint64 *groups, int count);

/* Counts a hit that stood in for a request, rather than only for decoding a reply. */
extern void cache_count_saved_request(void);

typedef struct CacheStats
{
	int64 bytes;
	int64 entries;
	int64 pinned_entries;
	int64 hits;
	int64 misses;
	int64 evictions;
	int64 requests_saved;
} CacheStats;

extern CacheStats cache_stats(void);

#endif
