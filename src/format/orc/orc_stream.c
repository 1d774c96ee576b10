/*
 * orc_stream.c
 *		Reading and decompressing ORC's streams in bounded memory.
 *
 * A compressed stream is a series of chunks, each behind three bytes that give its length and
 * whether it is stored as it is.  An uncompressed stream has no chunks and is read in windows.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "miscadmin.h"

#include "base/limits.h"
#include "format/orc/orc_stream.h"

#define HEADER_LENGTH 3
#define WINDOW_LENGTH ((int64) 128 * 1024)
#define MAX_SECTION_MB 256
#define MAX_SECTION_BYTES ((int64) MAX_SECTION_MB * 1024 * 1024)

bool
orc_input_holds(const OrcInput *input, ByteRange range)
{
	return range.offset >= input->held_offset &&
		   range.offset + range.length <= input->held_offset + (int64) input->held.length;
}

/* Makes room in a buffer, without keeping its content. */
static uint8 *
reserve(MemoryContext context, uint8 **buffer, size_t *capacity, size_t length)
{
	if (*buffer == NULL || length > *capacity)
	{
		size_t grown = Max(length, *capacity + *capacity / 2);
		uint8 *fresh;

		read_memory_check(grown);
		fresh = MemoryContextAlloc(context, grown);
		if (*buffer != NULL)
			pfree(*buffer);
		*buffer = fresh;
		*capacity = grown;
	}
	return *buffer;
}

static uint8 *
reserve_own(OrcStream *stream, size_t length)
{
	return reserve(stream->context, &stream->buffer, &stream->capacity, length);
}

static void
check_unread(const OrcStream *stream, uint64 length)
{
	ice_check(length <= stream->unread.length,
			  "ORC stream is cut short: expected " UINT64_FORMAT " more bytes, found " INT64_FORMAT,
			  length, stream->unread.length);
}

/* The stream's next stored bytes.  Unless they are to be kept, any stream's next read ends them. */
static const uint8 *
take_stored(OrcStream *stream, int64 length, bool keep)
{
	OrcInput *input = stream->input;
	ByteRange range = {stream->unread.offset, length};
	uint8 *into;

	check_unread(stream, length);
	stream->unread.offset += length;
	stream->unread.length -= length;
	if (orc_input_holds(input, range))
		return input->held.data + (range.offset - input->held_offset);
	into = keep ? reserve_own(stream, length)
				: reserve(input->context, &input->packed, &input->packed_capacity, length);
	byte_source_read(input->source, range.offset, length, into);
	return into;
}

static uint32
decode_header(const uint8 *bytes)
{
	return bytes[0] | bytes[1] << 8 | bytes[2] << 16;
}

static Bytes
decompress_chunk(OrcStream *stream, Bytes packed)
{
	OrcInput *input = stream->input;
	size_t length;

	if (stream->has_header || stream->capacity >= input->block_size)
	{
		uint8 *into = reserve_own(stream, input->block_size);

		return bytes_make(into, codec_decompress(input->codec, packed, into, input->block_size));
	}

	/* A short stream, of which a wide file has thousands, keeps only the memory that it needs. */
	if (input->unpacked == NULL)
		reserve(input->context, &input->unpacked, &(size_t){0}, input->block_size);
	length = codec_decompress(input->codec, packed, input->unpacked, input->block_size);
	return bytes_make(memcpy(reserve_own(stream, length), input->unpacked, length), length);
}

static Bytes
read_chunk(OrcStream *stream)
{
	uint32 header = stream->has_header ? stream->header
									   : decode_header(take_stored(stream, HEADER_LENGTH, false));
	bool is_plain = header & 1;
	int64 length = header >> 1;
	const uint8 *stored;

	stream->has_header = stream->unread.length >= length + HEADER_LENGTH;
	stored = take_stored(stream, length + (stream->has_header ? HEADER_LENGTH : 0), is_plain);
	if (stream->has_header)
		stream->header = decode_header(stored + length);
	if (is_plain || length == 0)
		return bytes_make(stored, length);
	return decompress_chunk(stream, bytes_make(stored, length));
}

static bool
has_more_chunks(const OrcStream *stream)
{
	return stream->unread.length > 0 || stream->has_header;
}

OrcStream
orc_stream_open(OrcInput *input, ByteRange range)
{
	return (OrcStream){.input = input, .unread = range, .context = CurrentMemoryContext};
}

void
orc_stream_refill(OrcStream *stream)
{
	Bytes chunk;

	do
	{
		CHECK_FOR_INTERRUPTS();
		ice_check(has_more_chunks(stream), "ORC stream ends before its last value");
		if (stream->input->codec == CODEC_NONE)
		{
			chunk.length = Min(stream->unread.length, WINDOW_LENGTH);
			chunk.data = take_stored(stream, (int64) chunk.length, true);
		}
		else
			chunk = read_chunk(stream);
	} while (chunk.length == 0);
	stream->next = chunk.data;
	stream->end = chunk.data + chunk.length;
}

void
orc_stream_read(OrcStream *stream, void *into, size_t length)
{
	while (length > 0)
	{
		size_t step;

		if (stream->next == stream->end)
			orc_stream_refill(stream);
		step = Min(length, (size_t) (stream->end - stream->next));
		memcpy(into, stream->next, step);
		into = (uint8 *) into + step;
		stream->next += step;
		length -= step;
	}
}

void
orc_stream_skip(OrcStream *stream, uint64 length)
{
	while (length > (uint64) (stream->end - stream->next))
	{
		length -= stream->end - stream->next;
		stream->next = stream->end;
		if (stream->input->codec == CODEC_NONE)
		{
			check_unread(stream, length);
			stream->unread.offset += (int64) length;
			stream->unread.length -= (int64) length;
			return;
		}
		orc_stream_refill(stream);
	}
	if (length > 0)
		stream->next += length;
}

static void
check_section_length(int64 length)
{
	if (length > MAX_SECTION_BYTES)
		ice_too_large("ORC footer passes the limit of %d MB", MAX_SECTION_MB);
}

Bytes
orc_input_section(OrcInput *input, ByteRange range)
{
	OrcInput section = *input;
	OrcStream stream = orc_stream_open(&section, range);
	StringInfoData plain;

	check_section_length(range.length);
	if (!orc_input_holds(input, range))
	{
		section.held = byte_source_fetch(input->source, range.offset, range.length);
		section.held_offset = range.offset;
	}
	if (input->codec == CODEC_NONE)
		return bytes_make(take_stored(&stream, range.length, true), range.length);
	initStringInfo(&plain);
	while (has_more_chunks(&stream))
	{
		Bytes chunk = read_chunk(&stream);

		CHECK_FOR_INTERRUPTS();
		check_section_length(plain.len + (int64) chunk.length);
		limit_check_ratio(range.length, plain.len + chunk.length);
		read_memory_check(chunk.length);
		appendBinaryStringInfo(&plain, (const char *) chunk.data, (int) chunk.length);
	}
	input->unpacked = section.unpacked;
	return bytes_make(plain.data, plain.len);
}
