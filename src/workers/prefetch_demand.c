/*
 * prefetch_demand.c
 *		Tells the prefetch worker, starting it if need be, who reads which table.
 *
 * Reads go into a small ring that all databases share.  One that is overwritten before the worker
 * has seen it is made up for by the table's next read.
 */
#include "postgres.h"

#include "access/xact.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/spin.h"

#include "cache/segment.h"
#include "options/settings.h"
#include "resolve/resolve.h"
#include "workers/prefetch.h"
#include "workers/prefetch_demand.h"

#define RING_SIZE 256

/* A connection tells of the same table and user no more often than this. */
#define REPEAT_AFTER (1000 * CACHE_TIME_PER_MS)
#define TOLD_SLOTS 256

typedef struct ReadRing
{
	slock_t mutex;
	uint64 count; /* ever added */
	TableRead reads[RING_SIZE];
} ReadRing;

const WorkerKind prefetch_worker = {"iceberg_fdw prefetch", "iceberg_fdw_prefetch_main", true};

static ReadRing *ring;
static bool wakes_at_commit;

static void
ring_initialize(void *memory)
{
	ReadRing *fresh = memory;

	SpinLockInit(&fresh->mutex);
	fresh->count = 0;
}

static void
ring_attach_or_fail(void *unused)
{
	ring = segment_attach_named("iceberg_fdw reads", sizeof(ReadRing), ring_initialize);
}

static bool
ring_attach(void)
{
	if (ring == NULL)
		segment_run_despite_shortage(ring_attach_or_fail, NULL);
	return ring != NULL;
}

static bool
read_is_news(const TableRead *read)
{
	static TableRead told[TOLD_SLOTS];
	TableRead *last = &told[hash_combine(murmurhash32(read->relid), read->user) % TOLD_SLOTS];

	if (last->relid == read->relid && last->user == read->user &&
		read->at - last->at < REPEAT_AFTER)
		return false;
	*last = *read;
	return true;
}

static void
table_was_read(const IceTable *table)
{
	TableRead read;

	if (freshness_options_of(table->server, table->options).refresh_interval <= 0 ||
		!ice_settings.metadata_cache_enabled)
		return;
	read = (TableRead){MyDatabaseId, table->relid, table->user, cache_clock()};
	if (!read_is_news(&read) || !ring_attach())
		return;
	SpinLockAcquire(&ring->mutex);
	ring->reads[ring->count++ % RING_SIZE] = read;
	SpinLockRelease(&ring->mutex);
	(void) worker_wake(&prefetch_worker, MyDatabaseId);
}

bool
prefetch_next_read(TableRead *read)
{
	static uint64 seen;
	bool found = false;

	if (!ring_attach())
		return false;
	SpinLockAcquire(&ring->mutex);
	if (ring->count - seen > RING_SIZE)
		seen = ring->count - RING_SIZE;
	while (!found && seen < ring->count)
	{
		*read = ring->reads[seen++ % RING_SIZE];
		found = read->database == MyDatabaseId;
	}
	SpinLockRelease(&ring->mutex);
	return found;
}

static void
transaction_ends(XactEvent event, void *arg)
{
	if (event != XACT_EVENT_COMMIT && event != XACT_EVENT_ABORT && event != XACT_EVENT_PREPARE)
		return;
	if (wakes_at_commit && event == XACT_EVENT_COMMIT)
		(void) worker_wake(&prefetch_worker, MyDatabaseId);
	wakes_at_commit = false;
}

void
prefetch_wake_at_commit(void)
{
	/* After the commit it is too late for the errors that attaching can raise. */
	wakes_at_commit = worker_prepare();
}

void
prefetch_install(void)
{
	resolve_read_hook = table_was_read;
	RegisterXactCallback(transaction_ends, NULL);
	if (process_shared_preload_libraries_in_progress && !IsBinaryUpgrade)
		worker_start_at_boot(&prefetch_worker);
}
