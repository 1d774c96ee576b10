/*
 * writer.c
 *		The row groups and the footer of a Parquet file that is being written.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "format/parquet/write_chunk.h"

#define MAGIC "PAR1"
#define CREATED_BY "iceberg_fdw version " ICEBERG_FDW_VERSION

/* Pages end only between slices of rows, so those are kept to a share of a page. */
#define FIRST_SLICE_ROWS 8
#define MAX_SLICE_ROWS 1024
#define SLICES_PER_PAGE 4

typedef struct GroupRecord
{
	int64 row_count;
	int64 offset;
	int64 stored_bytes;
	int64 uncompressed_bytes;
	ChunkRecord *chunks;
} GroupRecord;

struct ParquetWriter
{
	MemoryContext context;
	ByteSink *sink;
	const ParquetOptions *options;
	const WriteSchema *schema;
	PageScratch scratch;
	MemoryContext slice_context;
	int slice_rows;

	/* The open row group, if it has rows: */
	MemoryContext group_context;
	ColumnWriter **columns;
	int64 group_rows;
	int64 group_bytes;

	/* The groups before it: */
	StringInfoData groups; /* GroupRecords */
	int group_count;
	WrittenColumn *totals; /* by leaf */
};

ParquetWriter *
parquet_writer_create(ByteSink *sink, const IceField *schema, const ParquetOptions *options)
{
	ParquetWriter *writer = palloc(sizeof(ParquetWriter));

	*writer = (ParquetWriter){CurrentMemoryContext, sink, options, write_schema_create(schema),
							  .slice_rows = FIRST_SLICE_ROWS};
	writer->slice_context =
		AllocSetContextCreate(writer->context, "Parquet slice", ALLOCSET_DEFAULT_SIZES);
	writer->group_context =
		AllocSetContextCreate(writer->context, "Parquet row group", ALLOCSET_DEFAULT_SIZES);
	writer->columns = palloc(sizeof(ColumnWriter *) * writer->schema->leaf_count);
	writer->totals = palloc0(sizeof(WrittenColumn) * writer->schema->leaf_count);
	initStringInfo(&writer->scratch.values);
	initStringInfo(&writer->scratch.page);
	initStringInfo(&writer->scratch.compressed);
	initStringInfo(&writer->groups);
	byte_sink_write(sink, bytes_of_string(MAGIC));
	return writer;
}

static void
open_group(ParquetWriter *writer)
{
	MemoryContext caller = MemoryContextSwitchTo(writer->group_context);

	for (int i = 0; i < writer->schema->leaf_count; i++)
		writer->columns[i] =
			column_writer_create(&writer->schema->leaves[i], writer->options, &writer->scratch);
	MemoryContextSwitchTo(caller);
}

/* Ends the pages that are due, and sizes the next slice by the widest column. */
static void
review_columns(ParquetWriter *writer)
{
	const ParquetOptions *options = writer->options;
	bool at_row_limit = writer->group_rows % options->page_rows == 0;
	int64 widest = 1;

	writer->group_bytes = 0;
	for (int i = 0; i < writer->schema->leaf_count; i++)
	{
		ColumnWriter *column = writer->columns[i];

		widest = Max(widest, column->plain_bytes / (writer->group_rows - column->first_row));
		if (at_row_limit || column_writer_page_is_full(column))
			column_writer_end_page(column, writer->group_rows);
		writer->group_bytes += column_writer_size(column);
	}
	writer->slice_rows = (int) Min(Max(options->page_bytes / SLICES_PER_PAGE / widest, 1),
								   Min(4 * writer->slice_rows, MAX_SLICE_ROWS));
}

static int
next_slice_rows(const ParquetWriter *writer)
{
	const ParquetOptions *options = writer->options;
	int64 room = Min(options->group_rows - writer->group_rows,
					 options->page_rows - writer->group_rows % options->page_rows);

	return (int) Min(room, writer->slice_rows);
}

void
parquet_writer_add(ParquetWriter *writer, const Vector *const *columns, const uint16 *rows,
				   int count)
{
	MemoryContext caller = MemoryContextSwitchTo(writer->slice_context);

	for (int done = 0, slice; done < count; done += slice)
	{
		CHECK_FOR_INTERRUPTS();
		if (writer->group_rows == 0)
			open_group(writer);
		slice = Min(count - done, next_slice_rows(writer));
		shred_rows(writer->schema, writer->columns, columns, rows + done, slice);
		MemoryContextReset(writer->slice_context);
		writer->group_rows += slice;
		review_columns(writer);
		if (writer->group_rows == writer->options->group_rows ||
			writer->group_bytes >= writer->options->group_bytes)
			parquet_writer_flush(writer);
	}
	MemoryContextSwitchTo(caller);
}

int64
parquet_writer_buffered(const ParquetWriter *writer)
{
	return writer->group_bytes;
}

int64
parquet_writer_memory(const ParquetWriter *writer)
{
	int64 total = 0;

	for (int i = 0; writer->group_rows > 0 && i < writer->schema->leaf_count; i++)
		total += column_writer_memory(writer->columns[i]);
	return total;
}

