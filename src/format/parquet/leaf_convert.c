/*
 * leaf_convert.c
 *		Converting arrays of Parquet's stored values.
 *
 * Each conversion is a function of one value, which is inlined into the loops of convert_each().
 */
#include "postgres.h"

#include <math.h>

#include "common/int.h"
#include "port/pg_bswap.h"

#include "format/parquet/leaf_type.h"

#define MICROS_PER_MILLI 1000
#define JULIAN_DAY_OF_1970 INT64CONST(2440588)

typedef struct ConvertJob
{
	const uint8 *stored;
	size_t width;
	void *into;
	int count;
	const uint16 *rows;
	int first;
} ConvertJob;

/* Sets into[i] from the `width` bytes at `from`.  False if they are out of range. */
typedef bool (*ConvertOne)(const uint8 *from, size_t width, void *into, size_t i);

static pg_attribute_always_inline bool
convert_each(ConvertJob job, ConvertOne convert)
{
	bool in_range = true;

	if (job.rows == NULL)
	{
		for (size_t i = 0; i < (size_t) job.count; i++)
			in_range &= convert(job.stored + i * job.width, job.width, job.into, i);
		return in_range;
	}
	for (int n = 0; n < job.count; n++)
	{
		size_t i = job.rows[n] - job.first;

		in_range &= convert(job.stored + i * job.width, job.width, job.into, i);
	}
	return in_range;
}

static inline int32
load_int32(const uint8 *from)
{
	int32 value;

	memcpy(&value, from, sizeof(value));
	return value;
}

static inline int64
load_int64(const uint8 *from)
{
	int64 value;

	memcpy(&value, from, sizeof(value));
	return value;
}

static inline int64
load_signed(const uint8 *from, size_t width)
{
	return width == sizeof(int32) ? load_int32(from) : load_int64(from);
}

static inline bool
copy_value(const uint8 *from, size_t width, void *into, size_t i)
{
	memcpy((uint8 *) into + i * width, from, width);
	return true;
}

static inline bool
int32_to_int64(const uint8 *from, size_t width, void *into, size_t i)
{
	((int64 *) into)[i] = load_int32(from);
	return true;
}

static inline bool
signed_to_int128(const uint8 *from, size_t width, void *into, size_t i)
{
	((int128 *) into)[i] = load_signed(from, width);
	return true;
}

static inline bool
uint32_to_int64(const uint8 *from, size_t width, void *into, size_t i)
{
	((int64 *) into)[i] = (uint32) load_int32(from);
	return true;
}

static inline bool
uint64_to_int128(const uint8 *from, size_t width, void *into, size_t i)
{
	((int128 *) into)[i] = (uint64) load_int64(from);
	return true;
}

static inline bool
millis_to_micros(const uint8 *from, size_t width, void *into, size_t i)
{
	return !pg_mul_s64_overflow(load_signed(from, width), MICROS_PER_MILLI, (int64 *) into + i);
}

static inline bool
nanos_to_micros(const uint8 *from, size_t width, void *into, size_t i)
{
	((int64 *) into)[i] = floor_divide(load_int64(from), ICE_NANOS_PER_MICRO);
	return true;
}

/*
 * An INT96 is nanoseconds of the day, then a Julian day.  Spark counts microseconds from Julian day
 * 0 in 64 bits, which wrap around for its last years; wrapping back gives what it was given.
 */
static inline bool
int96_to_micros(const uint8 *from, size_t width, void *into, size_t i)
{
	int128 julian = (int128) load_int32(from + sizeof(int64)) * ICE_MICROS_PER_DAY +
					floor_divide(load_int64(from), ICE_NANOS_PER_MICRO);
	int128 micros = julian - (int128) JULIAN_DAY_OF_1970 * ICE_MICROS_PER_DAY;

	((int64 *) into)[i] = (int64) micros;
	return julian >= PG_INT64_MIN && micros <= PG_INT64_MAX;
}

static inline bool
int96_to_nanos(const uint8 *from, size_t width, void *into, size_t i)
{
	int128 days = load_int32(from + sizeof(int64)) - JULIAN_DAY_OF_1970;
	int128 nanos = days * ICE_MICROS_PER_DAY * ICE_NANOS_PER_MICRO + load_int64(from);

	((int64 *) into)[i] = (int64) nanos;
	return nanos == (int64) nanos;
}

