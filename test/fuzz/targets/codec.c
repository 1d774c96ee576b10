/*
 * codec.c
 *		Fuzzes the decompressors that only large inputs reach, against those for small ones.
 *
 * The first byte chooses the codec.
 */
#include "postgres.h"

#include "format/codec.h"
#include "format/codec_internal.h"
#include "fuzz/fuzz.h"

#define CAPACITY ((size_t) 600 * 1024)

static const struct
{
	Codec codec;
	Decompressor in_steps;
} pairs[] = {
	{CODEC_SNAPPY, snappy_in_steps},   {CODEC_LZ4_BLOCK, lz4_block_in_steps},
	{CODEC_ZSTD, zstd_in_steps},	   {CODEC_GZIP, gzip_in_steps},
	{CODEC_DEFLATE, deflate_in_steps},
};

void
fuzz_target(Bytes input)
{
	ByteReader reader = byte_reader(input, "input");
	int choice = byte_reader_u8(&reader) % lengthof(pairs);
	Bytes stored = byte_reader_take(&reader, byte_reader_left(&reader));
	CodecOutput output = {palloc(CAPACITY), CAPACITY, 0};
	uint8 *expected = palloc(CAPACITY);
	size_t length;

	/* The two may differ in what damage they let pass. */
	if (pairs[choice].in_steps(stored, &output) != CODEC_DONE)
		return;
	length = codec_decompress(pairs[choice].codec, stored, expected, CAPACITY);
	if (!bytes_equal(bytes_make(output.data, output.length), bytes_make(expected, length)))
		elog(ERROR, "decompressing in steps gives other bytes");
}
