/*
 * transform.h
 *		The partition transforms, applied to single values.
 */
#ifndef ICE_TRANSFORM_H
#define ICE_TRANSFORM_H

#include "table/partition.h"

/* Reads a name such as "bucket[16]".  Whatever we do not know is TRANSFORM_UNKNOWN. */
extern TransformKind transform_parse(const char *name, int32 *argument);

/* ICE_UNKNOWN if the transform is not defined for that source. */
extern IceType transform_result_type(TransformKind transform, IceType source);

/* The hash behind the bucket transform, of a value that is not null. */
extern int32 transform_hash(IceType type, const IceValue *value);

/*
 * Transforms a value of a type for which the transform is defined.  The result is exact, so at
 * the ends of a range truncate and hour give numbers that their result type cannot hold.
 */
extern IceValue transform_apply(TransformKind transform, int32 argument, IceType type,
								IceValue value);

#endif
