/*
 * row_codec.h
 *		Rows as bytes, in which form they wait to be written.  Only this process reads them back.
 */
#ifndef ICE_ROW_CODEC_H
#define ICE_ROW_CODEC_H

#include "base/append.h"
#include "exec/write/row_batch.h"

extern void value_encode(StringInfo out, const Vector *vector, int row);
extern void value_decode(ByteReader *in, VectorBuilder *into);

extern void row_encode(StringInfo out, const Vector *const *columns, int column_count, int row);

/* True if the batch is now full. */
extern bool row_decode(ByteReader *in, RowBatch *into);

#endif
