/*
 * updater.c
 *		Putting assigned values together with the rest of their rows.
 *
 * The rest never becomes Datums, which would lose what PostgreSQL's types cannot tell.  Instead the
 * assigned values are sorted by file and position, and merged with a second read of those rows.
 */
#include "postgres.h"

#include "port/pg_bswap.h"

#include "exec/write/byte_sorter.h"
#include "exec/write/row_codec.h"
#include "exec/write/row_intake.h"
#include "exec/write/table_writer.h"
#include "exec/write/updater.h"

struct Updater
{
	MemoryContext context;
	TableWrite *write;
	RowIntake *intake;

	/*
	 * Its items are a file's number and a position, each of 32 bits; then for each assigned field
	 * its index plus one and its value; then a zero.
	 */
	ByteSorter *sorter;
	bool *is_copied; /* for each field, whether some row does not assign it */
};

/* The second read. */
typedef struct Merge
{
	const Updater *updater;
	const RowMarks *marks;
	TableWriter *writer;
	RowBatch *batch;
	ReadRequest request;
	int *request_index; /* for each field to write, its place in the request, or -1 */

	MemoryContext file_context;
	int file_number;
	FileReader *reader;
	RowSpan span;
	const Vector **vectors; /* of the request's columns, for the span's marked rows */
} Merge;

static void
check_assigned(const ScanColumns *columns, const Bitmapset *assigned)
{
	for (int i = 0; i < columns->count; i++)
	{
		if (columns->columns[i].metadata != METADATA_COLUMN_NONE &&
			bms_is_member(columns->columns[i].attribute, assigned))
			refuse_metadata_column(&columns->columns[i]);
	}
}

Updater *
updater_begin(const IceTable *table, TableWrite *write, TupleDesc desc, const Bitmapset *assigned)
{
	Updater *updater = palloc(sizeof(Updater));

	*updater = (Updater){CurrentMemoryContext, write, row_intake_create(table, write, desc)};
	updater->is_copied = palloc0(updater->intake->schema->child_count);
	check_assigned(updater->intake->columns, assigned);
	return updater;
}

static void
clear_metadata_columns(const ScanColumns *columns, bool *nulls)
{
	for (int i = 0; i < columns->count; i++)
	{
		MetadataColumn kind = columns->columns[i].metadata;

		if (kind != METADATA_COLUMN_NONE && kind != METADATA_COLUMN_ROW_ID)
			nulls[columns->columns[i].attribute - 1] = true;
	}
}

void
updater_add(Updater *updater, const MarkedFile *file, int64 position, const Bitmapset *assigned,
			const Datum *values, bool *nulls)
{
	RowIntake *intake = updater->intake;
	StringInfo item;

	if (updater->sorter == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(updater->context);

		updater->sorter = byte_sorter_create();
		MemoryContextSwitchTo(caller);
	}
	item = byte_sorter_begin_item(updater->sorter);
	append_big_endian(item, (int64) file->number << 32 | position, sizeof(int64));
	row_intake_enter(intake);
	for (int i = 0; i < intake->schema->child_count; i++)
	{
		const IntakeField *field = &intake->fields[i];

		if (field->column == NULL || !bms_is_member(field->column->attribute, assigned))
		{
			updater->is_copied[i] = true;
			continue;
		}
		row_intake_take(intake, field, values, nulls);
		append_varint(item, i + 1);
		value_encode(item, intake->batch->vectors[i], 0);
	}
	row_intake_leave(intake);
	append_varint(item, 0);
	byte_sorter_add_item(updater->sorter);
	row_batch_clear(intake->batch);
	clear_metadata_columns(intake->columns, nulls);
}

static void
plan_request(Merge *merge, const IceField *schema)
{
	const Updater *updater = merge->updater;
	const IceField **fields = palloc(sizeof(IceField *) * schema->child_count);

	merge->request = (ReadRequest){
		.columns = fields,
		.name_mapping = table_metadata_name_mapping(updater->write->version.state->metadata),
		.predicate = merge->marks->filter};
	merge->request_index = palloc(sizeof(int) * schema->child_count);
	merge->vectors = palloc(sizeof(Vector *) * schema->child_count);
	for (int i = 0; i < schema->child_count; i++)
	{
		bool is_read = i < updater->intake->schema->child_count
						   ? updater->is_copied[i]
						   : schema->children[i].id == ICE_FIELD_ROW_ID;

		merge->request_index[i] = is_read ? merge->request.column_count : -1;
		if (is_read)
			fields[merge->request.column_count++] = &schema->children[i];
	}
}

