/*
 * reader.c
 *		Parquet as a file format: its row groups, and the batches in them.
 */
#include "postgres.h"

#include "common/int.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "base/fast_paths.h"
#include "format/parquet/membership.h"
#include "format/parquet/nested.h"
#include "format/parquet/page_filter.h"
#include "format/parquet/statistics.h"

/* Before 1.2.9, parquet-mr left the dictionary page's header out of a chunk's length. */
#define DICTIONARY_HEADER_ALLOWANCE 100

typedef struct ParquetReader
{
	FormatReader base;
	ByteSource *source;
	ParquetFooter footer;
	int leaf_count;

	const GroupFilter *filter;
	int column_count;
	ColumnReader **columns;

	int next_group;
	bool reads_ahead; /* until a group turns out not to be needed whole */

	/* The current group */
	MemoryContext group_context;
	PageFilter *page_filter; /* or NULL */
	int64 group_start;		 /* its position in the file */
	int64 group_rows;
	int64 next_row; /* in the group */
	int64 batch_count;
} ParquetReader;

/* What the filter hands back to statistics_lookup(). */
typedef struct GroupInFile
{
	const ParquetFooter *footer;
	const RowGroup *group;
} GroupInFile;

static FormatReader *
parquet_open(ByteSource *source)
{
	ParquetReader *reader = palloc0(sizeof(ParquetReader));
	const ParquetFooter *footer = &reader->footer;

	reader->source = source;
	parquet_footer_read(source, &reader->footer);
	reader->leaf_count = parquet_schema_build(footer, &reader->base.schema);
	reader->base.group_count = footer->group_count;
	for (int i = 0; i < footer->group_count; i++)
	{
		const RowGroup *group = &footer->groups[i];

		ice_check(group->row_count >= 0 &&
					  !pg_add_s64_overflow(reader->base.row_count, group->row_count,
										   &reader->base.row_count),
				  "Parquet row group has an invalid row count");
		ice_check(group->chunk_count == reader->leaf_count || group->row_count == 0,
				  "Parquet row group has %d columns, expected %d", group->chunk_count,
				  reader->leaf_count);
	}
	return &reader->base;
}

static void
add_column(ParquetReader *reader, const FileField *field, const char *name)
{
	ParquetNode *node = parquet_node(field);

	/* The caller may have chosen another unit of time. */
	node->leaf.type = field->type;
	node->column = column_create(reader->source, node, name,
								 !field->wanted || field->type.kind == ICE_UNKNOWN);
	reader->columns[reader->column_count++] = node->column;
}

/* Adds the wanted leaves at or below a field; if there are none, any one, for the field's shape. */
static void
add_columns(ParquetReader *reader, const FileField *field, const char *name)
{
	int count_before = reader->column_count;

	if (parquet_node(field)->is_leaf)
		add_column(reader, field, name);
	for (int i = 0; i < field->child_count; i++)
		if (field->children[i].wanted)
			add_columns(reader, &field->children[i], name);
	for (int i = 0; i < field->child_count && reader->column_count == count_before; i++)
		if (!field->children[i].wanted)
			add_columns(reader, &field->children[i], name);
}

static void
parquet_start(FormatReader *base, const GroupFilter *filter)
{
	ParquetReader *reader = (ParquetReader *) base;

	reader->filter = filter;
	reader->reads_ahead = fast_paths.read_ahead && reader->source->foresee != NULL;
	reader->group_context = AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw row group",
												  ALLOCSET_DEFAULT_SIZES);
	reader->columns = palloc(sizeof(ColumnReader *) * reader->leaf_count);
	for (int i = 0; i < base->schema.child_count; i++)
	{
		const FileField *field = &base->schema.children[i];

		if (field->wanted)
			add_columns(reader, field, error_printable(field->name, strlen(field->name)));
	}
}

static void
statistics_lookup(const FileField *field, void *arg, FieldStats *stats)
{
	const GroupInFile *place = arg;

	parquet_statistics_get(place->footer, place->group, field, stats);
}

static ByteRange
chunk_checked_range(const ParquetFooter *footer, ByteRange range)
{
	ice_check(range.offset >= PARQUET_MAGIC_LENGTH && range.offset <= footer->offset &&
				  range.length >= 0 && range.length <= footer->offset - range.offset,
			  "Parquet column chunk of " INT64_FORMAT " bytes at offset " INT64_FORMAT
			  " lies outside the file's data",
			  range.length, range.offset);
	if (parquet_writer_is_before(footer, "parquet-mr", 1, 2, 9))
		range.length =
			Min(range.length + DICTIONARY_HEADER_ALLOWANCE, footer->offset - range.offset);
	return range;
}

static ColumnChunk
chunk_of_column(const ParquetReader *reader, const RowGroup *group, const ColumnReader *column)
{
	ColumnChunk chunk;
	ErrorScope scope;

	error_scope_push(&scope, "column", column->name);
	chunk = parquet_chunk_parse(&reader->footer, group, column->node->leaf_number);
	chunk.range = chunk_checked_range(&reader->footer, chunk.range);
	error_scope_pop(&scope);
	return chunk;
}

static void
start_chunks(ParquetReader *reader, const RowGroup *group)
{
	for (int i = 0; i < reader->column_count; i++)
	{
		ColumnReader *column = reader->columns[i];
		ColumnChunk chunk = chunk_of_column(reader, group, column);
		ErrorScope scope;

		error_scope_push(&scope, "column", column->name);
		column_start_chunk(column, &chunk, group->row_count);
		error_scope_pop(&scope);
	}
}

