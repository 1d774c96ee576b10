/*
 * codec.c
 *		Decompression, for all file formats.
 *
 * Every codec decodes a whole input into a given buffer.  The fastest way is one call of a library,
 * but nothing interrupts that.  So large inputs, and all of the slow codecs, go in steps.
 */
#include "postgres.h"

#include <libdeflate.h>
#include <lz4.h>
#include <snappy-c.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "miscadmin.h"
#include "port/pg_bswap.h"

#include "base/limits.h"
#include "format/codec.h"
#include "format/codec_internal.h"

/* The most that is decompressed in one call, which takes some 30 ms. */
#define MAX_AT_ONCE ((size_t) 16 * 1024 * 1024)

/* No byte of an LZ4 block stands for more than this many. */
#define LZ4_MAX_RATIO 255

#define HADOOP_LENGTH_BYTES 4

static bool
needs_steps(Bytes input, const CodecOutput *output)
{
	return Max(input.length, output->capacity) > MAX_AT_ONCE;
}

static CodecResult
decompress_none(Bytes input, CodecOutput *output)
{
	if (input.length > output->capacity)
		return CODEC_NO_ROOM;
	bytes_copy_to(output->data, input);
	output->length = input.length;
	return CODEC_DONE;
}

static CodecResult
decompress_snappy(Bytes input, CodecOutput *output)
{
	snappy_status status;

	if (needs_steps(input, output))
		return snappy_in_steps(input, output);
	output->length = output->capacity;
	status = snappy_uncompress((const char *) input.data, input.length, (char *) output->data,
							   &output->length);
	if (status == SNAPPY_BUFFER_TOO_SMALL)
		return CODEC_NO_ROOM;
	return status == SNAPPY_OK ? CODEC_DONE : CODEC_DAMAGED;
}

static struct libdeflate_decompressor *
deflate_context(void)
{
	static struct libdeflate_decompressor *context;

	if (context == NULL)
		context = codec_require_memory(libdeflate_alloc_decompressor());
	return context;
}

static CodecResult
deflate_result(enum libdeflate_result result)
{
	if (result == LIBDEFLATE_INSUFFICIENT_SPACE)
		return CODEC_NO_ROOM;
	return result == LIBDEFLATE_SUCCESS ? CODEC_DONE : CODEC_DAMAGED;
}

static CodecResult
decompress_deflate(Bytes input, CodecOutput *output)
{
	if (needs_steps(input, output))
		return deflate_in_steps(input, output);
	return deflate_result(libdeflate_deflate_decompress(deflate_context(), input.data, input.length,
														output->data, output->capacity,
														&output->length));
}

/* Some writers put zlib's header where gzip's belongs; other readers accept both. */
static CodecResult
decompress_gzip(Bytes input, CodecOutput *output)
{
	const uint8 gzip_first_byte = 0x1f;

	if (needs_steps(input, output))
		return gzip_in_steps(input, output);
	do
	{
		bool is_gzip = input.length > 0 && input.data[0] == gzip_first_byte;
		size_t used;
		size_t written;
		CodecResult result = deflate_result(
			(is_gzip ? libdeflate_gzip_decompress_ex : libdeflate_zlib_decompress_ex)(
				deflate_context(), input.data, input.length, output->data + output->length,
				output->capacity - output->length, &used, &written));

		if (result != CODEC_DONE)
			return result;
		output->length += written;
		input = bytes_make(input.data + used, input.length - used);
	} while (input.length > 0);
	return CODEC_DONE;
}

static CodecResult
decompress_zstd(Bytes input, CodecOutput *output)
{
	static ZSTD_DCtx *context;
	size_t result;

	if (needs_steps(input, output))
		return zstd_in_steps(input, output);
	if (context == NULL)
		context = codec_require_memory(ZSTD_createDCtx());
	result = ZSTD_decompressDCtx(context, output->data, output->capacity, input.data, input.length);
	if (ZSTD_isError(result))
		return ZSTD_getErrorCode(result) == ZSTD_error_dstSize_tooSmall ? CODEC_NO_ROOM
																		: CODEC_DAMAGED;
	output->length = result;
	return CODEC_DONE;
}

/* The library does not tell damage from a lack of room. */
static CodecResult
decompress_lz4_block(Bytes input, CodecOutput *output)
{
	int written;

	if (needs_steps(input, output))
		return lz4_block_in_steps(input, output);
	written = LZ4_decompress_safe((const char *) input.data, (char *) output->data,
								  (int) input.length, (int) output->capacity);
	if (written < 0)
		return output->capacity / LZ4_MAX_RATIO < input.length ? CODEC_NO_ROOM : CODEC_DAMAGED;
	output->length = written;
	return CODEC_DONE;
}

static bool
hadoop_take_length(Bytes *input, size_t *length)
{
	uint32 stored;

	if (input->length < HADOOP_LENGTH_BYTES)
		return false;
	memcpy(&stored, input->data, HADOOP_LENGTH_BYTES);
	*length = pg_ntoh32(stored);
	*input = bytes_make(input->data + HADOOP_LENGTH_BYTES, input->length - HADOOP_LENGTH_BYTES);
	return true;
}

