/*
 * compress.c
 *		Compression, for the files that we write.
 *
 * As in codec.c, the libraries' contexts are made once and kept for the life of the process.
 */
#include "postgres.h"

#include <brotli/encode.h>
#include <libdeflate.h>
#include <lz4.h>
#include <snappy-c.h>
#include <zstd.h>

#include "utils/memutils.h"

#include "format/compress.h"

#define ZSTD_FAST_LEVEL 1
#define DEFLATE_FAST_LEVEL 3
#define DEFLATE_MAX_LEVEL 12
#define BROTLI_FAST_LEVEL 1

/* Each returns the length written, or 0 if its library ran out of memory. */
typedef size_t (*Compressor)(Bytes input, int level, char *output, size_t capacity);

static int
level_within(int level, int fast, int least, int most)
{
	return level == COMPRESSION_LEVEL_DEFAULT ? fast : Min(Max(level, least), most);
}

static size_t
compress_snappy(Bytes input, int level, char *output, size_t capacity)
{
	snappy_status status =
		snappy_compress((const char *) input.data, input.length, output, &capacity);

	return status == SNAPPY_OK ? capacity : 0;
}

static struct libdeflate_compressor *
deflater_for(int level)
{
	static struct libdeflate_compressor *deflaters[DEFLATE_MAX_LEVEL + 1];

	level = level_within(level, DEFLATE_FAST_LEVEL, 1, DEFLATE_MAX_LEVEL);
	if (deflaters[level] == NULL)
		deflaters[level] = libdeflate_alloc_compressor(level);
	return deflaters[level];
}

static size_t
compress_gzip(Bytes input, int level, char *output, size_t capacity)
{
	if (deflater_for(level) == NULL)
		return 0;
	return libdeflate_gzip_compress(deflater_for(level), input.data, input.length, output,
									capacity);
}

static size_t
compress_deflate(Bytes input, int level, char *output, size_t capacity)
{
	if (deflater_for(level) == NULL)
		return 0;
	return libdeflate_deflate_compress(deflater_for(level), input.data, input.length, output,
									   capacity);
}

static size_t
compress_zstd(Bytes input, int level, char *output, size_t capacity)
{
	static ZSTD_CCtx *context = NULL;
	size_t length;

	if (context == NULL)
		context = ZSTD_createCCtx();
	if (context == NULL)
		return 0;
	length =
		ZSTD_compressCCtx(context, output, capacity, input.data, input.length,
						  level_within(level, ZSTD_FAST_LEVEL, ZSTD_minCLevel(), ZSTD_maxCLevel()));
	return ZSTD_isError(length) ? 0 : length;
}

static size_t
compress_lz4(Bytes input, int level, char *output, size_t capacity)
{
	return LZ4_compress_default((const char *) input.data, output, (int) input.length,
								(int) capacity);
}

static size_t
compress_brotli(Bytes input, int level, char *output, size_t capacity)
{
	level = level_within(level, BROTLI_FAST_LEVEL, BROTLI_MIN_QUALITY, BROTLI_MAX_QUALITY);
	if (!BrotliEncoderCompress(level, BROTLI_DEFAULT_WINDOW, BROTLI_MODE_GENERIC, input.length,
							   input.data, &capacity, (uint8 *) output))
		return 0;
	return capacity;
}

static const Compressor compressors[CODEC_XZ + 1] = {
	[CODEC_SNAPPY] = compress_snappy,	[CODEC_GZIP] = compress_gzip,
	[CODEC_DEFLATE] = compress_deflate, [CODEC_ZSTD] = compress_zstd,
	[CODEC_LZ4_BLOCK] = compress_lz4,	[CODEC_BROTLI] = compress_brotli,
};

void
codec_compress(Codec codec, int level, Bytes input, StringInfo out)
{
	/* Of all these codecs, Snappy may grow its input the most: by a sixth. */
	size_t capacity = input.length + input.length / 6 + 128;
	size_t length = input.length;

	if (capacity >= MaxAllocSize - out->len)
		ice_too_large("cannot compress %zu bytes at once", input.length);
	enlargeStringInfo(out, (int) capacity);
	if (codec != CODEC_NONE)
	{
		if (compressors[codec] == NULL)
			elog(ERROR, "codec %d cannot compress", codec);
		length = compressors[codec](input, level, out->data + out->len, capacity);
		if (length == 0)
			ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"),
					errdetail("Could not compress %zu bytes.", input.length));
	}
	else if (length > 0)
		memcpy(out->data + out->len, input.data, length);
	out->len += (int) length;
	out->data[out->len] = '\0';
}

Bytes
codec_compress_all(Codec codec, Bytes input)
{
	StringInfoData out;

	initStringInfo(&out);
	codec_compress(codec, COMPRESSION_LEVEL_DEFAULT, input, &out);
	return bytes_make(out.data, out.len);
}
