/*
 * table_writer.c
 *		Routing rows to the files of their partitions.
 *
 * The first few partitions of an unsorted table are written as their rows arrive.  All other rows
 * are sorted by partition and sort order, and written one file at a time at the end.  Either way a
 * partition gets a second file only when its first is full.
 */
#include "postgres.h"

#include "base/bytes_map.h"
#include "exec/write/byte_sorter.h"
#include "exec/write/output_file.h"
#include "exec/write/row_codec.h"
#include "exec/write/row_key.h"
#include "exec/write/table_writer.h"

#define MAX_OPEN_FILES 8
#define MAX_OPEN_COLUMNS 256
#define MIN_MEMORY_LIMIT ((int64) 64 * 1024 * 1024)

/* How often a file's size is looked at. */
#define ROWS_PER_SIZE_CHECK 512

/*
 * A sorted item is its partition's number, its sort key, its number in the input, the row, and the
 * row's length.  The sort looks at the first eight bytes fastest, so the numbers share those.
 */
#define PARTITION_NUMBER_BYTES 3
#define ROW_NUMBER_BYTES 5

typedef struct Partition
{
	int number;
	const IceValue *values;
	OutputFile *file;	/* or NULL */
	Selection *arrived; /* its rows in the current batch, if they go straight to its file */
} Partition;

struct TableWriter
{
	MemoryContext context;
	FileSettings *settings;
	const IcePartitionSpec *spec;
	RowKey partition_key;
	RowKey sort_key;

	List *partitions; /* by number; the first `direct_limit` are written straight away */
	int direct_limit;
	BytesMap *partitions_by_key;
	StringInfoData key;

	ByteSorter *sorter; /* from the first row that needs it on */
	int64 sorted_rows;
};

static const IceField lineage_fields[] = {
	{ICE_FIELD_ROW_ID, "_row_id", {ICE_LONG}},
	{ICE_FIELD_LAST_UPDATED_SEQUENCE_NUMBER, "_last_updated_sequence_number", {ICE_LONG}},
};

const IceField *
table_writer_schema(const TableWrite *write, bool rewritten)
{
	const TableMetadata *metadata = write->version.state->metadata;
	const IceField *current = table_metadata_current_schema(metadata);
	IceField *schema;

	ice_field_require_supported(current);
	if (!rewritten || table_metadata_format_version(metadata) < 3)
		return current;
	schema = palloc(sizeof(IceField));
	*schema = *current;
	schema->child_count += lengthof(lineage_fields);
	schema->children = palloc(sizeof(IceField) * schema->child_count);
	for (int i = 0; i < schema->child_count; i++)
		schema->children[i] = i < current->child_count ? current->children[i]
													   : lineage_fields[i - current->child_count];
	return schema;
}

TableWriter *
table_writer_begin(TableWrite *write, const IceField *schema)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw table writer",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	TableWriter *writer = palloc0(sizeof(TableWriter));

	writer->context = context;
	writer->settings = file_settings_create(write, CONTENT_DATA, schema);
	writer->spec =
		table_metadata_spec(write->version.state->metadata, write->definition->default_spec_id);
	writer->partition_key = row_key_of_spec(writer->spec, schema);
	writer->sort_key = row_key_of_order(&write->definition->sort_order, schema);
	if (writer->sort_key.part_count == 0)
		writer->direct_limit =
			Min(1 + MAX_OPEN_COLUMNS / Max(writer->settings->mode_count, 1), MAX_OPEN_FILES);
	writer->partitions_by_key = bytes_map_create();
	initStringInfo(&writer->key);
	MemoryContextSwitchTo(caller);
	return writer;
}

static Partition *
partition_of(TableWriter *writer, const Vector *const *columns, int row)
{
	Partition *partition;
	void **slot;

	resetStringInfo(&writer->key);
	row_key_append(&writer->key, &writer->partition_key, columns, row);
	slot = bytes_map_slot(writer->partitions_by_key, bytes_of_buffer(&writer->key));
	if (*slot != NULL)
		return *slot;
	if (list_length(writer->partitions) == 1 << 8 * PARTITION_NUMBER_BYTES)
		ice_too_large("one statement cannot write to more than %d partitions",
					  list_length(writer->partitions));
	partition = *slot = palloc(sizeof(Partition));
	*partition = (Partition){list_length(writer->partitions),
							 row_key_values(&writer->partition_key, columns, row)};
	if (partition->number < writer->direct_limit)
		partition->arrived = palloc0(sizeof(Selection));
	writer->partitions = lappend(writer->partitions, partition);
	return partition;
}

static void
close_file(Partition *partition)
{
	if (partition->file != NULL)
		output_file_finish(partition->file);
	partition->file = NULL;
}

static void
write_rows(const TableWriter *writer, Partition *partition, const Vector *const *columns,
		   const Selection *rows)
{
	for (int done = 0; done < rows->count; done += ROWS_PER_SIZE_CHECK)
	{
		if (partition->file == NULL)
		{
			partition->file = output_file_create(writer->settings, writer->spec, partition->values);
			partition->file->entry.sort_order_id =
				writer->sort_key.part_count > 0 ? writer->settings->write->definition->sort_order.id
												: 0;
		}
		parquet_writer_add(partition->file->parquet, columns, rows->rows + done,
						   Min(rows->count - done, ROWS_PER_SIZE_CHECK));
		if (output_file_is_full(partition->file))
			close_file(partition);
	}
}

