/*
 * write_column.h
 *		A column chunk that is being written: its values become compressed pages in memory.
 */
#ifndef ICE_PARQUET_WRITE_COLUMN_H
#define ICE_PARQUET_WRITE_COLUMN_H

#include "format/parquet/write_dictionary.h"
#include "format/parquet/write_statistics.h"

/* Buffers that all columns of a file use in turn. */
typedef struct PageScratch
{
	StringInfoData values;
	StringInfoData page;
	StringInfoData compressed;
} PageScratch;

typedef struct StoredPage
{
	struct StoredPage *next;
	Bytes bytes; /* with its header */
	int64 first_row;
	int64 offset; /* in the file, once it is there */
	ValueStatistics statistics;
	Bytes lower; /* the bounds as stored; those in `statistics` are shortened to match */
	Bytes upper;
} StoredPage;

typedef struct ColumnWriter
{
	MemoryContext context;
	const WriteLeaf *leaf;
	const ParquetOptions *options;
	PageScratch *scratch;

	/* The page that is being filled: */
	int64 first_row;
	int entry_count;
	int value_count;
	int64 plain_bytes; /* that its values would take without a dictionary */
	StringInfoData repetitions;
	StringInfoData definitions;
	StringInfoData values; /* codes while `uses_dictionary`, and else plain */

	bool uses_dictionary;
	WriteDictionary *dictionary;
	double bloom_false_positives; /* 0 without a bloom filter */
	StringInfoData bloom_hashes;

	/* The pages so far: */
	StoredPage *first_page;
	StoredPage *last_page;
	int page_count;
	int dictionary_page_count; /* the first so many hold codes */
	Bytes dictionary_page;	   /* once the chunk is complete, if any does */
	int64 stored_bytes;
	int64 uncompressed_bytes;
	ValueStatistics statistics;
} ColumnWriter;

/* Some whole rows of a column. */
typedef struct LeafBatch
{
	int entry_count;
	const uint8 *repetitions; /* or NULL if all are 0 */
	const uint8 *definitions; /* or NULL if every entry has a value */
	int value_count;
	const void *values; /* in the layout of a vector, without gaps */
} LeafBatch;

/* It lives in the current memory context. */
extern ColumnWriter *column_writer_create(const WriteLeaf *leaf, const ParquetOptions *options,
										  PageScratch *scratch);

extern void column_writer_add(ColumnWriter *column, const LeafBatch *batch);

/* Whether the page is as large as it should be. */
extern bool column_writer_page_is_full(const ColumnWriter *column);

/* Ends the page, if it has anything, after the row group's first `rows`. */
extern void column_writer_end_page(ColumnWriter *column, int64 rows);

/* Likewise, and makes the dictionary page. */
extern void column_writer_complete(ColumnWriter *column, int64 rows);

/* About how many bytes the chunk would take in the file, and takes in memory. */
extern int64 column_writer_size(const ColumnWriter *column);
extern int64 column_writer_memory(const ColumnWriter *column);

/* write_shred.c: adds some rows of a vector for each of the schema's fields to their leaves. */
extern void shred_rows(const WriteSchema *schema, ColumnWriter *const *columns,
					   const Vector *const *vectors, const uint16 *rows, int count);

#endif