void
parquet_writer_flush(ParquetWriter *writer)
{
	int leaf_count = writer->schema->leaf_count;
	GroupRecord group = {writer->group_rows, writer->sink->size};
	MemoryContext caller;

	if (writer->group_rows == 0)
		return;
	caller = MemoryContextSwitchTo(writer->context);
	for (int i = 0; i < leaf_count; i++)
	{
		ColumnWriter *column = writer->columns[i];

		column_writer_complete(column, writer->group_rows);
		chunk_write_pages(column, writer->sink);
		group.stored_bytes += column->stored_bytes;
		group.uncompressed_bytes += column->uncompressed_bytes;
		writer->totals[i].size += column->stored_bytes;
		statistics_add(column->leaf, &writer->totals[i].statistics, &column->statistics);
	}
	group.chunks = palloc(sizeof(ChunkRecord) * leaf_count);
	for (int i = 0; i < leaf_count; i++)
		group.chunks[i] = chunk_describe(writer->columns[i], writer->sink);
	append_bytes(&writer->groups, bytes_make(&group, sizeof(group)));
	writer->group_count++;
	writer->group_rows = writer->group_bytes = 0;
	MemoryContextReset(writer->group_context);
	MemoryContextSwitchTo(caller);
}

static const GroupRecord *
group_at(const ParquetWriter *writer, int index)
{
	return (const GroupRecord *) writer->groups.data + index;
}

/* Writes all column indexes or all offset indexes, and returns where they begin. */
static int64
write_indexes(const ParquetWriter *writer, bool offsets)
{
	int64 start = writer->sink->size;

	for (int group = 0; group < writer->group_count; group++)
	{
		const ChunkRecord *chunks = group_at(writer, group)->chunks;

		for (int i = 0; i < writer->schema->leaf_count; i++)
			byte_sink_write(writer->sink,
							offsets ? chunks[i].offset_index : chunks[i].column_index);
	}
	return start;
}

/* Where the next chunk's indexes lie. */
typedef struct IndexCursor
{
	int64 column_index;
	int64 offset_index;
} IndexCursor;

static void
put_index_place(ThriftOut *chunk, int id, Bytes index, int64 *offset)
{
	if (index.length == 0)
		return;
	thrift_put_int64(chunk, id, *offset);
	thrift_put_int32(chunk, id + 1, (int32) index.length);
	*offset += (int64) index.length;
}

static void
append_group(StringInfo footer, const GroupRecord *group, int leaf_count, IndexCursor *indexes)
{
	ThriftOut out = thrift_begin(footer);

	thrift_put_list(&out, 1, THRIFT_STRUCT, leaf_count);
	for (int i = 0; i < leaf_count; i++)
	{
		ThriftOut chunk = thrift_begin(footer);

		thrift_put_int64(&chunk, 2, 0);
		thrift_put_header(&chunk, 3, THRIFT_STRUCT);
		append_bytes(footer, group->chunks[i].metadata);
		put_index_place(&chunk, 4, group->chunks[i].offset_index, &indexes->offset_index);
		put_index_place(&chunk, 6, group->chunks[i].column_index, &indexes->column_index);
		thrift_end(&chunk);
	}
	thrift_put_int64(&out, 2, group->uncompressed_bytes);
	thrift_put_int64(&out, 3, group->row_count);
	thrift_put_int64(&out, 5, group->offset);
	thrift_put_int64(&out, 6, group->stored_bytes);
	thrift_end(&out);
}

static void
write_footer(ParquetWriter *writer, int64 row_count)
{
	const WriteSchema *schema = writer->schema;
	StringInfo footer = &writer->scratch.page;
	ThriftOut out = thrift_begin(footer);
	IndexCursor indexes;

	indexes.column_index = write_indexes(writer, false);
	indexes.offset_index = write_indexes(writer, true);
	resetStringInfo(footer);
	thrift_put_int32(&out, 1, 1);
	thrift_put_list(&out, 2, THRIFT_STRUCT, schema->element_count);
	append_bytes(footer, bytes_of_buffer(&schema->elements));
	thrift_put_int64(&out, 3, row_count);
	thrift_put_list(&out, 4, THRIFT_STRUCT, writer->group_count);
	for (int i = 0; i < writer->group_count; i++)
		append_group(footer, group_at(writer, i), schema->leaf_count, &indexes);
	thrift_put_binary(&out, 6, bytes_of_string(CREATED_BY));
	thrift_put_list(&out, 7, THRIFT_STRUCT, schema->leaf_count);
	for (int i = 0; i < schema->leaf_count; i++)
	{
		ThriftOut order = thrift_begin(footer);
		ThriftOut of_type = thrift_begin_field(&order, ORDER_OF_TYPE);

		thrift_end(&of_type);
		thrift_end(&order);
	}
	thrift_end(&out);
	append_uint(footer, footer->len, sizeof(uint32));
	append_bytes(footer, bytes_of_string(MAGIC));
	byte_sink_write(writer->sink, bytes_of_buffer(footer));
}

/* A variant's two leaves count as one column. */
static void
collect_columns(const ParquetWriter *writer, WrittenParquet *written)
{
	written->columns = writer->totals;
	for (int i = 0; i < writer->schema->leaf_count; i++)
	{
		const WriteLeaf *leaf = &writer->schema->leaves[i];
		WrittenColumn total = writer->totals[i];

		total.field = leaf->field;
		total.is_repeated = leaf->max_repetition > 0;
		if (leaf->field->type.kind == ICE_VARIANT)
			total.size += writer->totals[++i].size;
		written->columns[written->column_count++] = total;
	}
}

WrittenParquet
parquet_writer_finish(ParquetWriter *writer)
{
	WrittenParquet written = {0};

	parquet_writer_flush(writer);
	written.group_count = writer->group_count;
	written.group_offsets =
		MemoryContextAlloc(writer->context, sizeof(int64) * writer->group_count);
	for (int i = 0; i < writer->group_count; i++)
	{
		written.row_count += group_at(writer, i)->row_count;
		written.group_offsets[i] = group_at(writer, i)->offset;
	}
	write_footer(writer, written.row_count);
	byte_sink_finish(writer->sink);
	collect_columns(writer, &written);
	return written;
}
