/*
 * partition.h
 *		Partition specs and their transforms.
 */
#ifndef ICE_PARTITION_H
#define ICE_PARTITION_H

#include "base/predicate.h"

/* Where ids are not written, a spec's fields are numbered from here. */
#define FIRST_PARTITION_FIELD_ID 1000

typedef enum TransformKind
{
	TRANSFORM_IDENTITY,
	TRANSFORM_BUCKET,
	TRANSFORM_TRUNCATE,
	TRANSFORM_YEAR,
	TRANSFORM_MONTH,
	TRANSFORM_DAY,
	TRANSFORM_HOUR,
	TRANSFORM_VOID,
	TRANSFORM_UNKNOWN /* prunes nothing, but still tells partitions apart */
} TransformKind;

typedef struct PartitionField
{
	int32 id;
	const char *name;
	int32 source_id;
	TransformKind transform;
	int32 argument;		 /* buckets, or the width to truncate to */
	IceType source_type; /* the newest; ICE_UNKNOWN if no schema has the source any more */
	IceType result_type; /* ICE_UNKNOWN if that, or the transform, is not known */
} PartitionField;

typedef struct IcePartitionSpec
{
	int32 id;
	int field_count;
	const PartitionField *fields;
} IcePartitionSpec;

/* Whether it has no fields but void ones. */
extern bool partition_spec_is_unpartitioned(const IcePartitionSpec *spec);

/* A predicate on partition field ids that holds for the partition of every row that passes. */
extern const Predicate *partition_spec_project(const IcePartitionSpec *spec, const Predicate *rows);

#endif
