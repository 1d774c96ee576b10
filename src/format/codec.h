/*
 * codec.h
 *		Decompression, for all file formats.
 */
#ifndef ICE_CODEC_H
#define ICE_CODEC_H

#include "base/bytes.h"

typedef enum Codec
{
	CODEC_NONE,
	CODEC_SNAPPY,	  /* one raw block */
	CODEC_GZIP,		  /* one or more members */
	CODEC_DEFLATE,	  /* raw, without a header */
	CODEC_ZSTD,		  /* one or more frames */
	CODEC_LZ4_BLOCK,  /* one raw block */
	CODEC_LZ4_HADOOP, /* blocks in Hadoop's framing, or else one raw block */
	CODEC_LZ4_FRAME,
	CODEC_BROTLI,
	CODEC_LZO,		  /* one raw LZO1X block */
	CODEC_LZO_HADOOP, /* blocks in Hadoop's framing, or else one raw block */
	CODEC_BZIP2,
	CODEC_XZ
} Codec;

/* Returns the length written.  Damage, or more than `capacity` bytes, is a corruption error. */
extern size_t codec_decompress(Codec codec, Bytes input, uint8 *output, size_t capacity);

/* For input of unknown length: allocates.  More than `limit` bytes, whole MB, is an error. */
extern Bytes codec_decompress_all(Codec codec, Bytes input, size_t limit);

/* The CRC-32 of gzip. */
extern uint32 codec_crc32(Bytes input);

#endif
