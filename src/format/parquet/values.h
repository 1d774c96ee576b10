/*
 * values.h
 *		The values of one Parquet page, in every encoding that stores values and not codes.
 */
#ifndef ICE_PARQUET_VALUES_H
#define ICE_PARQUET_VALUES_H

#include "format/parquet/delta.h"
#include "format/parquet/leaf_type.h"
#include "format/parquet/page.h"
#include "format/parquet/rle.h"

typedef struct ValueDecoder
{
	const LeafType *leaf;
	ParquetEncoding encoding;
	ByteReader input;

	RleDecoder booleans;
	DeltaDecoder deltas; /* integers, or the lengths of strings or of their suffixes */

	/* BYTE_STREAM_SPLIT, whose first stream is `input` */
	size_t stream_length;

	/* DELTA_BYTE_ARRAY */
	DeltaDecoder prefixes;
	uint32 longest_prefix;
	PageBuffer previous;
	size_t previous_length;
} ValueDecoder;

/* What the decoder keeps is allocated in the current memory context. */
extern void value_decoder_init(ValueDecoder *decoder, const LeafType *leaf);

/* `data` holds at most `count` values.  It is padded, and must outlive those that are read. */
extern void value_decoder_start(ValueDecoder *decoder, int32 encoding, Bytes data, int count);

/* An array of `count` stored values (see LeafType), which lies in the page or is allocated. */
extern const uint8 *value_decoder_read(ValueDecoder *decoder, int count);

extern void value_decoder_skip(ValueDecoder *decoder, int count);

#endif
