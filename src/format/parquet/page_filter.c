/*
 * page_filter.c
 *		Judging a row group's pages by their statistics.
 *
 * Columns end their pages at different rows.  A verdict holds until the first of the pages that it
 * was drawn from ends.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "format/parquet/page_filter.h"
#include "format/parquet/statistics.h"

/* A selective read takes at most one row in this many. */
#define SELECTIVE_RATIO 4

/* One that was not planned counts as such after a skip, until it has taken one row in this many. */
#define UNPLANNED_SELECTIVE_RATIO 8

/* Pages with less than this between them are announced as one range. */
#define MIN_ANNOUNCED_GAP ((int64) 1024 * 1024)

typedef struct RowRun
{
	int64 first;
	int64 end;
} RowRun;

struct PageFilter
{
	OpenGroup group;
	MemoryContext context;

	/* What was known at the start: */
	bool is_planning;
	bool lacks_directory;
	StringInfoData runs; /* of RowRun: the rows that might pass */
	int64 rows_planned;

	/* The last verdict: */
	int64 row;
	int64 verdict_end;
	bool might_match;

	int64 rows_skipped;
};

/* NULL for a column whose entries are not its rows, or that needs its dictionary's header early. */
static PageDirectory *
directory_of(const PageFilter *filter, ColumnReader *column)
{
	if (column->directory == NULL && column->node->repetition == 0 && !column->node->in_variant)
	{
		MemoryContext caller = MemoryContextSwitchTo(filter->context);

		column->directory =
			page_directory_open(&column->pages, &column->chunk, filter->group.row_count);
		MemoryContextSwitchTo(caller);
	}
	return column->directory;
}

static void
page_statistics_lookup(const FileField *field, void *arg, FieldStats *stats)
{
	PageFilter *filter = arg;
	ColumnReader *column = parquet_node(field)->column;
	PageDirectory *directory = column != NULL ? directory_of(filter, column) : NULL;
	const PageEntry *entry;
	ChunkStatistics stored;
	ErrorScope scope;

	if (directory == NULL)
		return;
	if (filter->is_planning && !page_directory_is_complete(directory))
	{
		filter->lacks_directory = true;
		return;
	}
	error_scope_push(&scope, "column", column->name);
	entry = page_directory_find(directory, filter->row);
	error_scope_pop(&scope);
	stored = page_directory_statistics(directory, entry);
	parquet_statistics_interpret(filter->group.footer, field, &stored,
								 entry->end_row - entry->first_row, stats);
	filter->verdict_end = Min(filter->verdict_end, entry->end_row);
}

static void
judge_from(PageFilter *filter, int64 row)
{
	CHECK_FOR_INTERRUPTS();
	filter->row = row;
	filter->verdict_end = filter->group.row_count;
	filter->might_match =
		group_filter_might_match(filter->group.filter, page_statistics_lookup, filter);
}

static void
plan_runs(PageFilter *filter)
{
	initStringInfo(&filter->runs);
	filter->is_planning = true;
	while (filter->verdict_end < filter->group.row_count)
	{
		RowRun run = {filter->verdict_end};

		judge_from(filter, run.first);
		run.end = filter->verdict_end;
		if (!filter->might_match)
			continue;
		appendBinaryStringInfo(&filter->runs, (const char *) &run, sizeof(run));
		filter->rows_planned += run.end - run.first;
	}
	filter->is_planning = false;
	filter->verdict_end = 0;
}

static bool
plans_to_skip(const PageFilter *filter)
{
	return filter->rows_planned < filter->group.row_count;
}

bool
page_filter_is_selective(const PageFilter *filter)
{
	return filter->rows_planned <= filter->group.row_count / SELECTIVE_RATIO;
}

static void
prepare_column(const PageFilter *filter, ColumnReader *column)
{
	PageDirectory *directory = directory_of(filter, column);

	if (directory != NULL && page_directory_is_complete(directory))
	{
		directory->is_sparse = plans_to_skip(filter);
		column->pages.dictionary_end = page_directory_find(directory, 0)->range.offset;
	}
}

