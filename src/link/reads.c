/*
 * reads.c
 *		How queries tell the sync of linked tables whose columns have changed.
 *
 * A query has the table's schema in hand anyway.  It is also what starts the worker after a restart
 * if the library is not preloaded.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "common/hashfn.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "ddl/schema_drift.h"
#include "link/reads.h"
#include "link/worker.h"
#include "workers/table_ring.h"

/* A connection makes sure of the worker this often. */
#define WAKE_EVERY (10000 * CACHE_TIME_PER_MS)

/* Columns that were in line with a metadata file are taken to stay so for this long. */
#define TRUST_FOR (10000 * CACHE_TIME_PER_MS)
#define TRUST_SLOTS 256

typedef struct Trust
{
	uint64 hash; /* of the relation and its metadata file */
	CacheTime since;
} Trust;

static TableRing changed = {"iceberg_fdw changed columns"};
static void (*next_read_hook)(const IceTable *table, const TableState *state);

static uint64
hash_text(const char *text, uint64 seed)
{
	return hash_bytes_extended((const unsigned char *) text, (int) strlen(text), seed);
}

static bool
columns_differ(const IceTable *table, const TableState *state, CacheTime now)
{
	static Trust trusted[TRUST_SLOTS];
	uint64 hash = hash_text(state->metadata_location,
							hash_text(table_metadata_uuid(state->metadata), table->relid));
	Trust *trust = &trusted[hash % TRUST_SLOTS];
	MemoryContext scratch;
	MemoryContext caller;
	bool differ;

	if (trust->hash == hash && now - trust->since < TRUST_FOR)
		return false;
	scratch =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw drift", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(scratch);
	differ = schema_drift_describe(schema_drift_find(table, state->metadata)) != NIL;
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	if (!differ)
		*trust = (Trust){hash, now};
	return differ;
}

static void
table_was_read(const IceTable *table, const TableState *state)
{
	static CacheTime woken_at;
	CacheTime now;
	bool has_news;

	if (next_read_hook != NULL)
		next_read_hook(table, state);
	if (!table->options->linked)
		return;
	now = cache_clock();
	has_news = !RecoveryInProgress() && columns_differ(table, state, now) &&
			   table_ring_add(&changed, table);
	if (has_news || woken_at == 0 || now - woken_at >= WAKE_EVERY)
	{
		woken_at = now;
		(void) link_worker_wake();
	}
}

void
link_reads_install(void)
{
	next_read_hook = resolve_read_hook;
	resolve_read_hook = table_was_read;
}

bool
link_next_changed(uint64 *position, Oid *relid, TimestampTz *read_at)
{
	TableRead read;

	if (!table_ring_next(&changed, position, &read))
		return false;
	*relid = read.relid;
	*read_at = GetCurrentTimestamp() - (cache_clock() - read.at) / (CACHE_TIME_PER_MS / 1000);
	return true;
}
