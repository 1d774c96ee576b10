/*
 * bit_unpack.h
 *		Integers that are packed into bits, lowest bit first.
 *
 * These functions load whole words, so their input must be followed by UNPACK_PADDING bytes that
 * may be read.  Page buffers are.
 */
#ifndef ICE_PARQUET_BIT_UNPACK_H
#define ICE_PARQUET_BIT_UNPACK_H

#define UNPACK_PADDING 32

/* This many values fill a whole number of bytes. */
#define UNPACK_GROUP 8

/* The bits from position `bit` on; at least the lowest 57 are valid. */
static inline uint64
bits_load(const uint8 *packed, uint64 bit)
{
	uint64 word;

	memcpy(&word, packed + bit / 8, sizeof(word));
	return word >> (bit % 8);
}

/* One value of up to 32 bits. */
static inline uint32
bits_get(const uint8 *packed, int width, uint64 index)
{
	return bits_load(packed, index * width) & ((UINT64CONST(1) << width) - 1);
}

/* Both unpack `count` values from the one at `index` on, and return the highest. */
extern uint32 bit_unpack_32(const uint8 *packed, int width, uint64 index, int count, uint32 *into);
extern uint8 bit_unpack_8(const uint8 *packed, int width, uint64 index, int count, uint8 *into);

#endif
