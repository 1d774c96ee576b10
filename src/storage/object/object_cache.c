/*
 * object_cache.c
 *		Naming, storing and reading the records of one remote file.
 *
 * A tail's record is the tail, then the ETag with its NUL, then a TailTrailer.
 */
#include "postgres.h"

#include <openssl/sha.h>

#include "miscadmin.h"
#include "utils/memutils.h"

#include "base/xxhash.h"
#include "storage/data_cache.h"
#include "storage/object/object_cache.h"
#include "storage/object/read_plan.h"

#define TAIL_NUMBER (-1)

typedef struct TailTrailer
{
	int64 file_size;
	int64 tail_length;
} TailTrailer;

struct ObjectCache
{
	MemoryContext context;
	DataCache *records;
	RecordName tail_name;
	uint64 version;
	int64 tail_offset;

	/* The last block of which only a part was wanted. */
	uint8 *block;
	ByteRange block_range;
};

ObjectCache *
object_cache_open(const Location *location)
{
	const CacheKey *scope = &location->storage->cache_scope;
	DataCache *records = scope->bytes.length > 0 ? data_cache_open() : NULL;
	uint8 digest[SHA256_DIGEST_LENGTH];
	uint64 generation;
	StringInfoData key;
	ObjectCache *cache;

	if (records == NULL || !data_cache_generation(records, scope->group, &generation))
		return NULL;
	storage_begin_file_key(location, &key);
	appendBinaryStringInfo(&key, (const char *) &generation, sizeof(generation));
	if (SHA256((const uint8 *) key.data, key.len, digest) == NULL)
		return NULL;
	pfree(key.data);

	cache = palloc(sizeof(ObjectCache));
	*cache = (ObjectCache){CurrentMemoryContext, records, {.number = TAIL_NUMBER}};
	memcpy(cache->tail_name.owner, digest, RECORD_OWNER_LENGTH);
	return cache;
}

static void
adopt_tail(ObjectCache *cache, const ObjectTail *tail)
{
	cache->version = xxhash64(bytes_of_string(tail->etag), tail->file_size);
	cache->tail_offset = tail->file_size - (int64) tail->bytes.length;
}

bool
object_cache_load_tail(ObjectCache *cache, ObjectTail *tail)
{
	int64 length = data_cache_length(cache->records, &cache->tail_name);
	TailTrailer trailer;
	uint8 *record;

	if (length <= (int64) sizeof(trailer))
		return false;
	record = MemoryContextAlloc(cache->context, length);
	if (data_cache_read(cache->records, &cache->tail_name, record, length) != length)
	{
		pfree(record);
		return false;
	}
	memcpy(&trailer, record + length - sizeof(trailer), sizeof(trailer));
	*tail = (ObjectTail){trailer.file_size, (const char *) record + trailer.tail_length,
						 bytes_make(record, trailer.tail_length)};
	adopt_tail(cache, tail);
	return true;
}

void
object_cache_store_tail(ObjectCache *cache, const ObjectTail *tail)
{
	TailTrailer trailer = {tail->file_size, (int64) tail->bytes.length};
	size_t etag_size = strlen(tail->etag) + 1;
	size_t length = tail->bytes.length + etag_size + sizeof(trailer);
	uint8 *record = palloc(length);

	adopt_tail(cache, tail);
	memcpy(record, tail->bytes.data, tail->bytes.length);
	memcpy(record + tail->bytes.length, tail->etag, etag_size);
	memcpy(record + length - sizeof(trailer), &trailer, sizeof(trailer));
	data_cache_write(cache->records, &cache->tail_name, bytes_make(record, length));
	pfree(record);
}

void
object_cache_forget(ObjectCache *cache)
{
	data_cache_remove(cache->records, &cache->tail_name);
}

static RecordName
block_name(const ObjectCache *cache, int64 offset)
{
	RecordName name = cache->tail_name;

	name.version = cache->version;
	name.number = offset / CACHE_BLOCK_SIZE;
	return name;
}

int64
object_cache_read(ObjectCache *cache, ByteRange wanted, uint8 *into)
{
	RecordName name = block_name(cache, wanted.offset);
	ByteRange *held = &cache->block_range;
	int64 length;

	if (wanted.offset % CACHE_BLOCK_SIZE == 0 && wanted.length >= CACHE_BLOCK_SIZE)
	{
		length = data_cache_read(cache->records, &name, into, CACHE_BLOCK_SIZE);
		return Max(length, 0);
	}
	if (wanted.offset < held->offset || wanted.offset >= range_end(*held))
	{
		if (cache->block == NULL)
			cache->block = MemoryContextAlloc(cache->context, CACHE_BLOCK_SIZE);
		held->offset = name.number * CACHE_BLOCK_SIZE;
		held->length = data_cache_read(cache->records, &name, cache->block, CACHE_BLOCK_SIZE);
	}
	length = Min(wanted.length, range_end(*held) - wanted.offset);
	if (length <= 0)
		return 0;
	memcpy(into, cache->block + (wanted.offset - held->offset), length);
	return length;
}

void
object_cache_store(ObjectCache *cache, ByteRange range, const uint8 *data)
{
	int64 end = range_end(range);

	for (int64 offset = block_round_up(range.offset); offset < end; offset += CACHE_BLOCK_SIZE)
	{
		RecordName name = block_name(cache, offset);
		int64 length = Min(CACHE_BLOCK_SIZE, end - offset);

		CHECK_FOR_INTERRUPTS();
		if (length == CACHE_BLOCK_SIZE || end >= cache->tail_offset)
			data_cache_write(cache->records, &name,
							 bytes_make(data + (offset - range.offset), length));
	}
}

static bool
block_is_cached(const ObjectCache *cache, int64 offset)
{
	RecordName name = block_name(cache, offset);

	CHECK_FOR_INTERRUPTS();
	return data_cache_length(cache->records, &name) > 0;
}

ByteRange
object_cache_trim(ObjectCache *cache, ByteRange range)
{
	int64 end = range_end(range);

	while (range.offset < end && block_is_cached(cache, range.offset))
		range.offset += CACHE_BLOCK_SIZE;
	while (range.offset < end && block_is_cached(cache, end - 1))
		end = block_round_down(end - 1);
	range.length = end - range.offset;
	return range;
}
