/*
 * bytes.h
 *		A view of bytes, and a reader over one that checks every length.
 */
#ifndef ICE_BYTES_H
#define ICE_BYTES_H

#include "base/error.h"

#ifdef WORDS_BIGENDIAN
#error "iceberg_fdw needs a little-endian machine"
#endif
#ifndef HAVE_INT128
#error "iceberg_fdw needs 128-bit integers"
#endif

/* Bytes that someone else owns.  Not terminated. */
typedef struct Bytes
{
	const uint8 *data;
	size_t length;
} Bytes;

static inline Bytes
bytes_make(const void *data, size_t length)
{
	return (Bytes){data, length};
}

static inline Bytes
bytes_of_string(const char *text)
{
	return bytes_make(text, strlen(text));
}

static inline bool
bytes_equal(Bytes a, Bytes b)
{
	return a.length == b.length && (a.length == 0 || memcmp(a.data, b.data, a.length) == 0);
}

/* Unsigned, bytewise order. */
static inline int
bytes_compare(Bytes a, Bytes b)
{
	size_t common = Min(a.length, b.length);
	int order = common > 0 ? memcmp(a.data, b.data, common) : 0;

	return order != 0 ? order : (a.length > b.length) - (a.length < b.length);
}

static inline bool
bytes_start_with(Bytes bytes, Bytes prefix)
{
	return bytes.length >= prefix.length &&
		   bytes_equal(bytes_make(bytes.data, prefix.length), prefix);
}

/* As memcpy() and memset(), but with checks for interrupts if there are many megabytes. */
extern void bytes_copy_to(void *into, Bytes bytes);
extern void bytes_clear(void *memory, size_t length);

/* Both allocate, and put a NUL behind the copy. */
extern Bytes bytes_copy(Bytes bytes);
extern char *bytes_to_string(Bytes bytes);

/* Whether the bytes are well-formed UTF-8 without a NUL. */
extern bool bytes_are_text(Bytes bytes);

/* Reading past the end raises a corruption error that names `what`. */
typedef struct ByteReader
{
	const uint8 *next;
	const uint8 *end;
	const char *what; /* such as "Parquet page header" */
} ByteReader;

static inline ByteReader
byte_reader(Bytes bytes, const char *what)
{
	return (ByteReader){bytes.data, bytes.length > 0 ? bytes.data + bytes.length : bytes.data,
						what};
}

static inline size_t
byte_reader_left(const ByteReader *reader)
{
	return reader->end - reader->next;
}

static inline Bytes
byte_reader_take(ByteReader *reader, uint64 length)
{
	Bytes taken = {reader->next, length};

	ice_check(length <= byte_reader_left(reader),
			  "%s is cut short: expected " UINT64_FORMAT " more bytes, found %zu", reader->what,
			  length, byte_reader_left(reader));
	if (length > 0)
		reader->next += length;
	return taken;
}

static inline uint8
byte_reader_u8(ByteReader *reader)
{
	return byte_reader_take(reader, 1).data[0];
}

/* A little-endian unsigned integer of 1 to 8 bytes. */
static inline uint64
byte_reader_uint(ByteReader *reader, int width)
{
	uint64 value = 0;

	memcpy(&value, byte_reader_take(reader, width).data, width);
	return value;
}

extern uint64 byte_reader_long_varint(ByteReader *reader);

/* An unsigned LEB128 integer. */
static inline uint64
byte_reader_varint(ByteReader *reader)
{
	if (likely(reader->next < reader->end && *reader->next < 0x80))
		return *reader->next++;
	return byte_reader_long_varint(reader);
}

static inline int64
zigzag_decode(uint64 value)
{
	return (int64) ((value >> 1) ^ (0 - (value & 1)));
}

static inline int64
byte_reader_zigzag(ByteReader *reader)
{
	return zigzag_decode(byte_reader_varint(reader));
}

#endif
