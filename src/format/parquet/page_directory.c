/*
 * page_directory.c
 *		Collecting, searching and caching the list of a chunk's pages.
 *
 * In the cache a directory is the length of its entries, the entries and the bounds.
 */
#include "postgres.h"

#include "base/limits.h"
#include "format/parquet/page_directory.h"

/* Longer bounds are left out: they would be most of the directory. */
#define MAX_BOUND_LENGTH 256

static int
entry_count(const PageDirectory *directory)
{
	return directory->entries.len / (int) sizeof(PageEntry);
}

static const PageEntry *
entry_at(const PageDirectory *directory, int index)
{
	return (const PageEntry *) directory->entries.data + index;
}

static int64
rows_known(const PageDirectory *directory)
{
	int count = entry_count(directory);

	return count > 0 ? entry_at(directory, count - 1)->end_row : 0;
}

bool
page_directory_is_complete(const PageDirectory *directory)
{
	return rows_known(directory) == directory->row_count;
}

static void
append_bytes(StringInfo out, Bytes bytes)
{
	appendBinaryStringInfo(out, (const char *) bytes.data, (int) bytes.length);
}

void
page_directory_add(PageDirectory *directory, ByteRange range, int64 row_count,
				   const ChunkStatistics *statistics)
{
	bool is_deprecated = statistics->min.data == NULL;
	Bytes min = is_deprecated ? statistics->deprecated_min : statistics->min;
	Bytes max = is_deprecated ? statistics->deprecated_max : statistics->max;
	PageEntry entry = {
		.range = range,
		.first_row = rows_known(directory),
		.end_row = rows_known(directory) + row_count,
		.null_count = statistics->null_count,
		.nan_count = statistics->nan_count,
		.bounds_offset = directory->bounds.len,
		.min_length = PARQUET_ABSENT,
		.bounds_are_deprecated = is_deprecated,
	};

	/* A page with bounds has values.  Some writers count NULLs from the chunk's start. */
	if (min.data != NULL && entry.null_count > 0)
		entry.null_count = PARQUET_ABSENT;
	if (min.data != NULL && max.data != NULL && Max(min.length, max.length) <= MAX_BOUND_LENGTH)
	{
		entry.min_length = (int16) min.length;
		entry.max_length = (int16) max.length;
		append_bytes(&directory->bounds, min);
		append_bytes(&directory->bounds, max);
	}
	if (directory->entries.len + sizeof(entry) >= directory->entries.maxlen)
		read_memory_check((size_t) directory->entries.maxlen + directory->bounds.maxlen);
	append_bytes(&directory->entries, bytes_make(&entry, sizeof(entry)));
}

ChunkStatistics
page_directory_statistics(const PageDirectory *directory, const PageEntry *entry)
{
	ChunkStatistics statistics = {.null_count = entry->null_count, .nan_count = entry->nan_count};
	const char *bounds = directory->bounds.data + entry->bounds_offset;

	if (entry->min_length == PARQUET_ABSENT)
		return statistics;
	*(entry->bounds_are_deprecated ? &statistics.deprecated_min : &statistics.min) =
		bytes_make(bounds, entry->min_length);
	*(entry->bounds_are_deprecated ? &statistics.deprecated_max : &statistics.max) =
		bytes_make(bounds + entry->min_length, entry->max_length);
	return statistics;
}

static bool
load_from_cache(PageDirectory *directory)
{
	ByteSource *source = directory->pages->source;
	KeptPiece piece = {0};
	ByteReader blob;

	if (!byte_source_recall(source, PIECE_PAGE_DIRECTORY, directory->pages->start, &piece))
		return false;
	blob = byte_reader(piece.bytes, "cached page directory");
	append_bytes(&directory->entries,
				 byte_reader_take(&blob, byte_reader_uint(&blob, sizeof(directory->entries.len))));
	append_bytes(&directory->bounds, byte_reader_take(&blob, byte_reader_left(&blob)));
	byte_source_release(source, &piece);

	/* Two chunks of a damaged file may begin at one offset. */
	return page_directory_is_complete(directory);
}

void
page_directory_keep(const PageDirectory *directory)
{
	ByteSource *source = directory->pages->source;
	StringInfoData blob;

	if (source->cache == NULL || directory->is_from_cache || entry_count(directory) < 2 ||
		!page_directory_is_complete(directory))
		return;
	initStringInfo(&blob);
	append_bytes(&blob, bytes_make(&directory->entries.len, sizeof(directory->entries.len)));
	append_bytes(&blob, bytes_make(directory->entries.data, directory->entries.len));
	append_bytes(&blob, bytes_make(directory->bounds.data, directory->bounds.len));
	byte_source_keep(source, PIECE_PAGE_DIRECTORY, directory->pages->start,
					 bytes_make(blob.data, blob.len));
	pfree(blob.data);
}

static void
directory_clear(PageDirectory *directory)
{
	resetStringInfo(&directory->entries);
	resetStringInfo(&directory->bounds);
}

PageDirectory *
page_directory_open(PageReader *pages, const ColumnChunk *chunk, int64 row_count)
{
	PageDirectory *directory = palloc(sizeof(PageDirectory));

	*directory = (PageDirectory){.pages = pages, .row_count = row_count};
	initStringInfo(&directory->entries);
	initStringInfo(&directory->bounds);
	directory->is_from_cache = load_from_cache(directory);
	if (directory->is_from_cache)
		return directory;
	directory_clear(directory);
	if (!page_index_read(directory, chunk))
		directory_clear(directory);
	return directory;
}

static void
read_next_header(PageDirectory *directory)
{
	PageReader *pages = directory->pages;
	const ParquetPageHeader *header = &pages->header;
	int count = entry_count(directory);
	int64 rows_left = directory->row_count - rows_known(directory);

	page_reader_seek(pages,
					 count > 0 ? range_end(entry_at(directory, count - 1)->range) : pages->start,
					 pages->end);
	do
		page_reader_next(pages);
	while (header->value_count == 0);
	ice_check(header->value_count <= rows_left,
			  "Parquet page has %d values, expected at most " INT64_FORMAT, header->value_count,
			  rows_left);
	page_directory_add(
		directory,
		(ByteRange){pages->header_offset,
					pages->content_offset + header->stored_size - pages->header_offset},
		header->value_count, &header->statistics);
}

const PageEntry *
page_directory_find(PageDirectory *directory, int64 row)
{
	int low = 0;
	int high;

	Assert(row < directory->row_count);
	while (rows_known(directory) <= row)
		read_next_header(directory);
	for (high = entry_count(directory) - 1; low < high;)
	{
		int middle = low + (high - low) / 2;

		if (entry_at(directory, middle)->end_row <= row)
			low = middle + 1;
		else
			high = middle;
	}
	return entry_at(directory, low);
}
