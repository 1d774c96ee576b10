/*
 * data_cache.c
 *		The data cache's file: a header, a hash table, and a ring in which new records replace the
 *		oldest.
 *
 * There are no locks, nothing is synced, and nothing needs recovery.  An entry of the table holds
 * a checksum of its record's name and content, which every read verifies.  So a crash, a full disk
 * or two processes that write to one place can lose records, but not change one.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "storage/fd.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "base/xxhash.h"
#include "options/settings.h"
#include "storage/data_cache.h"

/*
 * Base backups, pg_rewind and pg_checksums pass over names that begin like this, and only those
 * inside base/pgsql_tmp are removed at startup.
 */
#define CACHE_PATH "base/pgsql_tmp_iceberg_fdw.cache"

/* Changes with the layout. */
#define CACHE_MAGIC UINT64CONST(0x3165686361636449)

#define MIN_CAPACITY ((int64) 1024 * 1024)

#define GENERATIONS_OFFSET 4096
#define GENERATION_SLOTS 4096
#define TABLE_OFFSET (GENERATIONS_OFFSET + GENERATION_SLOTS * (int64) sizeof(uint64))

#define BUCKET_ENTRIES 8

/* The table has a bucket for so many bytes of the cache. */
#define BYTES_PER_BUCKET ((int64) 64 * 1024)

/* No record takes more than one part in so many of the ring. */
#define MAX_RECORD_SHARE 4

typedef struct CacheHeader
{
	uint64 magic;
	int64 capacity;
	TimestampTz configured_at; /* when the process that chose the capacity read its settings */
	uint64 head;			   /* the next record's position */
} CacheHeader;

typedef struct TableEntry
{
	RecordName name;
	uint64 position; /* counts on through all laps of the ring */
	int64 length;	 /* 0 in a free entry */
	uint64 checksum;
} TableEntry;

typedef struct Bucket
{
	int64 offset;
	uint64 head; /* as it was when the bucket was read */
	TableEntry entries[BUCKET_ENTRIES];
} Bucket;

struct DataCache
{
	File file;
	MemoryContextCallback release;
	int64 capacity;
	int64 bucket_count;
	int64 ring_offset;
	uint64 ring_length;
};

/* What lies beyond the file's end has never been written, and reads as zeros. */
static bool
read_at(File file, int64 offset, void *into, int64 length)
{
	ssize_t count = FileRead(file, (char *) into, (int) length, offset, PG_WAIT_EXTENSION);

	if (count >= 0)
		memset((char *) into + count, 0, length - count);
	return count >= 0;
}

static bool
write_at(File file, int64 offset, const void *from, int64 length)
{
	return FileWrite(file, (char *) from, (int) length, offset, PG_WAIT_EXTENSION) == length;
}

static void
cache_close(void *arg)
{
	FileClose(((DataCache *) arg)->file);
}

/*
 * Empties a file that was laid out for another capacity.  A process that is in the middle of a
 * query has not seen a reload yet, and must not change the capacity back.
 */
static bool
capacity_adopt(File file, int64 capacity)
{
	CacheHeader header;

	if (!read_at(file, 0, &header, sizeof(header)))
		return false;
	if (header.magic == CACHE_MAGIC && header.capacity == capacity)
		return true;
	if (header.magic == CACHE_MAGIC && header.configured_at > PgReloadTime &&
		header.configured_at <= GetCurrentTimestamp())
		return false;
	header = (CacheHeader){CACHE_MAGIC, capacity, PgReloadTime};
	return FileTruncate(file, 0, PG_WAIT_EXTENSION) == 0 &&
		   write_at(file, 0, &header, sizeof(header));
}

DataCache *
data_cache_open(void)
{
	int64 capacity = (int64) ice_settings.data_cache_size * 1024;
	bool is_on = capacity >= MIN_CAPACITY;
	DataCache *cache;

	if (!ice_settings.metadata_cache_enabled)
		return NULL;
	cache = palloc(sizeof(DataCache));
	*cache = (DataCache){
		.file = PathNameOpenFile(CACHE_PATH, O_RDWR | PG_BINARY | (is_on ? O_CREAT : 0)),
		.release = {cache_close, cache},
		.capacity = capacity,
		.bucket_count = capacity / BYTES_PER_BUCKET,
	};
	if (cache->file < 0)
		return NULL;
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &cache->release);
	cache->ring_offset =
		TABLE_OFFSET + cache->bucket_count * BUCKET_ENTRIES * (int64) sizeof(TableEntry);
	cache->ring_length = capacity - cache->ring_offset;

	/* A cache that was turned off gives its space back. */
	return capacity_adopt(cache->file, capacity) && is_on ? cache : NULL;
}

static int64
generation_offset(uint64 group)
{
	return GENERATIONS_OFFSET + (int64) (group % GENERATION_SLOTS * sizeof(uint64));
}

bool
data_cache_generation(DataCache *cache, uint64 group, uint64 *generation)
{
	return read_at(cache->file, generation_offset(group), generation, sizeof(*generation));
}

void
data_cache_forget_group(uint64 group)
{
	TimestampTz generation = GetCurrentTimestamp();
	File file = PathNameOpenFile(CACHE_PATH, O_RDWR | PG_BINARY);

	if (file < 0)
		return;
	if (!write_at(file, generation_offset(group), &generation, sizeof(generation)))
		(void) FileTruncate(file, 0, PG_WAIT_EXTENSION);
	FileClose(file);
}

static uint64
name_hash(const RecordName *name)
{
	return xxhash64(bytes_make(name, sizeof(*name)), 0);
}

