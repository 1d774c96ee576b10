/*
 * write_statistics.h
 *		The statistics of the values that are being written.
 */
#ifndef ICE_PARQUET_WRITE_STATISTICS_H
#define ICE_PARQUET_WRITE_STATISTICS_H

#include "format/parquet/write_schema.h"
#include "format/parquet/writer.h"

/* The next of some values in the plain encoding, where a boolean takes a byte. */
static inline Bytes
plain_next(const WriteLeaf *leaf, ByteReader *plain)
{
	return byte_reader_take(plain, leaf->width > 0 ? (uint64) leaf->width
												   : byte_reader_uint(plain, sizeof(uint32)));
}

/* Whether the leaf's type has an order. */
extern bool leaf_has_bounds(const WriteLeaf *leaf);

/* The bounds of such values, which point into them, and how many are NaN. */
extern ValueStatistics statistics_of_plain(const WriteLeaf *leaf, Bytes plain);

/* Adds to `total`, which owns the bytes of its bounds. */
extern void statistics_add(const WriteLeaf *leaf, ValueStatistics *total,
						   const ValueStatistics *part);

/* The bounds as Parquet stores them: palloc'd, with long ones shortened where they can be. */
extern void statistics_store_bounds(const WriteLeaf *leaf, const ValueStatistics *statistics,
									Bytes *lower, Bytes *upper);

/* A struct Statistics. */
extern void statistics_put(ThriftOut *parent, int id, const WriteLeaf *leaf,
						   const ValueStatistics *statistics);

#endif
