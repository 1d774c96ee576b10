/*
 * table_ring.c
 *		Small rings in shared memory, through which connections tell a worker of tables they read.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/spin.h"

#include "cache/segment.h"
#include "workers/table_ring.h"

#define RING_SIZE 256

#define REPEAT_AFTER (1000 * CACHE_TIME_PER_MS)

typedef struct SharedRing
{
	slock_t mutex;
	uint64 count; /* ever added */
	TableRead reads[RING_SIZE];
} SharedRing;

static void
ring_initialize(void *memory)
{
	SharedRing *fresh = memory;

	SpinLockInit(&fresh->mutex);
	fresh->count = 0;
}

static void
ring_attach_or_fail(void *arg)
{
	TableRing *ring = arg;

	ring->shared = segment_attach_named(ring->name, sizeof(SharedRing), ring_initialize);
}

static bool
ring_attach(TableRing *ring)
{
	if (ring->shared == NULL)
		segment_run_despite_shortage(ring_attach_or_fail, ring);
	return ring->shared != NULL;
}

static bool
read_is_news(TableRing *ring, const TableRead *read)
{
	TableRead *last = &ring->told[hash_combine(murmurhash32(read->relid), read->user) % TOLD_SLOTS];

	if (last->relid == read->relid && last->user == read->user &&
		read->at - last->at < REPEAT_AFTER)
		return false;
	*last = *read;
	return true;
}

bool
table_ring_add(TableRing *ring, const IceTable *table)
{
	TableRead read = {MyDatabaseId, table->relid, table->user, cache_clock()};

	if (!read_is_news(ring, &read) || !ring_attach(ring))
		return false;
	SpinLockAcquire(&ring->shared->mutex);
	ring->shared->reads[ring->shared->count++ % RING_SIZE] = read;
	SpinLockRelease(&ring->shared->mutex);
	return true;
}

bool
table_ring_next(TableRing *ring, uint64 *position, TableRead *read)
{
	SharedRing *shared;
	bool found = false;

	if (!ring_attach(ring))
		return false;
	shared = ring->shared;
	SpinLockAcquire(&shared->mutex);
	if (shared->count - *position > RING_SIZE)
		*position = shared->count - RING_SIZE;
	while (!found && *position < shared->count)
	{
		*read = shared->reads[(*position)++ % RING_SIZE];
		found = read->database == MyDatabaseId;
	}
	SpinLockRelease(&shared->mutex);
	return found;
}
