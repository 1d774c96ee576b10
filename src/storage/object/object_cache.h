/*
 * object_cache.h
 *		One remote file in the data cache: its tail, and blocks of what lies before that.
 *
 * Iceberg never changes a file, so a cached tail is taken without asking the store.  Blocks are
 * kept under the size and ETag that came with the tail, so two versions of a file never mix.
 */
#ifndef ICE_OBJECT_CACHE_H
#define ICE_OBJECT_CACHE_H

#include "storage/storage_internal.h"

typedef struct ObjectTail
{
	int64 file_size;
	const char *etag;
	Bytes bytes;
} ObjectTail;

typedef struct ObjectCache ObjectCache;

/* NULL if the file is not to be cached.  It lives in the current memory context. */
extern ObjectCache *object_cache_open(const Location *location);

/* One of these two succeeds before any block is used. */
extern bool object_cache_load_tail(ObjectCache *cache, ObjectTail *tail);
extern void object_cache_store_tail(ObjectCache *cache, const ObjectTail *tail);

/* For a file that turned out to have changed. */
extern void object_cache_forget(ObjectCache *cache);

/* Reads from the start of the range, and returns how much: 0 if that is not cached. */
extern int64 object_cache_read(ObjectCache *cache, ByteRange wanted, uint8 *into);

/* Stores the whole blocks in a range.  The last one before the tail may be short. */
extern void object_cache_store(ObjectCache *cache, ByteRange range, const uint8 *data);

/* A range that begins with a block, without the cached blocks at its two ends. */
extern ByteRange object_cache_trim(ObjectCache *cache, ByteRange range);

#endif