/* False also if the file has been laid out anew. */
static bool
bucket_read(const DataCache *cache, const RecordName *name, Bucket *bucket)
{
	CacheHeader header;

	bucket->offset =
		TABLE_OFFSET + (int64) (name_hash(name) % cache->bucket_count * sizeof(bucket->entries));
	if (!read_at(cache->file, bucket->offset, bucket->entries, sizeof(bucket->entries)) ||
		!read_at(cache->file, 0, &header, sizeof(header)))
		return false;
	bucket->head = header.head;
	return header.magic == CACHE_MAGIC && header.capacity == cache->capacity;
}

static bool
bucket_write(const DataCache *cache, const Bucket *bucket, const TableEntry *entry)
{
	return write_at(cache->file,
					bucket->offset + (entry - bucket->entries) * (int64) sizeof(*entry), entry,
					sizeof(*entry));
}

/* How much has been written since the record; more than the ring holds if it is gone. */
static uint64
entry_age(const DataCache *cache, const Bucket *bucket, const TableEntry *entry)
{
	if (entry->length <= 0 || (uint64) entry->length > cache->ring_length / MAX_RECORD_SHARE ||
		entry->length > PG_INT32_MAX / 2)
		return PG_UINT64_MAX;
	return bucket->head - entry->position;
}

static TableEntry *
bucket_find(Bucket *bucket, const RecordName *name)
{
	for (int i = 0; i < BUCKET_ENTRIES; i++)
		if (memcmp(&bucket->entries[i].name, name, sizeof(*name)) == 0)
			return &bucket->entries[i];
	return NULL;
}

static TableEntry *
record_find(const DataCache *cache, const RecordName *name, Bucket *bucket)
{
	TableEntry *entry = bucket_read(cache, name, bucket) ? bucket_find(bucket, name) : NULL;

	return entry != NULL && entry_age(cache, bucket, entry) <= cache->ring_length ? entry : NULL;
}

static int64
record_offset(const DataCache *cache, uint64 position)
{
	return cache->ring_offset + (int64) (position % cache->ring_length);
}

int64
data_cache_length(DataCache *cache, const RecordName *name)
{
	Bucket bucket;
	const TableEntry *entry = record_find(cache, name, &bucket);

	return entry != NULL ? entry->length : -1;
}

int64
data_cache_read(DataCache *cache, const RecordName *name, uint8 *into, int64 capacity)
{
	Bucket bucket;
	const TableEntry *entry = record_find(cache, name, &bucket);

	if (entry == NULL || entry->length > capacity ||
		!read_at(cache->file, record_offset(cache, entry->position), into, entry->length) ||
		xxhash64(bytes_make(into, entry->length), name_hash(name)) != entry->checksum)
		return -1;
	return entry->length;
}

/* The server needs the disk more: the file grows to at most half of what is free without it. */
static bool
file_may_reach(const DataCache *cache, int64 end)
{
	int64 size = FileSize(cache->file);
	struct stat file;
	struct statvfs disk;

	if (end > cache->capacity || size < 0)
		return false;
	if (end <= size)
		return true;

	/* The file has holes, so it takes less than its size. */
	return stat(CACHE_PATH, &file) == 0 && statvfs(CACHE_PATH, &disk) == 0 &&
		   (uint64) end <=
			   ((uint64) disk.f_bavail * disk.f_frsize + (uint64) file.st_blocks * S_BLKSIZE) / 2;
}

/* Moves the head past a new record, which begins the next lap if it does not fit into this one. */
static bool
ring_reserve(const DataCache *cache, uint64 head, TableEntry *entry)
{
	if (!file_may_reach(cache, record_offset(cache, head) + entry->length))
	{
		head += cache->ring_length - head % cache->ring_length;
		if (!file_may_reach(cache, cache->ring_offset + entry->length))
			return false;
	}
	entry->position = head;
	head += entry->length;
	return write_at(cache->file, offsetof(CacheHeader, head), &head, sizeof(head));
}

static TableEntry *
bucket_oldest(const DataCache *cache, Bucket *bucket)
{
	TableEntry *oldest = &bucket->entries[0];

	for (int i = 1; i < BUCKET_ENTRIES; i++)
		if (entry_age(cache, bucket, &bucket->entries[i]) > entry_age(cache, bucket, oldest))
			oldest = &bucket->entries[i];
	return oldest;
}

void
data_cache_write(DataCache *cache, const RecordName *name, Bytes content)
{
	uint64 checksum;
	TableEntry *entry;
	Bucket bucket;

	if (content.length == 0 || content.length > cache->ring_length / MAX_RECORD_SHARE)
		return;

	/* As little as possible lies between reading the head and moving it. */
	checksum = xxhash64(content, name_hash(name));
	if (!bucket_read(cache, name, &bucket))
		return;
	entry = bucket_find(&bucket, name);
	if (entry == NULL)
		entry = bucket_oldest(cache, &bucket);
	*entry = (TableEntry){.name = *name, .length = (int64) content.length, .checksum = checksum};
	if (ring_reserve(cache, bucket.head, entry) &&
		write_at(cache->file, record_offset(cache, entry->position), content.data, entry->length))
		(void) bucket_write(cache, &bucket, entry);
}

void
data_cache_remove(DataCache *cache, const RecordName *name)
{
	Bucket bucket;
	TableEntry *entry = record_find(cache, name, &bucket);

	if (entry == NULL)
		return;
	*entry = (TableEntry){0};
	(void) bucket_write(cache, &bucket, entry);
}
