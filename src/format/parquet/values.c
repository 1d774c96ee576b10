/*
 * values.c
 *		Decoding the values of one Parquet page.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "base/limits.h"
#include "format/parquet/values.h"

/* Values that are decoded at a time into arrays on the stack. */
#define STEP 512

void
value_decoder_init(ValueDecoder *decoder, const LeafType *leaf)
{
	*decoder = (ValueDecoder){.leaf = leaf, .previous = {.context = CurrentMemoryContext}};
}

static bool
encoding_fits(int32 encoding, PhysicalType physical)
{
	switch (encoding)
	{
		case ENCODING_PLAIN:
			return true;
		case ENCODING_RLE:
			return physical == PHYSICAL_BOOLEAN;
		case ENCODING_DELTA_BINARY_PACKED:
			return physical == PHYSICAL_INT32 || physical == PHYSICAL_INT64;
		case ENCODING_DELTA_LENGTH_BYTE_ARRAY:
			return physical == PHYSICAL_BYTE_ARRAY;
		case ENCODING_DELTA_BYTE_ARRAY:
			return physical == PHYSICAL_BYTE_ARRAY || physical == PHYSICAL_FIXED;
		case ENCODING_BYTE_STREAM_SPLIT:
			return physical != PHYSICAL_BOOLEAN && physical != PHYSICAL_BYTE_ARRAY;
		case ENCODING_ALP:
			ice_unsupported("Parquet encoding ALP is not supported");
			break;
		default:
			ice_unsupported("Parquet encoding %d is not supported for values", encoding);
	}
	return false;
}

static void
start_booleans(ValueDecoder *decoder, Bytes data)
{
	if (decoder->encoding == ENCODING_RLE)
		data = byte_reader_take(&decoder->input, byte_reader_uint(&decoder->input, sizeof(uint32)));
	rle_init(&decoder->booleans, data, 1, 2, "Parquet boolean data");
	if (decoder->encoding == ENCODING_PLAIN)
		rle_assume_packed(&decoder->booleans, false);
}

static void
start_lengths(ValueDecoder *decoder, Bytes data)
{
	delta_init(&decoder->deltas, data);
	decoder->input = byte_reader(delta_rest(&decoder->deltas), decoder->input.what);
}

static uint32
find_longest(DeltaDecoder lengths)
{
	uint32 longest = 0;

	while (lengths.left > 0)
	{
		uint32 some[STEP];
		int count = (int) Min(lengths.left, STEP);

		CHECK_FOR_INTERRUPTS();
		delta_read_32(&lengths, count, some);
		for (int i = 0; i < count; i++)
			longest = Max(longest, some[i]);
	}
	return longest;
}

static void
start_prefixed(ValueDecoder *decoder, Bytes data, int count)
{
	delta_init(&decoder->prefixes, data);
	start_lengths(decoder, delta_rest(&decoder->prefixes));

	/* A few bytes can claim billions of lengths, which would all be searched. */
	decoder->prefixes.left = Min(decoder->prefixes.left, count);
	decoder->longest_prefix = find_longest(decoder->prefixes);
	decoder->previous_length = 0;
	page_buffer_reserve(&decoder->previous, 0, 0);
}

static void
start_streams(ValueDecoder *decoder, Bytes data)
{
	size_t width = decoder->leaf->stored_width;

	ice_check(data.length % width == 0,
			  "Parquet page of %zu bytes cannot be split into %zu byte streams", data.length,
			  width);
	decoder->stream_length = data.length / width;
	decoder->input.end = data.data + decoder->stream_length;
}