static void
open_file(Merge *merge, const MarkedFile *file)
{
	const TableState *state = merge->updater->write->version.state;
	MemoryContext caller = MemoryContextSwitchTo(merge->file_context);

	MemoryContextReset(merge->file_context);
	merge->file_number = file->number;
	merge->span = (RowSpan){0};
	merge->reader = scan_file_read(&file->file, scan_file_open(&file->file, state), merge->request);
	MemoryContextSwitchTo(caller);
}

/* Moves on to the batch that has the position, and decodes its marked rows. */
static void
seek(Merge *merge, const MarkedFile *file, int64 position)
{
	const DeletedRows *marked = &file->rows;
	RowSpan *span = &merge->span;
	Selection rows;

	if (merge->reader == NULL || file->number != merge->file_number)
		open_file(merge, file);
	if (position < span->first + span->count)
		return;
	do
		ice_check(file_reader_next(merge->reader, span) && span->first <= position,
				  "file \"%s\" no longer has the row that is being updated", file->path);
	while (position >= span->first + span->count);

	rows.count = 0;
	for (int64 at = position; at < Min(span->first + span->count, marked->word_count * 64); at++)
	{
		if (marked->words[at / 64] >> at % 64 & 1)
			rows.rows[rows.count++] = (uint16) (at - span->first);
	}
	for (int i = 0; i < merge->request.column_count; i++)
		merge->vectors[i] = file_reader_column(merge->reader, i, &rows);
}

/* A row keeps its id, stored or inherited.  Its sequence number is left for the commit to give. */
static void
copy_field(const Merge *merge, int index, const MarkedFile *file, int64 position)
{
	VectorBuilder *into = &merge->batch->columns[index];
	int source = merge->request_index[index];
	int row = (int) (position - merge->span.first);

	if (source < 0)
		builder_add_null(into);
	else if (into->field->id == ICE_FIELD_ROW_ID && file->first_row_id >= 0 &&
			 vector_is_null(merge->vectors[source], row))
		BUILDER_ADD(into, int64, file->first_row_id + position);
	else
		builder_add_row(into, merge->vectors[source], row);
}

static void
write_batch(const Merge *merge)
{
	table_writer_add(merge->writer, merge->batch->vectors, &merge->batch->rows);
	row_batch_clear(merge->batch);
}

static void
merge_row(Merge *merge, Bytes item)
{
	ByteReader in = byte_reader(item, "updated row");
	uint64 place = pg_ntoh64(byte_reader_uint(&in, sizeof(place)));
	const MarkedFile *file = list_nth(merge->marks->files, (int) (place >> 32));
	int64 position = (uint32) place;
	int assigned = (int) byte_reader_varint(&in) - 1;

	if (merge->request.column_count > 0)
		seek(merge, file, position);
	for (int i = 0; i < merge->batch->column_count; i++)
	{
		if (i != assigned)
		{
			copy_field(merge, i, file, position);
			continue;
		}
		value_decode(&in, &merge->batch->columns[i]);
		assigned = (int) byte_reader_varint(&in) - 1;
	}
	if (row_batch_end_row(merge->batch))
		write_batch(merge);
}

void
updater_finish(Updater *updater, const RowMarks *marks)
{
	const IceField *schema;
	Merge merge = {updater, marks};
	Bytes item;

	if (updater->sorter == NULL)
		return;
	schema = table_writer_schema(updater->write, true);
	merge.writer = table_writer_begin(updater->write, schema);
	merge.batch = row_batch_create(schema);
	merge.file_context = AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw data file",
											   ALLOCSET_DEFAULT_SIZES);
	plan_request(&merge, schema);
	while (byte_sorter_next(updater->sorter, &item))
		merge_row(&merge, item);
	MemoryContextDelete(merge.file_context);
	write_batch(&merge);
	table_writer_finish(merge.writer);
}
