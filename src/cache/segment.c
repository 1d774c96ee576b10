/*
 * segment.c
 *		Getting shared memory without a preloaded library, and living with its lack.
 */
#include "postgres.h"

#include <sys/statvfs.h>

#include "miscadmin.h"
#include "storage/dsm_impl.h"
#if PG_VERSION_NUM >= 170000
#include "storage/dsm_registry.h"
#endif
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/resowner.h"

#include "cache/segment.h"

void *
segment_attach_named(const char *name, size_t size, void (*initialize)(void *memory))
{
	void *memory;
	bool found;

#if PG_VERSION_NUM >= 170000
	memory = GetNamedDSMSegment(name, size, initialize, &found);
#else
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	memory = ShmemInitStruct(name, size, &found);
	if (!found)
		initialize(memory);
	LWLockRelease(AddinShmemInitLock);
#endif
	return memory;
}

/*
 * A subtransaction cannot start during a parallel query, so this cleans up by itself: all that DSA
 * leaves behind is locks and a segment descriptor.
 */
int
segment_run_despite_shortage(void (*action)(void *arg), void *arg)
{
	MemoryContext caller_context = CurrentMemoryContext;
	ResourceOwner caller_owner = CurrentResourceOwner;
	ResourceOwner owner = ResourceOwnerCreate(caller_owner, "iceberg_fdw shared memory");
	uint32 holdoff = InterruptHoldoffCount;
	volatile int failure = 0;

	CurrentResourceOwner = owner;
	PG_TRY();
	{
		action(arg);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller_context);
		CurrentResourceOwner = caller_owner;
		failure = geterrcode();
		if (ERRCODE_TO_CATEGORY(failure) != ERRCODE_INSUFFICIENT_RESOURCES)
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
	return failure;
}

size_t
segment_free_space(void)
{
	struct statvfs status;

	if (dynamic_shared_memory_type != DSM_IMPL_POSIX || statvfs("/dev/shm", &status) != 0 ||
		status.f_blocks == 0)
		return SIZE_MAX;
	return (size_t) status.f_bavail * status.f_frsize;
}
