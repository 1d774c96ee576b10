/*
 * bit_unpack.c
 *		The kernels that unpack bits.
 */
#include "postgres.h"

#if defined(__x86_64__) && defined(__GNUC__)
#define HAVE_AVX2_KERNEL
#include <immintrin.h>
#endif

#include "base/fast_paths.h"
#include "format/parquet/bit_unpack.h"

static uint32
unpack_singly(const uint8 *packed, int width, uint64 index, int count, uint32 *into)
{
	uint32 highest = 0;

	for (int i = 0; i < count; i++)
	{
		uint32 value = bits_get(packed, width, index + i);

		into[i] = value;
		highest = Max(highest, value);
	}
	return highest;
}

#ifdef HAVE_AVX2_KERNEL

/* A value of this width lies within four bytes, at whichever bit it begins. */
#define AVX2_MAX_WIDTH 25

/*
 * Each half of a register is loaded with the bytes of four values.  A shuffle moves the four bytes
 * around each value into its lane, and a shift and a mask leave the value.
 */
__attribute__((target("avx2"))) static uint32
unpack_groups_avx2(const uint8 *packed, int width, int groups, uint32 *into)
{
	const int half = width / 2;
	const __m256i bits = _mm256_sub_epi32(
		_mm256_mullo_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), _mm256_set1_epi32(width)),
		_mm256_set_m128i(_mm_set1_epi32(half * 8), _mm_setzero_si128()));
	const __m256i shuffle = _mm256_add_epi32(
		_mm256_mullo_epi32(_mm256_srli_epi32(bits, 3), _mm256_set1_epi32(0x01010101)),
		_mm256_set1_epi32(0x03020100));
	const __m256i shifts = _mm256_and_si256(bits, _mm256_set1_epi32(7));
	const __m256i mask = _mm256_set1_epi32((1 << width) - 1);
	__m256i highest = _mm256_setzero_si256();
	__m128i folded;

	for (int group = 0; group < groups; group++, packed += width, into += UNPACK_GROUP)
	{
		__m256i values =
			_mm256_loadu2_m128i((const __m128i *) (packed + half), (const __m128i *) packed);

		values = _mm256_srlv_epi32(_mm256_shuffle_epi8(values, shuffle), shifts);
		values = _mm256_and_si256(values, mask);
		highest = _mm256_max_epu32(highest, values);
		_mm256_storeu_si256((__m256i *) into, values);
	}
	folded = _mm_max_epu32(_mm256_castsi256_si128(highest), _mm256_extracti128_si256(highest, 1));
	folded = _mm_max_epu32(folded, _mm_srli_si128(folded, 8));
	folded = _mm_max_epu32(folded, _mm_srli_si128(folded, 4));
	return _mm_cvtsi128_si32(folded);
}

#endif

static uint32
unpack_groups(const uint8 *packed, int width, int groups, uint32 *into)
{
#ifdef HAVE_AVX2_KERNEL
	if (width <= AVX2_MAX_WIDTH && fast_paths.simd && __builtin_cpu_supports("avx2"))
		return unpack_groups_avx2(packed, width, groups, into);
#endif
	return unpack_singly(packed, width, 0, groups * UNPACK_GROUP, into);
}

/* How many of `count` values from `index` on come before a group begins. */
static inline int
count_before_group(uint64 index, int count)
{
	int head = (int) ((0 - index) % UNPACK_GROUP);

	return Min(head, count);
}

uint32
bit_unpack_32(const uint8 *packed, int width, uint64 index, int count, uint32 *into)
{
	int head = count_before_group(index, count);
	int groups = (count - head) / UNPACK_GROUP;
	int done = head + groups * UNPACK_GROUP;
	uint32 of_head = unpack_singly(packed, width, index, head, into);
	uint32 of_groups =
		unpack_groups(packed + (index + head) / UNPACK_GROUP * width, width, groups, into + head);
	uint32 of_tail = unpack_singly(packed, width, index + done, count - done, into + done);

	return Max(of_groups, Max(of_head, of_tail));
}

/* Turns each of a byte's bits into a byte of 0 or 1. */
static inline uint64
spread_bits(uint8 byte)
{
	const uint64 ones = UINT64CONST(0x0101010101010101);
	uint64 isolated = (byte * ones) & UINT64CONST(0x8040201008040201);

	return ((isolated + 0x7f * ones) >> 7) & ones;
}

uint8
bit_unpack_8(const uint8 *packed, int width, uint64 index, int count, uint8 *into)
{
	uint8 highest = 0;
	int i = 0;

	for (; width == 1 && i + UNPACK_GROUP <= count; i += UNPACK_GROUP)
	{
		uint64 bytes = spread_bits((uint8) bits_load(packed, index + i));

		memcpy(into + i, &bytes, sizeof(bytes));
		highest |= bytes != 0;
	}
	for (; i < count; i++)
	{
		uint8 value = bits_get(packed, width, index + i);

		into[i] = value;
		highest = Max(highest, value);
	}
	return highest;
}
