/*
 * prefetch_demand.c
 *		Tells the prefetch worker, starting it if need be, who reads which table.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "port/atomics.h"

#include "cache/segment.h"
#include "options/settings.h"
#include "resolve/resolve.h"
#include "workers/prefetch.h"
#include "workers/prefetch_demand.h"

const WorkerKind prefetch_worker = {"iceberg_fdw prefetch", "iceberg_fdw_prefetch_main", true};

static TableRing reads = {"iceberg_fdw reads"};
static pg_atomic_uint32 *announcements;
static bool wakes_at_commit;

static void
table_was_read(const IceTable *table, const TableState *state)
{
	if (freshness_options_of(table->server, table->options).refresh_interval > 0 &&
		ice_settings.metadata_cache_enabled && table_ring_add(&reads, table))
		(void) worker_wake(&prefetch_worker, MyDatabaseId);
}

bool
prefetch_next_read(TableRead *read)
{
	static uint64 position;

	return table_ring_next(&reads, &position, read);
}

static void
announcements_initialize(void *memory)
{
	pg_atomic_init_u32(memory, 0);
}

static void
announcements_attach_or_fail(void *unused)
{
	announcements = segment_attach_named("iceberg_fdw intervals", sizeof(pg_atomic_uint32),
										 announcements_initialize);
}

static bool
announcements_attach(void)
{
	if (announcements == NULL)
		segment_run_despite_shortage(announcements_attach_or_fail, NULL);
	return announcements != NULL;
}

uint32
prefetch_announcements(void)
{
	return announcements_attach() ? pg_atomic_read_u32(announcements) : 0;
}

static void
transaction_ends(XactEvent event, void *arg)
{
	if (event != XACT_EVENT_COMMIT && event != XACT_EVENT_ABORT && event != XACT_EVENT_PREPARE)
		return;
	if (wakes_at_commit && event == XACT_EVENT_COMMIT)
	{
		pg_atomic_add_fetch_u32(announcements, 1);
		(void) worker_wake(&prefetch_worker, MyDatabaseId);
	}
	wakes_at_commit = false;
}

void
prefetch_wake_at_commit(void)
{
	/* After the commit it is too late for the errors that attaching can raise. */
	wakes_at_commit = worker_prepare() && announcements_attach();
}

void
prefetch_install(void)
{
	resolve_read_hook = table_was_read;
	RegisterXactCallback(transaction_ends, NULL);
	if (process_shared_preload_libraries_in_progress && !IsBinaryUpgrade)
		worker_start_at_boot(&prefetch_worker);
}
