/*
 * transform.c
 *		The partition transforms, applied to single values.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "base/value_text.h"
#include "table/transform.h"

#define EPOCH_YEAR 1970
#define MICROS_PER_HOUR (ICE_MICROS_PER_DAY / 24)

/* Whether `text` is `<name>[<positive number>]`. */
static bool
parse_with_argument(const char *text, const char *name, int32 *argument)
{
	size_t length = strlen(name);
	char *end;
	long number;

	if (pg_strncasecmp(text, name, length) != 0 || text[length] != '[')
		return false;
	number = strtol(text + length + 1, &end, 10);
	if (number <= 0 || number > PG_INT32_MAX || strcmp(end, "]") != 0)
		return false;
	*argument = (int32) number;
	return true;
}

TransformKind
transform_parse(const char *name, int32 *argument)
{
	static const char *const plain_names[TRANSFORM_UNKNOWN] = {
		[TRANSFORM_IDENTITY] = "identity", [TRANSFORM_YEAR] = "year", [TRANSFORM_MONTH] = "month",
		[TRANSFORM_DAY] = "day",		   [TRANSFORM_HOUR] = "hour", [TRANSFORM_VOID] = "void",
	};

	*argument = 0;
	if (parse_with_argument(name, "bucket", argument))
		return TRANSFORM_BUCKET;
	if (parse_with_argument(name, "truncate", argument))
		return TRANSFORM_TRUNCATE;
	for (TransformKind kind = TRANSFORM_IDENTITY; kind < TRANSFORM_UNKNOWN; kind++)
	{
		if (plain_names[kind] != NULL && pg_strcasecmp(name, plain_names[kind]) == 0)
			return kind;
	}
	return TRANSFORM_UNKNOWN;
}

static bool
transform_is_defined(TransformKind transform, IceType source)
{
	bool truncates = source.kind == ICE_INT || source.kind == ICE_LONG ||
					 source.kind == ICE_DECIMAL || source.kind == ICE_STRING ||
					 source.kind == ICE_BINARY;
	bool has_date = source.kind == ICE_DATE || ice_type_is_timestamp(source);
	bool hashes = truncates || has_date || source.kind == ICE_TIME || source.kind == ICE_UUID ||
				  source.kind == ICE_FIXED;

	switch (transform)
	{
		case TRANSFORM_IDENTITY:
		case TRANSFORM_VOID:
			return hashes || source.kind == ICE_BOOLEAN || ice_type_is_floating(source);
		case TRANSFORM_BUCKET:
			return hashes;
		case TRANSFORM_TRUNCATE:
			return truncates;
		case TRANSFORM_YEAR:
		case TRANSFORM_MONTH:
		case TRANSFORM_DAY:
			return has_date;
		case TRANSFORM_HOUR:
			return ice_type_is_timestamp(source);
		default:
			return false;
	}
}

IceType
transform_result_type(TransformKind transform, IceType source)
{
	if (!transform_is_defined(transform, source))
		return ICE_TYPE(ICE_UNKNOWN);
	if (transform == TRANSFORM_IDENTITY || transform == TRANSFORM_TRUNCATE ||
		transform == TRANSFORM_VOID)
		return source;
	return ICE_TYPE(transform == TRANSFORM_DAY ? ICE_DATE : ICE_INT);
}

static uint32
murmur3_scramble(const uint8 *data, size_t length)
{
	uint32 word = 0;

	memcpy(&word, data, length);
	return pg_rotate_left32(word * 0xCC9E2D51U, 15) * 0x1B873593U;
}

