/*
 * column_repeated.c
 *		Reading a Parquet leaf that lies in a list or map.
 *
 * Only the repetition levels tell where rows begin, so they are decoded ahead.  A batch takes no
 * more rows than begin in that lookahead, which bounds it however long the lists are.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/limits.h"
#include "format/parquet/column.h"

#define LOOKAHEAD_ENTRIES 32768

/* Of one leaf in one batch, which only a single long row can reach. */
#define MAX_ENTRIES (32 * 1024 * 1024)
#define MAX_STRING_BYTES (1024 * 1024 * 1024)

/* A batch's entries, as they are collected from one page or more. */
typedef struct Collector
{
	Levels levels;
	int capacity;
	uint8 *values; /* of the entries that have one, without gaps */
	size_t width;
	int value_count;
	int values_detached; /* how many no longer point into a page */
	size_t string_bytes; /* of those that are not a dictionary's */
} Collector;

static int
lookahead_count(const ColumnReader *column)
{
	return column->lookahead_end - column->lookahead_start;
}

/* Tops the lookahead up from the current page or, at its end, from the next. */
static void
lookahead_fill(ColumnReader *column)
{
	int kept = lookahead_count(column);
	int count;
	uint8 *levels;

	if (column->position == column->entry_count)
		column_next_page(column);
	count = Min(column->entry_count - column->position, LOOKAHEAD_ENTRIES);
	if (kept * 2 >= count)
		return;

	column_start_levels(column);
	levels = page_buffer_reserve(&column->lookahead, count, column->lookahead_end);
	memmove(levels, levels + column->lookahead_start, kept);
	rle_read_8(&column->repetitions, count - kept, levels + kept);
	column->lookahead_start = 0;
	column->lookahead_end = count;
}

/*
 * Passes over entries of the lookahead, up to `limit` of them, until a row would begin that is not
 * among the *rows_left.  Returns how many.
 */
static int
lookahead_scan(const ColumnReader *column, int limit, int *rows_left)
{
	const uint8 *levels = column->lookahead.data + column->lookahead_start;
	int count = Min(lookahead_count(column), limit);
	int left = *rows_left;
	int i;

	for (i = 0; i < count; i++)
	{
		left -= levels[i] == 0;
		if (left < 0)
			break;
	}
	*rows_left = Max(left, 0);
	return i;
}

int
repeated_offer_rows(ColumnReader *column, int limit)
{
	int rows_left = limit;

	if (column->rows_unread > 0)
		repeated_take_rows(column, column->rows_unread, NULL);
	lookahead_fill(column);
	ice_check(column->lookahead.data[column->lookahead_start] == 0,
			  "Parquet column chunk begins in the middle of a row");
	lookahead_scan(column, column_entry_limit(column), &rows_left);
	return limit - rows_left;
}

static void *
array_resize(void *array, size_t size)
{
	return array == NULL ? palloc(size) : repalloc(array, size);
}

static void
collector_reserve(Collector *collector, int more)
{
	Levels *levels = &collector->levels;
	int needed = levels->count + more;

	if (needed <= collector->capacity)
		return;
	if (needed > MAX_ENTRIES)
		ice_too_large("a row of a Parquet list or map passes the limit of %d values", MAX_ENTRIES);
	collector->capacity = Min(Max(needed, collector->capacity * 2), MAX_ENTRIES);
	read_memory_check((collector->width + 2 * sizeof(uint8)) * collector->capacity);
	levels->repetitions = array_resize(levels->repetitions, collector->capacity);
	levels->definitions = array_resize(levels->definitions, collector->capacity);
	collector->values = array_resize(collector->values, collector->width * collector->capacity);
}

static pg_attribute_always_inline void
look_up(const uint8 *dictionary, size_t width, const uint32 *codes, int count, uint8 *into)
{
	for (int i = 0; i < count; i++)
		memcpy(into + i * width, dictionary + codes[i] * width, width);
}

static void
collect_from_dictionary(ColumnReader *column, size_t width, int count, uint8 *into)
{
	const uint8 *dictionary = column->dictionary.values;
	uint32 *codes = palloc(sizeof(uint32) * count);

	rle_read_32(&column->codes, count, codes);
	if (width == sizeof(int32))
		look_up(dictionary, sizeof(int32), codes, count, into);
	else if (width == sizeof(int64))
		look_up(dictionary, sizeof(int64), codes, count, into);
	else if (width == sizeof(Bytes))
		look_up(dictionary, sizeof(Bytes), codes, count, into);
	else
		look_up(dictionary, width, codes, count, into);
	pfree(codes);
}

