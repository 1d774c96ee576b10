/*
 * codec_lz.c
 *		Snappy and LZ4 blocks that are too large for their libraries, which cannot be interrupted.
 *
 * Like LZO, both are a series of instructions that take literal bytes or repeat earlier output.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "format/codec_internal.h"

#define LZ4_MIN_MATCH 4
#define LZ4_LENGTH_GOES_ON 15
#define SNAPPY_LONGEST_IN_TAG 60
#define SNAPPY_LENGTH_BITS 35

typedef enum SnappyTag
{
	SNAPPY_LITERALS,
	SNAPPY_NEAR_COPY,
	SNAPPY_COPY,
	SNAPPY_FAR_COPY
} SnappyTag;

CodecResult
lz_repeat(CodecOutput *output, size_t distance, size_t length)
{
	const uint8 *from;

	CHECK_FOR_INTERRUPTS();
	if (distance == 0 || distance > output->length)
		return CODEC_DAMAGED;
	if (length > output->capacity - output->length)
		return CODEC_NO_ROOM;

	/* Each copy doubles what the next can take without overlapping. */
	from = output->data + output->length - distance;
	for (size_t end = output->length + length; output->length < end; distance *= 2)
	{
		size_t step = Min(distance, end - output->length);

		bytes_copy_to(output->data + output->length, bytes_make(from, step));
		output->length += step;
	}
	return CODEC_DONE;
}

CodecResult
lz_literals(CodecOutput *output, Bytes *input, size_t length)
{
	CHECK_FOR_INTERRUPTS();
	if (length > input->length)
		return CODEC_DAMAGED;
	if (length > output->capacity - output->length)
		return CODEC_NO_ROOM;
	bytes_copy_to(output->data + output->length, bytes_make(input->data, length));
	output->length += length;
	*input = bytes_make(input->data + length, input->length - length);
	return CODEC_DONE;
}

/* Little-endian.  False if the input ends first. */
static bool
take_number(Bytes *input, size_t width, size_t *number)
{
	if (width > input->length)
		return false;
	*number = 0;
	for (size_t i = 0; i < width; i++)
		*number |= (size_t) input->data[i] << (8 * i);
	*input = bytes_make(input->data + width, input->length - width);
	return true;
}

static CodecResult
snappy_execute(size_t tag, Bytes *input, CodecOutput *output)
{
	size_t length = tag >> 2;
	size_t distance;

	switch ((SnappyTag) (tag & 3))
	{
		case SNAPPY_LITERALS:
			if (length >= SNAPPY_LONGEST_IN_TAG &&
				!take_number(input, length + 1 - SNAPPY_LONGEST_IN_TAG, &length))
				return CODEC_DAMAGED;
			return lz_literals(output, input, length + 1);
		case SNAPPY_NEAR_COPY:
			if (!take_number(input, 1, &distance))
				return CODEC_DAMAGED;
			return lz_repeat(output, (tag >> 5) << 8 | distance, (length & 7) + 4);
		default:
			if (!take_number(input, (tag & 3) == SNAPPY_COPY ? 2 : 4, &distance))
				return CODEC_DAMAGED;
			return lz_repeat(output, distance, length + 1);
	}
}

CodecResult
snappy_in_steps(Bytes input, CodecOutput *output)
{
	uint64 declared = 0;
	size_t byte = 0x80;

	for (int shift = 0; byte >= 0x80; shift += 7)
	{
		if (shift == SNAPPY_LENGTH_BITS || !take_number(&input, 1, &byte))
			return CODEC_DAMAGED;
		declared |= (uint64) (byte & 0x7F) << shift;
	}
	if (declared > output->capacity)
		return CODEC_NO_ROOM;
	while (take_number(&input, 1, &byte))
		if (snappy_execute(byte, &input, output) != CODEC_DONE)
			return CODEC_DAMAGED;
	return output->length == declared ? CODEC_DONE : CODEC_DAMAGED;
}

/* Half of a token holds a length; if that is 15, further bytes add to it. */
static bool
lz4_take_length(Bytes *input, size_t half, size_t *length)
{
	size_t byte = half == LZ4_LENGTH_GOES_ON ? PG_UINT8_MAX : 0;

	for (*length = half; byte == PG_UINT8_MAX; *length += byte)
	{
		CHECK_FOR_INTERRUPTS();
		if (!take_number(input, 1, &byte))
			return false;
	}
	return true;
}

CodecResult
lz4_block_in_steps(Bytes input, CodecOutput *output)
{
	CodecResult result = CODEC_DONE;
	size_t token;
	size_t length;
	size_t distance;

	while (result == CODEC_DONE)
	{
		if (!take_number(&input, 1, &token) || !lz4_take_length(&input, token >> 4, &length))
			return CODEC_DAMAGED;
		result = lz_literals(output, &input, length);
		if (result != CODEC_DONE || input.length == 0)
			break;
		if (!take_number(&input, 2, &distance) || !lz4_take_length(&input, token & 15, &length))
			return CODEC_DAMAGED;
		result = lz_repeat(output, distance, length + LZ4_MIN_MATCH);
	}
	return result;
}
