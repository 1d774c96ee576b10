/*
 * column.c
 *		A Parquet leaf's progress through batches, and the vector of one that is not repeated.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "format/parquet/column.h"

/* Single rows are picked out when fewer than one in this many is selected. */
#define SPARSE_RATIO 12

/* The rows of a batch that are decoded: from the first selected one to the last. */
typedef struct RowRange
{
	int first;
	int count;
	int present;			 /* how many of them are not NULL */
	const Selection *sparse; /* if only these are decoded; then none is NULL */
} RowRange;

ColumnReader *
column_create(ByteSource *source, const ParquetNode *node, const char *name, bool levels_only)
{
	ColumnReader *column = palloc0(sizeof(ColumnReader));

	column->node = node;
	column->name = name;
	column->levels_only = levels_only;
	column->dictionary_values.context = CurrentMemoryContext;
	column->lookahead.context = CurrentMemoryContext;
	page_reader_init(&column->pages, source);
	value_decoder_init(&column->values, &node->leaf);
	return column;
}

void
column_start_chunk(ColumnReader *column, const ColumnChunk *chunk, int64 row_count)
{
	const ParquetNode *node = column->node;

	ice_check(chunk->physical == (int32) node->leaf.physical,
			  "Parquet column chunk has physical type %d, expected %d", chunk->physical,
			  node->leaf.physical);
	ice_check(node->repetition > 0 || chunk->value_count == row_count,
			  "Parquet column chunk has " INT64_FORMAT " values, expected " INT64_FORMAT,
			  chunk->value_count, row_count);
	page_reader_start_chunk(&column->pages, chunk);
	column->chunk = *chunk;
	column->directory = NULL;
	column->entries_left = chunk->value_count;
	column->rows_left = row_count;
	column->rows_unread = 0;
	column->dictionary.values = NULL;
	column->entry_count = column->position = 0;
	column->lookahead_start = column->lookahead_end = 0;
}

int
column_offer_rows(ColumnReader *column, int limit)
{
	int entry_limit;

	if (column->node->repetition > 0)
		return repeated_offer_rows(column, limit);

	column->position += column->rows_unread;
	if (column->position == column->entry_count)
		column_next_page(column);
	entry_limit = column_entry_limit(column);
	return Min(Min(limit, entry_limit), column->entry_count - column->position);
}

void
column_start_batch(ColumnReader *column, int row_count)
{
	column->rows_unread = row_count;
	column->rows_left -= row_count;
}

void
column_skip_rows(ColumnReader *column, int64 row_count)
{
	if (column->directory != NULL)
	{
		column->position += column->rows_unread;
		column->position += (int) Min(row_count, column->entry_count - column->position);
		column->rows_unread = 0;
		column->rows_left -= row_count;
		return;
	}
	while (row_count > 0)
	{
		int count = column_offer_rows(column, (int) Min(row_count, ICE_BATCH_ROWS));

		CHECK_FOR_INTERRUPTS();
		column_start_batch(column, count);
		row_count -= count;
	}
}

static void
read_codes(ColumnReader *column, const RowRange *range, Vector *vector)
{
	uint32 *codes;

	vector->values = column->dictionary.values;
	vector->dictionary_size = column->dictionary.dictionary_size;
	vector->dictionary_id = column->dictionary.dictionary_id;
	vector->codes = palloc(sizeof(uint32) * vector->count);
	codes = vector->codes + range->first;
	if (range->sparse != NULL)
		rle_gather(&column->codes, range->sparse->rows, range->sparse->count, range->first, codes);
	else
		rle_read_32(&column->codes, range->present, codes);
	if (range->present < range->count)
		values_spread(codes, sizeof(uint32), vector->nulls + range->first, range->count,
					  range->present);
}

static void
read_values(ColumnReader *column, const RowRange *range, Vector *vector)
{
	const uint8 *stored = value_decoder_read(&column->values, range->present);
	size_t width = ice_type_width(vector->type);
	uint8 *values;

	if (column->node->leaf.conversion == CONVERT_NONE && range->present == vector->count &&
		(uintptr_t) stored % Min(width, MAXIMUM_ALIGNOF) == 0)
	{
		vector->values = (void *) stored;
		return;
	}
	vector->values = palloc(width * vector->count);
	values = (uint8 *) vector->values + width * range->first;
	if (range->sparse != NULL)
		column_convert(column, stored, values, range->sparse->count, range->sparse->rows,
					   range->first);
	else
		column_convert(column, stored, values, range->present, NULL, 0);
	if (range->present < range->count)
		values_spread(values, width, vector->nulls + range->first, range->count, range->present);
}

/* In blocks, so that the compiler uses vector instructions. */
static bool *
nulls_from_levels(const uint8 *restrict definitions, int count, uint8 highest)
{
	const int block = 64;
	bool *restrict nulls = palloc(count);
	int done = 0;

	for (; done + block <= count; done += block)
		for (int i = 0; i < block; i++)
			nulls[done + i] = definitions[done + i] != highest;
	for (; done < count; done++)
		nulls[done] = definitions[done] != highest;
	return nulls;
}

static Vector *
read_flat(ColumnReader *column, int row_count, const Selection *rows, Levels *levels)
{
	const ParquetNode *node = column->node;
	Vector *vector = palloc(sizeof(Vector));
	uint8 *definitions = palloc(row_count);
	RowRange range = {.count = row_count};
	int after;

	/* For many rows, decoding all is as cheap, and lets values be used in place. */
	if (rows != NULL && rows->count * SPARSE_RATIO < row_count)
	{
		range.first = rows->rows[0];
		range.count = rows->rows[rows->count - 1] + 1 - range.first;
	}
	after = row_count - range.first - range.count;
	column->position += range.first;
	range.present = column_read_definitions(column, range.count, definitions + range.first);
	column->position += after;

	*vector = (Vector){.type = node->leaf.type, .count = row_count};
	*levels = (Levels){.count = row_count};
	if (range.present < range.count)
	{
		memset(definitions, 0, range.first);
		memset(definitions + row_count - after, 0, after);
		levels->definitions = definitions;
		vector->nulls = nulls_from_levels(definitions, row_count, node->definition);
	}
	else if (rows != NULL && rows->count * SPARSE_RATIO < range.count)
		range.sparse = rows;

	if (column->levels_only)
		return vector_constant(ICE_TYPE(ICE_UNKNOWN), ICE_NULL, row_count);
	if (range.present == 0)
		vector->values = palloc0(ice_type_width(vector->type) * row_count);
	else if (column_start_values(column))
		read_codes(column, &range, vector);
	else
		read_values(column, &range, vector);
	return vector;
}

Vector *
column_read(ColumnReader *column, const Selection *rows, Levels *levels)
{
	int row_count = column->rows_unread;

	Assert(row_count > 0);
	column->rows_unread = 0;
	if (column->node->repetition > 0)
		return repeated_take_rows(column, row_count, levels);
	return read_flat(column, row_count, rows, levels);
}
