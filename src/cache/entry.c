/*
 * entry.c
 *		The cache's hash table, and the eviction of what was least recently used.
 *
 * A hit only sets a flag, so that it needs no exclusive lock.  Eviction goes through a queue from
 * the oldest entry on, and sends those that are flagged or pinned to its back.
 *
 * shared_address() may have to map a segment, which can fail.  So each function finds all its
 * addresses before it changes a link.
 */
#include "postgres.h"

#include "storage/ipc.h"

#include "cache/shared.h"

/* How often more is evicted when there is room in total, but not in one piece. */
#define ALLOCATION_ATTEMPTS 4

static size_t
entry_size(size_t key_length, size_t blob_length)
{
	return MAXALIGN(sizeof(CacheEntry) + key_length) + blob_length;
}

Bytes
entry_blob(const CacheEntry *entry)
{
	return bytes_make((const char *) entry + entry_size(entry->key_length, 0), entry->blob_length);
}

void
entry_unreference(CacheStore *store, CacheEntry *entry)
{
	if (pg_atomic_sub_fetch_u32(&entry->references, 1) > 0)
		return;
	pg_atomic_sub_fetch_u64(&store->bytes,
							(int64) entry_size(entry->key_length, entry->blob_length));
	if (entry->is_spare)
		pg_atomic_sub_fetch_u64(&store->spare_bytes, (int64) entry->blob_length);
	shared_free(entry->self);
}

CacheEntry *
entry_find(CacheStore *store, const CacheKey *key)
{
	CacheEntry *entry = shared_address(store->buckets[key->hash % BUCKET_COUNT]);

	while (entry != NULL && (entry->hash != key->hash ||
							 !bytes_equal(bytes_make(entry + 1, entry->key_length), key->bytes)))
		entry = shared_address(entry->next_in_bucket);
	return entry;
}

static void
queue_append(CacheStore *store, CacheEntry *entry)
{
	CacheEntry *newest = shared_address(store->newest);

	entry->older = store->newest;
	entry->newer = InvalidDsaPointer;
	*(newest != NULL ? &newest->newer : &store->oldest) = entry->self;
	store->newest = entry->self;
}

static void
queue_unlink(CacheStore *store, CacheEntry *entry)
{
	CacheEntry *older = shared_address(entry->older);
	CacheEntry *newer = shared_address(entry->newer);

	*(older != NULL ? &older->newer : &store->oldest) = entry->newer;
	*(newer != NULL ? &newer->older : &store->newest) = entry->older;
}

static void
queue_move_to_back(CacheStore *store, CacheEntry *entry)
{
	if (shared_address(store->newest) == entry)
		return;
	queue_unlink(store, entry);
	queue_append(store, entry);
}

void
entry_add(CacheStore *store, CacheEntry *entry)
{
	dsa_pointer *bucket = &store->buckets[entry->hash % BUCKET_COUNT];

	queue_append(store, entry);
	entry->next_in_bucket = *bucket;
	*bucket = entry->self;
	store->entry_count++;
	pg_atomic_add_fetch_u32(&entry->references, 1);
}

void
entry_note_forgotten(CacheStore *store, uint64 key_hash, CacheTime arrived)
{
	CacheTime *forgotten = &store->forgotten[key_hash % FORGOTTEN_SLOTS];

	*forgotten = Max(*forgotten, arrived);
}

void
entry_remove(CacheStore *store, CacheEntry *entry)
{
	dsa_pointer *link = &store->buckets[entry->hash % BUCKET_COUNT];

	while (*link != entry->self)
		link = &((CacheEntry *) shared_address(*link))->next_in_bucket;
	queue_unlink(store, entry);
	*link = entry->next_in_bucket;
	store->entry_count--;
	entry_note_forgotten(store, entry->hash, entry->times.arrived);
	entry_unreference(store, entry);
}

void
entries_evict_down_to(CacheStore *store, size_t bytes)
{
	LWLock *lock = &shared_control()->anchor.lock;

	if (pg_atomic_read_u64(&store->bytes) <= bytes)
		return;
	LWLockAcquire(lock, LW_EXCLUSIVE);

	/* The first round may do no more than clear flags. */
	for (int64 steps = 2 * store->entry_count; steps > 0 && store->entry_count > 0; steps--)
	{
		CacheEntry *entry = shared_address(store->oldest);

		if (pg_atomic_read_u64(&store->bytes) <= bytes)
			break;
		if (pg_atomic_exchange_u32(&entry->was_used, 0) != 0 ||
			pg_atomic_read_u32(&entry->references) > 1)
			queue_move_to_back(store, entry);
		else
		{
			entry_remove(store, entry);
			store->evictions++;
		}
	}
	LWLockRelease(lock);
}

/* Counts `size` more bytes as stored, if that stays within the budget. */
static bool
bytes_reserve(CacheStore *store, size_t size, size_t budget)
{
	uint64 stored = pg_atomic_read_u64(&store->bytes);

	while (stored + size <= budget)
		if (pg_atomic_compare_exchange_u64(&store->bytes, &stored, stored + size))
			return true;
	return false;
}

static dsa_pointer
allocate_evicting(CacheStore *store, size_t size)
{
	size_t budget = shared_budget();
	size_t keep;

	/* One blob must not push out all the others. */
	if (size > budget / 2)
		return InvalidDsaPointer;
	keep = budget - size;
	for (int attempt = 0; attempt < ALLOCATION_ATTEMPTS; attempt++)
	{
		dsa_pointer pointer;
		size_t stored;

		entries_evict_down_to(store, keep);
		if (!bytes_reserve(store, size, budget))
			continue;
		pointer = shared_allocate(size);
		if (DsaPointerIsValid(pointer))
			return pointer;
		stored = pg_atomic_sub_fetch_u64(&store->bytes, (int64) size);
		keep = stored - Min(stored, Max(size, stored / 16));
	}
	return InvalidDsaPointer;
}

static void
entry_abandon(int code, Datum entry)
{
	entry_unreference(shared_store(), (CacheEntry *) DatumGetPointer(entry));
}

/* A cancel, or the end of the process, can come in the middle of a large blob. */
static void
entry_fill(CacheEntry *entry, Bytes blob)
{
	PG_ENSURE_ERROR_CLEANUP(entry_abandon, PointerGetDatum(entry));
	{
		bytes_copy_to((char *) entry + entry_size(entry->key_length, 0), blob);
	}
	PG_END_ENSURE_ERROR_CLEANUP(entry_abandon, PointerGetDatum(entry));
}

CacheEntry *
entry_create(CacheStore *store, const CacheKey *key, Bytes blob)
{
	dsa_pointer pointer = allocate_evicting(store, entry_size(key->bytes.length, blob.length));
	CacheEntry *entry = shared_address(pointer);

	if (entry == NULL)
		return NULL;
	*entry = (CacheEntry){.self = pointer,
						  .hash = key->hash,
						  .group = key->group,
						  .key_length = key->bytes.length,
						  .blob_length = blob.length};
	pg_atomic_init_u32(&entry->references, 1);
	pg_atomic_init_u32(&entry->was_used, 0);
	memcpy(entry + 1, key->bytes.data, key->bytes.length);
	entry_fill(entry, blob);
	return entry;
}
