/*
 * registry.c
 *		Finds and makes the registry's entries.
 *
 * Nothing says when a table or database is dropped.  Instead the registry has a bound, at which a
 * new table takes the place of the one in its bucket that was looked at longest ago.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"

#include "evidence/registry.h"

#define MAX_TABLES 200000

typedef struct TableEntry
{
	dsa_pointer next;
	Oid database;
	Oid relid;
	uint64 target; /* see options_target() */
	TableFacts facts;
} TableEntry;

static uint64
hash_text(uint64 seed, const char *text)
{
	if (text == NULL)
		return seed + 1;
	return hash_bytes_extended((const unsigned char *) text, (int) strlen(text), seed);
}

/* A hash of the options that say which Iceberg table is read, and at which snapshot. */
static uint64
options_target(const TableOptions *options)
{
	uint64 hash = hash_combine64(options->has_snapshot_id ? options->snapshot_id : 0,
								 options->has_as_of ? options->as_of : 0);
	ListCell *cell;

	foreach (cell, options->namespace_levels)
		hash = hash_text(hash, lfirst(cell));
	hash = hash_text(hash, options->table);
	hash = hash_text(hash, options->location);
	hash = hash_text(hash, options->metadata_location);
	return hash_text(hash, options->ref);
}

static uint32
bucket_of(Oid relid)
{
	return hash_combine(murmurhash32(MyDatabaseId), murmurhash32(relid)) % REGISTRY_BUCKETS;
}

static LWLock *
lock_of(EvidenceStore *store, Oid relid)
{
	return &store->table_locks[bucket_of(relid) % REGISTRY_LOCKS];
}

static TableEntry *
entry_find(EvidenceStore *store, Oid relid)
{
	TableEntry *entry = store_address(store->tables[bucket_of(relid)]);

	while (entry != NULL && (entry->relid != relid || entry->database != MyDatabaseId))
		entry = store_address(entry->next);
	return entry;
}

static CacheTime
entry_last_use(const TableEntry *entry)
{
	return Max(entry->facts.checked, entry->facts.failed);
}

static TableEntry *
entry_least_used(dsa_pointer first)
{
	TableEntry *least = store_address(first);

	for (TableEntry *entry = least; entry != NULL; entry = store_address(entry->next))
		if (entry_last_use(entry) < entry_last_use(least))
			least = entry;
	return least;
}

static void
entry_reset(TableEntry *entry, Oid relid, uint64 target)
{
	store_free(entry->facts.schema.bytes);
	store_free(entry->facts.error.bytes);
	*entry = (TableEntry){entry->next, MyDatabaseId, relid, target};
}

/* Gives up the lock while it allocates. */
static TableEntry *
entry_add(EvidenceStore *store, Oid relid, uint64 target)
{
	dsa_pointer *bucket = &store->tables[bucket_of(relid)];
	dsa_pointer fresh = InvalidDsaPointer;
	TableEntry *entry;

	LWLockRelease(lock_of(store, relid));
	if (pg_atomic_read_u32(&store->table_count) < MAX_TABLES)
		fresh = store_allocate(sizeof(TableEntry));
	LWLockAcquire(lock_of(store, relid), LW_EXCLUSIVE);

	entry = entry_find(store, relid);
	if (entry != NULL)
	{
		store_free(fresh);
		return entry;
	}
	if (DsaPointerIsValid(fresh))
	{
		entry = store_address(fresh);
		*entry = (TableEntry){.next = *bucket};
		*bucket = fresh;
		pg_atomic_fetch_add_u32(&store->table_count, 1);
	}
	else
		entry = entry_least_used(*bucket);
	if (entry != NULL)
		entry_reset(entry, relid, target);
	return entry;
}

TableFacts *
registry_lock(Oid relid, const TableOptions *options, bool create)
{
	EvidenceStore *store = store_get();
	uint64 target = options_target(options);
	TableEntry *entry;

	if (store == NULL)
		return NULL;
	LWLockAcquire(lock_of(store, relid), create ? LW_EXCLUSIVE : LW_SHARED);
	entry = entry_find(store, relid);
	if (entry == NULL && create)
		entry = entry_add(store, relid, target);
	if (entry != NULL && entry->target != target && create)
		entry_reset(entry, relid, target);
	if (entry != NULL && entry->target == target)
		return &entry->facts;
	LWLockRelease(lock_of(store, relid));
	return NULL;
}

bool
freshness_is_known(Oid relid)
{
	EvidenceStore *store = store_get();
	bool is_known;

	if (store == NULL)
		return false;
	LWLockAcquire(lock_of(store, relid), LW_SHARED);
	is_known = entry_find(store, relid) != NULL;
	LWLockRelease(lock_of(store, relid));
	return is_known;
}

void
registry_unlock(Oid relid)
{
	LWLockRelease(lock_of(store_get(), relid));
}

Attachment
attachment_make(Bytes bytes)
{
	dsa_pointer pointer = store_get() != NULL ? store_allocate(bytes.length) : InvalidDsaPointer;

	if (!DsaPointerIsValid(pointer))
		return (Attachment){InvalidDsaPointer, 0};
	memcpy(store_address(pointer), bytes.data, bytes.length);
	return (Attachment){pointer, bytes.length};
}

Bytes
attachment_bytes(Attachment attachment)
{
	return bytes_make(store_address(attachment.bytes), attachment.length);
}
