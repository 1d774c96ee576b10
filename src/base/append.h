/*
 * append.h
 *		Appending binary data to a StringInfo: the inverse of a ByteReader.
 *
 * These keep no NUL behind the data.
 */
#ifndef ICE_APPEND_H
#define ICE_APPEND_H

#include "lib/stringinfo.h"
#include "utils/memutils.h"

#include "base/value_encode.h"

static inline Bytes
bytes_of_buffer(const StringInfoData *buffer)
{
	return bytes_make(buffer->data, buffer->len);
}

/* Makes the buffer longer, and returns where the new bytes are to go. */
static inline uint8 *
append_space(StringInfo out, size_t length)
{
	if (unlikely(length >= (size_t) (out->maxlen - out->len)))
		enlargeStringInfo(out, (int) Min(length, MaxAllocSize));
	out->len += (int) length;
	return (uint8 *) out->data + out->len - length;
}

static inline void
append_bytes(StringInfo out, Bytes bytes)
{
	if (bytes.length > 0)
		memcpy(append_space(out, bytes.length), bytes.data, bytes.length);
}

/* A little-endian integer of 1 to 8 bytes. */
static inline void
append_uint(StringInfo out, uint64 value, int width)
{
	memcpy(append_space(out, width), &value, width);
}

/* A big-endian two's-complement integer of 1 to 16 bytes. */
static inline void
append_big_endian(StringInfo out, int128 value, int width)
{
	int128_to_big_endian(value, append_space(out, width), width);
}

/* An unsigned LEB128 integer. */
static inline void
append_varint(StringInfo out, uint64 value)
{
	for (; value >= 0x80; value >>= 7)
		append_uint(out, value | 0x80, 1);
	append_uint(out, value, 1);
}

static inline void
append_zigzag(StringInfo out, int64 value)
{
	append_varint(out, ((uint64) value << 1) ^ (uint64) (value >> 63));
}

#endif
