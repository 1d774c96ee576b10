/*
 * shared.c
 *		Attaching to the cache's shared memory on first use, and allocating from it.
 */
#include "postgres.h"

#include <sys/statvfs.h>
#include <time.h>

#include "miscadmin.h"
#if PG_VERSION_NUM >= 170000
#include "storage/dsm_registry.h"
#endif
#include "storage/ipc.h"
#include "storage/shmem.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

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
	bool found;

	if (control != NULL)
		return control;
#if PG_VERSION_NUM >= 170000
	attached = GetNamedDSMSegment(SHARED_NAME, sizeof(CacheControl), control_initialize, &found);
#else
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	attached = ShmemInitStruct(SHARED_NAME, sizeof(CacheControl), &found);
	if (!found)
		control_initialize(attached);
	LWLockRelease(AddinShmemInitLock);
#endif
	LWLockRegisterTranche(attached->tranche, "IcebergCache");
	before_shmem_exit(hold_end_all, 0);
	control = attached;
	return control;
}

/*
 * Runs `action`, and swallows its error if that is a lack of resources: a segment that cannot be
 * created raises one even under DSA_ALLOC_NO_OOM.  A subtransaction cannot start during a parallel
 * query, so this cleans up by itself: all that DSA leaves behind is locks and a segment descriptor.
 */
static void
run_despite_shortage(void (*action)(void *arg), void *arg)
{
	MemoryContext caller_context = CurrentMemoryContext;
	ResourceOwner caller_owner = CurrentResourceOwner;
	ResourceOwner owner = ResourceOwnerCreate(caller_owner, SHARED_NAME);
	uint32 holdoff = InterruptHoldoffCount;

	CurrentResourceOwner = owner;
	PG_TRY();
	{
		action(arg);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller_context);
		CurrentResourceOwner = caller_owner;
		if (ERRCODE_TO_CATEGORY(geterrcode()) != ERRCODE_INSUFFICIENT_RESOURCES)
			PG_RE_THROW();
		FlushErrorState();
		LWLockReleaseAll();
		InterruptHoldoffCount = holdoff;
	}
	PG_END_TRY();
	ResourceOwnerRelease(owner, RESOURCE_RELEASE_BEFORE_LOCKS, false, false);
	ResourceOwnerRelease(owner, RESOURCE_RELEASE_LOCKS, false, false);
	ResourceOwnerRelease(owner, RESOURCE_RELEASE_AFTER_LOCKS, false, false);
	CurrentResourceOwner = caller_owner;
	ResourceOwnerDelete(owner);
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
		run_despite_shortage(control_attach, NULL);
	else
		shared_control();
	return control;
}

/* Half of what the file system behind the segments would have free without the cache. */
static size_t
file_system_allowance(void)
{
	struct statvfs status;
	uint64 stored = store != NULL ? pg_atomic_read_u64(&store->bytes) : 0;

	if (dynamic_shared_memory_type != DSM_IMPL_POSIX || statvfs("/dev/shm", &status) != 0 ||
		status.f_blocks == 0)
		return SIZE_MAX;
	return ((uint64) status.f_bavail * status.f_frsize + stored) / 2;
}

static void
store_initialize(CacheStore *fresh)
{
	pg_atomic_init_u64(&fresh->bytes, 0);
	pg_atomic_init_u64(&fresh->hits, 0);
	pg_atomic_init_u64(&fresh->misses, 0);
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
		run_despite_shortage(store_attach, NULL);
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

	run_despite_shortage(area_allocate, &allocation);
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
