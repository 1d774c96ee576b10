/*
 * delta.h
 *		Parquet's DELTA_BINARY_PACKED encoding of integers.
 *
 * The input must be padded as bit_unpack.h says.
 */
#ifndef ICE_PARQUET_DELTA_H
#define ICE_PARQUET_DELTA_H

#include "base/bytes.h"

/* A copy of a decoder reads on independently. */
typedef struct DeltaDecoder
{
	ByteReader input;
	uint32 miniblock_size;
	uint32 miniblocks_per_block;
	uint64 left; /* values that are yet to be returned */
	uint64 last; /* the value last returned or, at the start, the first */
	bool at_start;

	/* The current block */
	uint64 min_delta;
	Bytes widths; /* of the miniblocks that are yet to begin */

	/* The current miniblock */
	const uint8 *packed;
	int width;
	uint32 index;
} DeltaDecoder;

extern void delta_init(DeltaDecoder *decoder, Bytes input);

/* What follows the encoded values of a new decoder. */
extern Bytes delta_rest(const DeltaDecoder *decoder);

extern void delta_read_32(DeltaDecoder *decoder, int count, uint32 *into);
extern void delta_read_64(DeltaDecoder *decoder, int count, uint64 *into);

#endif
