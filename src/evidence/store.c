/*
 * store.c
 *		Attaching to the evidence's shared memory on first use, and allocating from it.
 */
#include "postgres.h"

#include "common/pg_prng.h"

#include "cache/area.h"
#include "cache/cache.h"
#include "cache/segment.h"
#include "evidence/store.h"

#define MEGABYTE ((size_t) 1024 * 1024)

/* What the area takes with its rings, and the most that it grows to. */
#define INITIAL_AREA_SIZE (4 * MEGABYTE)
#define MAX_AREA_SIZE (128 * MEGABYTE)

/* How long a process that found no memory goes without. */
#define RETRY_TIME (1000 * CACHE_TIME_PER_MS)

/* The last fits a segment of 2 MB, with the allocator's own records. */
static const size_t ring_sizes[LOG_QUEUE_COUNT] = {
	[QUEUE_MANUAL] = MEGABYTE / 4,
	[QUEUE_AUTOMATIC] = MEGABYTE / 2,
	[QUEUE_SCANS] = 2 * MEGABYTE - MEGABYTE / 16,
};

static Area area;

static dsa_pointer
store_create(dsa_area *memory, int tranche)
{
	dsa_pointer pointer = dsa_allocate0(memory, sizeof(EvidenceStore));
	EvidenceStore *fresh = dsa_get_address(memory, pointer);

	fresh->run = pg_prng_int32p(&pg_global_prng_state);
	pg_atomic_init_u64(&fresh->last_event_id, 0);
	pg_atomic_init_u32(&fresh->table_count, 0);
	for (int i = 0; i < REGISTRY_LOCKS; i++)
		LWLockInitialize(&fresh->table_locks[i], tranche);
	for (int i = 0; i < LOG_QUEUE_COUNT; i++)
	{
		LWLockInitialize(&fresh->rings[i].lock, tranche);
		fresh->rings[i].size = ring_sizes[i];
		fresh->rings[i].bytes = dsa_allocate(memory, ring_sizes[i]);
	}
	return pointer;
}

static void
store_attach(void *unused)
{
	AreaAnchor *anchor =
		segment_attach_named("iceberg_fdw evidence", sizeof(AreaAnchor), area_anchor_initialize);

	LWLockRegisterTranche(anchor->tranche, "IcebergEvidence");
	area = area_attach(anchor, segment_free_space() / 2 >= INITIAL_AREA_SIZE ? store_create : NULL);
}

EvidenceStore *
store_get(void)
{
	static CacheTime next_attempt;

	if (area.root == NULL && cache_clock() >= next_attempt)
	{
		segment_run_despite_shortage(store_attach, NULL);
		next_attempt = cache_clock() + RETRY_TIME;
	}
	return area.root;
}

dsa_pointer
store_allocate(size_t size)
{
	size_t allowance = INITIAL_AREA_SIZE + segment_free_space() / 4;

	return area_allocate(&area, size, Min(allowance, MAX_AREA_SIZE));
}

void
store_free(dsa_pointer pointer)
{
	if (DsaPointerIsValid(pointer))
		dsa_free(area.memory, pointer);
}

void *
store_address(dsa_pointer pointer)
{
	return dsa_get_address(area.memory, pointer);
}
