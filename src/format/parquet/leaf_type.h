/*
 * leaf_type.h
 *		From a Parquet column's stored values to those of an Iceberg type.
 */
#ifndef ICE_PARQUET_LEAF_TYPE_H
#define ICE_PARQUET_LEAF_TYPE_H

#include "format/format_ops.h"
#include "format/parquet/metadata.h"

typedef enum Conversion
{
	CONVERT_NONE, /* stored as a vector holds it */
	CONVERT_SIGNED,
	CONVERT_UNSIGNED,
	CONVERT_MILLIS,
	CONVERT_TIME_NANOS,
	CONVERT_INT96,
	CONVERT_FLOAT16,
	CONVERT_FIXED_BYTES,
	CONVERT_FIXED_DECIMAL,
	CONVERT_BINARY_DECIMAL
} Conversion;

/*
 * Decoders produce arrays of stored values: a bool, a Bytes for a BYTE_ARRAY, or else the bytes of
 * the plain encoding, which need not be aligned.
 */
typedef struct LeafType
{
	PhysicalType physical;
	size_t stored_width;
	Conversion conversion;
	IceType type;
} LeafType;

/* Also sets the field's type, or its `unsupported`. */
extern LeafType leaf_type_resolve(const SchemaElement *element, FileField *field);

/*
 * Converts `count` stored values into an array in the type's layout, whose Bytes may point into
 * them.  With `rows`, it converts stored[rows[i] - first] to into[rows[i] - first] instead.  False
 * if a value is out of the type's range.
 */
extern bool leaf_type_convert(const LeafType *leaf, const uint8 *stored, void *into, int count,
							  const uint16 *rows, int first);

#endif