static int
direct_count(const TableWriter *writer)
{
	return Min(list_length(writer->partitions), writer->direct_limit);
}

/* The open row groups together get little more memory than one alone needs. */
static void
limit_memory(const TableWriter *writer, int first, int end)
{
	int64 limit = Max(writer->settings->parquet.group_bytes / 4 * 5, MIN_MEMORY_LIMIT);
	ParquetWriter *largest = NULL;
	int64 total = 0;

	for (int i = first; i < end; i++)
	{
		const OutputFile *file = ((Partition *) list_nth(writer->partitions, i))->file;

		if (file == NULL)
			continue;
		total += parquet_writer_memory(file->parquet);
		if (largest == NULL ||
			parquet_writer_memory(file->parquet) > parquet_writer_memory(largest))
			largest = file->parquet;
	}
	if (total > limit)
		parquet_writer_flush(largest);
}

static void
sort_row(TableWriter *writer, const Partition *partition, const Vector *const *columns, int row)
{
	StringInfo item;
	int row_start;

	if (writer->sorter == NULL)
		writer->sorter = byte_sorter_create();
	item = byte_sorter_begin_item(writer->sorter);
	if (writer->spec->field_count > 0)
		append_big_endian(item, partition->number, PARTITION_NUMBER_BYTES);
	row_key_append(item, &writer->sort_key, columns, row);
	append_big_endian(item, writer->sorted_rows++, ROW_NUMBER_BYTES);
	row_start = item->len;
	row_encode(item, columns, writer->settings->schema->child_count, row);
	append_uint(item, item->len - row_start, sizeof(uint32));
	byte_sorter_add_item(writer->sorter);
}

static void
route_rows(TableWriter *writer, const Vector *const *columns, const Selection *rows)
{
	for (int i = 0; i < rows->count; i++)
	{
		Partition *partition = partition_of(writer, columns, rows->rows[i]);

		if (partition->arrived != NULL)
			partition->arrived->rows[partition->arrived->count++] = rows->rows[i];
		else
			sort_row(writer, partition, columns, rows->rows[i]);
	}
	for (int i = 0; i < direct_count(writer); i++)
	{
		Partition *partition = list_nth(writer->partitions, i);

		write_rows(writer, partition, columns, partition->arrived);
		partition->arrived->count = 0;
	}
}

void
table_writer_add(TableWriter *writer, const Vector *const *columns, const Selection *rows)
{
	MemoryContext caller = MemoryContextSwitchTo(writer->context);

	if (rows->count > 0 && writer->spec->field_count == 0 && writer->direct_limit > 0)
		write_rows(writer, partition_of(writer, columns, rows->rows[0]), columns, rows);
	else
		route_rows(writer, columns, rows);
	limit_memory(writer, 0, direct_count(writer));
	MemoryContextSwitchTo(caller);
}

static void
write_batch(const TableWriter *writer, Partition *partition, RowBatch *batch)
{
	write_rows(writer, partition, batch->vectors, &batch->rows);
	limit_memory(writer, partition->number, partition->number + 1);
	row_batch_clear(batch);
}

static void
write_sorted_rows(TableWriter *writer)
{
	RowBatch *batch = row_batch_create(writer->settings->schema);
	Partition *current = list_nth(writer->partitions, writer->direct_limit);
	Bytes item;

	while (byte_sorter_next(writer->sorter, &item))
	{
		const uint8 *row_end = item.data + item.length - sizeof(uint32);
		int number = 0;
		uint32 length;
		ByteReader row;

		for (int i = 0; writer->spec->field_count > 0 && i < PARTITION_NUMBER_BYTES; i++)
			number = number << 8 | item.data[i];
		if (number != current->number)
		{
			write_batch(writer, current, batch);
			close_file(current);
			current = list_nth(writer->partitions, number);
		}
		memcpy(&length, row_end, sizeof(length));
		row = byte_reader(bytes_make(row_end - length, length), "sorted row");
		if (row_decode(&row, batch))
			write_batch(writer, current, batch);
	}
	write_batch(writer, current, batch);
	close_file(current);
}

void
table_writer_finish(TableWriter *writer)
{
	MemoryContext caller = MemoryContextSwitchTo(writer->context);

	for (int i = 0; i < direct_count(writer); i++)
		close_file(list_nth(writer->partitions, i));
	if (writer->sorter != NULL)
		write_sorted_rows(writer);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(writer->context);
}

void
table_writer_check(TableWrite *write, const IceField *schema, const Vector *const *columns,
				   const Selection *rows)
{
	TableWriter *writer = table_writer_begin(write, schema);
	MemoryContext caller = MemoryContextSwitchTo(writer->context);

	for (int i = 0; i < rows->count && writer->spec->field_count > 0; i++)
		partition_of(writer, columns, rows->rows[i]);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(writer->context);
}
