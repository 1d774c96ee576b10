/*
 * table_key.h
 *		The keys under which a table's pointer and files are cached.
 */
#ifndef ICE_TABLE_KEY_H
#define ICE_TABLE_KEY_H

#include "cache/cache.h"
#include "resolve/ice_table.h"

typedef enum CachedFileKind
{
	CACHED_METADATA = 'T',
	CACHED_MANIFEST_LIST = 'L',
	CACHED_MANIFEST = 'M',
	CACHED_DATA = 'D' /* with no path: storage/ adds it */
} CachedFileKind;

/*
 * The key of the table's pointer.  It differs for each user mapping and each spelling of the
 * table, while its group is the same for all of them.
 */
extern CacheKey table_key(const IceTable *table);

/* The key of one of its files.  `generation` tells apart files that had the same path. */
extern CacheKey table_file_key(const CacheKey *table, CachedFileKind kind, const char *generation,
							   const char *path);

#endif
