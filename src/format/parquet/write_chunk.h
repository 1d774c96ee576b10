/*
 * write_chunk.h
 *		Putting a complete column chunk into its file, and describing it.
 */
#ifndef ICE_PARQUET_WRITE_CHUNK_H
#define ICE_PARQUET_WRITE_CHUNK_H

#include "format/parquet/write_column.h"

/* Thrift structs that are kept for the end of the file. */
typedef struct ChunkRecord
{
	Bytes metadata;
	Bytes column_index; /* or empty */
	Bytes offset_index;
} ChunkRecord;

extern void chunk_write_pages(ColumnWriter *column, ByteSink *sink);

/* Writes the chunk's bloom filter, if it has one.  Allocates in the current memory context. */
extern ChunkRecord chunk_describe(const ColumnWriter *column, ByteSink *sink);

#endif
