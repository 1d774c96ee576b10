/*
 * vector_cast.h
 *		Reading a primitive vector as another type that ice_type_reads_as() allows.
 */
#ifndef ICE_VECTOR_CAST_H
#define ICE_VECTOR_CAST_H

#include "base/vector.h"

/* It keeps the last dictionary that it converted, in the memory context that it was made in. */
typedef struct VectorCast VectorCast;

extern VectorCast *vector_cast_create(IceType stored, IceType wanted);

/* Converts `rows` (NULL: all).  A value that does not fit is an error. */
extern const Vector *vector_cast(VectorCast *cast, const Vector *input, const Selection *rows);

#endif
