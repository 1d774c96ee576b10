/*
 * shared.c
 *		Attaching to the cache's shared memory on first use, and allocating from it.
 */
#include "postgres.h"

#include <time.h>

#include "miscadmin.h"
#include "storage/ipc.h"

#include "cache/segment.h"
#include "cache/shared.h"

#define SHARED_NAME "iceberg_fdw cache"

/* The area's first segment, which holds the CacheStore. */
#define FIRST_SEGMENT_SIZE ((size_t) 1024 * 1024)

static bool cache_enabled;
static size_t cache_capacity;

static CacheControl *control;
static Area area;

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

	area_anchor_initialize(&fresh->anchor);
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
	LWLockRegisterTranche(attached->anchor.tranche, "IcebergCache");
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
	int failure = control == NULL ? segment_run_despite_shortage(control_attach, NULL) : 0;

	/* From 17 on, one that exists can fail to be mapped; but only creating it needs space. */
	if (failure != 0 && failure != ERRCODE_DISK_FULL && PG_VERSION_NUM >= 170000)
		shared_control();
	return control;
}

/* Half of what the file system behind the segments would have free without the cache. */
static size_t
file_system_allowance(void)
{
	size_t free_space = segment_free_space();
	CacheStore *store = area.root;
	uint64 stored = store != NULL ? pg_atomic_read_u64(&store->bytes) : 0;

	return free_space == SIZE_MAX ? SIZE_MAX : (free_space + stored) / 2;
}

static dsa_pointer
store_create(dsa_area *memory, int tranche)
{
	dsa_pointer pointer = dsa_allocate0(memory, sizeof(CacheStore));
	CacheStore *fresh = dsa_get_address(memory, pointer);
	CacheTime now = cache_clock();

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

	/* A reply that is on its way may have been outdated while there was no place to note that. */
	for (int i = 0; i < FORGOTTEN_SLOTS; i++)
		fresh->forgotten[i] = now;
	return pointer;
}

static void
store_attach(void *unused)
{
	bool has_room = file_system_allowance() >= FIRST_SEGMENT_SIZE;

	area = area_attach(&shared_control()->anchor, has_room ? store_create : NULL);
}

CacheStore *
shared_store(void)
{
	if (area.root == NULL)
		segment_run_despite_shortage(store_attach, NULL);
	return area.root;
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

dsa_pointer
shared_allocate(size_t size)
{
	size_t allowance = file_system_allowance();

	/* Segments hold the allocator's own records and free fragments too. */
	size_t limit = cache_capacity + cache_capacity / 4 + 2 * FIRST_SEGMENT_SIZE;

	return area_allocate(&area, size, Min(limit, allowance));
}

void
shared_free(dsa_pointer pointer)
{
	dsa_free(area.memory, pointer);
}

void *
shared_address(dsa_pointer pointer)
{
	return dsa_get_address(area.memory, pointer);
}
