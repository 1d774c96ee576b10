/*
 * row_scan.c
 *		Making the Datums of one row after another.
 */
#include "postgres.h"

#include "exec/datum_maker.h"
#include "exec/key_filter.h"
#include "exec/row_scan.h"

typedef struct OutputColumn
{
	const ScanColumn *column;
	int index;	  /* among the scan's columns */
	int position; /* in the row */
	DatumMaker *maker;
	const Vector *vector;
} OutputColumn;

struct RowScan
{
	ScanSpec spec;
	BatchScan *batches;
	int output_count;
	OutputColumn *outputs;

	TopRows *top; /* or NULL */
	const List *key_filters;

	Selection *rows;
	int next_row;
	const OutputColumn *converting; /* for errors */
};

RowScan *
row_scan_begin(const ScanSpec *spec, const Bitmapset *output)
{
	RowScan *scan = palloc0(sizeof(RowScan));

	scan->spec = *spec;
	scan->batches = batch_scan_begin(spec);
	scan->outputs = palloc(sizeof(OutputColumn) * spec->columns->count);
	for (int i = 0; i < spec->columns->count; i++)
	{
		const ScanColumn *column = &spec->columns->columns[i];

		if (bms_is_member(column->attribute, output))
			scan->outputs[scan->output_count++] = (OutputColumn){
				column, i, column->attribute - 1, datum_maker_create(column->field, column->type)};
	}
	return scan;
}

void
row_scan_keep_top(RowScan *scan, TopRows *top)
{
	scan->top = top;
}

void
row_scan_keep_keys(RowScan *scan, const List *filters)
{
	scan->key_filters = filters;
}

static void
report_place(void *arg)
{
	const RowScan *scan = arg;

	batch_scan_report_place(scan->batches,
							scan->converting != NULL ? scan->converting->column : NULL);
}

static void
apply_key_filters(RowScan *scan)
{
	int before = scan->rows->count;

	key_filters_apply(scan->key_filters, scan->batches, scan->rows);
	scan->spec.counters->rows_unmatched += before - scan->rows->count;
}

static pg_noinline bool
next_batch(RowScan *scan)
{
	scan->next_row = 0;
	do
	{
		scan->rows = batch_scan_next(scan->batches);
		if (scan->rows != NULL)
			apply_key_filters(scan);
		if (scan->rows != NULL && scan->top != NULL)
			top_rows_narrow(scan->top, scan->batches, scan->rows);
	} while (scan->rows != NULL && scan->rows->count == 0);
	for (int i = 0; scan->rows != NULL && i < scan->output_count; i++)
		scan->outputs[i].vector = batch_scan_column(scan->batches, scan->outputs[i].index);
	return scan->rows != NULL;
}

bool
row_scan_next(RowScan *scan, Datum *values, bool *nulls)
{
	ErrorScope table;
	ErrorContextCallback callback = {&table.callback, report_place, scan};
	bool found;

	batch_scan_push_table(scan->batches, &table);
	error_context_stack = &callback;
	found = (scan->rows != NULL && scan->next_row < scan->rows->count) || next_batch(scan);
	if (found)
	{
		int row = scan->rows->rows[scan->next_row++];

		for (int i = 0; i < scan->output_count; i++)
		{
			const OutputColumn *output = scan->converting = &scan->outputs[i];

			values[output->position] =
				datum_make(output->maker, output->vector, row, &nulls[output->position]);
		}
		scan->converting = NULL;
	}
	error_scope_pop(&table);
	return found;
}

const char *
row_scan_file(const RowScan *scan, int64 *position)
{
	const char *path = batch_scan_file(scan->batches, position);

	*position += scan->rows->rows[scan->next_row - 1];
	return path;
}
