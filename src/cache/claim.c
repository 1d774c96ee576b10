/*
 * claim.c
 *		Lets one process fetch what many are missing.
 *
 * A claim is a key's hash and a time in a fixed table.  Nothing but efficiency depends on it, so
 * when the table is full the work is simply done twice, and no wait outlasts CLAIM_PATIENCE.
 */
#include "postgres.h"

#include "utils/wait_event.h"

#include "base/task.h"
#include "cache/shared.h"

/* After this long, a claim's holder is taken to be stuck. */
#define CLAIM_PATIENCE (5000 * CACHE_TIME_PER_MS)

struct CacheClaim
{
	Hold hold;
	ClaimSet *set;
	ClaimSlot *slot;
	ClaimSlot made; /* what the slot holds, unless it was taken over */
};

static ClaimSet *
claim_set(CacheStore *store, const CacheKey *key)
{
	return &store->claims[key->hash % CLAIM_SETS];
}

/* The key's slot, or else the one that has been free or claimed for longest.  Needs the mutex. */
static ClaimSlot *
claim_slot(ClaimSet *set, uint64 key_hash)
{
	ClaimSlot *oldest = &set->slots[0];

	for (int i = 0; i < CLAIMS_PER_SET; i++)
	{
		if (set->slots[i].key_hash == key_hash)
			return &set->slots[i];
		if (set->slots[i].since < oldest->since)
			oldest = &set->slots[i];
	}
	return oldest;
}

static void
claim_give_back(Hold *hold)
{
	CacheClaim *claim = (CacheClaim *) hold;

	SpinLockAcquire(&claim->set->mutex);
	if (claim->slot->key_hash == claim->made.key_hash && claim->slot->since == claim->made.since)
		claim->slot->since = 0;
	SpinLockRelease(&claim->set->mutex);
	ConditionVariableBroadcast(&claim->set->released);
}

CacheClaim *
claim_try(CacheStore *store, const CacheKey *key)
{
	CacheClaim *claim = palloc0(sizeof(CacheClaim));
	bool available;
	bool claimed_by_other;

	if (store == NULL)
		return claim;
	claim->set = claim_set(store, key);
	claim->made = (ClaimSlot){key->hash, cache_clock()};

	SpinLockAcquire(&claim->set->mutex);
	claim->slot = claim_slot(claim->set, key->hash);
	available = claim->slot->since == 0 || claim->made.since - claim->slot->since >= CLAIM_PATIENCE;
	claimed_by_other = !available && claim->slot->key_hash == key->hash;
	if (available)
		*claim->slot = claim->made;
	SpinLockRelease(&claim->set->mutex);

	if (claimed_by_other)
	{
		pfree(claim);
		return NULL;
	}
	if (available)
		hold_begin(&claim->hold, claim_give_back);
	return claim;
}

void
cache_claim_release(CacheClaim *claim)
{
	if (claim != NULL)
		hold_end(&claim->hold);
}

/* When the key was claimed, or 0 if it is not. */
static CacheTime
claimed_since(ClaimSet *set, uint64 key_hash)
{
	ClaimSlot slot;

	SpinLockAcquire(&set->mutex);
	slot = *claim_slot(set, key_hash);
	SpinLockRelease(&set->mutex);
	return slot.key_hash == key_hash ? slot.since : 0;
}

static uint32
claim_wait_event(void)
{
#if PG_VERSION_NUM >= 170000
	static uint32 event;

	if (event == 0)
		event = WaitEventExtensionNew("IcebergCacheFill");
	return event;
#else
	return PG_WAIT_EXTENSION;
#endif
}

typedef struct AwaitedClaim
{
	ClaimSet *set;
	uint64 key_hash;
	CacheTime since;
} AwaitedClaim;

static bool
claim_is_over(const void *arg)
{
	const AwaitedClaim *awaited = arg;

	return awaited->since == 0 ||
		   claimed_since(awaited->set, awaited->key_hash) != awaited->since ||
		   cache_clock() >= awaited->since + CLAIM_PATIENCE;
}

void
claim_wait(CacheStore *store, const CacheKey *key)
{
	ClaimSet *set = claim_set(store, key);
	AwaitedClaim awaited = {set, key->hash, claimed_since(set, key->hash)};
	uint32 event = claim_wait_event();

	if (current_task != NULL)
	{
		current_task->suspend(claim_is_over, &awaited);
		return;
	}
	ConditionVariablePrepareToSleep(&set->released);
	while (!claim_is_over(&awaited))
	{
		CacheTime left = Max(awaited.since + CLAIM_PATIENCE - cache_clock(), 0);

		ConditionVariableTimedSleep(&set->released, left / CACHE_TIME_PER_MS + 1, event);
	}
	ConditionVariableCancelSleep();
}
