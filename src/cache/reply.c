/*
 * reply.c
 *		Entries that change: storing replies without going back in time, and outdating them.
 *
 * Of two replies, one is known to be the newer only if it was requested after the other arrived.
 * That must hold against replies that have left the table too, so the store remembers when those
 * arrived.
 */
#include "postgres.h"

#include "cache/shared.h"

static bool
says_the_same(const CacheEntry *entry, Bytes reply, size_t identity_length)
{
	return bytes_start_with(entry_blob(entry), bytes_make(reply.data, identity_length));
}

static void
times_merge(ReplyTimes *into, ReplyTimes other)
{
	into->sent = Max(into->sent, other.sent);
	into->arrived = Max(into->arrived, other.arrived);
	into->exempt_from = Max(into->exempt_from, other.exempt_from);
}

/* The usual case, which needs no allocation: the entry has the very same bytes. */
static bool
reply_renew(CacheStore *store, const CacheKey *key, Bytes reply, ReplyTimes times)
{
	LWLock *lock = &shared_control()->anchor.lock;
	CacheEntry *entry;
	bool unchanged;

	LWLockAcquire(lock, LW_EXCLUSIVE);
	entry = entry_find(store, key);
	unchanged = entry != NULL && bytes_equal(entry_blob(entry), reply);
	if (unchanged)
		times_merge(&entry->times, times);
	LWLockRelease(lock);
	return unchanged;
}

/* Deals with the entry that a reply meets, and returns whether the reply may be stored. */
static bool
reply_make_way(CacheStore *store, CacheEntry *entry, Bytes reply, size_t identity_length,
			   ReplyTimes times)
{
	bool is_newer = times.sent > entry->times.arrived;

	if (!is_newer && says_the_same(entry, reply, identity_length))
		times_merge(&entry->times, times);
	else if (times.arrived >= entry->times.sent)
		entry_remove(store, entry);
	return is_newer;
}

void
cache_offer_reply(const CacheKey *key, Bytes reply, size_t identity_length, ReplyTimes times)
{
	CacheStore *store = shared_store_if_enabled();
	CacheEntry *fresh;
	CacheEntry *present;
	bool may_store;

	if (store == NULL || reply_renew(store, key, reply, times))
		return;
	fresh = entry_create(store, key, reply);

	LWLockAcquire(&shared_control()->anchor.lock, LW_EXCLUSIVE);
	present = entry_find(store, key);
	if (present != NULL)
		may_store = reply_make_way(store, present, reply, identity_length, times);
	else
		may_store = times.sent > store->forgotten[key->hash % FORGOTTEN_SLOTS];
	if (may_store && fresh != NULL)
	{
		fresh->times = times;
		entry_add(store, fresh);
	}
	else
		entry_note_forgotten(store, key->hash, times.arrived);
	LWLockRelease(&shared_control()->anchor.lock);

	if (fresh != NULL)
		entry_unreference(store, fresh);
}

void
cache_revoke_reply(const CacheKey *key)
{
	CacheStore *store = shared_store();
	CacheEntry *present;

	if (store == NULL)
		return;
	LWLockAcquire(&shared_control()->anchor.lock, LW_EXCLUSIVE);
	present = entry_find(store, key);
	if (present != NULL)
		entry_remove(store, present);
	entry_note_forgotten(store, key->hash, cache_clock());
	LWLockRelease(&shared_control()->anchor.lock);
}

void
cache_outdate_group(uint64 group, ReplyTimes *own)
{
	CacheControl *control = shared_control_if_any();
	pg_atomic_uint64 *barrier;
	uint64 before;
	CacheTime raised;

	if (control == NULL)
		return;
	barrier = &control->barriers[group % BARRIER_SLOTS];
	before = pg_atomic_read_u64(barrier);

	/* Each barrier is later than the last, so that an exemption never covers two. */
	do
	{
		CacheTime now = cache_clock();

		raised = Max(now, (CacheTime) before) + 1;
	} while (!pg_atomic_compare_exchange_u64(barrier, &before, raised));

	/* Whoever raised a barrier while this reply was on its way may have seen something newer. */
	if (own != NULL && own->sent >= (CacheTime) before)
		own->exempt_from = raised;
}

void
cache_outdate_all(void)
{
	for (uint64 group = 0; group < BARRIER_SLOTS; group++)
		cache_outdate_group(group, NULL);
}

CacheTime
cache_group_barrier(uint64 group)
{
	CacheControl *control = shared_control_if_any();

	return control != NULL
			   ? (CacheTime) pg_atomic_read_u64(&control->barriers[group % BARRIER_SLOTS])
			   : 0;
}
