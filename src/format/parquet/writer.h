/*
 * writer.h
 *		Writing vectors into a Parquet file, laid out as Iceberg specifies.
 */
#ifndef ICE_PARQUET_WRITER_H
#define ICE_PARQUET_WRITER_H

#include "base/byte_sink.h"
#include "base/vector.h"
#include "format/compress.h"

typedef struct BloomRequest
{
	int32 field_id;
	double false_positives; /* their share */
} BloomRequest;

typedef struct ParquetOptions
{
	Codec codec;
	int level;
	int64 group_bytes; /* compressed */
	int64 group_rows;
	int page_bytes; /* before compression */
	int page_rows;
	int dictionary_bytes;
	int bloom_bytes;
	int bloom_count;
	const BloomRequest *blooms;
} ParquetOptions;

/* Of the values of a page, a chunk or a file. */
typedef struct ValueStatistics
{
	int64 values; /* with NULLs and empty lists */
	int64 nulls;
	int64 nans;
	bool has_bounds; /* which leave out NaN, and in which -0 is below 0 */
	IceValue lower;
	IceValue upper;
} ValueStatistics;

/* What a file holds of a field that is not nested. */
typedef struct WrittenColumn
{
	const IceField *field;
	bool is_repeated; /* it lies in a list or map */
	int64 size;
	ValueStatistics statistics;
} WrittenColumn;

typedef struct WrittenParquet
{
	int64 row_count;
	int column_count;
	WrittenColumn *columns;
	int group_count;
	int64 *group_offsets;
} WrittenParquet;

typedef struct ParquetWriter ParquetWriter;

/* The writer, and its result, live in the current memory context.  It keeps the pointers. */
extern ParquetWriter *parquet_writer_create(ByteSink *sink, const IceField *schema,
											const ParquetOptions *options);

/*
 * Adds some rows, given in ascending order, of a vector for each of the schema's fields.  NULL in a
 * required field is an error.
 */
extern void parquet_writer_add(ParquetWriter *writer, const Vector *const *columns,
							   const uint16 *rows, int count);

/* About how large the row group is that has not gone to the sink yet. */
extern int64 parquet_writer_buffered(const ParquetWriter *writer);

/* About how much memory it takes. */
extern int64 parquet_writer_memory(const ParquetWriter *writer);

/* Ends that row group early. */
extern void parquet_writer_flush(ParquetWriter *writer);

/* Writes the footer, and finishes the sink. */
extern WrittenParquet parquet_writer_finish(ParquetWriter *writer);

#endif
