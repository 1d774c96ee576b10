/*
 * rle.c
 *		Parquet's hybrid of repeated and bit-packed runs.
 */
#include "postgres.h"

#include "format/parquet/bit_unpack.h"
#include "format/parquet/rle.h"

void
rle_init(RleDecoder *decoder, Bytes input, int width, uint32 limit, const char *what)
{
	ice_check(width <= 32, "%s has a width of %d bits, expected at most 32", what, width);
	*decoder = (RleDecoder){.input = byte_reader(input, what), .width = width, .limit = limit};
}

static inline void
check_value(const RleDecoder *decoder, uint32 value)
{
	ice_check(value < decoder->limit, "%s holds the value %u, expected less than %u",
			  decoder->input.what, value, decoder->limit);
}

/* Some writers leave out the padding of the last group, so a run may end with the input. */
static inline void
start_packed_run(RleDecoder *decoder, uint64 groups)
{
	uint64 length = groups * decoder->width;

	decoder->left = groups * UNPACK_GROUP;
	if (length > byte_reader_left(&decoder->input))
	{
		length = byte_reader_left(&decoder->input);
		decoder->left = length * 8 / decoder->width;
	}
	decoder->packed = byte_reader_take(&decoder->input, length).data;
	decoder->index = 0;
}

void
rle_assume_packed(RleDecoder *decoder, bool highest_bit_first)
{
	start_packed_run(decoder, PG_UINT32_MAX);
	decoder->highest_bit_first = highest_bit_first;
}

static void
start_run(RleDecoder *decoder)
{
	do
	{
		uint64 header = byte_reader_varint(&decoder->input);

		ice_check(header <= PG_UINT32_MAX, "%s has a run that is too long", decoder->input.what);
		if (header & 1)
			start_packed_run(decoder, header >> 1);
		else
		{
			int bytes = (decoder->width + 7) / 8;

			decoder->left = header >> 1;
			decoder->packed = NULL;
			decoder->repeated =
				bits_get(byte_reader_take(&decoder->input, bytes).data, bytes * 8, 0);
		}
	} while (decoder->left == 0);
}

/* How many of the next `count` values, at least one, lie in the current run. */
static inline int
run_available(RleDecoder *decoder, int count)
{
	if (decoder->left == 0)
		start_run(decoder);
	return (int) Min(decoder->left, (uint64) count);
}

static inline void
run_advance(RleDecoder *decoder, int count)
{
	decoder->left -= count;
	decoder->index += count;
}

/* In groups, so that the compiler uses vector stores. */
static inline void
fill_32(uint32 *into, uint32 value, int count)
{
	for (; count >= UNPACK_GROUP; count -= UNPACK_GROUP, into += UNPACK_GROUP)
		for (int i = 0; i < UNPACK_GROUP; i++)
			into[i] = value;
	for (int i = 0; i < count; i++)
		into[i] = value;
}

void
rle_read_32(RleDecoder *decoder, int count, uint32 *into)
{
	while (count > 0)
	{
		int taken = run_available(decoder, count);
		uint32 highest = decoder->repeated;

		if (decoder->packed != NULL)
			highest = bit_unpack_32(decoder->packed, decoder->width, decoder->index, taken, into);
		else
			fill_32(into, decoder->repeated, taken);
		check_value(decoder, highest);
		run_advance(decoder, taken);
		into += taken;
		count -= taken;
	}
}

/* The deprecated BIT_PACKED encoding of levels. */
static uint8
unpack_highest_bit_first(const RleDecoder *decoder, int count, uint8 *into)
{
	uint8 highest = 0;

	for (int i = 0; i < count; i++)
	{
		uint64 bit = (decoder->index + i) * decoder->width;
		uint32 pair = decoder->packed[bit / 8] << 8 | decoder->packed[bit / 8 + 1];

		into[i] = (pair >> (16 - bit % 8 - decoder->width)) & ((1 << decoder->width) - 1);
		highest = Max(highest, into[i]);
	}
	return highest;
}

void
rle_read_8(RleDecoder *decoder, int count, uint8 *into)
{
	while (count > 0)
	{
		int taken = run_available(decoder, count);
		uint32 highest = decoder->repeated;

		if (decoder->packed == NULL)
			memset(into, (int) decoder->repeated, taken);
		else if (decoder->highest_bit_first)
			highest = unpack_highest_bit_first(decoder, taken, into);
		else
			highest = bit_unpack_8(decoder->packed, decoder->width, decoder->index, taken, into);
		check_value(decoder, highest);
		run_advance(decoder, taken);
		into += taken;
		count -= taken;
	}
}

void
rle_gather(RleDecoder *decoder, const uint16 *rows, int count, int first, uint32 *into)
{
	int end = rows[count - 1] - first + 1;
	uint32 highest = 0;
	int n = 0;

	for (int position = 0; position < end;)
	{
		int taken = run_available(decoder, end - position);
		const uint8 *packed = decoder->packed;
		uint64 base = decoder->index - position;
		int width = decoder->width;

		position += taken;
		for (; n < count && rows[n] - first < position; n++)
		{
			int i = rows[n] - first;
			uint32 value = packed != NULL ? bits_get(packed, width, base + i) : decoder->repeated;

			into[i] = value;
			highest = Max(highest, value);
		}
		run_advance(decoder, taken);
	}
	check_value(decoder, highest);
}

void
rle_skip(RleDecoder *decoder, int count)
{
	while (count > 0)
	{
		int taken = run_available(decoder, count);

		run_advance(decoder, taken);
		count -= taken;
	}
}

int
rle_skip_repeats(RleDecoder *decoder, int count, uint32 value)
{
	int skipped = 0;

	while (skipped < count)
	{
		int taken = run_available(decoder, count - skipped);

		if (decoder->packed != NULL || decoder->repeated != value)
			break;
		run_advance(decoder, taken);
		skipped += taken;
	}
	return skipped;
}
