/*
 * column.h
 *		Reading one leaf of a Parquet schema, batch by batch.
 *
 * A leaf is a series of entries, each with a repetition level, a definition level and perhaps a
 * value.  Outside lists and maps an entry is a row.  A batch ends where any column's page does, so
 * that a batch's values lie in one page: they are used in place, a dictionary's codes are handed
 * out as they are, and memory is bounded by the size of pages.  Only the last row of a repeated
 * column can go on into further pages.
 */
#ifndef ICE_PARQUET_COLUMN_H
#define ICE_PARQUET_COLUMN_H

#include "format/parquet/page_directory.h"
#include "format/parquet/schema.h"
#include "format/parquet/values.h"

typedef struct ColumnReader
{
	const ParquetNode *node;
	const char *name; /* of the top-level field */
	bool levels_only; /* its values are not wanted, or there are none */
	PageReader pages;

	/* The chunk */
	ColumnChunk chunk;
	PageDirectory *directory; /* set by whoever may skip pages, or NULL */
	int64 entries_left;		  /* in the pages after the current one */
	int64 rows_left;		  /* that no batch has taken */
	int rows_unread;		  /* of the current batch: all, or none after it was read */
	Vector dictionary;		  /* without values until a page needs it */
	PageBuffer dictionary_values;

	/* The page.  The decoders catch up with `position` only when something is read. */
	int entry_count;
	int position;
	int decoded;
	bool levels_started;
	bool values_started;
	Bytes value_bytes; /* of a version 1 page, once its levels are started */
	RleDecoder repetitions;
	RleDecoder definitions;
	RleDecoder codes;
	ValueDecoder values;

	/* In a repeated column, the repetition levels from `position` on. */
	PageBuffer lookahead;
	int lookahead_start;
	int lookahead_end;
} ColumnReader;

/* The levels of a batch's entries, from which the vectors above a leaf are built. */
typedef struct Levels
{
	int count;
	uint8 *repetitions; /* NULL: all are 0 */
	uint8 *definitions; /* NULL: all are the leaf's highest */
} Levels;

/* column.c */

extern ColumnReader *column_create(ByteSource *source, const ParquetNode *node, const char *name,
								   bool levels_only);
extern void column_start_chunk(ColumnReader *column, const ColumnChunk *chunk, int64 row_count);

/* Leaves the last batch, and returns how many rows, from 1 to `limit`, the next can have. */
extern int column_offer_rows(ColumnReader *column, int limit);

extern void column_start_batch(ColumnReader *column, int row_count);

/* Leaves the last batch, and passes over rows that no batch will have. */
extern void column_skip_rows(ColumnReader *column, int64 row_count);

/* The leaf's vector for the batch.  Only `rows` (NULL: all) are sure to be decoded. */
extern Vector *column_read(ColumnReader *column, const Selection *rows, Levels *levels);

/* column_repeated.c: the same for a leaf in a list or map.  Without `levels`, rows are skipped. */

extern int repeated_offer_rows(ColumnReader *column, int limit);
extern Vector *repeated_take_rows(ColumnReader *column, int row_count, Levels *levels);

/* column_page.c: the entries of the current page */

/* Moves on to the next page that has entries or, with a directory, to the next batch's row. */
extern void column_next_page(ColumnReader *column);

extern void column_start_levels(ColumnReader *column);

/* How many entries may be decoded at once, so that their values fit in memory. */
extern int column_entry_limit(ColumnReader *column);

/*
 * Reads the definition levels of `count` entries from `position` on, and returns how many have a
 * value.  If that is all of them, `into` may be left as it was.  Those values must be read next.
 */
extern int column_read_definitions(ColumnReader *column, int count, uint8 *into);

/* Whether the page holds dictionary codes.  If so, `codes` and `dictionary` are made ready. */
extern bool column_start_values(ColumnReader *column);

/* leaf_type_convert(), with an error for a value that is out of range. */
extern void column_convert(const ColumnReader *column, const uint8 *stored, void *into, int count,
						   const uint16 *rows, int first);

/* Moves the first `present` of `count` values of `width` bytes to the rows that are not NULL. */
extern void values_spread(void *values, size_t width, const bool *nulls, int count, int present);

#endif
