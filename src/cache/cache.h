/*
 * cache.h
 *		The shared-memory store of immutable blobs.  It knows keys and bytes, not Iceberg.
 */
#ifndef ICE_CACHE_H
#define ICE_CACHE_H

#include "base/bytes.h"

/*
 * A blob that stays where it is: pinned in shared memory or, when the cache is off or full, a
 * private copy.  It is released by cache_release(), or with the memory context that was current
 * when it was acquired, whichever comes first.
 */
typedef struct CachePin CachePin;

extern Bytes cache_pin_bytes(const CachePin *pin);
extern void cache_release(CachePin *pin);

#endif
