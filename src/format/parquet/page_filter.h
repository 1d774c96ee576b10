/*
 * page_filter.h
 *		Which rows of a Parquet row group lie in pages that the filter rules out.
 *
 * Pages are judged as reading comes to them.  Where their directories are known beforehand, they
 * are also judged at the group's start, so that only the pages that are needed are announced.
 */
#ifndef ICE_PARQUET_PAGE_FILTER_H
#define ICE_PARQUET_PAGE_FILTER_H

#include "format/parquet/column.h"

typedef struct PageFilter PageFilter;

/* The group that is being read, whose columns have started their chunks. */
typedef struct OpenGroup
{
	ByteSource *source;
	const ParquetFooter *footer;
	const GroupFilter *filter;
	int64 row_count;
	int column_count;
	ColumnReader **columns;
} OpenGroup;

/*
 * Gives the columns their directories.  NULL if it is known that no page can be skipped.  The
 * current memory context must last as long as the group.
 */
extern PageFilter *page_filter_create(const OpenGroup *group);

/* Whether it is known that most of the group is skipped. */
extern bool page_filter_is_selective(const PageFilter *filter);

/* Announces what will be read of the group. */
extern void page_filter_announce(const PageFilter *filter);

/* The first row from `row` on that might pass, or the group's row count.  Rows never go back. */
extern int64 page_filter_next_row(PageFilter *filter, int64 row);

/* At the group's end, leaves its directories to later scans.  Returns whether it skipped a page. */
extern bool page_filter_finish(PageFilter *filter);

#endif
