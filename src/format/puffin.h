/*
 * puffin.h
 *		Puffin files and the deletion vectors in them.
 */
#ifndef ICE_PUFFIN_H
#define ICE_PUFFIN_H

#include "base/byte_source.h"

/* Receives the positions first .. first + count - 1.  Runs arrive in ascending order. */
typedef void (*PositionRunCallback)(void *arg, int64 first, int64 count);

/*
 * Decodes one deletion-vector-v1 blob (length, magic, bitmap, checksum), as a manifest's
 * content_offset and content_size_in_bytes delimit it, and returns its cardinality.
 */
extern int64 deletion_vector_decode(Bytes blob, PositionRunCallback callback, void *arg);

#endif
