/*
 * input.h
 *		The rows that are aggregated: as vectors, and one by one for PostgreSQL's own evaluation.
 *
 * Whatever the loops over vectors cannot do exactly as PostgreSQL would, be it a declared type, an
 * overflow or a division by zero, is left to PostgreSQL for that batch.
 */
#ifndef ICE_AGGREGATE_INPUT_H
#define ICE_AGGREGATE_INPUT_H

#include "nodes/execnodes.h"

#include "exec/batch_scan.h"
#include "exec/datum_maker.h"
#include "exec/pushdown.h"

typedef struct AggregateInput
{
	BatchScan *scan;
	const ScanColumns *columns;
	PushdownContext pushdown;
	ExprContext *context; /* with the statement's parameters */
	TupleTableSlot *slot; /* a row of the table */
	DatumMaker **makers;
	const ScanColumn *converting; /* for errors */

	List *number_nodes; /* all that numbers.c has compiled, for equal expressions to share */
	uint64 last_stamp;
} AggregateInput;

/* An expression for PostgreSQL to evaluate. */
typedef struct RowExpression
{
	ExprState *state;
	List *columns; /* an IntList of those that it uses, by their place in the scan */
} RowExpression;

extern int input_column_of(const AggregateInput *input, const Var *column);

/* The value of one of the current batch's rows, as datum_make() gives it. */
extern Datum input_datum(AggregateInput *input, int column, int row, bool *is_null);

extern RowExpression row_expression_compile(const AggregateInput *input, Expr *expression);

/* The result lasts until the next evaluation. */
extern Datum row_expression_evaluate(AggregateInput *input, const RowExpression *expression,
									 int row, bool *is_null);

/* Keeps the rows for which a clause is true. */
extern void row_expression_filter(AggregateInput *input, const RowExpression *clause,
								  Selection *rows);

#endif
