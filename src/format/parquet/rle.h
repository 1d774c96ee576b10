/*
 * rle.h
 *		Parquet's hybrid of repeated and bit-packed runs: levels, dictionary codes and booleans.
 *
 * The input must be padded as bit_unpack.h says.
 */
#ifndef ICE_PARQUET_RLE_H
#define ICE_PARQUET_RLE_H

#include "base/bytes.h"

typedef struct RleDecoder
{
	ByteReader input;
	int width;
	uint32 limit; /* a value that is not below this is an error */

	/* The current run */
	uint64 left;
	uint32 repeated;
	const uint8 *packed; /* or NULL in a repeated run */
	uint64 index;		 /* in `packed` */
	bool highest_bit_first;
} RleDecoder;

/* `what` names the values in errors. */
extern void rle_init(RleDecoder *decoder, Bytes input, int width, uint32 limit, const char *what);

/* Turns a new decoder into one for input that is a single packed run without a header. */
extern void rle_assume_packed(RleDecoder *decoder, bool highest_bit_first);

/* The second is for widths up to 8, and alone knows packing with the highest bit first. */
extern void rle_read_32(RleDecoder *decoder, int count, uint32 *into);
extern void rle_read_8(RleDecoder *decoder, int count, uint8 *into);

/* Reads up to the last of `rows`, where the next value is row `first`, into into[row - first]. */
extern void rle_gather(RleDecoder *decoder, const uint16 *rows, int count, int first, uint32 *into);

extern void rle_skip(RleDecoder *decoder, int count);

/* Skips up to `count` values while they are repeats of `value`, and returns how many. */
extern int rle_skip_repeats(RleDecoder *decoder, int count, uint32 value);

#endif
