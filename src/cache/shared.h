/*
 * shared.h
 *		The cache's structures in shared memory, for the files of this folder only.
 */
#ifndef ICE_CACHE_SHARED_H
#define ICE_CACHE_SHARED_H

#include "lib/ilist.h"
#include "storage/condition_variable.h"

#include "cache/area.h"
#include "cache/cache.h"

#define BARRIER_SLOTS 1024
#define BUCKET_COUNT 32768
#define FORGOTTEN_SLOTS 4096
#define CLAIM_SETS 128
#define CLAIMS_PER_SET 8

/* The part that comes first.  It is small, since before 17 it comes out of spare memory. */
typedef struct CacheControl
{
	AreaAnchor anchor; /* whose lock also guards the store's table and queue */

	/* By group.  Groups that share a slot outdate each other, which only costs a request. */
	pg_atomic_uint64 barriers[BARRIER_SLOTS];
} CacheControl;

typedef struct ClaimSlot
{
	uint64 key_hash;
	CacheTime since; /* 0: free */
} ClaimSlot;

typedef struct ClaimSet
{
	slock_t mutex;
	ConditionVariable released;
	ClaimSlot slots[CLAIMS_PER_SET];
} ClaimSet;

typedef struct CacheStore
{
	pg_atomic_uint64 bytes; /* with the entries that are being filled, or removed but pinned */
	pg_atomic_uint64 spare_bytes; /* of the blobs that came by cache_offer_spare() */
	pg_atomic_uint64 hits;
	pg_atomic_uint64 misses;
	pg_atomic_uint64 requests_saved;
	int64 evictions;
	int64 entry_count;

	dsa_pointer oldest; /* the ends of the eviction queue */
	dsa_pointer newest;
	dsa_pointer buckets[BUCKET_COUNT];

	/* By key: the latest arrival of a reply that is no longer in the table. */
	CacheTime forgotten[FORGOTTEN_SLOTS];

	ClaimSet claims[CLAIM_SETS];
} CacheStore;

/* Followed by its key and, aligned, its blob. */
typedef struct CacheEntry
{
	dsa_pointer self;
	dsa_pointer next_in_bucket;
	dsa_pointer older;
	dsa_pointer newer;
	pg_atomic_uint32 references; /* its pins, and one while it is in the table */
	pg_atomic_uint32 was_used;	 /* since eviction last passed it */
	uint64 hash;
	uint64 group;
	size_t key_length;
	size_t blob_length;
	bool is_spare;
	ReplyTimes times; /* zero unless it is a reply */
} CacheEntry;

/* shared.c */

/* An error if it cannot be attached, which is never so once there is a store. */
extern CacheControl *shared_control(void);

/* NULL if no process has it, so that nothing is cached.  An error if that is not certain. */
extern CacheControl *shared_control_if_any(void);

/* NULL if there is no memory for it. */
extern CacheStore *shared_store(void);

/* Also NULL if this process has the cache off. */
extern CacheStore *shared_store_if_enabled(void);

/* As configured. */
extern size_t shared_capacity(void);

/* What may be stored now, which is less than the capacity when shared memory is short. */
extern size_t shared_budget(void);

/* InvalidDsaPointer if there is no room.  The caller holds no LWLock. */
extern dsa_pointer shared_allocate(size_t size);
extern void shared_free(dsa_pointer pointer);
extern void *shared_address(dsa_pointer pointer);

/* hold.c */

/* Something shared that is given back when a memory context, or else the process, ends. */
typedef struct Hold
{
	dlist_node node;
	MemoryContextCallback callback;
	void (*give_back)(struct Hold *hold); /* NULL while nothing is held */
} Hold;

/* `hold` lies in the current memory context.  Neither function can fail. */
extern void hold_begin(Hold *hold, void (*give_back)(Hold *hold));
extern void hold_end(Hold *hold);

/* A before_shmem_exit callback. */
extern void hold_end_all(int code, Datum arg);

/* entry.c */

/* With one reference, and not in the table.  NULL if no room can be made.  Takes the lock. */
extern CacheEntry *entry_create(CacheStore *store, const CacheKey *key, Bytes blob);
extern void entry_unreference(CacheStore *store, CacheEntry *entry);
extern Bytes entry_blob(const CacheEntry *entry);

/* Evicts until no more than `bytes` are stored, or all that is left is pinned.  Takes the lock. */
extern void entries_evict_down_to(CacheStore *store, size_t bytes);

/* These need the lock; the last three exclusively.  The table has a reference of its own. */
extern CacheEntry *entry_find(CacheStore *store, const CacheKey *key);
extern void entry_add(CacheStore *store, CacheEntry *entry);
extern void entry_remove(CacheStore *store, CacheEntry *entry);
extern void entry_note_forgotten(CacheStore *store, uint64 key_hash, CacheTime arrived);

/* claim.c */

/* NULL if another process has the claim.  With no store, a claim that binds nobody. */
extern CacheClaim *claim_try(CacheStore *store, const CacheKey *key);

/* Returns when the present claim on the key has ended, or may be taken over. */
extern void claim_wait(CacheStore *store, const CacheKey *key);

#endif
