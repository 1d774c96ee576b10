/*
 * metadata.h
 *		Parquet's footer and page headers, as parquet.thrift defines them.
 *
 * Numbers that come from a file are kept as integers, since they may be outside their enums.
 */
#ifndef ICE_PARQUET_METADATA_H
#define ICE_PARQUET_METADATA_H

#include "base/byte_source.h"
#include "format/parquet/thrift.h"

/* In place of an optional number that is not there. */
#define PARQUET_ABSENT (-1)

#define PARQUET_MAGIC_LENGTH 4

typedef enum PhysicalType
{
	PHYSICAL_BOOLEAN,
	PHYSICAL_INT32,
	PHYSICAL_INT64,
	PHYSICAL_INT96,
	PHYSICAL_FLOAT,
	PHYSICAL_DOUBLE,
	PHYSICAL_BYTE_ARRAY,
	PHYSICAL_FIXED
} PhysicalType;

typedef enum Repetition
{
	REPETITION_REQUIRED,
	REPETITION_OPTIONAL,
	REPETITION_REPEATED
} Repetition;

/* The members of the union LogicalType. */
typedef enum LogicalKind
{
	LOGICAL_NONE,
	LOGICAL_STRING,
	LOGICAL_MAP,
	LOGICAL_LIST,
	LOGICAL_ENUM,
	LOGICAL_DECIMAL,
	LOGICAL_DATE,
	LOGICAL_TIME,
	LOGICAL_TIMESTAMP,
	LOGICAL_INTERVAL,
	LOGICAL_INTEGER,
	LOGICAL_NULL,
	LOGICAL_JSON,
	LOGICAL_BSON,
	LOGICAL_UUID,
	LOGICAL_FLOAT16,
	LOGICAL_VARIANT,
	LOGICAL_GEOMETRY,
	LOGICAL_GEOGRAPHY
} LogicalKind;

typedef enum ParquetTimeUnit
{
	UNIT_MILLIS = 1,
	UNIT_MICROS,
	UNIT_NANOS
} ParquetTimeUnit;

typedef enum ParquetEncoding
{
	ENCODING_PLAIN = 0,
	ENCODING_PLAIN_DICTIONARY = 2,
	ENCODING_RLE,
	ENCODING_BIT_PACKED,
	ENCODING_DELTA_BINARY_PACKED,
	ENCODING_DELTA_LENGTH_BYTE_ARRAY,
	ENCODING_DELTA_BYTE_ARRAY,
	ENCODING_RLE_DICTIONARY,
	ENCODING_BYTE_STREAM_SPLIT,
	ENCODING_ALP
} ParquetEncoding;

typedef enum ParquetPageType
{
	PAGE_DATA,
	PAGE_INDEX,
	PAGE_DICTIONARY,
	PAGE_DATA_V2
} ParquetPageType;

typedef enum ColumnOrder
{
	ORDER_UNDEFINED,
	ORDER_OF_TYPE,
	ORDER_IEEE_754
} ColumnOrder;

/* A logical type; an older converted type is translated into one. */
typedef struct LogicalType
{
	int kind;
	int32 precision;
	int32 scale;
	int unit;
	bool is_utc;
	bool is_unsigned;
} LogicalType;

typedef struct SchemaElement
{
	Bytes name;
	int32 physical; /* absent in a group */
	int32 length;
	int32 repetition;
	int32 child_count;
	int32 field_id;
	LogicalType logical;
} SchemaElement;

typedef struct RowGroup
{
	int64 row_count;
	int chunk_count;
	uint32 *chunk_positions; /* in the footer: a chunk is parsed only if it is needed */
} RowGroup;

typedef struct ParquetFooter
{
	Bytes bytes;
	int64 offset; /* where the pages end */
	int element_count;
	SchemaElement *elements;
	int group_count;
	RowGroup *groups;
	int order_count;
	int *orders; /* a ColumnOrder for each leaf */
	Bytes created_by;
} ParquetFooter;

/* Of a chunk or a page.  A bound that is absent has no data. */
typedef struct ChunkStatistics
{
	Bytes min;
	Bytes max;
	Bytes deprecated_min;
	Bytes deprecated_max;
	int64 null_count;
	int64 nan_count;
} ChunkStatistics;

#define NO_STATISTICS ((ChunkStatistics){.null_count = PARQUET_ABSENT, .nan_count = PARQUET_ABSENT})

typedef struct ColumnChunk
{
	int32 physical;
	int32 codec;
	int64 value_count; /* with NULLs and empty lists */
	ByteRange range;
	ChunkStatistics statistics;
	bool has_only_codes; /* all its values are known to be in its dictionary */

	/* Unchecked.  One that is absent has a negative offset; a filter may lack its length. */
	ByteRange offset_index;
	ByteRange column_index;
	ByteRange bloom_filter;
} ColumnChunk;

typedef struct ParquetPageHeader
{
	int32 type;
	int32 plain_size;
	int32 stored_size;
	bool has_checksum;
	uint32 checksum;
	int32 value_count; /* with NULLs and empty lists */
	int32 encoding;
	ChunkStatistics statistics; /* points into the bytes that were parsed */

	/* Version 1 */
	int32 definition_encoding;
	int32 repetition_encoding;

	/* Version 2 */
	int32 definition_size;
	int32 repetition_size;
	bool is_compressed;
} ParquetPageHeader;

extern void parquet_footer_read(ByteSource *source, ParquetFooter *footer);

/* Whether `application`, in a version before major.minor.patch, wrote the file. */
extern bool parquet_writer_is_before(const ParquetFooter *footer, const char *application,
									 int major, int minor, int patch);

/* The chunk of a leaf, by the leaf's number. */
extern ColumnChunk parquet_chunk_parse(const ParquetFooter *footer, const RowGroup *group,
									   int leaf);

extern void parquet_statistics_parse(Thrift *in, ThriftType type, ChunkStatistics *statistics);

/* Returns the header's length, or 0 if the bytes do not begin with a whole header. */
extern size_t parquet_page_header_parse(Bytes bytes, ParquetPageHeader *header);

#endif