/* A sign, 5 bits of exponent and 10 of fraction. */
static inline bool
float16_to_float(const uint8 *from, size_t width, void *into, size_t i)
{
	int exponent = (from[1] >> 2) & 0x1f;
	int fraction = (from[1] & 3) << 8 | from[0];
	float magnitude;

	if (exponent == 0x1f)
		magnitude = fraction == 0 ? INFINITY : NAN;
	else if (exponent == 0)
		magnitude = ldexpf((float) fraction, -24);
	else
		magnitude = ldexpf((float) (fraction + 0x400), exponent - 25);
	((float *) into)[i] = from[1] & 0x80 ? -magnitude : magnitude;
	return true;
}

static inline bool
fixed_to_bytes(const uint8 *from, size_t width, void *into, size_t i)
{
	((Bytes *) into)[i] = bytes_make(from, width);
	return true;
}

/* A big-endian integer of 1 to 8 bytes.  Two loads that overlap cover the usual widths. */
static inline int64
load_big_endian(const uint8 *from, size_t width)
{
	uint64 high = 0;

	if (width >= sizeof(int32))
		high = (uint64) pg_bswap32(load_int32(from)) << 32 |
			   (uint64) pg_bswap32(load_int32(from + width - sizeof(int32))) << (64 - 8 * width);
	else
		for (size_t n = 0; n < width; n++)
			high |= (uint64) from[n] << (56 - 8 * n);
	return (int64) high >> (64 - 8 * width);
}

static inline bool
decimal_load(const uint8 *from, size_t width, int128 *value)
{
	if (width == 0 || width > sizeof(int128))
		return int128_from_big_endian(bytes_make(from, width), value);
	if (width <= sizeof(int64))
		*value = load_big_endian(from, width);
	else
		*value = (int128) ((uint128) load_big_endian(from, width - sizeof(int64)) << 64 |
						   pg_bswap64(load_int64(from + width - sizeof(int64))));
	return true;
}

static inline bool
short_decimal_to_int64(const uint8 *from, size_t width, void *into, size_t i)
{
	((int64 *) into)[i] = load_big_endian(from, width);
	return true;
}

static inline bool
decimal_to_int128(const uint8 *from, size_t width, void *into, size_t i)
{
	return decimal_load(from, width, (int128 *) into + i);
}

static inline bool
decimal_to_int64(const uint8 *from, size_t width, void *into, size_t i)
{
	int128 value = 0;
	bool fits = decimal_load(from, width, &value);

	((int64 *) into)[i] = (int64) value;
	return fits && value == (int64) value;
}

static inline bool
binary_decimal_to_int128(const uint8 *from, size_t width, void *into, size_t i)
{
	const Bytes *bytes = (const Bytes *) from;

	return decimal_to_int128(bytes->data, bytes->length, into, i);
}

static inline bool
binary_decimal_to_int64(const uint8 *from, size_t width, void *into, size_t i)
{
	const Bytes *bytes = (const Bytes *) from;

	return decimal_to_int64(bytes->data, bytes->length, into, i);
}

bool
leaf_type_convert(const LeafType *leaf, const uint8 *stored, void *into, int count,
				  const uint16 *rows, int first)
{
	ConvertJob job = {stored, leaf->stored_width, into, count, rows, first};
	bool is_wide = ice_type_layout(leaf->type) == LAYOUT_INT128;

	switch (leaf->conversion)
	{
		case CONVERT_NONE:
			if (rows != NULL)
				return convert_each(job, copy_value);
			memcpy(into, stored, count * job.width);
			return true;
		case CONVERT_SIGNED:
			return is_wide ? convert_each(job, signed_to_int128)
						   : convert_each(job, int32_to_int64);
		case CONVERT_UNSIGNED:
			return is_wide ? convert_each(job, uint64_to_int128)
						   : convert_each(job, uint32_to_int64);
		case CONVERT_MILLIS:
			return convert_each(job, millis_to_micros);
		case CONVERT_TIME_NANOS:
			return convert_each(job, nanos_to_micros);
		case CONVERT_INT96:
			return ice_type_is_nanosecond(leaf->type) ? convert_each(job, int96_to_nanos)
													  : convert_each(job, int96_to_micros);
		case CONVERT_FLOAT16:
			return convert_each(job, float16_to_float);
		case CONVERT_FIXED_BYTES:
			return convert_each(job, fixed_to_bytes);
		case CONVERT_FIXED_DECIMAL:
			if (is_wide)
				return convert_each(job, decimal_to_int128);
			return job.width > 0 && job.width <= sizeof(int64)
					   ? convert_each(job, short_decimal_to_int64)
					   : convert_each(job, decimal_to_int64);
		case CONVERT_BINARY_DECIMAL:
			return is_wide ? convert_each(job, binary_decimal_to_int128)
						   : convert_each(job, binary_decimal_to_int64);
	}
	return false;
}
