/*
 * bytes_map.h
 *		A hash map from bytes to pointers, in the memory context that it was made in.
 */
#ifndef ICE_BYTES_MAP_H
#define ICE_BYTES_MAP_H

#include "base/bytes.h"

typedef struct bytes_table_hash BytesMap;

extern BytesMap *bytes_map_create(void);

/* NULL if the key is absent. */
extern void *bytes_map_get(BytesMap *map, Bytes key);

/* Where the key's value lies until the next insertion.  A new key is copied, and maps to NULL. */
extern void **bytes_map_slot(BytesMap *map, Bytes key);

#endif
