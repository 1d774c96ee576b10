/*
 * puffin.c
 *		The framing of deletion vectors.
 */
#include "postgres.h"

#include "port/pg_bswap.h"

#include "format/codec.h"
#include "format/puffin.h"

#define MAGIC_LENGTH 4

static uint32
read_big_endian(ByteReader *reader)
{
	return pg_ntoh32((uint32) byte_reader_uint(reader, 4));
}

int64
deletion_vector_decode(Bytes blob, PositionRunCallback callback, void *arg)
{
	ByteReader reader = byte_reader(blob, "deletion vector");
	Bytes content = byte_reader_take(&reader, read_big_endian(&reader));
	uint32 checksum = read_big_endian(&reader);

	ice_check(byte_reader_left(&reader) == 0, "deletion vector is followed by %zu more bytes",
			  byte_reader_left(&reader));
	ice_check(bytes_start_with(content, bytes_of_string(DELETION_VECTOR_MAGIC)),
			  "deletion vector does not begin with its magic number");
	ice_check(codec_crc32(content) == checksum, "deletion vector fails its checksum");
	return roaring_decode(bytes_make(content.data + MAGIC_LENGTH, content.length - MAGIC_LENGTH),
						  callback, arg);
}
