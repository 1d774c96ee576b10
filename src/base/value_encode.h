/*
 * value_encode.h
 *		Single values in the specification's binary form.
 */
#ifndef ICE_VALUE_ENCODE_H
#define ICE_VALUE_ENCODE_H

#include "base/value.h"

/* The inverse of ice_value_decode(), for a value that is not null.  The result is palloc'd. */
extern Bytes ice_value_encode(IceType type, const IceValue *value);

/* The fewest bytes that hold an integer in two's complement, and any decimal of a precision. */
extern int int128_byte_length(int128 value);
extern int decimal_byte_length(int precision);

/* Writes the low `length` bytes of an integer, the most significant first. */
extern void int128_to_big_endian(int128 value, uint8 *into, int length);

#endif
