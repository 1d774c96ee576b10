/*
 * write_rle.c
 *		Parquet's hybrid of runs and bit-packing.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "format/parquet/bit_unpack.h"
#include "format/parquet/write_rle.h"

/* A run must save more than its own header and the one that resumes the packing. */
#define MIN_RUN_BITS 32

/* Values of one or four bytes each. */
typedef struct Numbers
{
	const void *data;
	bool are_bytes;
} Numbers;

static pg_attribute_always_inline uint32
number_at(Numbers numbers, int index)
{
	return numbers.are_bytes ? ((const uint8 *) numbers.data)[index]
							 : ((const uint32 *) numbers.data)[index];
}

static pg_attribute_always_inline uint64
join_four(Numbers numbers, int first, int width)
{
	uint64 low = number_at(numbers, first) | (uint64) number_at(numbers, first + 1) << width;
	uint64 high = number_at(numbers, first + 2) | (uint64) number_at(numbers, first + 3) << width;

	return low | high << 2 * width;
}

/* Fills up the last group with zeros. */
static pg_attribute_always_inline void
pack(StringInfo out, Numbers numbers, int first, int end, int width)
{
	size_t length = (size_t) (end - first + UNPACK_GROUP - 1) / UNPACK_GROUP * width;
	uint8 *into = append_space(out, length + sizeof(uint64));
	const uint8 *limit = into + length;
	uint64 pending = 0;
	int bits = 0;

	/* Eight narrow values fill one word, and four wider ones do with the bits left from before. */
	for (; width <= 8 && first + UNPACK_GROUP <= end; first += UNPACK_GROUP, into += width)
	{
		uint64 word = join_four(numbers, first, width) | join_four(numbers, first + 4, width)
															 << 4 * width;

		memcpy(into, &word, sizeof(word));
	}
	for (int i = first, step; i < end; i += step)
	{
		step = width <= 14 && i + 4 <= end ? 4 : 1;
		pending |= (step == 4 ? join_four(numbers, i, width) : number_at(numbers, i)) << bits;
		bits += step * width;
		memcpy(into, &pending, sizeof(pending));
		into += bits / 8;
		pending >>= bits & ~7;
		bits %= 8;
	}
	into += bits > 0;
	memset(into, 0, limit - into);
	out->len -= sizeof(uint64);
}

static pg_attribute_always_inline void
append_packed(StringInfo out, Numbers numbers, int first, int end, int width)
{
	if (first == end)
		return;
	append_varint(out, (uint64) (end - first + UNPACK_GROUP - 1) / UNPACK_GROUP << 1 | 1);
	pack(out, numbers, first, end, width);
}

/* Runs are looked for only where a packed group would begin. */
static pg_attribute_always_inline void
append_hybrid(StringInfo out, Numbers numbers, int count, int width)
{
	int shortest_run = Max(MIN_RUN_BITS / width, UNPACK_GROUP);
	int done = 0;

	for (int at = 0; at + shortest_run <= count;)
	{
		uint32 value = number_at(numbers, at);
		uint32 differences = 0;
		int end = at + UNPACK_GROUP;

		for (int i = 1; i < UNPACK_GROUP; i++)
			differences |= number_at(numbers, at + i) ^ value;
		while (differences == 0 && end < count && number_at(numbers, end) == value)
			end++;
		if (differences != 0 || end - at < shortest_run)
		{
			at += UNPACK_GROUP;
			continue;
		}
		append_packed(out, numbers, done, at, width);
		append_varint(out, (uint64) (end - at) << 1);
		append_uint(out, value, (width + 7) / 8);
		at = done = end;
	}
	append_packed(out, numbers, done, count, width);
}

static int
width_for(uint32 highest)
{
	return pg_leftmost_one_pos32(highest | 1) + 1;
}

void
rle_append_levels(StringInfo out, Bytes levels, int highest)
{
	int start = out->len;
	uint32 length = 0;

	append_space(out, sizeof(length));
	append_hybrid(out, (Numbers){levels.data, true}, (int) levels.length, width_for(highest));
	length = out->len - start - sizeof(length);
	memcpy(out->data + start, &length, sizeof(length));
}

void
rle_append_codes(StringInfo out, const uint32 *codes, int count, uint32 highest)
{
	append_uint(out, width_for(highest), 1);
	append_hybrid(out, (Numbers){codes, false}, count, width_for(highest));
}

void
bits_append_booleans(StringInfo out, Bytes booleans)
{
	pack(out, (Numbers){booleans.data, true}, 0, (int) booleans.length, 1);
}
