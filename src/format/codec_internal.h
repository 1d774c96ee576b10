/*
 * codec_internal.h
 *		The decompressors behind codec.c that check for interrupts as they go.
 */
#ifndef ICE_CODEC_INTERNAL_H
#define ICE_CODEC_INTERNAL_H

#include "base/bytes.h"

typedef enum CodecResult
{
	CODEC_DONE,
	CODEC_DAMAGED,
	CODEC_NO_ROOM
} CodecResult;

typedef struct CodecOutput
{
	uint8 *data;
	size_t capacity;
	size_t length; /* arrives as 0 */
} CodecOutput;

/* Decodes a whole input into the output. */
typedef CodecResult (*Decompressor)(Bytes input, CodecOutput *output);

/* codec_lz.c */

/* Appends `length` bytes that begin `distance` back in the output, and may overlap their copy. */
extern CodecResult lz_repeat(CodecOutput *output, size_t distance, size_t length);

/* Moves `length` bytes from the input's start to the output's end. */
extern CodecResult lz_literals(CodecOutput *output, Bytes *input, size_t length);

extern CodecResult snappy_in_steps(Bytes input, CodecOutput *output);
extern CodecResult lz4_block_in_steps(Bytes input, CodecOutput *output);

/* codec_lzo.c */
extern CodecResult lzo_in_steps(Bytes bytes, CodecOutput *output);

/* codec_streams.c */
extern CodecResult gzip_in_steps(Bytes input, CodecOutput *output);
extern CodecResult deflate_in_steps(Bytes input, CodecOutput *output);
extern CodecResult zstd_in_steps(Bytes input, CodecOutput *output);
extern CodecResult lz4_frame_in_steps(Bytes input, CodecOutput *output);
extern CodecResult brotli_in_steps(Bytes input, CodecOutput *output);
extern CodecResult bzip2_in_steps(Bytes input, CodecOutput *output);
extern CodecResult xz_in_steps(Bytes input, CodecOutput *output);

/* Returns its argument, a library's new context, or raises an error if that is NULL. */
extern void *codec_require_memory(void *allocated);

#endif
