/*
 * store.c
 *		Attaching to the evidence's shared memory on first use, and allocating from it.
 */
#include "postgres.h"

#include "common/pg_prng.h"
#include "utils/memutils.h"

#include "cache/cache.h"
#include "cache/segment.h"
#include "evidence/store.h"

#define MEGABYTE ((size_t) 1024 * 1024)

/* What the area takes with its rings, and the most that it grows to. */
#define INITIAL_AREA_SIZE (4 * MEGABYTE)
#define MAX_AREA_SIZE (128 * MEGABYTE)

/* How long a process that found no memory goes without. */
#define RETRY_TIME (1000 * CACHE_TIME_PER_MS)

typedef struct EvidenceControl
{
	LWLock lock;
	int tranche;
	dsa_handle area;
	dsa_pointer store;
} EvidenceControl;

typedef struct Allocation
{
	size_t size;
	dsa_pointer result;
} Allocation;

/* The last fits a segment of 2 MB, with the allocator's own records. */
static const size_t ring_sizes[LOG_QUEUE_COUNT] = {
	[QUEUE_MANUAL] = MEGABYTE / 4,
	[QUEUE_AUTOMATIC] = MEGABYTE / 2,
	[QUEUE_SCANS] = 2 * MEGABYTE - MEGABYTE / 16,
};

static dsa_area *area;
static EvidenceStore *store;

static void
control_initialize(void *memory)
{
	EvidenceControl *control = memory;

	control->tranche = LWLockNewTrancheId();
	LWLockInitialize(&control->lock, control->tranche);
	control->store = InvalidDsaPointer;
}

static dsa_area *
area_create(EvidenceControl *control)
{
	dsa_area *created = dsa_create(control->tranche);
	dsa_pointer pointer = dsa_allocate0(created, sizeof(EvidenceStore));
	EvidenceStore *fresh = dsa_get_address(created, pointer);

	fresh->run = pg_prng_int32p(&pg_global_prng_state);
	pg_atomic_init_u64(&fresh->last_event_id, 0);
	pg_atomic_init_u32(&fresh->table_count, 0);
	for (int i = 0; i < REGISTRY_LOCKS; i++)
		LWLockInitialize(&fresh->table_locks[i], control->tranche);
	for (int i = 0; i < LOG_QUEUE_COUNT; i++)
	{
		LWLockInitialize(&fresh->rings[i].lock, control->tranche);
		fresh->rings[i].size = ring_sizes[i];
		fresh->rings[i].bytes = dsa_allocate(created, ring_sizes[i]);
	}
	dsa_pin(created);
	control->area = dsa_get_handle(created);
	control->store = pointer;
	return created;
}

static void
store_attach(void *unused)
{
	MemoryContext caller_context = MemoryContextSwitchTo(TopMemoryContext);
	EvidenceControl *control =
		segment_attach_named("iceberg_fdw evidence", sizeof(EvidenceControl), control_initialize);

	LWLockRegisterTranche(control->tranche, "IcebergEvidence");
	LWLockAcquire(&control->lock, LW_EXCLUSIVE);
	if (DsaPointerIsValid(control->store))
		area = dsa_attach(control->area);
	else
		area = segment_free_space() / 2 >= INITIAL_AREA_SIZE ? area_create(control) : NULL;
	if (area != NULL)
	{
		dsa_pin_mapping(area);
		store = dsa_get_address(area, control->store);
	}
	LWLockRelease(&control->lock);
	MemoryContextSwitchTo(caller_context);
}

EvidenceStore *
store_get(void)
{
	static CacheTime next_attempt;

	if (store == NULL && cache_clock() >= next_attempt)
	{
		segment_run_despite_shortage(store_attach, NULL);
		next_attempt = cache_clock() + RETRY_TIME;
	}
	return store;
}

static void
area_allocate(void *arg)
{
	Allocation *allocation = arg;
	size_t allowance = INITIAL_AREA_SIZE + segment_free_space() / 4;

	dsa_set_size_limit(area, Min(allowance, MAX_AREA_SIZE));
	allocation->result = dsa_allocate_extended(area, allocation->size, DSA_ALLOC_NO_OOM);
}

dsa_pointer
store_allocate(size_t size)
{
	Allocation allocation = {size, InvalidDsaPointer};

	segment_run_despite_shortage(area_allocate, &allocation);
	return allocation.result;
}

void
store_free(dsa_pointer pointer)
{
	if (DsaPointerIsValid(pointer))
		dsa_free(area, pointer);
}

void *
store_address(dsa_pointer pointer)
{
	return dsa_get_address(area, pointer);
}
