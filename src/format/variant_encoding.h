/*
 * variant_encoding.h
 *		The parts of an encoded variant, with every offset checked.
 */
#ifndef ICE_VARIANT_ENCODING_H
#define ICE_VARIANT_ENCODING_H

#include "base/value.h"

/* The two lowest bits of a value's first byte. */
typedef enum VariantBasicType
{
	VARIANT_PRIMITIVE,
	VARIANT_SHORT_STRING,
	VARIANT_OBJECT,
	VARIANT_ARRAY
} VariantBasicType;

#define VARIANT_BASIC_BITS 2

/* The other bits of a primitive's first byte. */
typedef enum VariantPrimitive
{
	VARIANT_NULL,
	VARIANT_TRUE,
	VARIANT_FALSE,
	VARIANT_INT8,
	VARIANT_INT16,
	VARIANT_INT32,
	VARIANT_INT64,
	VARIANT_DOUBLE,
	VARIANT_DECIMAL4,
	VARIANT_DECIMAL8,
	VARIANT_DECIMAL16,
	VARIANT_DATE,
	VARIANT_TIMESTAMPTZ,
	VARIANT_TIMESTAMP,
	VARIANT_FLOAT,
	VARIANT_BINARY,
	VARIANT_STRING,
	VARIANT_TIME,
	VARIANT_TIMESTAMPTZ_NS,
	VARIANT_TIMESTAMP_NS,
	VARIANT_UUID
} VariantPrimitive;

/* Unsigned integers of one width. */
typedef struct VariantNumbers
{
	const uint8 *data;
	int width;
} VariantNumbers;

/* The dictionary of field names. */
typedef struct VariantMetadata
{
	Bytes encoded; /* no more than the metadata itself */
	uint32 count;
	VariantNumbers offsets;
	Bytes names;
} VariantMetadata;

/* An object or an array. */
typedef struct VariantContainer
{
	uint32 count;
	VariantNumbers ids; /* of an object's fields */
	VariantNumbers offsets;
	Bytes values;
} VariantContainer;

static inline uint32
variant_number(VariantNumbers numbers, size_t index)
{
	const uint8 *from = numbers.data + index * numbers.width;
	uint32 number = 0;

	for (int i = 0; i < numbers.width; i++)
		number |= (uint32) from[i] << (8 * i);
	return number;
}

/* The Bytes that these functions take may go on beyond the metadata or value. */
extern VariantMetadata variant_metadata_parse(Bytes bytes);
extern Bytes variant_metadata_name(const VariantMetadata *metadata, uint32 id);

extern VariantBasicType variant_basic_type(Bytes value);
extern VariantContainer variant_container_parse(Bytes value);
extern Bytes variant_container_element(const VariantContainer *container, uint32 index);

/* Decodes what is no container, and returns its encoded length. */
extern size_t variant_scalar_parse(Bytes value, IceType *type, IceValue *scalar);

/* No more than the value itself. */
extern Bytes variant_value_trim(Bytes value);

#endif