void
value_decoder_start(ValueDecoder *decoder, int32 encoding, Bytes data, int count)
{
	ice_check(encoding_fits(encoding, decoder->leaf->physical),
			  "Parquet encoding %d does not apply to physical type %d", encoding,
			  decoder->leaf->physical);

	/* A page of NULLs may lack even the encoding's header. */
	if (data.length == 0)
		encoding = ENCODING_PLAIN;
	decoder->encoding = encoding;
	decoder->longest_prefix = 0;
	decoder->input = byte_reader(data, "Parquet page");
	if (decoder->leaf->physical == PHYSICAL_BOOLEAN)
		start_booleans(decoder, data);
	else if (encoding == ENCODING_DELTA_BINARY_PACKED)
		delta_init(&decoder->deltas, data);
	else if (encoding == ENCODING_DELTA_LENGTH_BYTE_ARRAY)
		start_lengths(decoder, data);
	else if (encoding == ENCODING_DELTA_BYTE_ARRAY)
		start_prefixed(decoder, data, count);
	else if (encoding == ENCODING_BYTE_STREAM_SPLIT)
		start_streams(decoder, data);
}

static void
read_plain_strings(ValueDecoder *decoder, int count, Bytes *into)
{
	ByteReader input = decoder->input;

	for (int i = 0; i < count; i++)
		into[i] = byte_reader_take(&input, byte_reader_uint(&input, sizeof(uint32)));
	decoder->input = input;
}

static void
read_measured_strings(ValueDecoder *decoder, int count, Bytes *into)
{
	ByteReader input = decoder->input;

	for (int done = 0; done < count; done += STEP)
	{
		uint32 lengths[STEP];
		int step = Min(count - done, STEP);

		delta_read_32(&decoder->deltas, step, lengths);
		for (int i = 0; i < step; i++)
			into[done + i] = byte_reader_take(&input, lengths[i]);
	}
	decoder->input = input;
}

/* Reads the parts of strings that share a prefix with the one before, and returns their size. */
static uint64
read_string_parts(ValueDecoder *decoder, int count, uint32 *prefixes, Bytes *suffixes)
{
	const LeafType *leaf = decoder->leaf;
	size_t length = decoder->previous_length;
	uint64 total = 0;

	delta_read_32(&decoder->prefixes, count, prefixes);
	read_measured_strings(decoder, count, suffixes);
	for (int i = 0; i < count; i++)
	{
		ice_check(prefixes[i] <= length, "Parquet value shares %u bytes with one of %zu bytes",
				  prefixes[i], length);
		length = prefixes[i] + suffixes[i].length;
		ice_check(leaf->physical != PHYSICAL_FIXED || length == leaf->stored_width,
				  "Parquet value has %zu bytes, expected %zu", length, leaf->stored_width);
		total += length;
	}
	return total;
}

/* The strings are built end to end, which is also how those of fixed length are stored. */
static const uint8 *
read_prefixed_strings(ValueDecoder *decoder, int count)
{
	uint32 *prefixes = read_memory_allocate(sizeof(uint32) * count);
	Bytes *strings = read_memory_allocate(sizeof(Bytes) * count);
	uint64 total = read_string_parts(decoder, count, prefixes, strings);
	Bytes previous = {decoder->previous.data, decoder->previous_length};
	uint8 *block;
	uint8 *next;

	if (!AllocSizeIsValid(total))
		ice_too_large("strings of one batch of Parquet rows pass the limit of 1 GB");
	block = next = read_memory_allocate(total);
	for (int i = 0; i < count; i++)
	{
		memcpy(next, previous.data, prefixes[i]);
		memcpy(next + prefixes[i], strings[i].data, strings[i].length);
		previous = strings[i] = bytes_make(next, prefixes[i] + strings[i].length);
		next += previous.length;
	}
	memmove(page_buffer_reserve(&decoder->previous, previous.length, 0), previous.data,
			previous.length);
	decoder->previous_length = previous.length;
	return decoder->leaf->physical == PHYSICAL_FIXED ? block : (const uint8 *) strings;
}

