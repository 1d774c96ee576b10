/*
 * decompress.c
 *		Prints what files decompress to, as a line {"hex": ...} or {"error": ...} for each.
 *
 * decompress CODEC LIMIT FILE...
 */
#include "postgres.h"

#include "format/codec.h"
#include "shim/shim.h"

static const char *const codec_names[] = {
	[CODEC_NONE] = "none",
	[CODEC_SNAPPY] = "snappy",
	[CODEC_GZIP] = "gzip",
	[CODEC_DEFLATE] = "deflate",
	[CODEC_ZSTD] = "zstd",
	[CODEC_LZ4_BLOCK] = "lz4_block",
	[CODEC_LZ4_HADOOP] = "lz4_hadoop",
	[CODEC_LZ4_FRAME] = "lz4_frame",
	[CODEC_BROTLI] = "brotli",
	[CODEC_LZO] = "lzo",
	[CODEC_LZO_HADOOP] = "lzo_hadoop",
	[CODEC_BZIP2] = "bzip2",
	[CODEC_XZ] = "xz",
};

static Codec codec;
static size_t limit;

static void
decompress_file(void *path)
{
	ByteSource *source = &shim_file_open(path)->source;
	Bytes plain = codec_decompress_all(codec, byte_source_fetch(source, 0, source->size), limit);

	printf("{\"hex\": \"");
	for (size_t i = 0; i < plain.length; i++)
	{
		putchar("0123456789abcdef"[plain.data[i] >> 4]);
		putchar("0123456789abcdef"[plain.data[i] & 15]);
	}
	printf("\"}\n");
}

int
main(int argc, char **argv)
{
	while (argc > 2 && codec < lengthof(codec_names) && strcmp(codec_names[codec], argv[1]) != 0)
		codec++;
	if (argc <= 2 || codec == lengthof(codec_names))
	{
		fprintf(stderr, "usage: decompress CODEC LIMIT FILE...\n");
		return EXIT_FAILURE;
	}
	limit = strtoull(argv[2], NULL, 10);
	for (int i = 3; i < argc; i++)
		shim_run(decompress_file, argv[i]);
	return EXIT_SUCCESS;
}
