/*
 * bytes_map.c
 *		The map from bytes to pointers, on PostgreSQL's simplehash.
 */
#include "postgres.h"

#include "common/hashfn.h"

#include "base/bytes_map.h"

typedef struct BytesEntry
{
	Bytes key;
	void *value;
	uint32 hash;
	char status;
} BytesEntry;

#define SH_PREFIX bytes_table
#define SH_ELEMENT_TYPE BytesEntry
#define SH_KEY_TYPE Bytes
#define SH_KEY key
#define SH_HASH_KEY(table, key) hash_bytes((key).data, (int) (key).length)
#define SH_EQUAL(table, a, b) bytes_equal(a, b)
#define SH_STORE_HASH
#define SH_GET_HASH(table, entry) (entry)->hash
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

BytesMap *
bytes_map_create(void)
{
	return bytes_table_create(CurrentMemoryContext, 8, NULL);
}

void *
bytes_map_get(BytesMap *map, Bytes key)
{
	BytesEntry *entry = map->members > 0 ? bytes_table_lookup(map, key) : NULL;

	return entry != NULL ? entry->value : NULL;
}

void **
bytes_map_slot(BytesMap *map, Bytes key)
{
	bool found;
	BytesEntry *entry = bytes_table_insert(map, key, &found);

	if (!found)
	{
		MemoryContext caller = MemoryContextSwitchTo(map->ctx);

		entry->value = NULL;
		entry->key = bytes_copy(key);
		MemoryContextSwitchTo(caller);
	}
	return &entry->value;
}