/* MurmurHash3, in its 32-bit x86 variant, with a seed of 0. */
static int32
murmur3(Bytes bytes)
{
	uint32 hash = 0;
	size_t done = 0;

	for (; bytes.length - done >= sizeof(uint32); done += sizeof(uint32))
	{
		hash ^= murmur3_scramble(bytes.data + done, sizeof(uint32));
		hash = pg_rotate_left32(hash, 13) * 5 + 0xE6546B64U;
	}
	if (done < bytes.length)
		hash ^= murmur3_scramble(bytes.data + done, bytes.length - done);
	hash ^= (uint32) bytes.length;
	hash = (hash ^ hash >> 16) * 0x85EBCA6BU;
	hash = (hash ^ hash >> 13) * 0xC2B2AE35U;
	return (int32) (hash ^ hash >> 16);
}

/* A decimal is hashed in its shortest big-endian two's-complement form. */
static int32
hash_decimal(int128 unscaled)
{
	uint8 digits[sizeof(int128)];
	size_t start = 0;

	for (size_t i = 0; i < sizeof(digits); i++)
		digits[i] = (uint8) ((uint128) unscaled >> 8 * (sizeof(digits) - 1 - i));
	while (start + 1 < sizeof(digits) && digits[start] == (digits[start + 1] >= 0x80 ? 0xFF : 0))
		start++;
	return murmur3(bytes_make(digits + start, sizeof(digits) - start));
}

/* A value as 64 bits, with nanoseconds floored to microseconds. */
static int64
coarse_integer(IceType type, const IceValue *value)
{
	int64 integer = (int64) value->integer;

	return ice_type_is_nanosecond(type) ? floor_divide(integer, ICE_NANOS_PER_MICRO) : integer;
}

int32
transform_hash(IceType type, const IceValue *value)
{
	int64 integer;

	if (ice_type_layout(type) == LAYOUT_BYTES)
		return murmur3(value->bytes);
	if (type.kind == ICE_DECIMAL)
		return hash_decimal(value->integer);
	integer = coarse_integer(type, value);
	return murmur3(bytes_make(&integer, sizeof(integer)));
}

static Bytes
first_code_points(Bytes text, int32 count)
{
	for (size_t i = 0; i < text.length; i++)
	{
		if ((text.data[i] & 0xC0) != 0x80 && count-- == 0)
			return bytes_make(text.data, i);
	}
	return text;
}

static IceValue
truncate_value(IceType type, IceValue value, int32 width)
{
	if (type.kind == ICE_STRING)
		return ICE_BYTES(first_code_points(value.bytes, width));
	if (type.kind == ICE_BINARY)
		return ICE_BYTES(bytes_make(value.bytes.data, Min(value.bytes.length, (size_t) width)));
	return ICE_INTEGER(value.integer - (value.integer % width + width) % width);
}

/* Whole years, months, days or hours since 1970, rounded down. */
static int64
count_periods(TransformKind transform, IceType type, const IceValue *value)
{
	int64 time = coarse_integer(type, value);
	int64 days = type.kind == ICE_DATE ? time : floor_divide(time, ICE_MICROS_PER_DAY);
	CivilDate date;

	if (transform == TRANSFORM_HOUR)
		return floor_divide(time, MICROS_PER_HOUR);
	if (transform == TRANSFORM_DAY)
		return days;
	date = civil_from_days(days);
	if (transform == TRANSFORM_YEAR)
		return date.year - EPOCH_YEAR;
	return (date.year - EPOCH_YEAR) * 12 + date.month - 1;
}

IceValue
transform_apply(TransformKind transform, int32 argument, IceType type, IceValue value)
{
	if (value.is_null)
		return value;
	switch (transform)
	{
		case TRANSFORM_IDENTITY:
			return value;
		case TRANSFORM_BUCKET:
			return ICE_INTEGER((transform_hash(type, &value) & PG_INT32_MAX) % argument);
		case TRANSFORM_TRUNCATE:
			return truncate_value(type, value, argument);
		case TRANSFORM_YEAR:
		case TRANSFORM_MONTH:
		case TRANSFORM_DAY:
		case TRANSFORM_HOUR:
			return ICE_INTEGER(count_periods(transform, type, &value));
		default:
			return ICE_NULL;
	}
}
