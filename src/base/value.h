/*
 * value.h
 *		Single values of Iceberg's primitive types.
 */
#ifndef ICE_VALUE_H
#define ICE_VALUE_H

#include "base/bytes.h"
#include "base/type.h"

#define ICE_MICROS_PER_DAY INT64CONST(86400000000)
#define ICE_NANOS_PER_MICRO 1000

/* The type is kept beside the value.  Every width of a kind of number shares one member. */
typedef struct IceValue
{
	bool is_null;
	union
	{
		int128 integer; /* boolean, int, long, unscaled decimal, dates and times */
		double real;	/* float, double */
		Bytes bytes;	/* types with LAYOUT_BYTES */
	};
} IceValue;

#define ICE_NULL ((IceValue){.is_null = true})
#define ICE_INTEGER(x) ((IceValue){.integer = (x)})
#define ICE_REAL(x) ((IceValue){.real = (x)})
#define ICE_BYTES(x) ((IceValue){.bytes = (x)})

/* Division that rounds down; the divisor is positive. */
static inline int64
floor_divide(int64 dividend, int64 divisor)
{
	return dividend / divisor - (dividend % divisor < 0);
}

/* 10 to the power of 0 to 38. */
extern int128 power_of_ten(int exponent);

/* PostgreSQL's order of floats: NaN equals itself and is above every number; -0 equals 0. */
static inline int
real_compare(double a, double b)
{
	if (unlikely(a != a || b != b))
		return (a != a) - (b != b);
	return (a > b) - (a < b);
}

/* Orders two values that are not null: floats as above, bytes bytewise. */
extern int ice_value_compare(IceType type, const IceValue *a, const IceValue *b);

/* A copy that owns its bytes. */
extern IceValue ice_value_copy(IceType type, IceValue value);

/* A big-endian two's-complement integer.  False if it is empty or does not fit. */
extern bool int128_from_big_endian(Bytes bytes, int128 *result);

/*
 * Decodes the specification's binary single-value form, as in bounds, also when it was written
 * before the type was promoted.  The result may point into `bytes`.  False if the length fits
 * no such form, or the type has no ordered bounds (variant, geometry, nested types).
 */
extern bool ice_value_decode(IceType type, Bytes bytes, IceValue *value);

/* Whether data stored as one primitive type can be read as another. */
extern bool ice_type_reads_as(IceType stored, IceType wanted);

/* Converts between two such types.  False if the value does not fit. */
extern bool ice_value_cast(IceValue *value, IceType stored, IceType wanted);

#endif
