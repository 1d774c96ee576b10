/*
 * reader.c
 *		Parquet as a file format: its row groups, and the batches in them.
 */
#include "postgres.h"

#include "common/int.h"
#include "miscadmin.h"

#include "format/parquet/column.h"
#include "format/parquet/nested.h"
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
	int64 next_row;	 /* its position in the file */
	int64 rows_left; /* in the current group */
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

static void
start_group(ParquetReader *reader, const RowGroup *group)
{
	ByteRange *ranges = palloc(sizeof(ByteRange) * reader->column_count);

	for (int i = 0; i < reader->column_count; i++)
	{
		ColumnReader *column = reader->columns[i];
		ColumnChunk chunk;
		ErrorScope scope;

		error_scope_push(&scope, "column", column->name);
		chunk = parquet_chunk_parse(&reader->footer, group, column->node->leaf_number);
		ranges[i] = chunk.range = chunk_checked_range(&reader->footer, chunk.range);
		column_start_chunk(column, &chunk, group->row_count);
		error_scope_pop(&scope);
	}
	if (reader->column_count > 0)
		byte_source_expect(reader->source, ranges, reader->column_count);
	reader->rows_left = group->row_count;
}

/* Starts the next row group that may hold a wanted row.  False if there is none. */
static bool
next_group(ParquetReader *reader)
{
	while (reader->next_group < reader->footer.group_count)
	{
		const RowGroup *group = &reader->footer.groups[reader->next_group++];
		GroupInFile place = {&reader->footer, group};

		CHECK_FOR_INTERRUPTS();
		if (group->row_count == 0 || !group_filter_owns(reader->filter, reader->next_group - 1))
		{
			reader->next_row += group->row_count;
			continue;
		}
		if (reader->filter == NULL ||
			group_filter_might_match(reader->filter, statistics_lookup, &place))
		{
			start_group(reader, group);
			return true;
		}
		reader->base.groups_pruned++;
		reader->next_row += group->row_count;
	}
	return false;
}

static bool
parquet_next(FormatReader *base, RowSpan *span)
{
	ParquetReader *reader = (ParquetReader *) base;
	int count;

	CHECK_FOR_INTERRUPTS();
	if (reader->rows_left == 0 && !next_group(reader))
		return false;

	count = (int) Min(reader->rows_left, ICE_BATCH_ROWS);
	for (int i = 0; i < reader->column_count; i++)
	{
		ErrorScope scope;

		error_scope_push(&scope, "column", reader->columns[i]->name);
		count = column_offer_rows(reader->columns[i], count);
		error_scope_pop(&scope);
	}
	for (int i = 0; i < reader->column_count; i++)
		column_start_batch(reader->columns[i], count);

	*span = (RowSpan){reader->next_row, count};
	reader->next_row += count;
	reader->rows_left -= count;
	return true;
}

static const Vector *
parquet_column(FormatReader *base, int index, const Selection *rows)
{
	return parquet_field_read(&base->schema.children[index], rows);
}

const FormatOps parquet_format = {parquet_open, parquet_start, parquet_next, parquet_column};
