/*
 * write_statistics.c
 *		Finding, merging and storing the bounds of a column's values.
 */
#include "postgres.h"

#include <math.h>

#include "format/bounds.h"
#include "format/parquet/write_statistics.h"

#define MAX_BOUND_LENGTH 64

bool
leaf_has_bounds(const WriteLeaf *leaf)
{
	IceKind kind = leaf->field->type.kind;

	return kind != ICE_UNKNOWN && kind != ICE_VARIANT && kind != ICE_GEOMETRY &&
		   kind != ICE_GEOGRAPHY;
}

static inline bool
real_is_below(double a, double b)
{
	return a < b || (a == b && signbit(a) && !signbit(b));
}

static inline bool
bytes_are_below(Bytes a, Bytes b)
{
	if (a.length > 0 && b.length > 0 && a.data[0] != b.data[0])
		return a.data[0] < b.data[0];
	return bytes_compare(a, b) < 0;
}

static bool
is_below(IceType type, const IceValue *a, const IceValue *b)
{
	return ice_type_is_floating(type) ? real_is_below(a->real, b->real)
									  : ice_value_compare(type, a, b) < 0;
}

static pg_attribute_always_inline ValueStatistics
bound_integers(const void *values, size_t count, size_t width)
{
	int64 lower = PG_INT64_MAX;
	int64 upper = PG_INT64_MIN;

	for (size_t i = 0; i < count; i++)
	{
		int64 value = width == sizeof(int64)   ? ((const int64 *) values)[i]
					  : width == sizeof(int32) ? ((const int32 *) values)[i]
											   : ((const uint8 *) values)[i];

		lower = Min(lower, value);
		upper = Max(upper, value);
	}
	return (ValueStatistics){
		.has_bounds = true, .lower = ICE_INTEGER(lower), .upper = ICE_INTEGER(upper)};
}

static ValueStatistics
bound_reals(const void *values, int64 count, bool are_narrow)
{
	double lower = INFINITY;
	double upper = -INFINITY;
	int64 nans = 0;

	for (int64 i = 0; i < count; i++)
	{
		double value = are_narrow ? ((const float *) values)[i] : ((const double *) values)[i];

		nans += isnan(value) != 0;
		if (real_is_below(value, lower))
			lower = value;
		if (real_is_below(upper, value))
			upper = value;
	}
	return (ValueStatistics){.nans = nans,
							 .has_bounds = nans < count,
							 .lower = ICE_REAL(lower),
							 .upper = ICE_REAL(upper)};
}

static ValueStatistics
bound_wide_decimals(const WriteLeaf *leaf, ByteReader plain)
{
	int128 upper = -power_of_ten(ICE_MAX_DECIMAL_PRECISION);
	int128 lower = -upper;

	while (byte_reader_left(&plain) > 0)
	{
		int128 value = 0;

		int128_from_big_endian(plain_next(leaf, &plain), &value);
		lower = Min(lower, value);
		upper = Max(upper, value);
	}
	return (ValueStatistics){
		.has_bounds = true, .lower = ICE_INTEGER(lower), .upper = ICE_INTEGER(upper)};
}

static ValueStatistics
bound_bytes(const WriteLeaf *leaf, ByteReader plain)
{
	Bytes lower = plain_next(leaf, &plain);
	Bytes upper = lower;

	while (byte_reader_left(&plain) > 0)
	{
		Bytes value = plain_next(leaf, &plain);

		if (bytes_are_below(value, lower))
			lower = value;
		else if (bytes_are_below(upper, value))
			upper = value;
	}
	return (ValueStatistics){
		.has_bounds = true, .lower = ICE_BYTES(lower), .upper = ICE_BYTES(upper)};
}

