/*
 * value.c
 *		Ordering, decoding and promoting single values.
 */
#include "postgres.h"

#include "base/value.h"

#define UUID_LENGTH 16

int128
power_of_ten(int exponent)
{
	static int128 powers[ICE_MAX_DECIMAL_PRECISION + 1];

	if (unlikely(powers[0] == 0))
	{
		powers[0] = 1;
		for (int i = 1; i < lengthof(powers); i++)
			powers[i] = powers[i - 1] * 10;
	}
	return powers[Min(Max(exponent, 0), ICE_MAX_DECIMAL_PRECISION)];
}

int
ice_value_compare(IceType type, const IceValue *a, const IceValue *b)
{
	if (ice_type_layout(type) == LAYOUT_BYTES)
		return bytes_compare(a->bytes, b->bytes);
	if (ice_type_is_floating(type))
		return real_compare(a->real, b->real);
	return (a->integer > b->integer) - (a->integer < b->integer);
}

IceValue
ice_value_copy(IceType type, IceValue value)
{
	if (!value.is_null && ice_type_layout(type) == LAYOUT_BYTES)
		value.bytes = bytes_copy(value.bytes);
	return value;
}

bool
int128_from_big_endian(Bytes bytes, int128 *result)
{
	uint128 value;
	uint8 sign;

	if (bytes.length == 0)
		return false;
	sign = bytes.data[0] >= 0x80 ? 0xFF : 0;
	value = sign ? ~(uint128) 0 : 0;
	for (size_t i = 0; i < bytes.length; i++)
	{
		if (bytes.length - i > sizeof(value) && bytes.data[i] != sign)
			return false;
		value = value << 8 | bytes.data[i];
	}
	*result = (int128) value;
	return (*result < 0) == (sign != 0);
}

static bool
decode_integer(Bytes bytes, IceValue *value)
{
	ByteReader reader = byte_reader(bytes, "bound");

	if (bytes.length == sizeof(int32))
		value->integer = (int32) byte_reader_uint(&reader, sizeof(int32));
	else if (bytes.length == sizeof(int64))
		value->integer = (int64) byte_reader_uint(&reader, sizeof(int64));
	else
		return false;
	return true;
}

static bool
decode_real(IceType type, Bytes bytes, IceValue *value)
{
	float narrow;

	if (bytes.length == sizeof(float))
	{
		memcpy(&narrow, bytes.data, sizeof(float));
		value->real = narrow;
	}
	else if (bytes.length == sizeof(double) && type.kind == ICE_DOUBLE)
		memcpy(&value->real, bytes.data, sizeof(double));
	else
		return false;
	return true;
}

bool
ice_value_decode(IceType type, Bytes bytes, IceValue *value)
{
	*value = ICE_INTEGER(0);
	switch (type.kind)
	{
		case ICE_BOOLEAN:
			value->integer = bytes.length == 1 && bytes.data[0] != 0;
			return bytes.length == 1;
		case ICE_INT:
		case ICE_DATE:
			return decode_integer(bytes, value) && value->integer == (int32) value->integer;
		case ICE_LONG:
			return decode_integer(bytes, value);
		case ICE_TIME:
			return bytes.length == sizeof(int64) && decode_integer(bytes, value);
		case ICE_TIMESTAMP:
		case ICE_TIMESTAMPTZ:
		case ICE_TIMESTAMP_NS:
		case ICE_TIMESTAMPTZ_NS:
			return decode_integer(bytes, value) &&
				   (bytes.length == sizeof(int64) ||
					ice_value_cast(value, ICE_TYPE(ICE_DATE), type));
		case ICE_FLOAT:
		case ICE_DOUBLE:
			return decode_real(type, bytes, value);
		case ICE_DECIMAL:
			return int128_from_big_endian(bytes, &value->integer);
		case ICE_UUID:
			value->bytes = bytes;
			return bytes.length == UUID_LENGTH;
		case ICE_STRING:
		case ICE_FIXED:
		case ICE_BINARY:
			value->bytes = bytes;
			return true;
		default:
			return false;
	}
}

/*
 * Besides the specification's promotions, this allows for files that lack an annotation (a date
 * as a plain int, a string as plain binary), and for narrowing that is checked value by value.
 */
bool
ice_type_reads_as(IceType stored, IceType wanted)
{
	if (stored.kind == ICE_UNKNOWN)
		return true;
	switch (wanted.kind)
	{
		case ICE_INT:
		case ICE_LONG:
			return stored.kind == ICE_INT || stored.kind == ICE_LONG ||
				   (stored.kind == ICE_DATE && wanted.kind == ICE_INT) ||
				   (stored.kind == ICE_DECIMAL && stored.scale == 0);
		case ICE_DOUBLE:
			return ice_type_is_floating(stored);
		case ICE_DECIMAL:
			return (stored.kind == ICE_DECIMAL && stored.scale <= wanted.scale) ||
				   ((stored.kind == ICE_INT || stored.kind == ICE_LONG) && wanted.scale == 0);
		case ICE_DATE:
			return stored.kind == ICE_DATE || stored.kind == ICE_INT;
		case ICE_TIME:
			return stored.kind == ICE_TIME || stored.kind == ICE_LONG;
		case ICE_TIMESTAMP:
		case ICE_TIMESTAMP_NS:
			return ice_type_is_timestamp(stored) || stored.kind == ICE_LONG ||
				   stored.kind == ICE_DATE;
		case ICE_TIMESTAMPTZ:
		case ICE_TIMESTAMPTZ_NS:
			return ice_type_is_timestamp(stored) || stored.kind == ICE_LONG;
		case ICE_STRING:
		case ICE_UUID:
		case ICE_FIXED:
		case ICE_BINARY:
		case ICE_GEOMETRY:
		case ICE_GEOGRAPHY:
			return ice_type_layout(stored) == LAYOUT_BYTES && stored.kind != ICE_VARIANT;
		default:
			return stored.kind == wanted.kind;
	}
}

static bool
cast_decimal(int128 *value, int stored_scale, IceType wanted)
{
	int shift = wanted.scale - stored_scale;
	int128 limit = power_of_ten(wanted.precision - shift);

	if (*value >= limit || *value <= -limit)
		return false;
	*value *= power_of_ten(shift);
	return true;
}

static int128
cast_timestamp(int64 value, IceType stored, IceType wanted)
{
	int128 nanos = ice_type_is_nanosecond(wanted) ? ICE_NANOS_PER_MICRO : 1;

	if (stored.kind == ICE_DATE)
		return value * nanos * ICE_MICROS_PER_DAY;
	if (stored.kind == ICE_LONG || ice_type_is_nanosecond(stored) == ice_type_is_nanosecond(wanted))
		return value;
	return nanos > 1 ? value * nanos : floor_divide(value, ICE_NANOS_PER_MICRO);
}

bool
ice_value_cast(IceValue *value, IceType stored, IceType wanted)
{
	if (value->is_null)
		return true;
	if (wanted.kind == ICE_DECIMAL)
		return cast_decimal(&value->integer, stored.kind == ICE_DECIMAL ? stored.scale : 0, wanted);
	if (wanted.kind == ICE_UUID)
		return value->bytes.length == UUID_LENGTH;
	if (ice_type_is_timestamp(wanted))
		value->integer = cast_timestamp((int64) value->integer, stored, wanted);
	if (ice_type_layout(wanted) == LAYOUT_INT32)
		return value->integer == (int32) value->integer;
	if (ice_type_layout(wanted) == LAYOUT_INT64)
		return value->integer == (int64) value->integer;
	return true;
}
