/*
 * page_directory.h
 *		Where the data pages of a column chunk lie, which rows they hold and within what bounds.
 *
 * This is for leaves that are not repeated.  A directory comes whole from the source's cache or
 * the file's page index.  Failing both, it grows header by header as the chunk is read, so that
 * reading never has to go back.
 */
#ifndef ICE_PARQUET_PAGE_DIRECTORY_H
#define ICE_PARQUET_PAGE_DIRECTORY_H

#include "lib/stringinfo.h"

#include "format/parquet/page.h"

typedef struct PageEntry
{
	ByteRange range; /* with its header */
	int64 first_row; /* in the row group */
	int64 end_row;
	int64 null_count;
	int64 nan_count;
	int32 bounds_offset; /* of the minimum, which the maximum follows */
	int16 min_length;	 /* PARQUET_ABSENT if there are no bounds */
	int16 max_length;
	bool bounds_are_deprecated;
} PageEntry;

typedef struct PageDirectory
{
	PageReader *pages;
	int64 row_count;
	StringInfoData entries;
	StringInfoData bounds;
	bool is_from_cache;
	bool is_sparse; /* only some pages were announced, so none is read beyond its end */
} PageDirectory;

/* For the chunk that `pages` has just started. */
extern PageDirectory *page_directory_open(PageReader *pages, const ColumnChunk *chunk,
										  int64 row_count);

extern bool page_directory_is_complete(const PageDirectory *directory);

/*
 * The page that holds a row; valid until the next call.  If it is not known yet, this moves the
 * page reader on to it.
 */
extern const PageEntry *page_directory_find(PageDirectory *directory, int64 row);

extern ChunkStatistics page_directory_statistics(const PageDirectory *directory,
												 const PageEntry *entry);

/* Offers a complete directory to the source's cache. */
extern void page_directory_keep(const PageDirectory *directory);

/* For page_index.c: appends the next page. */
extern void page_directory_add(PageDirectory *directory, ByteRange range, int64 row_count,
							   const ChunkStatistics *statistics);

/* page_index.c: fills an empty directory from the chunk's page index.  False if that is unsound. */
extern bool page_index_read(PageDirectory *directory, const ColumnChunk *chunk);

#endif
