/*
 * cache.c
 *		Finding, pinning, storing and forgetting blobs.
 */
#include "postgres.h"

#include "common/pg_prng.h"
#include "common/hashfn.h"

#include "cache/shared.h"

/*
 * Once spare blobs fill half of the cache, it takes one in so many.  Those in frequent use still
 * get in, while a stream of them pushes out little else.
 */
#define CROWDED_ADMISSION 16

/* As the oldest acceptable reply: the entry is no reply, or its age does not matter. */
#define ANY_AGE PG_INT64_MIN

/*
 * For how many claims in a row a process waits.  The second is the successor of a holder that
 * failed.  Beyond that, the fetch fails for all or its result does not fit, and a queue helps
 * nobody.
 */
#define MAX_WAITS 2

struct CachePin
{
	Hold hold;
	CacheEntry *entry; /* NULL for a private copy */
	Bytes blob;
	ReplyTimes times;
};

CacheKey
cache_key(Bytes bytes, uint64 group)
{
	return (CacheKey){bytes, hash_bytes_extended(bytes.data, (int) bytes.length, 0), group};
}

Bytes
cache_pin_bytes(const CachePin *pin)
{
	return pin->blob;
}

ReplyTimes
cache_pin_times(const CachePin *pin)
{
	return pin->times;
}

static void
pin_give_back(Hold *hold)
{
	entry_unreference(shared_store(), ((CachePin *) hold)->entry);
}

/* The caller holds the lock. */
static void
pin_attach(CachePin *pin, CacheEntry *entry)
{
	pg_atomic_add_fetch_u32(&entry->references, 1);
	pin->entry = entry;
	pin->blob = entry_blob(entry);
	pin->times = entry->times;
	hold_begin(&pin->hold, pin_give_back);
}

void
cache_release(CachePin *pin)
{
	if (pin->entry == NULL && pin->blob.data != NULL)
		pfree(unconstify(uint8 *, pin->blob.data));
	pin->blob = bytes_make(NULL, 0);
	hold_end(&pin->hold);
}

static bool
reply_is_usable(const CacheEntry *entry, CacheTime oldest)
{
	CacheTime barrier =
		(CacheTime) pg_atomic_read_u64(&shared_control()->barriers[entry->group % BARRIER_SLOTS]);

	return entry->times.sent >= oldest &&
		   Max(entry->times.sent, entry->times.exempt_from) >= barrier;
}

static CachePin *
pin_find(CacheStore *store, const CacheKey *key, CacheTime oldest)
{
	LWLock *lock = &shared_control()->anchor.lock;
	CachePin *pin = palloc0(sizeof(CachePin));
	CacheEntry *entry;

	LWLockAcquire(lock, LW_SHARED);
	entry = entry_find(store, key);
	if (entry != NULL && (oldest == ANY_AGE || reply_is_usable(entry, oldest)))
	{
		pg_atomic_write_u32(&entry->was_used, 1);
		pin_attach(pin, entry);
	}
	LWLockRelease(lock);
	if (pin->entry != NULL)
		return pin;
	pfree(pin);
	return NULL;
}

/* The store, cut down to a capacity that may have been lowered; NULL if there is none to use. */
static CacheStore *
store_open(void)
{
	CacheStore *store = shared_store_if_enabled();

	if (store != NULL)
		entries_evict_down_to(store, shared_capacity());
	return store;
}

CachePin *
cache_peek_reply(const CacheKey *key, CacheTime oldest)
{
	CacheStore *store = store_open();

	return store != NULL ? pin_find(store, key, oldest) : NULL;
}

CachePin *
cache_peek(const CacheKey *key)
{
	return cache_peek_reply(key, ANY_AGE);
}

static CachePin *
find_or_claim(CacheStore *store, const CacheKey *key, CacheTime oldest, CacheClaim **claim)
{
	CachePin *pin = pin_find(store, key, oldest);

	*claim = pin == NULL ? claim_try(store, key) : NULL;
	if (*claim == NULL)
		return pin;

	/* The last holder may have finished between the look and the claim. */
	pin = pin_find(store, key, oldest);
	if (pin != NULL)
	{
		cache_claim_release(*claim);
		*claim = NULL;
	}
	return pin;
}

static CachePin *
acquire(const CacheKey *key, CacheTime oldest, int waits, CacheClaim **claim)
{
	CacheStore *store = store_open();
	CachePin *pin;

	if (store == NULL)
	{
		*claim = claim_try(NULL, key);
		return NULL;
	}
	pin = find_or_claim(store, key, oldest, claim);
	for (int i = 0; i < waits && pin == NULL && *claim == NULL; i++)
	{
		claim_wait(store, key);
		pin = find_or_claim(store, key, oldest, claim);
	}

	/* A caller that would not wait comes back for the entry, and is counted then. */
	if (pin != NULL)
		pg_atomic_add_fetch_u64(&store->hits, 1);
	else if (*claim != NULL || waits > 0)
		pg_atomic_add_fetch_u64(&store->misses, 1);
	return pin;
}

