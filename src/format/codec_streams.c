/*
 * codec_streams.c
 *		Decompression through the libraries' streaming interfaces, a piece at a time.
 *
 * An interrupt between two pieces leaves nothing behind: a library allocates in the current memory
 * context, or has one context for the life of the process, or one that a callback frees.
 */
#include "postgres.h"

#include <brotli/decode.h>
#include <bzlib.h>
#include <lz4frame.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include "miscadmin.h"

#include "format/codec_internal.h"

/* The most input, and the most output, of one call. */
#define PIECE_SIZE ((size_t) 256 * 1024)

/* Enough for every preset of xz. */
#define XZ_MEMORY_LIMIT (128 * 1024 * 1024)

/* Added to zlib's window bits: accept gzip's header or its own. */
#define ZLIB_ANY_HEADER 32

/* What a call may use.  It lowers both lengths by what it has used. */
typedef struct Piece
{
	const uint8 *input;
	size_t input_left;
	uint8 *output;
	size_t output_left;
	bool is_last; /* no input follows */
} Piece;

typedef enum StepResult
{
	STEP_GOES_ON,
	STEP_ENDED,
	STEP_FAILED
} StepResult;

typedef StepResult (*Step)(void *state, Piece *piece);

typedef struct ZstdStream
{
	ZSTD_DCtx *context;
	MemoryContextCallback release;
} ZstdStream;

void *
codec_require_memory(void *allocated)
{
	if (allocated == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"),
				errdetail("Could not create a decompression context."));
	return allocated;
}

static CodecResult
run_steps(Step step, void *state, Bytes input, CodecOutput *output)
{
	for (;;)
	{
		size_t offered = Min(input.length, PIECE_SIZE);
		size_t room = Min(output->capacity - output->length, PIECE_SIZE);
		Piece piece = {input.data, offered, output->data + output->length, room,
					   offered == input.length};
		StepResult result;
		size_t used;

		CHECK_FOR_INTERRUPTS();
		result = step(state, &piece);
		used = offered - piece.input_left;
		input = bytes_make(input.data + used, input.length - used);
		output->length += room - piece.output_left;
		if (result != STEP_GOES_ON)
			return result == STEP_ENDED ? CODEC_DONE : CODEC_DAMAGED;
		if (used == 0 && piece.output_left == room)
			return room == 0 ? CODEC_NO_ROOM : CODEC_DAMAGED;
	}
}

/* At the end of a frame that others may follow. */
static StepResult
frame_ended(const Piece *piece)
{
	return piece->is_last && piece->input_left == 0 ? STEP_ENDED : STEP_GOES_ON;
}

static void *
allocate(void *unused, size_t size)
{
	return palloc(size);
}

static void *
allocate_array(void *unused, size_t count, size_t size)
{
	return palloc(count * size);
}

static void *
allocate_for_zlib(void *unused, unsigned int count, unsigned int size)
{
	return palloc((size_t) count * size);
}

static void *
allocate_for_bzip2(void *unused, int count, int size)
{
	return palloc((size_t) count * size);
}

static void
deallocate(void *unused, void *memory)
{
	if (memory != NULL)
		pfree(memory);
}

static StepResult
deflate_step(void *state, Piece *piece)
{
	z_stream *stream = state;
	int status;

	stream->next_in = unconstify(uint8 *, piece->input);
	stream->avail_in = piece->input_left;
	stream->next_out = piece->output;
	stream->avail_out = piece->output_left;
	status = inflate(stream, Z_NO_FLUSH);
	piece->input_left = stream->avail_in;
	piece->output_left = stream->avail_out;
	if (status == Z_STREAM_END)
		return STEP_ENDED;
	return status == Z_OK || status == Z_BUF_ERROR ? STEP_GOES_ON : STEP_FAILED;
}

static StepResult
gzip_step(void *state, Piece *piece)
{
	StepResult result = deflate_step(state, piece);

	if (result != STEP_ENDED)
		return result;
	return inflateReset(state) == Z_OK ? frame_ended(piece) : STEP_FAILED;
}

static CodecResult
zlib_run(Step step, int window_bits, Bytes input, CodecOutput *output)
{
	z_stream stream = {.zalloc = allocate_for_zlib, .zfree = deallocate};
	CodecResult result;

	codec_require_memory(inflateInit2(&stream, window_bits) == Z_OK ? &stream : NULL);
	result = run_steps(step, &stream, input, output);
	inflateEnd(&stream);
	return result;
}

CodecResult
gzip_in_steps(Bytes input, CodecOutput *output)
{
	return zlib_run(gzip_step, MAX_WBITS + ZLIB_ANY_HEADER, input, output);
}

CodecResult
deflate_in_steps(Bytes input, CodecOutput *output)
{
	return zlib_run(deflate_step, -MAX_WBITS, input, output);
}

static StepResult
zstd_step(void *state, Piece *piece)
{
	ZSTD_inBuffer input = {piece->input, piece->input_left, 0};
	ZSTD_outBuffer output = {piece->output, piece->output_left, 0};
	size_t hint = ZSTD_decompressStream(state, &output, &input);

	if (ZSTD_isError(hint))
		return STEP_FAILED;
	piece->input_left -= input.pos;
	piece->output_left -= output.pos;
	return hint == 0 ? frame_ended(piece) : STEP_GOES_ON;
}

