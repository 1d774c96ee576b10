/*
 * compress.h
 *		Compression, for the files that we write.
 */
#ifndef ICE_COMPRESS_H
#define ICE_COMPRESS_H

#include "lib/stringinfo.h"

#include "format/codec.h"

/* In place of a level: one that favours speed. */
#define COMPRESSION_LEVEL_DEFAULT PG_INT32_MIN

/*
 * Appends the input, compressed with none, Snappy, gzip, raw deflate, zstd, an LZ4 block or
 * Brotli.  A level beyond the codec's range counts as the nearest one.
 */
extern void codec_compress(Codec codec, int level, Bytes input, StringInfo out);

/* Likewise at the default level, into a palloc'd result. */
extern Bytes codec_compress_all(Codec codec, Bytes input);

#endif
