/*
 * shared.c
 *		Attaching to the cache's shared memory on first use, and allocating from it.
 */
#include "postgres.h"

#include <time.h>

#include "miscadmin.h"
#include "storage/ipc.h"
#include "utils/memutils.h"

#include "cache/segment.h"
#include "cache/shared.h"

#define SHARED_NAME "iceberg_fdw cache"

/* The area's first segment, which holds the CacheStore. */
#define FIRST_SEGMENT_SIZE ((size_t) 1024 * 1024)

static bool cache_enabled;
static size_t cache_capacity;

static CacheControl *control;
static dsa_area *area;
static CacheStore *store;

CacheTime
cache_clock(void)
{
	struct timespec now;

	/* A pointer also ages while the machine is suspended. */
#ifdef CLOCK_BOOTTIME
	clock_gettime(CLOCK_BOOTTIME, &now);
#else
	clock_gettime(CLOCK_MONOTONIC, &now);
#endif
	return now.tv_sec * 1000 * CACHE_TIME_PER_MS + now.tv_nsec;
}

void
cache_configure(bool enabled, size_t capacity)
{
	cache_enabled = enabled;
	cache_capacity = capacity;
}

size_t
shared_capacity(void)
{
	return cache_capacity;
}

static void
control_initialize(void *memory)
{
	CacheControl *fresh = memory;

	fresh->tranche = LWLockNewTrancheId();
	LWLockInitialize(&fresh->lock, fresh->tranche);
	fresh->store = InvalidDsaPointer;
	for (int i = 0; i < BARRIER_SLOTS; i++)
		pg_atomic_init_u64(&fresh->barriers[i], 0);
}

CacheControl *
shared_control(void)
{
	CacheControl *attached;

	if (control != NULL)
		return control;
	attached = segment_attach_named(SHARED_NAME, sizeof(CacheControl), control_initialize);
	LWLockRegisterTranche(attached->tranche, "IcebergCache");
	before_shmem_exit(hold_end_all, 0);
	control = attached;
	return control;
}

static void
control_attach(void *unused)
{
	shared_control();
}

CacheControl *
shared_control_if_any(void)
{
	/* Before 17, attaching fails only when no process has been able to create it. */
	if (control == NULL && PG_VERSION_NUM < 170000)
		segment_run_despite_shortage(control_attach, NULL);
	else
		shared_control();
	return control;
}

/* Half of what the file system behind the segments would have free without the cache. */
static size_t
file_system_allowance(void)
{
	size_t free_space = segment_free_space();
	uint64 stored = store != NULL ? pg_atomic_read_u64(&store->bytes) : 0;

	return free_space == SIZE_MAX ? SIZE_MAX : (free_space + stored) / 2;
}

static void
store_initialize(CacheStore *fresh)
{
	pg_atomic_init_u64(&fresh->bytes, 0);
	pg_atomic_init_u64(&fresh->spare_bytes, 0);
	pg_atomic_init_u64(&fresh->hits, 0);
	pg_atomic_init_u64(&fresh->misses, 0);
	pg_atomic_init_u64(&fresh->requests_saved, 0);
	for (int i = 0; i < CLAIM_SETS; i++)
	{
		SpinLockInit(&fresh->claims[i].mutex);
		ConditionVariableInit(&fresh->claims[i].released);
	}
}

static dsa_area *
area_create(void)
{
	dsa_area *created = dsa_create(control->tranche);
	dsa_pointer pointer = dsa_allocate0(created, sizeof(CacheStore));

	store_initialize(dsa_get_address(created, pointer));
	dsa_pin(created);
	control->area = dsa_get_handle(created);
	control->store = pointer;
	return created;
}

static void
store_attach(void *unused)
{
	MemoryContext caller_context = MemoryContextSwitchTo(TopMemoryContext);

	LWLockAcquire(&shared_control()->lock, LW_EXCLUSIVE);
	if (DsaPointerIsValid(control->store))
		area = dsa_attach(control->area);
	else
		area = file_system_allowance() >= FIRST_SEGMENT_SIZE ? area_create() : NULL;
	if (area != NULL)
	{
		dsa_pin_mapping(area);
		store = dsa_get_address(area, control->store);
	}
	LWLockRelease(&control->lock);
	MemoryContextSwitchTo(caller_context);
}

CacheStore *
shared_store(void)
{
	if (store == NULL)
		segment_run_despite_shortage(store_attach, NULL);
	return store;
}

CacheStore *
shared_store_if_enabled(void)
{
	return cache_enabled ? shared_store() : NULL;
}

size_t
shared_budget(void)
{
	size_t allowance = file_system_allowance();

	return Min(cache_capacity, allowance);
}

typedef struct Allocation
{
	size_t size;
	dsa_pointer result;
} Allocation;

static void
area_allocate(void *arg)
{
	Allocation *allocation = arg;
	size_t allowance = file_system_allowance();

	/* Segments hold the allocator's own records and free fragments too. */
	size_t limit = cache_capacity + cache_capacity / 4 + 2 * FIRST_SEGMENT_SIZE;

	dsa_set_size_limit(area, Min(limit, allowance));
	allocation->result =
		dsa_allocate_extended(area, allocation->size, DSA_ALLOC_HUGE | DSA_ALLOC_NO_OOM);
}

dsa_pointer
shared_allocate(size_t size)
{
	Allocation allocation = {size, InvalidDsaPointer};

	segment_run_despite_shortage(area_allocate, &allocation);
	return allocation.result;
}

void
shared_free(dsa_pointer pointer)
{
	dsa_free(area, pointer);
}

void *
shared_address(dsa_pointer pointer)
{
	return dsa_get_address(area, pointer);
}