ValueStatistics
statistics_of_plain(const WriteLeaf *leaf, Bytes plain)
{
	if (plain.length == 0 || !leaf_has_bounds(leaf))
		return (ValueStatistics){0};
	switch (leaf->physical)
	{
		case PHYSICAL_BOOLEAN:
			return bound_integers(plain.data, plain.length, 1);
		case PHYSICAL_INT32:
			return bound_integers(plain.data, plain.length / sizeof(int32), sizeof(int32));
		case PHYSICAL_INT64:
			return bound_integers(plain.data, plain.length / sizeof(int64), sizeof(int64));
		case PHYSICAL_FLOAT:
		case PHYSICAL_DOUBLE:
			return bound_reals(plain.data, (int64) plain.length / leaf->width,
							   leaf->physical == PHYSICAL_FLOAT);
		default:
			if (leaf->field->type.kind == ICE_DECIMAL)
				return bound_wide_decimals(leaf, byte_reader(plain, "page"));
			return bound_bytes(leaf, byte_reader(plain, "page"));
	}
}

static void
replace_bound(IceType type, IceValue *bound, IceValue value, bool is_set)
{
	if (is_set && ice_type_layout(type) == LAYOUT_BYTES)
		pfree((void *) bound->bytes.data);
	*bound = ice_value_copy(type, value);
}

void
statistics_add(const WriteLeaf *leaf, ValueStatistics *total, const ValueStatistics *part)
{
	IceType type = leaf->field->type;

	total->values += part->values;
	total->nulls += part->nulls;
	total->nans += part->nans;
	if (!part->has_bounds)
		return;
	if (!total->has_bounds || is_below(type, &part->lower, &total->lower))
		replace_bound(type, &total->lower, part->lower, total->has_bounds);
	if (!total->has_bounds || is_below(type, &total->upper, &part->upper))
		replace_bound(type, &total->upper, part->upper, total->has_bounds);
	total->has_bounds = true;
}

/* Parquet wants a bound of zero to admit both zeros. */
static Bytes
store_bound(const WriteLeaf *leaf, IceValue bound, double zero)
{
	IceType type = leaf->field->type;
	uint8 stored[sizeof(int128)];

	if (ice_type_layout(type) == LAYOUT_BYTES)
		return bytes_copy(bound.bytes);
	if (ice_type_is_floating(type))
	{
		double wide = bound.real == 0 ? zero : bound.real;
		float narrow = (float) wide;

		return bytes_copy(
			bytes_make(type.kind == ICE_FLOAT ? (void *) &narrow : (void *) &wide, leaf->width));
	}
	if (leaf->physical != PHYSICAL_FIXED)
		return bytes_copy(bytes_make(&bound.integer, leaf->width));
	int128_to_big_endian(bound.integer, stored, leaf->width);
	return bytes_copy(bytes_make(stored, leaf->width));
}

void
statistics_store_bounds(const WriteLeaf *leaf, const ValueStatistics *statistics, Bytes *lower,
						Bytes *upper)
{
	IceType type = leaf->field->type;
	IceValue shortened = bound_shorten_upper(type, statistics->upper, MAX_BOUND_LENGTH);

	*lower =
		store_bound(leaf, bound_shorten_lower(type, statistics->lower, MAX_BOUND_LENGTH), -0.0);
	*upper = store_bound(leaf, shortened.is_null ? statistics->upper : shortened, 0.0);
}

/* Beside a NaN there are no bounds: readers for which it is the greatest number would skip it. */
void
statistics_put(ThriftOut *parent, int id, const WriteLeaf *leaf, const ValueStatistics *statistics)
{
	ThriftOut out = thrift_begin_field(parent, id);

	thrift_put_int64(&out, 3, statistics->nulls);
	if (statistics->has_bounds && statistics->nans == 0)
	{
		bool is_bytes = ice_type_layout(leaf->field->type) == LAYOUT_BYTES;
		Bytes lower;
		Bytes upper;

		statistics_store_bounds(leaf, statistics, &lower, &upper);
		thrift_put_binary(&out, 5, upper);
		thrift_put_binary(&out, 6, lower);
		thrift_put_bool(&out, 7, !is_bytes || bytes_equal(upper, statistics->upper.bytes));
		thrift_put_bool(&out, 8, !is_bytes || bytes_equal(lower, statistics->lower.bytes));
	}
	if (ice_type_is_floating(leaf->field->type))
		thrift_put_int64(&out, 9, statistics->nans);
	thrift_end(&out);
}
