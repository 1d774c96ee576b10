/*
 * roaring.c
 *		A checked decoder of portable 64-bit Roaring bitmaps.
 *
 * The high 32 bits of a position select a bitmap, the next 16 a container in it, and the container
 * holds the low 16 as a sorted array, a bit set or runs.  (libroaring crashes on damaged input.)
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"

#include "format/roaring.h"

typedef struct RoaringDecoder
{
	ByteReader input;
	PositionRunCallback callback;
	void *arg;
	int64 run_first; /* the latest run, held back in case the next one continues it */
	int64 run_end;
	int64 cardinality;
} RoaringDecoder;

static void
flush_run(const RoaringDecoder *decoder)
{
	if (decoder->run_end > decoder->run_first)
		decoder->callback(decoder->arg, decoder->run_first, decoder->run_end - decoder->run_first);
}

static inline void
add_run(RoaringDecoder *decoder, int64 first, int count)
{
	ice_check(first >= decoder->run_end, "Roaring bitmap is not in ascending order");
	ice_check(first <= PG_INT64_MAX - count, "Roaring bitmap holds a position out of range");
	if (first > decoder->run_end)
	{
		flush_run(decoder);
		decoder->run_first = first;
	}
	decoder->run_end = first + count;
	decoder->cardinality += count;
}

static void
decode_array(RoaringDecoder *decoder, int64 base, int cardinality)
{
	for (int i = 0; i < cardinality; i++)
		add_run(decoder, base + (int64) byte_reader_uint(&decoder->input, 2), 1);
}

static void
decode_bit_set(RoaringDecoder *decoder, int64 base)
{
	for (int offset = 0; offset < CONTAINER_SPAN; offset += 64)
	{
		uint64 word = byte_reader_uint(&decoder->input, 8);

		while (word != 0)
		{
			int start = pg_rightmost_one_pos64(word);

			/* The carry clears the lowest run of ones and sets the bit above it. */
			uint64 carried = word + (UINT64CONST(1) << start);
			int end = carried != 0 ? pg_rightmost_one_pos64(carried) : 64;

			add_run(decoder, base + offset + start, end - start);
			word &= carried;
		}
	}
}

static void
decode_runs(RoaringDecoder *decoder, int64 base)
{
	for (int left = (int) byte_reader_uint(&decoder->input, 2); left > 0; left--)
	{
		int start = (int) byte_reader_uint(&decoder->input, 2);
		int count = (int) byte_reader_uint(&decoder->input, 2) + 1;

		ice_check(start + count <= CONTAINER_SPAN, "Roaring bitmap has a run past its container");
		add_run(decoder, base + start, count);
	}
}

static void
decode_container(RoaringDecoder *decoder, int64 base, int cardinality, bool has_runs)
{
	int64 before = decoder->cardinality;

	CHECK_FOR_INTERRUPTS();
	if (has_runs)
		decode_runs(decoder, base);
	else if (cardinality <= MAX_ARRAY_CARDINALITY)
		decode_array(decoder, base, cardinality);
	else
		decode_bit_set(decoder, base);
	ice_check(decoder->cardinality - before == cardinality,
			  "Roaring container has the wrong cardinality: expected %d, found " INT64_FORMAT,
			  cardinality, decoder->cardinality - before);
}

static void
decode_bitmap(RoaringDecoder *decoder, int64 base)
{
	ByteReader *input = &decoder->input;
	uint32 cookie = (uint32) byte_reader_uint(input, 4);
	bool has_runs = (cookie & 0xFFFF) == COOKIE_WITH_RUNS;
	const uint8 *run_flags = NULL;
	ByteReader headers;
	uint64 count;

	ice_check(has_runs || cookie == COOKIE_WITHOUT_RUNS, "Roaring bitmap has an unknown cookie");
	count = has_runs ? (cookie >> 16) + 1 : byte_reader_uint(input, 4);
	if (has_runs)
		run_flags = byte_reader_take(input, (count + 7) / 8).data;
	headers = byte_reader(byte_reader_take(input, count * 4), input->what);
	if (!has_runs || count >= MIN_CONTAINERS_FOR_OFFSETS)
		byte_reader_take(input, count * 4);
	for (uint64 i = 0; i < count; i++)
	{
		int64 key = (int64) byte_reader_uint(&headers, 2);
		int cardinality = (int) byte_reader_uint(&headers, 2) + 1;

		decode_container(decoder, base + key * CONTAINER_SPAN, cardinality,
						 has_runs && (run_flags[i / 8] >> (i % 8) & 1));
	}
}

int64
roaring_decode(Bytes bitmap, PositionRunCallback callback, void *arg)
{
	RoaringDecoder decoder = {byte_reader(bitmap, "Roaring bitmap"), callback, arg};

	for (uint64 left = byte_reader_uint(&decoder.input, 8); left > 0; left--)
	{
		uint64 key = byte_reader_uint(&decoder.input, 4);

		CHECK_FOR_INTERRUPTS();
		ice_check(key <= PG_INT32_MAX, "Roaring bitmap holds a position out of range");
		decode_bitmap(&decoder, (int64) (key << 32));
	}
	ice_check(byte_reader_left(&decoder.input) == 0, "Roaring bitmap is followed by %zu more bytes",
			  byte_reader_left(&decoder.input));
	flush_run(&decoder);
	return decoder.cardinality;
}
