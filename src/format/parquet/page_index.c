/*
 * page_index.c
 *		Reading a Parquet chunk's offset index and column index into a page directory.
 *
 * An index only saves work, so one that makes no sense is left unused.  The numbers are the field
 * ids of parquet.thrift.
 */
#include "postgres.h"

#include "format/parquet/page_directory.h"
#include "format/parquet/thrift.h"

#define MAX_INDEX_LENGTH ((int64) 4 * 1024 * 1024)

typedef struct IndexedPage
{
	ByteRange range;
	int64 first_row;
	bool has_bounds;
	ChunkStatistics statistics;
} IndexedPage;

/* Empty if the range is none of the file's. */
static Bytes
index_fetch(ByteSource *source, ByteRange range)
{
	if (range.length > MAX_INDEX_LENGTH || !byte_source_holds(source, range))
		return bytes_make("", 0);
	return byte_source_fetch(source, range.offset, range.length);
}

static IndexedPage
parse_location(Thrift *in, ThriftType type)
{
	IndexedPage page = {.first_row = PARQUET_ABSENT, .statistics = NO_STATISTICS};

	for (ThriftField f = thrift_struct(in, type); thrift_next_field(in, &f);)
	{
		if (f.id == 1)
			page.range.offset = thrift_int64(in, f.type);
		else if (f.id == 2)
			page.range.length = thrift_int32(in, f.type);
		else if (f.id == 3)
			page.first_row = thrift_int64(in, f.type);
		else
			thrift_skip(in, f.type);
	}
	return page;
}

/* NULL if it is malformed. */
static IndexedPage *
parse_offset_index(Bytes bytes, int *count)
{
	/* Three fields and their end. */
	const size_t shortest_location = 7;
	Thrift in = thrift_over(bytes);
	IndexedPage *pages = NULL;
	ThriftType element;

	for (ThriftField f = thrift_struct(&in, THRIFT_STRUCT); thrift_next_field(&in, &f);)
	{
		if (f.id != 1 || pages != NULL)
		{
			thrift_skip(&in, f.type);
			continue;
		}
		*count = thrift_list(&in, f.type, &element);
		if (*count == 0 || (size_t) *count > bytes.length / shortest_location)
			return NULL;
		pages = palloc(sizeof(IndexedPage) * *count);
		for (int i = 0; i < *count; i++)
			pages[i] = parse_location(&in, element);
	}
	return in.failed ? NULL : pages;
}

static void
parse_page_value(Thrift *in, int id, ThriftType type, IndexedPage *page)
{
	if (id == 1)
		page->has_bounds = !thrift_bool_element(in, type);
	else if (id == 2)
		page->statistics.min = thrift_binary(in, type);
	else if (id == 3)
		page->statistics.max = thrift_binary(in, type);
	else if (id == 5)
		page->statistics.null_count = thrift_int64(in, type);
	else
		page->statistics.nan_count = thrift_int64(in, type);
}

static bool
parse_column_index(Bytes bytes, IndexedPage *pages, int count)
{
	Thrift in = thrift_over(bytes);
	ThriftType element;

	for (ThriftField f = thrift_struct(&in, THRIFT_STRUCT); thrift_next_field(&in, &f);)
	{
		if (f.id != 1 && f.id != 2 && f.id != 3 && f.id != 5 && f.id != 8)
			thrift_skip(&in, f.type);
		else if (thrift_list(&in, f.type, &element) != count)
			return false;
		else
			for (int i = 0; i < count; i++)
				parse_page_value(&in, f.id, element, &pages[i]);
	}
	return !in.failed;
}

bool
page_index_read(PageDirectory *directory, const ColumnChunk *chunk)
{
	ByteSource *source = directory->pages->source;
	int64 end = range_end(chunk->range);
	int64 offset = chunk->range.offset;
	int count = 0;
	IndexedPage *pages = parse_offset_index(index_fetch(source, chunk->offset_index), &count);
	bool has_statistics;

	if (pages == NULL || pages[0].first_row != 0)
		return false;
	has_statistics = parse_column_index(index_fetch(source, chunk->column_index), pages, count);
	for (int i = 0; i < count; i++)
	{
		IndexedPage *page = &pages[i];
		int64 end_row = i + 1 < count ? pages[i + 1].first_row : directory->row_count;

		if (end_row <= page->first_row || page->range.offset < offset ||
			page->range.offset >= end || page->range.length <= 0 ||
			page->range.length > end - page->range.offset)
			return false;

		/* Some writers call a page NULL for want of statistics, so only its count proves that. */
		if (!has_statistics)
			page->statistics = NO_STATISTICS;
		else if (!page->has_bounds)
			page->statistics.min = page->statistics.max = bytes_make(NULL, 0);
		page_directory_add(directory, page->range, end_row - page->first_row, &page->statistics);
		offset = range_end(page->range);
	}
	return true;
}
