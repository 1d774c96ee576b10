/*
 * area.c
 *		Creating, attaching and growing a dynamic shared area.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "cache/area.h"
#include "cache/segment.h"

typedef struct Allocation
{
	dsa_area *memory;
	size_t size;
	dsa_pointer result;
} Allocation;

void
area_anchor_initialize(void *memory)
{
	AreaAnchor *anchor = memory;

	anchor->tranche = LWLockNewTrancheId();
	LWLockInitialize(&anchor->lock, anchor->tranche);
	anchor->root = InvalidDsaPointer;
}

static dsa_area *
area_create(AreaAnchor *anchor, AreaRootMaker make_root)
{
	dsa_area *created = dsa_create(anchor->tranche);
	dsa_pointer root = make_root(created, anchor->tranche);

	dsa_pin(created);
	anchor->handle = dsa_get_handle(created);
	anchor->root = root;
	return created;
}

Area
area_attach(AreaAnchor *anchor, AreaRootMaker make_root)
{
	/* Attempts may fail for days on end, so only the memory of one that succeeds is kept. */
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw area", ALLOCSET_SMALL_SIZES);
	MemoryContext caller_context = MemoryContextSwitchTo(context);
	Area area = {0};

	LWLockAcquire(&anchor->lock, LW_EXCLUSIVE);
	if (DsaPointerIsValid(anchor->root))
		area.memory = dsa_attach(anchor->handle);
	else if (make_root != NULL)
		area.memory = area_create(anchor, make_root);
	if (area.memory != NULL)
	{
		area.root = dsa_get_address(area.memory, anchor->root);
		dsa_pin_mapping(area.memory);
		MemoryContextSetParent(context, TopMemoryContext);
	}
	LWLockRelease(&anchor->lock);
	MemoryContextSwitchTo(caller_context);
	if (area.memory == NULL)
		MemoryContextDelete(context);
	return area;
}

static void
allocation_try(void *arg)
{
	Allocation *allocation = arg;

	allocation->result = dsa_allocate_extended(allocation->memory, allocation->size,
											   DSA_ALLOC_HUGE | DSA_ALLOC_NO_OOM);
}

dsa_pointer
area_allocate(const Area *area, size_t size, size_t limit)
{
	Allocation allocation = {area->memory, size, InvalidDsaPointer};

	dsa_set_size_limit(area->memory, limit);
	segment_run_despite_shortage(allocation_try, &allocation);
	return allocation.result;
}
