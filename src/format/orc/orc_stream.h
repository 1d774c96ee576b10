/*
 * orc_stream.h
 *		The decompressed bytes of a range of an ORC file, one chunk at a time.
 */
#ifndef ICE_ORC_STREAM_H
#define ICE_ORC_STREAM_H

#include "base/byte_source.h"
#include "format/codec.h"

/* What all streams of a file share. */
typedef struct OrcInput
{
	ByteSource *source;
	Codec codec;
	size_t block_size; /* no chunk holds more */

	/* A part of the file that is in memory already. */
	int64 held_offset;
	Bytes held;

	/* Scratch space, allocated on demand. */
	MemoryContext context;
	uint8 *packed;
	size_t packed_capacity;
	uint8 *unpacked;
} OrcInput;

typedef struct OrcStream
{
	const uint8 *next; /* what is left of the current chunk */
	const uint8 *end;

	OrcInput *input;
	ByteRange unread;
	uint32 header; /* of the next chunk, if it was read along with the last one */
	bool has_header;

	MemoryContext context;
	uint8 *buffer;
	size_t capacity;
} OrcStream;

extern bool orc_input_holds(const OrcInput *input, ByteRange range);

/* A whole footer, decompressed; allocated in the current memory context unless it is held. */
extern Bytes orc_input_section(OrcInput *input, ByteRange range);

/* Reads nothing yet.  The stream's buffer will be allocated in the current memory context. */
extern OrcStream orc_stream_open(OrcInput *input, ByteRange range);

/* For a stream whose chunk is used up: loads one that is not empty.  The end is an error. */
extern void orc_stream_refill(OrcStream *stream);

extern void orc_stream_read(OrcStream *stream, void *into, size_t length);
extern void orc_stream_skip(OrcStream *stream, uint64 length);

static inline uint8
orc_stream_byte(OrcStream *stream)
{
	if (unlikely(stream->next == stream->end))
		orc_stream_refill(stream);
	return *stream->next++;
}

static inline uint64
orc_stream_varint(OrcStream *stream)
{
	uint64 value = 0;

	for (int shift = 0; shift < 64; shift += 7)
	{
		uint8 byte = orc_stream_byte(stream);

		value |= (uint64) (byte & 0x7F) << shift;
		if (byte < 0x80)
			return value;
	}
	ice_corrupt("ORC stream holds an integer of more than 10 bytes");
}

#endif
