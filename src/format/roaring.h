/*
 * roaring.h
 *		Roaring bitmaps of 64-bit positions, in the portable format.
 */
#ifndef ICE_ROARING_H
#define ICE_ROARING_H

#include "lib/stringinfo.h"

#include "base/bytes.h"

#define COOKIE_WITHOUT_RUNS 12346
#define COOKIE_WITH_RUNS 12347
#define CONTAINER_SPAN 65536
#define MAX_ARRAY_CARDINALITY 4096

/* A bitmap with run containers lists its containers' offsets only if it has this many. */
#define MIN_CONTAINERS_FOR_OFFSETS 4

/* Receives the positions first .. first + count - 1.  Runs arrive in ascending order. */
typedef void (*PositionRunCallback)(void *arg, int64 first, int64 count);

/* Decodes a bitmap that fills `bitmap` exactly, and returns its cardinality. */
extern int64 roaring_decode(Bytes bitmap, PositionRunCallback callback, void *arg);

/* Appends a bitmap of the positions whose bits are set, and returns its cardinality. */
extern int64 roaring_encode(StringInfo out, const uint64 *words, int64 word_count);

#endif
