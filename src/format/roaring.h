/*
 * roaring.h
 *		Roaring bitmaps of 64-bit positions, in the portable format.
 */
#ifndef ICE_ROARING_H
#define ICE_ROARING_H

#include "base/bytes.h"

/* Receives the positions first .. first + count - 1.  Runs arrive in ascending order. */
typedef void (*PositionRunCallback)(void *arg, int64 first, int64 count);

/* Decodes a bitmap that fills `bitmap` exactly, and returns its cardinality. */
extern int64 roaring_decode(Bytes bitmap, PositionRunCallback callback, void *arg);

#endif
