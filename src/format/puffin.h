/*
 * puffin.h
 *		The deletion vectors in Puffin files.
 */
#ifndef ICE_PUFFIN_H
#define ICE_PUFFIN_H

#include "format/roaring.h"

#define DELETION_VECTOR_MAGIC "\xD1\xD3\x39\x64"

/*
 * Decodes one deletion-vector-v1 blob (length, magic, bitmap, checksum), as a manifest's
 * content_offset and content_size_in_bytes delimit it, and returns its cardinality.
 */
extern int64 deletion_vector_decode(Bytes blob, PositionRunCallback callback, void *arg);

#endif
