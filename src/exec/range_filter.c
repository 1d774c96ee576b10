/*
 * range_filter.c
 *		Comparing numbers, with AVX2 where a whole batch is still selected.
 */
#include "postgres.h"

#include <math.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "base/fast_paths.h"
#include "exec/range_filter.h"

/* In PostgreSQL's order: both zeros are equal, and NaN is above infinity. */
static inline int64
real_rank(double value)
{
	int64 bits;

	memcpy(&bits, &value, sizeof(bits));
	if (isnan(value))
		return PG_INT64_MAX;
	return bits < 0 ? PG_INT64_MIN - bits : bits;
}

bool
value_range_of_leaf(const Predicate *leaf, ValueRange *range)
{
	IceLayout layout = ice_type_layout(leaf->type);
	int128 low = PG_INT64_MIN;
	int128 high = PG_INT64_MAX;
	int128 value;

	if (leaf->op < PRED_LT || leaf->op > PRED_IN || leaf->value_count != 1)
		return false;
	if (ice_type_is_floating(leaf->type))
		value = real_rank(leaf->values->real);
	else if (layout == LAYOUT_INT32 || layout == LAYOUT_INT64)
		value = leaf->values->integer;
	else
		return false;
	if (leaf->op != PRED_LT && leaf->op != PRED_LE)
		low = value + (leaf->op == PRED_GT);
	if (leaf->op != PRED_GT && leaf->op != PRED_GE)
		high = value - (leaf->op == PRED_LT);
	*range = low <= high ? (ValueRange){(int64) low, (int64) high} : (ValueRange){1, 0};
	return true;
}

static pg_attribute_always_inline int64
rank_at(const void *values, IceLayout layout, uint32 slot)
{
	switch (layout)
	{
		case LAYOUT_INT32:
			return ((const int32 *) values)[slot];
		case LAYOUT_FLOAT:
			return real_rank(((const float *) values)[slot]);
		case LAYOUT_DOUBLE:
			return real_rank(((const double *) values)[slot]);
		default:
			return ((const int64 *) values)[slot];
	}
}

/* Goes on at rows->rows[done], after `kept` rows.  Inlined for each layout. */
static pg_attribute_always_inline void
keep_portably(ValueRange range, const Vector *vector, IceLayout layout, Selection *rows, int done,
			  size_t kept)
{
	const void *values = vector->values;
	const uint32 *codes = vector->codes;
	uint64 span = (uint64) range.high - (uint64) range.low;
	int count = rows->count;

	for (int i = done; i < count; i++)
	{
		uint16 row = rows->rows[i];

		rows->rows[kept] = row;
		kept +=
			(uint64) rank_at(values, layout, codes != NULL ? codes[row] : row) - range.low <= span;
	}
	rows->count = (int) kept;
}

#ifdef __x86_64__

#define STEP 8

/* For each mask of 8 bits, the numbers of the bits that are set. */
static uint16 set_bits[1 << STEP][STEP];

static void
set_bits_fill(void)
{
	for (int mask = 0; mask < lengthof(set_bits); mask++)
	{
		int count = 0;

		for (int bit = 0; bit < STEP; bit++)
		{
			if (mask >> bit & 1)
				set_bits[mask][count++] = (uint16) bit;
		}
	}
}

__attribute__((target("avx2"))) static inline int
outside_32(const Vector *vector, int row, __m256i low, __m256i high)
{
	const int *values = vector->values;
	__m256i eight = vector->codes != NULL
						? _mm256_i32gather_epi32(
							  values, _mm256_loadu_si256((const void *) &vector->codes[row]), 4)
						: _mm256_loadu_si256((const void *) &values[row]);

	return _mm256_movemask_ps(_mm256_castsi256_ps(
		_mm256_or_si256(_mm256_cmpgt_epi32(low, eight), _mm256_cmpgt_epi32(eight, high))));
}

__attribute__((target("avx2"))) static inline int
outside_64(const Vector *vector, int row, __m256i low, __m256i high)
{
	const long long *values = vector->values;
	__m256i four =
		vector->codes != NULL
			? _mm256_i32gather_epi64(values, _mm_loadu_si128((const void *) &vector->codes[row]), 8)
			: _mm256_loadu_si256((const void *) &values[row]);

	return _mm256_movemask_pd(_mm256_castsi256_pd(
		_mm256_or_si256(_mm256_cmpgt_epi64(low, four), _mm256_cmpgt_epi64(four, high))));
}

/* Judges the first `count` rows, a multiple of STEP, and returns how many it kept. */
__attribute__((target("avx2,popcnt"))) static size_t
keep_with_avx2(ValueRange range, const Vector *vector, bool is_wide, int count, uint16 *rows)
{
	__m256i low = is_wide ? _mm256_set1_epi64x(range.low) : _mm256_set1_epi32((int32) range.low);
	__m256i high = is_wide ? _mm256_set1_epi64x(range.high) : _mm256_set1_epi32((int32) range.high);
	size_t kept = 0;

	if (unlikely(set_bits[2][0] == 0))
		set_bits_fill();
	for (int row = 0; row < count; row += STEP)
	{
		int outside = is_wide ? outside_64(vector, row, low, high) |
									outside_64(vector, row + STEP / 2, low, high) << STEP / 2
							  : outside_32(vector, row, low, high);
		int inside = ~outside & ((1 << STEP) - 1);

		_mm_storeu_si128((void *) &rows[kept],
						 _mm_add_epi16(_mm_loadu_si128((const void *) set_bits[inside]),
									   _mm_set1_epi16((int16) row)));
		kept += __builtin_popcount(inside);
	}
	return kept;
}

#endif

static pg_attribute_always_inline void
keep_integers(ValueRange range, const Vector *vector, IceLayout layout, Selection *rows)
{
	int done = 0;
	size_t kept = 0;

#ifdef __x86_64__
	if (rows->count == vector->count && fast_paths.simd && __builtin_cpu_supports("avx2"))
	{
		done = rows->count / STEP * STEP;
		kept = keep_with_avx2(range, vector, layout == LAYOUT_INT64, done, rows->rows);
	}
#endif
	keep_portably(range, vector, layout, rows, done, kept);
}

void
keep_in_range(ValueRange range, const Vector *vector, Selection *rows)
{
	IceLayout layout = ice_type_layout(vector->type);

	if (layout == LAYOUT_INT32)
		range = (ValueRange){Max(range.low, PG_INT32_MIN), Min(range.high, PG_INT32_MAX)};
	if (range.low > range.high)
		rows->count = 0;
	else if (layout == LAYOUT_INT32)
		keep_integers(range, vector, LAYOUT_INT32, rows);
	else if (layout == LAYOUT_INT64)
		keep_integers(range, vector, LAYOUT_INT64, rows);
	else if (layout == LAYOUT_FLOAT)
		keep_portably(range, vector, LAYOUT_FLOAT, rows, 0, 0);
	else
		keep_portably(range, vector, LAYOUT_DOUBLE, rows, 0, 0);
}

void
keep_by_order(const Vector *left, const Vector *right, int orders, Selection *rows)
{
	int count = rows->count;
	size_t kept = 0;

	for (int i = 0; i < count; i++)
	{
		uint16 row = rows->rows[i];
		int128 a = vector_integer(left, row);
		int128 b = vector_integer(right, row);

		rows->rows[kept] = row;
		kept += orders >> ((a >= b) + (a > b)) & 1;
	}
	rows->count = (int) kept;
}
