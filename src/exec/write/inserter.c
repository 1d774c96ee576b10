/*
 * inserter.c
 *		The rows that one statement adds to a table.
 *
 * A statement of less than a large batch makes no file.  Its rows are held in memory, where
 * those of the next statements join them, until the transaction reads the table or commits.
 */
#include "postgres.h"

#include "exec/datum_maker.h"
#include "exec/write/inserter.h"
#include "exec/write/row_codec.h"
#include "exec/write/row_intake.h"
#include "exec/write/table_writer.h"

#define MAX_HELD_BYTES (32 * 1024 * 1024)

/* A column that the statement leaves out, and whose field has a default. */
typedef struct OmittedColumn
{
	int position;
	DatumMaker *maker;
	const Vector *default_row;
} OmittedColumn;

struct Inserter
{
	MemoryContext context;
	TableWrite *write;
	RowIntake *intake;
	List *omitted;			/* of OmittedColumn */
	List *metadata_columns; /* of ScanColumn */
	TableWriter *writer;	/* from the first full batch on */
};

Inserter *
inserter_begin(const IceTable *table, TableWrite *write, TupleDesc desc, const Bitmapset *omitted)
{
	Inserter *inserter = palloc(sizeof(Inserter));
	RowIntake *intake = row_intake_create(table, write, desc);

	*inserter = (Inserter){CurrentMemoryContext, write, intake};
	intake->batch->row_limit = ICE_BATCH_ROWS;
	scan_columns_warn_if_recreated(table, write->version.state->metadata);
	for (int i = 0; i < intake->schema->child_count; i++)
	{
		const ScanColumn *column = intake->fields[i].column;
		OmittedColumn *entry;

		if (column == NULL || column->field->write_default == NULL ||
			!bms_is_member(column->attribute, omitted))
			continue;
		entry = palloc(sizeof(OmittedColumn));
		*entry =
			(OmittedColumn){column->attribute - 1, datum_maker_create(column->field, column->type),
							builder_default_row(&intake->batch->columns[i])};
		inserter->omitted = lappend(inserter->omitted, entry);
	}
	for (int i = 0; i < intake->columns->count; i++)
	{
		if (intake->columns->columns[i].metadata != METADATA_COLUMN_NONE)
			inserter->metadata_columns =
				lappend(inserter->metadata_columns, &intake->columns->columns[i]);
	}
	return inserter;
}

bool
inserter_has_defaults(const Inserter *inserter)
{
	return inserter->omitted != NIL;
}

void
inserter_fill_defaults(Inserter *inserter, Datum *values, bool *nulls)
{
	ListCell *cell;

	foreach (cell, inserter->omitted)
	{
		const OmittedColumn *column = lfirst(cell);

		if (nulls[column->position])
			values[column->position] =
				datum_make(column->maker, column->default_row, 0, &nulls[column->position]);
	}
}

static void
write_batch(Inserter *inserter)
{
	RowBatch *batch = inserter->intake->batch;
	MemoryContext caller = MemoryContextSwitchTo(inserter->context);

	if (inserter->writer == NULL)
		inserter->writer = table_writer_begin(inserter->write, inserter->intake->schema);
	table_writer_add(inserter->writer, batch->vectors, &batch->rows);
	row_batch_clear(batch);
	batch->row_limit = ROW_BATCH_USUAL_ROWS;
	MemoryContextSwitchTo(caller);
}

void
inserter_add(Inserter *inserter, const Datum *values, const bool *nulls)
{
	RowIntake *intake = inserter->intake;
	RowBatch *batch = intake->batch;
	ListCell *cell;

	row_intake_enter(intake);
	foreach (cell, inserter->metadata_columns)
	{
		if (!nulls[((const ScanColumn *) lfirst(cell))->attribute - 1])
			refuse_metadata_column(lfirst(cell));
	}
	for (int i = 0; i < batch->column_count; i++)
	{
		if (likely(intake->fields[i].column != NULL))
			row_intake_take(intake, &intake->fields[i], values, nulls);
		else
		{
			intake->converting = NULL;
			take_default(&batch->columns[i]);
		}
	}
	intake->converting = NULL;
	if (row_batch_end_row(batch))
		write_batch(inserter);
	row_intake_leave(intake);
}

/* Makes files of the encoded rows in both buffers. */
static void
write_encoded_rows(TableWrite *write, Bytes earlier, Bytes later)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw held rows",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	ByteReader parts[] = {byte_reader(earlier, "held row"), byte_reader(later, "held row")};
	const IceField *schema = table_writer_schema(write, false);
	TableWriter *writer = table_writer_begin(write, schema);
	RowBatch *batch = row_batch_create(schema);

	for (ByteReader *rows = parts; rows < parts + lengthof(parts); rows++)
	{
		while (byte_reader_left(rows) > 0)
		{
			if (!row_decode(rows, batch) && byte_reader_left(rows) > 0)
				continue;
			table_writer_add(writer, batch->vectors, &batch->rows);
			row_batch_clear(batch);
		}
	}
	table_writer_finish(writer);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

/*
 * Hands rows to another write of the same savepoint, or writes out the rows of both if they are
 * many.  False if there is no such write.  A failure leaves the other's rows as they were.
 */
static bool
join_held_rows(TableWrite *write, const StringInfoData *rows)
{
	StringInfo held = table_write_join_deferred(write);

	if (held == NULL)
		return false;
	if (rows->len < MAX_HELD_BYTES - held->len)
		append_bytes(held, bytes_of_buffer(rows));
	else
	{
		write_encoded_rows(write, bytes_of_buffer(held), bytes_of_buffer(rows));
		resetStringInfo(held);
	}
	return true;
}

/* `rows` is a StringInfo.  Their savepoint may have been released into another's since. */
static void
flush_held_rows(TableWrite *write, void *rows)
{
	if (!join_held_rows(write, rows))
		write_encoded_rows(write, bytes_make(NULL, 0), bytes_of_buffer(rows));
}

static void
hold_rows(const Inserter *inserter)
{
	TableWrite *write = inserter->write;
	const RowBatch *batch = inserter->intake->batch;
	MemoryContext caller = MemoryContextSwitchTo(write->context);
	StringInfo rows = makeStringInfo();

	MemoryContextSwitchTo(caller);
	table_writer_check(write, inserter->intake->schema, batch->vectors, &batch->rows);
	for (int row = 0; row < batch->rows.count; row++)
		row_encode(rows, batch->vectors, batch->column_count, row);
	if (join_held_rows(write, rows))
		table_write_finish(write);
	else
		table_write_defer(write, flush_held_rows, rows);
}

void
inserter_finish(Inserter *inserter)
{
	row_intake_enter(inserter->intake);
	if (inserter->writer == NULL && inserter->intake->batch->rows.count > 0)
		hold_rows(inserter);
	else
	{
		write_batch(inserter);
		table_writer_finish(inserter->writer);
		table_write_finish(inserter->write);
	}
	row_intake_leave(inserter->intake);
}