static void
collector_count_strings(Collector *collector, const Bytes *strings, int count)
{
	for (int i = 0; i < count; i++)
		collector->string_bytes += strings[i].length;
	if (collector->string_bytes > MAX_STRING_BYTES)
		ice_too_large("a row of a Parquet list or map passes the limit of 1 GB");
}

/* Appends the next `count` entries of the lookahead. */
static void
collect_entries(ColumnReader *column, int count, Collector *collector)
{
	Levels *levels = &collector->levels;
	uint8 *values;
	int present;

	collector_reserve(collector, count);
	memcpy(levels->repetitions + levels->count, column->lookahead.data + column->lookahead_start,
		   count);
	present = column_read_definitions(column, count, levels->definitions + levels->count);
	if (present == count)
		memset(levels->definitions + levels->count, column->node->definition, count);
	levels->count += count;
	if (present == 0 || column->levels_only)
		return;

	values = collector->values + collector->width * collector->value_count;
	collector->value_count += present;
	if (column_start_values(column))
	{
		collect_from_dictionary(column, collector->width, present, values);
		collector->values_detached = collector->value_count;
		return;
	}
	column_convert(column, value_decoder_read(&column->values, present), values, present, NULL, 0);
	if (ice_type_layout(column->node->leaf.type) == LAYOUT_BYTES)
		collector_count_strings(collector, (const Bytes *) values, present);
}

/* Copies the strings that point into the page, which is about to be left. */
static void
collector_detach(Collector *collector)
{
	Bytes *strings = (Bytes *) collector->values;
	size_t total = 0;
	uint8 *copy;

	for (int i = collector->values_detached; i < collector->value_count; i++)
		total += strings[i].length;
	copy = read_memory_allocate(total);
	for (int i = collector->values_detached; i < collector->value_count; i++)
	{
		strings[i].data = memcpy(copy, strings[i].data, strings[i].length);
		copy += strings[i].length;
	}
	collector->values_detached = collector->value_count;
}

/* The vector has a row for each entry that is an element of the innermost list. */
static Vector *
collector_finish(const ColumnReader *column, const Collector *collector)
{
	const ParquetNode *node = column->node;
	const Levels *levels = &collector->levels;
	Vector *vector = palloc(sizeof(Vector));
	bool *nulls = read_memory_allocate(levels->count);
	int count = 0;

	for (int i = 0; i < levels->count; i++)
	{
		nulls[count] = levels->definitions[i] != node->definition;
		count += levels->definitions[i] >= node->row_definition;
	}
	if (column->levels_only)
		return vector_constant(ICE_TYPE(ICE_UNKNOWN), ICE_NULL, count);

	*vector = (Vector){.type = node->leaf.type, .count = count, .values = collector->values};
	if (collector->value_count < count)
	{
		vector->nulls = nulls;
		values_spread(vector->values, collector->width, nulls, count, collector->value_count);
	}
	return vector;
}

Vector *
repeated_take_rows(ColumnReader *column, int row_count, Levels *levels)
{
	IceType type = column->node->leaf.type;
	Collector collector = {.width = column->levels_only ? 0 : ice_type_width(type)};

	for (;;)
	{
		int count = lookahead_scan(column, PG_INT32_MAX, &row_count);

		CHECK_FOR_INTERRUPTS();
		if (levels != NULL && count > 0)
			collect_entries(column, count, &collector);
		else
			column->position += count;
		column->lookahead_start += count;
		if (lookahead_count(column) > 0)
		{
			ice_check(column->rows_left > 0, "Parquet column has more rows than its row group");
			break;
		}
		if (column->position == column->entry_count)
		{
			if (column->entries_left == 0)
				break;
			if (levels != NULL && ice_type_layout(type) == LAYOUT_BYTES)
				collector_detach(&collector);
		}
		lookahead_fill(column);
	}
	if (levels == NULL)
		return NULL;
	*levels = collector.levels;
	return collector_finish(column, &collector);
}
