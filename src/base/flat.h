/*
 * flat.h
 *		Blobs that can be copied anywhere, such as into shared memory, and used in place.
 *
 * A blob is made of structs that refer to each other with FlatRefs.  A FlatRef counts from its
 * own address, so it must not be copied out of its blob.
 */
#ifndef ICE_FLAT_H
#define ICE_FLAT_H

#include "lib/stringinfo.h"

#include "base/bytes.h"

typedef struct FlatRef
{
	int32 distance; /* 0: refers to nothing */
	uint32 count;	/* of elements; of bytes for a string, without its NUL */
} FlatRef;

/* An array's first element, a terminated string, or NULL. */
static inline const void *
flat_target(const FlatRef *ref)
{
	return ref->distance != 0 ? (const char *) ref + ref->distance : NULL;
}

/* The elements of an array, of which there may be none. */
static inline const void *
flat_array(const FlatRef *ref)
{
	return (const char *) ref + ref->distance;
}

static inline Bytes
flat_bytes(const FlatRef *ref)
{
	return bytes_make(flat_target(ref), ref->count);
}

/*
 * A blob is built in a StringInfo, whose data moves as it grows: hold positions, not pointers.
 * flat_reserve() appends zeroed, aligned space and returns its position.
 */
extern int flat_reserve(StringInfo blob, size_t size);

#define FLAT_AT(blob, type, position) ((type *) ((blob)->data + (position)))

/* These set the FlatRef at position `ref`: to a new zeroed array, whose position is returned, */
extern int flat_add_array(StringInfo blob, int ref, size_t count, size_t element_size);

/* ... to a terminated copy of some bytes, and to a copy of a string (or to nothing, for NULL). */
extern void flat_add_bytes(StringInfo blob, int ref, Bytes bytes);
extern void flat_add_string(StringInfo blob, int ref, const char *text);

#endif