static void
zstd_release(void *arg)
{
	ZstdStream *stream = arg;

	ZSTD_freeDCtx(stream->context);
	stream->context = NULL;
}

/* Any window is accepted, since no more of it is touched than the output has room for. */
CodecResult
zstd_in_steps(Bytes input, CodecOutput *output)
{
	ZstdStream *stream = palloc(sizeof(ZstdStream));
	CodecResult result;

	*stream = (ZstdStream){codec_require_memory(ZSTD_createDCtx()), {zstd_release, stream}};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &stream->release);
	ZSTD_DCtx_setParameter(stream->context, ZSTD_d_windowLogMax,
						   ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
	result = run_steps(zstd_step, stream->context, input, output);
	zstd_release(stream);
	return result;
}

static StepResult
lz4_frame_step(void *state, Piece *piece)
{
	size_t used = piece->input_left;
	size_t written = piece->output_left;
	size_t hint = LZ4F_decompress(state, piece->output, &written, piece->input, &used, NULL);

	if (LZ4F_isError(hint))
		return STEP_FAILED;
	piece->input_left -= used;
	piece->output_left -= written;
	return hint == 0 ? frame_ended(piece) : STEP_GOES_ON;
}

CodecResult
lz4_frame_in_steps(Bytes input, CodecOutput *output)
{
	static LZ4F_dctx *context;

	if (context == NULL)
	{
		(void) LZ4F_createDecompressionContext(&context, LZ4F_VERSION);
		codec_require_memory(context);
	}
	LZ4F_resetDecompressionContext(context);
	return run_steps(lz4_frame_step, context, input, output);
}

static StepResult
brotli_step(void *state, Piece *piece)
{
	BrotliDecoderResult result = BrotliDecoderDecompressStream(
		state, &piece->input_left, &piece->input, &piece->output_left, &piece->output, NULL);

	if (result == BROTLI_DECODER_RESULT_SUCCESS)
		return STEP_ENDED;
	return result == BROTLI_DECODER_RESULT_ERROR ? STEP_FAILED : STEP_GOES_ON;
}

CodecResult
brotli_in_steps(Bytes input, CodecOutput *output)
{
	BrotliDecoderState *state =
		codec_require_memory(BrotliDecoderCreateInstance(allocate, deallocate, NULL));
	CodecResult result = run_steps(brotli_step, state, input, output);

	BrotliDecoderDestroyInstance(state);
	return result;
}

static StepResult
bzip2_step(void *state, Piece *piece)
{
	bz_stream *stream = state;
	int status;

	stream->next_in = (char *) piece->input;
	stream->avail_in = piece->input_left;
	stream->next_out = (char *) piece->output;
	stream->avail_out = piece->output_left;
	status = BZ2_bzDecompress(stream);
	piece->input_left = stream->avail_in;
	piece->output_left = stream->avail_out;
	if (status == BZ_STREAM_END)
		return STEP_ENDED;
	return status == BZ_OK ? STEP_GOES_ON : STEP_FAILED;
}

CodecResult
bzip2_in_steps(Bytes input, CodecOutput *output)
{
	bz_stream stream = {.bzalloc = allocate_for_bzip2, .bzfree = deallocate};
	CodecResult result;

	codec_require_memory(BZ2_bzDecompressInit(&stream, 0, 0) == BZ_OK ? &stream : NULL);
	result = run_steps(bzip2_step, &stream, input, output);
	BZ2_bzDecompressEnd(&stream);
	return result;
}

static StepResult
xz_step(void *state, Piece *piece)
{
	lzma_stream *stream = state;
	lzma_ret status;

	stream->next_in = piece->input;
	stream->avail_in = piece->input_left;
	stream->next_out = piece->output;
	stream->avail_out = piece->output_left;
	status = lzma_code(stream, piece->is_last ? LZMA_FINISH : LZMA_RUN);
	piece->input_left = stream->avail_in;
	piece->output_left = stream->avail_out;
	if (status == LZMA_MEMLIMIT_ERROR)
		ice_too_large("xz data needs more than %d bytes of memory", XZ_MEMORY_LIMIT);
	if (status == LZMA_STREAM_END)
		return STEP_ENDED;
	return status == LZMA_OK || status == LZMA_BUF_ERROR ? STEP_GOES_ON : STEP_FAILED;
}

CodecResult
xz_in_steps(Bytes input, CodecOutput *output)
{
	static const lzma_allocator allocator = {allocate_array, deallocate, NULL};
	lzma_stream stream = {.allocator = &allocator};
	lzma_ret status = lzma_stream_decoder(&stream, XZ_MEMORY_LIMIT, LZMA_CONCATENATED);
	CodecResult result;

	codec_require_memory(status == LZMA_OK ? &stream : NULL);
	result = run_steps(xz_step, &stream, input, output);
	lzma_end(&stream);
	return result;
}