PageFilter *
page_filter_create(const OpenGroup *group)
{
	PageFilter *filter = palloc(sizeof(PageFilter));
	bool might_skip;

	*filter = (PageFilter){.group = *group, .context = CurrentMemoryContext};
	plan_runs(filter);
	might_skip = plans_to_skip(filter) || filter->lacks_directory;
	for (int i = 0; i < group->column_count; i++)
	{
		ColumnReader *column = group->columns[i];

		if (!might_skip && column->directory != NULL)
		{
			page_directory_keep(column->directory);
			column->directory = NULL;
		}
		else if (might_skip && filter->rows_planned > 0)
			prepare_column(filter, column);
	}
	return might_skip ? filter : NULL;
}

static void
range_append(StringInfo ranges, ByteRange range)
{
	appendBinaryStringInfo(ranges, (const char *) &range, sizeof(range));
}

/* The dictionary is a range of its own, since it is read after the first page that uses it. */
static void
append_planned_pages(const PageFilter *filter, const ColumnReader *column, StringInfo ranges)
{
	const RowRun *runs = (const RowRun *) filter->runs.data;
	const PageReader *pages = &column->pages;
	ByteRange pending = {0};

	range_append(ranges, (ByteRange){pages->start, pages->dictionary_end - pages->start});
	for (size_t i = 0; i < filter->runs.len / sizeof(RowRun); i++)
	{
		int64 start = page_directory_find(column->directory, runs[i].first)->range.offset;
		int64 end = range_end(page_directory_find(column->directory, runs[i].end - 1)->range);

		if (i == 0 || start - range_end(pending) >= MIN_ANNOUNCED_GAP)
		{
			range_append(ranges, pending);
			pending.offset = start;
		}
		pending.length = end - pending.offset;
	}
	range_append(ranges, pending);
}

void
page_filter_announce(const PageFilter *filter)
{
	StringInfoData ranges;

	initStringInfo(&ranges);
	for (int i = 0; i < filter->group.column_count && filter->rows_planned > 0; i++)
	{
		const ColumnReader *column = filter->group.columns[i];

		if (column->directory != NULL && page_directory_is_complete(column->directory))
			append_planned_pages(filter, column, &ranges);
		else
			range_append(&ranges, column->chunk.range);
	}
	byte_source_expect(filter->group.source, (const ByteRange *) ranges.data,
					   ranges.len / (int) sizeof(ByteRange));
}

static void
reconsider_keeping_pages(const PageFilter *filter)
{
	bool is_selective =
		page_filter_is_selective(filter) ||
		(filter->rows_skipped > 0 && filter->verdict_end - filter->rows_skipped <=
										 filter->group.row_count / UNPLANNED_SELECTIVE_RATIO);

	for (int i = 0; i < filter->group.column_count; i++)
		filter->group.columns[i]->pages.keeps_pages = is_selective;
}

int64
page_filter_next_row(PageFilter *filter, int64 row)
{
	if (filter->rows_planned == 0)
		return filter->group.row_count;
	for (; row < filter->group.row_count; row = filter->verdict_end)
	{
		if (row >= filter->verdict_end)
			judge_from(filter, row);
		if (filter->might_match)
			break;
		filter->rows_skipped += filter->verdict_end - row;
	}
	reconsider_keeping_pages(filter);
	return row;
}

bool
page_filter_finish(PageFilter *filter)
{
	const OpenGroup *group = &filter->group;

	for (int i = 0; i < group->column_count && group->source->cache != NULL; i++)
	{
		const ColumnReader *column = group->columns[i];
		ErrorScope scope;

		if (column->directory == NULL)
			continue;

		/* The rest of the chunk has been announced, and the next lookup may need its pages. */
		error_scope_push(&scope, "column", column->name);
		if (filter->rows_skipped > 0)
			page_directory_find(column->directory, group->row_count - 1);
		error_scope_pop(&scope);
		page_directory_keep(column->directory);
	}
	return filter->rows_skipped > 0 || plans_to_skip(filter);
}