CachePin *
cache_acquire(const CacheKey *key, CacheClaim **claim)
{
	return acquire(key, ANY_AGE, MAX_WAITS, claim);
}

CachePin *
cache_try_acquire(const CacheKey *key, CacheClaim **claim)
{
	return acquire(key, ANY_AGE, 0, claim);
}

CachePin *
cache_acquire_reply(const CacheKey *key, CacheTime oldest, CacheClaim **claim)
{
	return acquire(key, oldest, MAX_WAITS, claim);
}

void
cache_offer_spare(const CacheKey *key, Bytes blob)
{
	CacheStore *store = shared_store_if_enabled();
	CacheEntry *fresh;

	if (store == NULL ||
		(pg_atomic_read_u64(&store->spare_bytes) + blob.length > shared_budget() / 2 &&
		 pg_prng_uint32(&pg_global_prng_state) % CROWDED_ADMISSION != 0) ||
		(fresh = entry_create(store, key, blob)) == NULL)
		return;
	fresh->is_spare = true;
	pg_atomic_add_fetch_u64(&store->spare_bytes, (int64) blob.length);
	LWLockAcquire(&shared_control()->anchor.lock, LW_EXCLUSIVE);
	if (entry_find(store, key) == NULL)
		entry_add(store, fresh);
	LWLockRelease(&shared_control()->anchor.lock);
	entry_unreference(store, fresh);
}

CachePin *
cache_keep_private(Bytes blob)
{
	CachePin *pin = palloc0(sizeof(CachePin));

	pin->blob = bytes_copy(blob);
	return pin;
}

CachePin *
cache_insert(const CacheKey *key, Bytes blob)
{
	CacheStore *store = shared_store_if_enabled();
	CachePin *pin = palloc0(sizeof(CachePin));
	CacheEntry *fresh = store != NULL ? entry_create(store, key, blob) : NULL;
	CacheEntry *present;

	if (fresh == NULL)
	{
		pin->blob = bytes_copy(blob);
		return pin;
	}
	LWLockAcquire(&shared_control()->anchor.lock, LW_EXCLUSIVE);
	present = entry_find(store, key);
	if (present == NULL)
		entry_add(store, fresh);
	pin_attach(pin, present != NULL ? present : fresh);
	LWLockRelease(&shared_control()->anchor.lock);
	entry_unreference(store, fresh);
	return pin;
}

static int
group_compare(const void *a, const void *b)
{
	uint64 left = *(const uint64 *) a;
	uint64 right = *(const uint64 *) b;

	return (left > right) - (left < right);
}

int
cache_forget_groups(uint64 *groups, int count)
{
	CacheStore *store = shared_store();
	bool *had_entries = palloc0(count * sizeof(bool));
	int forgotten = 0;

	for (int i = 0; i < count; i++)
		cache_outdate_group(groups[i], NULL);
	if (store == NULL)
		return 0;
	qsort(groups, count, sizeof(uint64), group_compare);

	LWLockAcquire(&shared_control()->anchor.lock, LW_EXCLUSIVE);
	for (dsa_pointer next = store->oldest; DsaPointerIsValid(next);)
	{
		CacheEntry *entry = shared_address(next);
		const uint64 *group = bsearch(&entry->group, groups, count, sizeof(uint64), group_compare);

		next = entry->newer;
		if (group == NULL)
			continue;
		forgotten += !had_entries[group - groups];
		had_entries[group - groups] = true;
		entry_remove(store, entry);
	}
	LWLockRelease(&shared_control()->anchor.lock);
	return forgotten;
}

void
cache_count_saved_request(void)
{
	CacheStore *store = shared_store_if_enabled();

	if (store != NULL)
		pg_atomic_add_fetch_u64(&store->requests_saved, 1);
}

CacheStats
cache_stats(void)
{
	CacheStore *store = shared_store();
	CacheStats stats = {0};

	if (store == NULL)
		return stats;
	LWLockAcquire(&shared_control()->anchor.lock, LW_SHARED);
	stats.bytes = (int64) pg_atomic_read_u64(&store->bytes);
	stats.entries = store->entry_count;
	stats.hits = (int64) pg_atomic_read_u64(&store->hits);
	stats.misses = (int64) pg_atomic_read_u64(&store->misses);
	stats.requests_saved = (int64) pg_atomic_read_u64(&store->requests_saved);
	stats.evictions = store->evictions;
	for (CacheEntry *entry = shared_address(store->oldest); entry != NULL;
		 entry = shared_address(entry->newer))
		stats.pinned_entries += pg_atomic_read_u32(&entry->references) > 1;
	LWLockRelease(&shared_control()->anchor.lock);
	return stats;
}
