/*
 * bloom.h
 *		Where Parquet's split-block bloom filters keep a hash: a bit in each word of one block.
 */
#ifndef ICE_PARQUET_BLOOM_H
#define ICE_PARQUET_BLOOM_H

#define BLOOM_BLOCK_WORDS 8
#define BLOOM_BLOCK_LENGTH ((int64) (BLOOM_BLOCK_WORDS * sizeof(uint32)))

/* The number of the block, in a filter of so many bytes. */
static inline int64
bloom_block(uint64 hash, int64 length)
{
	return (int64) ((hash >> 32) * (uint64) (length / BLOOM_BLOCK_LENGTH) >> 32);
}

static inline uint32
bloom_bit(uint64 hash, int word)
{
	static const uint32 salts[BLOOM_BLOCK_WORDS] = {
		0x47b6137bU, 0x44974d91U, 0x8824ad5bU, 0xa2b7289dU,
		0x705495c7U, 0x2df1424bU, 0x9efc4947U, 0x5c6bfb31U,
	};

	return (uint32) 1 << ((uint32) hash * salts[word] >> 27);
}

#endif
