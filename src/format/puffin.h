/*
 * puffin.h
 *		Puffin files and the deletion vectors in them.
 */
#ifndef ICE_PUFFIN_H
#define ICE_PUFFIN_H

#include "base/byte_source.h"
#include "base/json.h"
#include "format/roaring.h"

/*
 * Decodes one deletion-vector-v1 blob (length, magic, bitmap, checksum), as a manifest's
 * content_offset and content_size_in_bytes delimit it, and returns its cardinality.
 */
extern int64 deletion_vector_decode(Bytes blob, PositionRunCallback callback, void *arg);

/* A file's footer: an object with the array "blobs" and perhaps "properties". */
extern JsonNode *puffin_read_footer(ByteSource *source);

/* The decompressed content of the blob that an element of the footer's "blobs" describes. */
extern Bytes puffin_read_blob(ByteSource *source, const JsonNode *blob);

#endif
