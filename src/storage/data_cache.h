/*
 * data_cache.h
 *		A bounded store of records on local disk, which all processes share.
 *
 * Nothing here fails: a record that cannot be written is dropped, and one that cannot be read
 * back whole is absent.
 */
#ifndef ICE_DATA_CACHE_H
#define ICE_DATA_CACHE_H

#include "base/bytes.h"

#define RECORD_OWNER_LENGTH 24

typedef struct RecordName
{
	uint8 owner[RECORD_OWNER_LENGTH]; /* of a cryptographic hash, so that none can be forged */
	uint64 version;
	int64 number;
} RecordName;

typedef struct DataCache DataCache;

/* NULL if the cache is off or cannot be used.  It is closed with the current memory context. */
extern DataCache *data_cache_open(void);

/* A number that goes into the names of a group's records.  False if it cannot be read. */
extern bool data_cache_generation(DataCache *cache, uint64 group, uint64 *generation);

/* Changes that number, whatever this process's settings are. */
extern void data_cache_forget_group(uint64 group);

/* The length of a record that is probably there, or -1. */
extern int64 data_cache_length(DataCache *cache, const RecordName *name);

/* The length that was read, or -1, after which `into` holds garbage. */
extern int64 data_cache_read(DataCache *cache, const RecordName *name, uint8 *into, int64 capacity);

extern void data_cache_write(DataCache *cache, const RecordName *name, Bytes content);
extern void data_cache_remove(DataCache *cache, const RecordName *name);

#endif
