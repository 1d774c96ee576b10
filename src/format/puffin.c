/*
 * puffin.c
 *		The framing of Puffin files and of deletion vectors.
 */
#include "postgres.h"

#include "port/pg_bswap.h"

#include "format/codec.h"
#include "format/puffin.h"

#define FILE_MAGIC "PFA1"
#define VECTOR_MAGIC "\xD1\xD3\x39\x64"
#define MAGIC_LENGTH 4

/* The footer's length, the flags and the magic. */
#define TRAILER_LENGTH 12
#define FLAG_FOOTER_COMPRESSED 1

#define MAX_FOOTER_BYTES ((size_t) 64 * 1024 * 1024)
#define MAX_BLOB_BYTES ((size_t) 512 * 1024 * 1024)

static uint32
read_big_endian(ByteReader *reader)
{
	return pg_ntoh32((uint32) byte_reader_uint(reader, 4));
}

static bool
read_magic(ByteReader *reader, const char *magic)
{
	return bytes_equal(byte_reader_take(reader, MAGIC_LENGTH), bytes_of_string(magic));
}

int64
deletion_vector_decode(Bytes blob, PositionRunCallback callback, void *arg)
{
	ByteReader reader = byte_reader(blob, "deletion vector");
	Bytes content = byte_reader_take(&reader, read_big_endian(&reader));
	uint32 checksum = read_big_endian(&reader);

	ice_check(byte_reader_left(&reader) == 0, "deletion vector is followed by %zu more bytes",
			  byte_reader_left(&reader));
	ice_check(bytes_start_with(content, bytes_of_string(VECTOR_MAGIC)),
			  "deletion vector does not begin with its magic number");
	ice_check(codec_crc32(content) == checksum, "deletion vector fails its checksum");
	return roaring_decode(bytes_make(content.data + MAGIC_LENGTH, content.length - MAGIC_LENGTH),
						  callback, arg);
}

JsonNode *
puffin_read_footer(ByteSource *source)
{
	ByteReader reader = byte_reader(byte_source_tail(source, TRAILER_LENGTH), "Puffin footer");
	uint64 length = byte_reader_uint(&reader, 4);
	uint64 flags = byte_reader_uint(&reader, 4);
	Bytes payload;

	ice_check(read_magic(&reader, FILE_MAGIC),
			  "file is not a Puffin file: it does not end with \"%s\"", FILE_MAGIC);
	if ((flags & ~FLAG_FOOTER_COMPRESSED) != 0)
		ice_unsupported("Puffin flags 0x%x are not supported", (unsigned) flags);
	if (length > MAX_FOOTER_BYTES)
		ice_too_large("Puffin footer passes the limit of %zu bytes", MAX_FOOTER_BYTES);

	reader = byte_reader(byte_source_tail(source, MAGIC_LENGTH + length + TRAILER_LENGTH),
						 "Puffin footer");
	ice_check(read_magic(&reader, FILE_MAGIC) &&
				  byte_reader_left(&reader) == length + TRAILER_LENGTH,
			  "Puffin footer does not have the length that it states");
	payload = byte_reader_take(&reader, length);
	if (flags & FLAG_FOOTER_COMPRESSED)
		payload = codec_decompress_all(CODEC_LZ4_FRAME, payload, MAX_FOOTER_BYTES);
	return json_tree_parse(payload, "Puffin footer");
}

Bytes
puffin_read_blob(ByteSource *source, const JsonNode *blob)
{
	const char *codec = json_get_string_or(blob, "compression-codec", NULL);
	Bytes stored =
		byte_source_fetch(source, json_get_int64(blob, "offset"), json_get_int64(blob, "length"));

	if (codec == NULL)
		return stored;
	if (strcmp(codec, "lz4") == 0)
		return codec_decompress_all(CODEC_LZ4_FRAME, stored, MAX_BLOB_BYTES);
	if (strcmp(codec, "zstd") == 0)
		return codec_decompress_all(CODEC_ZSTD, stored, MAX_BLOB_BYTES);
	ice_unsupported("Puffin codec \"%s\" is not supported", error_printable(codec, strlen(codec)));
}