/* Hadoop's framing: a block's plain length, then its pieces, each after its compressed length. */
static CodecResult
hadoop_decompress(Decompressor decompress_piece, Bytes input, CodecOutput *output)
{
	while (input.length > 0)
	{
		size_t plain;
		size_t end;

		if (!hadoop_take_length(&input, &plain))
			return CODEC_DAMAGED;
		if (plain > output->capacity - output->length)
			return CODEC_NO_ROOM;
		end = output->length + plain;
		while (output->length < end)
		{
			CodecOutput piece = {output->data + output->length, end - output->length, 0};
			size_t packed;

			CHECK_FOR_INTERRUPTS();
			if (!hadoop_take_length(&input, &packed) || packed > input.length ||
				decompress_piece(bytes_make(input.data, packed), &piece) != CODEC_DONE)
				return CODEC_DAMAGED;
			output->length += piece.length;
			input = bytes_make(input.data + packed, input.length - packed);
		}
	}
	return CODEC_DONE;
}

/* Nothing marks the framing, so input in which it fails is tried as one raw block. */
static CodecResult
hadoop_or_raw(Decompressor decompress_block, Bytes input, CodecOutput *output)
{
	CodecResult framed = hadoop_decompress(decompress_block, input, output);
	CodecResult raw;

	if (framed == CODEC_DONE)
		return framed;
	output->length = 0;
	raw = decompress_block(input, output);
	return raw == CODEC_DAMAGED ? framed : raw;
}

static CodecResult
decompress_lz4_hadoop(Bytes input, CodecOutput *output)
{
	return hadoop_or_raw(decompress_lz4_block, input, output);
}

static CodecResult
decompress_lzo_hadoop(Bytes input, CodecOutput *output)
{
	return hadoop_or_raw(lzo_in_steps, input, output);
}

static const struct
{
	const char *name;
	Decompressor decompress;
} codecs[] = {
	[CODEC_NONE] = {"uncompressed", decompress_none},
	[CODEC_SNAPPY] = {"snappy", decompress_snappy},
	[CODEC_GZIP] = {"gzip", decompress_gzip},
	[CODEC_DEFLATE] = {"deflate", decompress_deflate},
	[CODEC_ZSTD] = {"zstd", decompress_zstd},
	[CODEC_LZ4_BLOCK] = {"LZ4", decompress_lz4_block},
	[CODEC_LZ4_HADOOP] = {"LZ4", decompress_lz4_hadoop},
	[CODEC_LZ4_FRAME] = {"LZ4", lz4_frame_in_steps},
	[CODEC_BROTLI] = {"brotli", brotli_in_steps},
	[CODEC_LZO] = {"LZO", lzo_in_steps},
	[CODEC_LZO_HADOOP] = {"LZO", decompress_lzo_hadoop},
	[CODEC_BZIP2] = {"bzip2", bzip2_in_steps},
	[CODEC_XZ] = {"xz", xz_in_steps},
};

/* False if the output has too little room. */
static bool
codec_run(Codec codec, Bytes input, CodecOutput *output)
{
	CodecResult result;

	CHECK_FOR_INTERRUPTS();
	output->length = 0;
	result = codecs[codec].decompress(input, output);
	ice_check(result != CODEC_DAMAGED, "%s data is damaged", codecs[codec].name);
	return result == CODEC_DONE;
}

size_t
codec_decompress(Codec codec, Bytes input, uint8 *output, size_t capacity)
{
	CodecOutput into = {output, capacity, 0};

	if (!codec_run(codec, input, &into))
		ice_corrupt("%s data is damaged or holds more than the expected %zu bytes",
					codecs[codec].name, capacity);
	return into.length;
}

/* The plain length if the data declares it, or else a guess. */
static size_t
codec_guess_length(Codec codec, Bytes input)
{
	const size_t usual_ratio = 8;
	size_t length;

	if (codec == CODEC_NONE)
		return input.length;
	if (codec == CODEC_SNAPPY &&
		snappy_uncompressed_length((const char *) input.data, input.length, &length) == SNAPPY_OK)
		return length;
	if (codec == CODEC_ZSTD)
	{
		unsigned long long declared = ZSTD_getFrameContentSize(input.data, input.length);

		if (declared != ZSTD_CONTENTSIZE_UNKNOWN && declared != ZSTD_CONTENTSIZE_ERROR)
			return declared;
	}
	return input.length * usual_ratio;
}

Bytes
codec_decompress_all(Codec codec, Bytes input, size_t limit)
{
	const size_t growth = 4;
	size_t guess = codec_guess_length(codec, input);
	size_t most = Min(limit, limit_of_plain_length(input.length));
	CodecOutput into = {.capacity = Min(guess, most)};

	for (;;)
	{
		into.data = read_memory_allocate(into.capacity);
		if (codec_run(codec, input, &into))
			return bytes_make(into.data, into.length);
		pfree(into.data);
		if (into.capacity >= limit)
			ice_too_large("%s data holds more than the limit of %zu MB", codecs[codec].name,
						  limit / ICE_MEGABYTE);
		limit_check_ratio(input.length, into.capacity + 1);
		into.capacity = Min((into.capacity + 1) * growth, most);
	}
}

uint32
codec_crc32(Bytes input)
{
	uint32 crc = 0;

	for (size_t done = 0; done < input.length; done += MAX_AT_ONCE)
	{
		CHECK_FOR_INTERRUPTS();
		crc = libdeflate_crc32(crc, input.data + done, Min(input.length - done, MAX_AT_ONCE));
	}
	return crc;
}