static void
announce_chunks(const ParquetReader *reader)
{
	ByteRange *ranges = palloc(sizeof(ByteRange) * reader->column_count);

	for (int i = 0; i < reader->column_count; i++)
		ranges[i] = reader->columns[i]->chunk.range;
	if (reader->column_count > 0)
		byte_source_expect(reader->source, ranges, reader->column_count);
}

/*
 * False if the group turns out to lack the values that are looked for.  Dictionaries are asked
 * after the announcement, so that they cost no request of their own.
 */
static bool
open_group(ParquetReader *reader, const RowGroup *group)
{
	const GroupFilter *filter = reader->filter;
	OpenGroup opened = {reader->source,	  &reader->footer,		filter,
						group->row_count, reader->column_count, reader->columns};

	start_chunks(reader, group);
	if (filter != NULL && fast_paths.bloom_filters &&
		!group_filter_might_hold(filter, bloom_filter_might_hold))
		return false;
	if (filter != NULL && fast_paths.page_skipping)
		reader->page_filter = page_filter_create(&opened);
	if (reader->page_filter == NULL)
		announce_chunks(reader);
	else
	{
		page_filter_announce(reader->page_filter);

		/* A few pages are searched faster than the whole group's dictionary. */
		if (page_filter_is_selective(reader->page_filter))
		{
			reader->reads_ahead = false;
			return true;
		}
	}
	return filter == NULL || !fast_paths.dictionary_pruning ||
		   group_filter_might_hold(filter, dictionary_might_hold);
}

static bool
group_is_ours(const ParquetReader *reader, int index)
{
	return reader->footer.groups[index].row_count > 0 && group_filter_owns(reader->filter, index);
}

static bool
group_passes_statistics(const ParquetReader *reader, int index)
{
	GroupInFile place = {&reader->footer, &reader->footer.groups[index]};

	CHECK_FOR_INTERRUPTS();
	return reader->filter == NULL ||
		   group_filter_might_match(reader->filter, statistics_lookup, &place);
}

static void
leave_group(ParquetReader *reader)
{
	if (reader->page_filter != NULL && page_filter_finish(reader->page_filter))
		reader->reads_ahead = false;
	reader->page_filter = NULL;
	MemoryContextReset(reader->group_context);
	reader->group_start += reader->group_rows;
	reader->group_rows = reader->next_row = reader->batch_count = 0;
}

/* Starts the next row group that may hold a wanted row.  False if there is none. */
static bool
next_group(ParquetReader *reader)
{
	for (leave_group(reader); reader->next_group < reader->footer.group_count; leave_group(reader))
	{
		int index = reader->next_group++;
		const RowGroup *group = &reader->footer.groups[index];

		reader->group_rows = group->row_count;
		if (!group_is_ours(reader, index))
			continue;
		if (group_passes_statistics(reader, index))
		{
			MemoryContext caller = MemoryContextSwitchTo(reader->group_context);
			bool is_open = open_group(reader, group);

			MemoryContextSwitchTo(caller);
			if (is_open)
				return true;
			reader->reads_ahead = false;
		}
		reader->base.groups_pruned++;
	}
	return false;
}

static void
foresee_next_group(const ParquetReader *reader)
{
	int index = reader->next_group;
	ByteRange *ranges;

	while (index < reader->footer.group_count &&
		   !(group_is_ours(reader, index) && group_passes_statistics(reader, index)))
		index++;
	if (index == reader->footer.group_count)
		return;
	ranges = palloc(sizeof(ByteRange) * reader->column_count);
	for (int i = 0; i < reader->column_count; i++)
		ranges[i] =
			chunk_of_column(reader, &reader->footer.groups[index], reader->columns[i]).range;
	byte_source_foresee(reader->source, ranges, reader->column_count);
}

/* Moves to the group's next row that is not in a page ruled out.  False if there is none. */
static bool
skip_pages(ParquetReader *reader)
{
	int64 skipped = 0;

	if (reader->page_filter != NULL)
		skipped = page_filter_next_row(reader->page_filter, reader->next_row) - reader->next_row;
	reader->next_row += skipped;
	reader->base.rows_skipped += skipped;
	if (reader->next_row == reader->group_rows)
		return false;
	for (int i = 0; i < reader->column_count && skipped > 0; i++)
	{
		ErrorScope scope;

		error_scope_push(&scope, "column", reader->columns[i]->name);
		column_skip_rows(reader->columns[i], skipped);
		error_scope_pop(&scope);
	}
	return true;
}

static bool
parquet_next(FormatReader *base, RowSpan *span)
{
	ParquetReader *reader = (ParquetReader *) base;
	int count;

	CHECK_FOR_INTERRUPTS();
	while (!skip_pages(reader))
		if (!next_group(reader))
			return false;

	/* Not with the first batch, which is all that a small LIMIT takes. */
	if (++reader->batch_count == 2 && reader->reads_ahead)
		foresee_next_group(reader);

	count = (int) Min(reader->group_rows - reader->next_row, ICE_BATCH_ROWS);
	for (int i = 0; i < reader->column_count; i++)
	{
		ErrorScope scope;

		error_scope_push(&scope, "column", reader->columns[i]->name);
		count = column_offer_rows(reader->columns[i], count);
		error_scope_pop(&scope);
	}
	for (int i = 0; i < reader->column_count; i++)
		column_start_batch(reader->columns[i], count);

	*span = (RowSpan){reader->group_start + reader->next_row, count};
	reader->next_row += count;
	return true;
}

static const Vector *
parquet_column(FormatReader *base, int index, const Selection *rows)
{
	return parquet_field_read(&base->schema.children[index], rows);
}

const FormatOps parquet_format = {parquet_open, parquet_start, parquet_next, parquet_column};
