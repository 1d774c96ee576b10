/*
 * write_rle.h
 *		Encoding levels, dictionary codes and booleans.
 */
#ifndef ICE_PARQUET_WRITE_RLE_H
#define ICE_PARQUET_WRITE_RLE_H

#include "base/append.h"

/* Each appends its values as a version 1 data page has them. */
extern void rle_append_levels(StringInfo out, Bytes levels, int highest);
extern void rle_append_codes(StringInfo out, const uint32 *codes, int count, uint32 highest);
extern void bits_append_booleans(StringInfo out, Bytes booleans);

#endif
