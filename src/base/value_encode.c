/*
 * value_encode.c
 *		Single values in the specification's binary form.
 */
#include "postgres.h"

#include "base/value_encode.h"

int
int128_byte_length(int128 value)
{
	int length = 1;

	for (; value < PG_INT8_MIN || value > PG_INT8_MAX; value >>= 8)
		length++;
	return length;
}

int
decimal_byte_length(int precision)
{
	return int128_byte_length(power_of_ten(precision) - 1);
}

void
int128_to_big_endian(int128 value, uint8 *into, int length)
{
	for (int i = length - 1; i >= 0; i--, value >>= 8)
		into[i] = (uint8) value;
}

Bytes
ice_value_encode(IceType type, const IceValue *value)
{
	if (type.kind == ICE_DECIMAL)
	{
		int length = int128_byte_length(value->integer);
		uint8 *digits = palloc(length);

		int128_to_big_endian(value->integer, digits, length);
		return bytes_make(digits, length);
	}
	if (type.kind == ICE_FLOAT)
		return bytes_copy(bytes_make(&(float){(float) value->real}, sizeof(float)));
	if (type.kind == ICE_DOUBLE)
		return bytes_copy(bytes_make(&value->real, sizeof(double)));
	if (ice_type_layout(type) == LAYOUT_BYTES)
		return bytes_copy(value->bytes);
	return bytes_copy(bytes_make(&value->integer, ice_type_width(type)));
}
