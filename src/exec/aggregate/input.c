/*
 * input.c
 *		Evaluating expressions on single rows of a batch.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"

#include "exec/aggregate/input.h"
#include "exec/condition.h"

int
input_column_of(const AggregateInput *input, const Var *column)
{
	return (int) (scan_columns_find(input->columns, column->varattno) - input->columns->columns);
}

Datum
input_datum(AggregateInput *input, int column, int row, bool *is_null)
{
	const Vector *vector = batch_scan_column(input->scan, column);
	Datum value;

	input->converting = &input->columns->columns[column];
	value = datum_make(input->makers[column], vector, row, is_null);
	input->converting = NULL;
	return value;
}

RowExpression
row_expression_compile(const AggregateInput *input, Expr *expression)
{
	Bitmapset *attributes =
		attributes_used((Node *) expression, 0, input->slot->tts_tupleDescriptor->natts);
	RowExpression compiled = {ExecInitExpr(expression, NULL), NIL};

	for (int i = 0; i < input->columns->count; i++)
	{
		if (bms_is_member(input->columns->columns[i].attribute, attributes))
			compiled.columns = lappend_int(compiled.columns, i);
	}
	return compiled;
}

Datum
row_expression_evaluate(AggregateInput *input, const RowExpression *expression, int row,
						bool *is_null)
{
	MemoryContext caller;
	ListCell *cell;
	Datum value;

	CHECK_FOR_INTERRUPTS();
	ResetExprContext(input->context);
	caller = MemoryContextSwitchTo(input->context->ecxt_per_tuple_memory);
	foreach (cell, expression->columns)
	{
		int place = input->columns->columns[lfirst_int(cell)].attribute - 1;

		input->slot->tts_values[place] =
			input_datum(input, lfirst_int(cell), row, &input->slot->tts_isnull[place]);
	}
	input->context->ecxt_scantuple = input->slot;
	value = ExecEvalExpr(expression->state, input->context, is_null);
	MemoryContextSwitchTo(caller);
	return value;
}

void
row_expression_filter(AggregateInput *input, const RowExpression *clause, Selection *rows)
{
	int kept = 0;

	for (int i = 0; i < rows->count; i++)
	{
		bool is_null;

		/* The first row has its columns decoded for the selection, which is still whole then. */
		if (DatumGetBool(row_expression_evaluate(input, clause, rows->rows[i], &is_null)) &&
			!is_null)
			rows->rows[kept++] = rows->rows[i];
	}
	rows->count = kept;
}