static void
skip_prefixed_strings(ValueDecoder *decoder, int count)
{
	uint32 prefixes[STEP];
	Bytes suffixes[STEP];

	read_string_parts(decoder, count, prefixes, suffixes);
	for (int i = 0; i < count; i++)
	{
		size_t length = prefixes[i] + suffixes[i].length;

		memcpy(page_buffer_reserve(&decoder->previous, length, prefixes[i]) + prefixes[i],
			   suffixes[i].data, suffixes[i].length);
		decoder->previous_length = length;
	}
}

/* With a constant width and whole blocks, the compiler turns this into vector shuffles. */
static pg_attribute_always_inline void
join_streams(const uint8 *restrict first, size_t stream_length, size_t width, size_t count,
			 uint8 *restrict into)
{
	const size_t block = 16;
	size_t done = 0;

	for (; done + block <= count; done += block)
		for (size_t i = 0; i < block; i++)
#pragma GCC unroll 8
			for (size_t byte = 0; byte < width; byte++)
				into[(done + i) * width + byte] = first[byte * stream_length + done + i];
	for (; done < count; done++)
		for (size_t byte = 0; byte < width; byte++)
			into[done * width + byte] = first[byte * stream_length + done];
}

static const uint8 *
read_streams(ValueDecoder *decoder, int count)
{
	size_t width = decoder->leaf->stored_width;
	const uint8 *first = byte_reader_take(&decoder->input, count).data;
	uint8 *values = read_memory_allocate(width * count);

	if (width == sizeof(float))
		join_streams(first, decoder->stream_length, sizeof(float), count, values);
	else if (width == sizeof(double))
		join_streams(first, decoder->stream_length, sizeof(double), count, values);
	else
		join_streams(first, decoder->stream_length, width, count, values);
	return values;
}

static bool
is_stored_in_place(const ValueDecoder *decoder)
{
	return decoder->encoding == ENCODING_PLAIN && decoder->leaf->physical != PHYSICAL_BOOLEAN &&
		   decoder->leaf->physical != PHYSICAL_BYTE_ARRAY;
}

/* The encodings that need no memory but the array, in which a value takes at most a Bytes. */
static void
read_into(ValueDecoder *decoder, int count, void *into)
{
	PhysicalType physical = decoder->leaf->physical;

	if (physical == PHYSICAL_BOOLEAN)
		rle_read_8(&decoder->booleans, count, into);
	else if (physical == PHYSICAL_INT32)
		delta_read_32(&decoder->deltas, count, into);
	else if (physical == PHYSICAL_INT64)
		delta_read_64(&decoder->deltas, count, into);
	else if (decoder->encoding == ENCODING_PLAIN)
		read_plain_strings(decoder, count, into);
	else
		read_measured_strings(decoder, count, into);
}

const uint8 *
value_decoder_read(ValueDecoder *decoder, int count)
{
	size_t size = decoder->leaf->stored_width * count;
	uint8 *values;

	if (is_stored_in_place(decoder))
		return byte_reader_take(&decoder->input, size).data;
	if (decoder->encoding == ENCODING_BYTE_STREAM_SPLIT)
		return read_streams(decoder, count);
	if (decoder->encoding == ENCODING_DELTA_BYTE_ARRAY)
		return read_prefixed_strings(decoder, count);
	values = read_memory_allocate(size);
	read_into(decoder, count, values);
	return values;
}

void
value_decoder_skip(ValueDecoder *decoder, int count)
{
	if (is_stored_in_place(decoder))
		byte_reader_take(&decoder->input, decoder->leaf->stored_width * count);
	else if (decoder->encoding == ENCODING_BYTE_STREAM_SPLIT)
		byte_reader_take(&decoder->input, count);
	else
	{
		for (; count > 0; count -= STEP)
		{
			Bytes discarded[STEP];

			CHECK_FOR_INTERRUPTS();
			if (decoder->encoding == ENCODING_DELTA_BYTE_ARRAY)
				skip_prefixed_strings(decoder, Min(count, STEP));
			else
				read_into(decoder, Min(count, STEP), discarded);
		}
	}
}
