/*
 * leaf_type.c
 *		Which Iceberg type holds a Parquet column's values.
 */
#include "postgres.h"

#include "format/parquet/leaf_type.h"

#define INT96_WIDTH 12
#define UUID_WIDTH 16
#define FLOAT16_WIDTH 2
#define UINT64_DIGITS 20

static const struct
{
	size_t width;
	IceKind kind;
	Conversion conversion;
} physical_types[] = {
	[PHYSICAL_BOOLEAN] = {sizeof(bool), ICE_BOOLEAN},
	[PHYSICAL_INT32] = {sizeof(int32), ICE_INT},
	[PHYSICAL_INT64] = {sizeof(int64), ICE_LONG},
	[PHYSICAL_INT96] = {INT96_WIDTH, ICE_TIMESTAMPTZ, CONVERT_INT96},
	[PHYSICAL_FLOAT] = {sizeof(float), ICE_FLOAT},
	[PHYSICAL_DOUBLE] = {sizeof(double), ICE_DOUBLE},
	[PHYSICAL_BYTE_ARRAY] = {sizeof(Bytes), ICE_BINARY},
	[PHYSICAL_FIXED] = {0, ICE_FIXED, CONVERT_FIXED_BYTES},
};

/* The functions below return NULL, or what it is that cannot be read. */
static const char *const misfit = "logical type that does not fit its physical type";

static const char *
annotate(LeafType *leaf, bool fits, IceKind kind, Conversion conversion)
{
	if (!fits)
		return misfit;
	leaf->type = ICE_TYPE(kind);
	leaf->conversion = conversion;
	return NULL;
}

static const char *
annotate_decimal(LeafType *leaf, const LogicalType *logical)
{
	if (logical->precision < 1 || logical->precision > ICE_MAX_DECIMAL_PRECISION ||
		logical->scale < 0 || logical->scale > logical->precision)
		return psprintf("decimal(%d,%d)", logical->precision, logical->scale);

	leaf->type = (IceType){ICE_DECIMAL, (int16) logical->precision, (int16) logical->scale};
	if (leaf->physical == PHYSICAL_FIXED)
		leaf->conversion = CONVERT_FIXED_DECIMAL;
	else if (leaf->physical == PHYSICAL_BYTE_ARRAY)
		leaf->conversion = CONVERT_BINARY_DECIMAL;
	else if (leaf->physical != PHYSICAL_INT32 && leaf->physical != PHYSICAL_INT64)
		return misfit;
	else if (ice_type_width(leaf->type) != leaf->stored_width)
		leaf->conversion = CONVERT_SIGNED;
	return NULL;
}

static const char *
annotate_integer(LeafType *leaf, const LogicalType *logical)
{
	if (leaf->physical != PHYSICAL_INT32 && leaf->physical != PHYSICAL_INT64)
		return misfit;
	if (logical->is_unsigned && logical->precision >= 32)
	{
		leaf->conversion = CONVERT_UNSIGNED;
		leaf->type = leaf->physical == PHYSICAL_INT32 ? ICE_TYPE(ICE_LONG)
													  : (IceType){ICE_DECIMAL, UINT64_DIGITS};
	}
	return NULL;
}

static const char *
annotate_time(LeafType *leaf, const LogicalType *logical)
{
	bool is_int64 = leaf->physical == PHYSICAL_INT64;

	switch (logical->unit)
	{
		case UNIT_MILLIS:
			return annotate(leaf, leaf->physical == PHYSICAL_INT32, ICE_TIME, CONVERT_MILLIS);
		case UNIT_MICROS:
			return annotate(leaf, is_int64, ICE_TIME, CONVERT_NONE);
		case UNIT_NANOS:
			return annotate(leaf, is_int64, ICE_TIME, CONVERT_TIME_NANOS);
		default:
			return "time in an unknown unit";
	}
}

static const char *
annotate_timestamp(LeafType *leaf, const LogicalType *logical)
{
	bool fits = leaf->physical == PHYSICAL_INT64;
	IceKind in_micros = logical->is_utc ? ICE_TIMESTAMPTZ : ICE_TIMESTAMP;

	switch (logical->unit)
	{
		case UNIT_MILLIS:
			return annotate(leaf, fits, in_micros, CONVERT_MILLIS);
		case UNIT_MICROS:
			return annotate(leaf, fits, in_micros, CONVERT_NONE);
		case UNIT_NANOS:
			return annotate(leaf, fits, logical->is_utc ? ICE_TIMESTAMPTZ_NS : ICE_TIMESTAMP_NS,
							CONVERT_NONE);
		default:
			return "timestamp in an unknown unit";
	}
}

static const char *
annotate_logical(LeafType *leaf, const LogicalType *logical)
{
	bool is_fixed = leaf->physical == PHYSICAL_FIXED;
	bool is_bytes = is_fixed || leaf->physical == PHYSICAL_BYTE_ARRAY;

	switch (logical->kind)
	{
		case LOGICAL_STRING:
		case LOGICAL_ENUM:
		case LOGICAL_JSON:
			return annotate(leaf, is_bytes, ICE_STRING, leaf->conversion);
		case LOGICAL_GEOMETRY:
			return annotate(leaf, is_bytes, ICE_GEOMETRY, leaf->conversion);
		case LOGICAL_GEOGRAPHY:
			return annotate(leaf, is_bytes, ICE_GEOGRAPHY, leaf->conversion);
		case LOGICAL_UUID:
			return annotate(leaf, is_fixed && leaf->stored_width == UUID_WIDTH, ICE_UUID,
							CONVERT_FIXED_BYTES);
		case LOGICAL_FLOAT16:
			return annotate(leaf, is_fixed && leaf->stored_width == FLOAT16_WIDTH, ICE_FLOAT,
							CONVERT_FLOAT16);
		case LOGICAL_DATE:
			return annotate(leaf, leaf->physical == PHYSICAL_INT32, ICE_DATE, CONVERT_NONE);
		case LOGICAL_NULL:
			return annotate(leaf, true, ICE_UNKNOWN, CONVERT_NONE);
		case LOGICAL_DECIMAL:
			return annotate_decimal(leaf, logical);
		case LOGICAL_INTEGER:
			return annotate_integer(leaf, logical);
		case LOGICAL_TIME:
			return annotate_time(leaf, logical);
		case LOGICAL_TIMESTAMP:
			return leaf->physical == PHYSICAL_INT96 ? NULL : annotate_timestamp(leaf, logical);
		case LOGICAL_INTERVAL:
			return "interval";
		default:
			/* A logical type that is newer than this reader leaves the physical one. */
			return NULL;
	}
}

LeafType
leaf_type_resolve(const SchemaElement *element, FileField *field)
{
	LeafType leaf;

	ice_check(element->physical >= 0 && element->physical < (int32) lengthof(physical_types),
			  "Parquet schema has a column of unknown physical type %d", element->physical);
	leaf = (LeafType){
		.physical = element->physical,
		.stored_width = physical_types[element->physical].width,
		.conversion = physical_types[element->physical].conversion,
		.type = ICE_TYPE(physical_types[element->physical].kind),
	};
	if (leaf.physical == PHYSICAL_FIXED)
	{
		ice_check(element->length > 0, "Parquet schema has a column of fixed length %d",
				  element->length);
		leaf.stored_width = element->length;
		leaf.type.length = element->length;
	}
	field->unsupported = annotate_logical(&leaf, &element->logical);
	field->type = leaf.type;
	field->any_time_unit = leaf.conversion == CONVERT_INT96;
	return leaf;
}
