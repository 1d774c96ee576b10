/*
 * delta.c
 *		Parquet's DELTA_BINARY_PACKED encoding of integers.
 *
 * All arithmetic wraps around, as the encoding demands.
 */
#include "postgres.h"

#include "format/parquet/bit_unpack.h"
#include "format/parquet/delta.h"

/* The widest value that one bits_load() covers. */
#define SINGLE_LOAD_WIDTH 57

void
delta_init(DeltaDecoder *decoder, Bytes input)
{
	ByteReader reader = byte_reader(input, "Parquet delta-encoded data");
	uint64 block_size = byte_reader_varint(&reader);
	uint64 miniblocks = byte_reader_varint(&reader);
	uint64 count = byte_reader_varint(&reader);
	uint64 first = byte_reader_zigzag(&reader);

	ice_check(block_size > 0 && block_size <= PG_INT32_MAX && miniblocks > 0 &&
				  miniblocks <= block_size && block_size % (miniblocks * UNPACK_GROUP) == 0 &&
				  count <= PG_INT32_MAX,
			  "Parquet delta-encoded data has a malformed header");
	*decoder = (DeltaDecoder){
		.input = reader,
		.miniblock_size = block_size / miniblocks,
		.miniblocks_per_block = miniblocks,
		.left = count,
		.last = first,
		.at_start = true,
		.index = block_size / miniblocks,
	};
}

/* The last miniblock's padding may be missing where the input ends. */
static void
start_miniblock(DeltaDecoder *decoder)
{
	uint64 needed;
	uint64 length;

	if (decoder->widths.length == 0)
	{
		decoder->min_delta = byte_reader_zigzag(&decoder->input);
		decoder->widths = byte_reader_take(&decoder->input, decoder->miniblocks_per_block);
	}
	decoder->width = *decoder->widths.data++;
	decoder->widths.length--;
	ice_check(decoder->width <= 64,
			  "Parquet delta-encoded data has a width of %d bits, expected at most 64",
			  decoder->width);

	needed = (Min(decoder->left, decoder->miniblock_size) * decoder->width + 7) / 8;
	length = (uint64) decoder->miniblock_size / UNPACK_GROUP * decoder->width;
	length = Min(length, byte_reader_left(&decoder->input));
	decoder->packed = byte_reader_take(&decoder->input, Max(length, needed)).data;
	decoder->index = 0;
}

Bytes
delta_rest(const DeltaDecoder *decoder)
{
	DeltaDecoder walk = *decoder;

	walk.left -= walk.left > 0;
	while (walk.left > 0)
	{
		start_miniblock(&walk);
		walk.left -= Min(walk.left, walk.miniblock_size);
	}
	return bytes_make(walk.input.next, byte_reader_left(&walk.input));
}

static pg_attribute_always_inline void
store(void *into, bool is_64, int i, uint64 value)
{
	if (is_64)
		((uint64 *) into)[i] = value;
	else
		((uint32 *) into)[i] = (uint32) value;
}

/* Fills into[from] up to into[to] from the current miniblock. */
static pg_attribute_always_inline void
read_in_miniblock(DeltaDecoder *decoder, void *into, bool is_64, int from, int to)
{
	const uint8 *packed = decoder->packed;
	const int width = decoder->width;
	const uint64 mask = width == 64 ? PG_UINT64_MAX : (UINT64CONST(1) << width) - 1;
	const uint64 min_delta = decoder->min_delta;
	uint64 bit = (uint64) decoder->index * width;
	uint64 value = decoder->last;

	for (int i = from; i < to; i++, bit += width)
	{
		uint64 bits = bits_load(packed, bit);

		if (is_64 && unlikely(width > SINGLE_LOAD_WIDTH))
			bits = (uint32) bits | bits_load(packed, bit + 32) << 32;
		value += min_delta + (bits & mask);
		store(into, is_64, i, value);
	}
	decoder->last = value;
	decoder->index += to - from;
	decoder->left -= to - from;
}

static pg_attribute_always_inline void
delta_read(DeltaDecoder *decoder, int count, void *into, bool is_64)
{
	int done = 0;

	ice_check((uint64) count <= decoder->left,
			  "Parquet delta-encoded data has fewer values than its page");
	if (decoder->at_start && count > 0)
	{
		store(into, is_64, done++, decoder->last);
		decoder->at_start = false;
		decoder->left--;
	}
	while (done < count)
	{
		int taken;

		if (decoder->index == decoder->miniblock_size)
			start_miniblock(decoder);
		taken = Min((int) (decoder->miniblock_size - decoder->index), count - done);
		read_in_miniblock(decoder, into, is_64, done, done + taken);
		done += taken;
	}
}

void
delta_read_32(DeltaDecoder *decoder, int count, uint32 *into)
{
	delta_read(decoder, count, into, false);
}

void
delta_read_64(DeltaDecoder *decoder, int count, uint64 *into)
{
	delta_read(decoder, count, into, true);
}
