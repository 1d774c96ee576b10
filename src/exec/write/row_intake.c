/*
 * row_intake.c
 *		Binding a foreign table's columns for writing.
 */
#include "postgres.h"

#include "exec/write/row_intake.h"
#include "exec/write/table_writer.h"

static void
bind_column(RowIntake *intake, const ScanColumn *column)
{
	int index =
		(int) (ice_field_child(intake->schema, column->field->id) - intake->schema->children);
	IntakeField *field = &intake->fields[index];
	VectorBuilder *builder = &intake->batch->columns[index];

	if (field->column != NULL)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
				errmsg("columns \"%s\" and \"%s\" of foreign table \"%s\" stand for the same field",
					   field->column->name, column->name, intake->table->name),
				errhint("Drop one of them, or write through another foreign table."));
	builder->column_name = column->name;
	*field =
		(IntakeField){column, column->attribute - 1, datum_taker_create(builder, column->type)};
}

RowIntake *
row_intake_create(const IceTable *table, const TableWrite *write, TupleDesc desc)
{
	RowIntake *intake = palloc0(sizeof(RowIntake));
	TableVersion present = {write->version.state};

	intake->table = table;
	intake->schema = table_writer_schema(write, false);
	intake->columns = scan_columns_bind(table, &present, desc, bms_add_range(NULL, 1, desc->natts));
	intake->fields = palloc0(sizeof(IntakeField) * intake->schema->child_count);
	intake->batch = row_batch_create(intake->schema);
	for (int i = 0; i < intake->columns->count; i++)
	{
		if (intake->columns->columns[i].metadata == METADATA_COLUMN_NONE)
			bind_column(intake, &intake->columns->columns[i]);
	}
	return intake;
}

static void
report_place(void *arg)
{
	const RowIntake *intake = arg;

	if (intake->converting != NULL)
		errcontext("column \"%s\" of foreign table \"%s\"", intake->converting->column->name,
				   intake->table->name);
	else
		errcontext("foreign table \"%s\"", intake->table->name);
}

void
row_intake_enter(RowIntake *intake)
{
	intake->converting = NULL;
	intake->callback = (ErrorContextCallback){error_context_stack, report_place, intake};
	error_context_stack = &intake->callback;
}

void
row_intake_leave(RowIntake *intake)
{
	error_context_stack = intake->callback.previous;
}

void
refuse_metadata_column(const ScanColumn *column)
{
	ereport(ERROR, errcode(ERRCODE_GENERATED_ALWAYS),
			errmsg("cannot write to metadata column \"%s\"", column->name),
			errhint("Leave the column out of the statement."));
}
