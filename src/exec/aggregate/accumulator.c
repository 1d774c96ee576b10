/*
 * accumulator.c
 *		Which aggregates are supported, and which of a batch's rows each one takes.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/syscache.h"

#include "exec/aggregate/accumulator.h"
#include "options/settings.h"

/* Rows that an accumulator has narrowed down for itself. */
typedef struct OwnRows
{
	GroupedRows batch;
	Selection rows;
	uint32 groups[ICE_BATCH_ROWS];
} OwnRows;

static AccumulatorKind
function_kind(Oid function)
{
	switch (function)
	{
		case F_COUNT_:
		case F_COUNT_ANY:
			return ACCUMULATE_COUNT;
		case F_SUM_INT4:
		case F_SUM_INT8:
		case F_SUM_NUMERIC:
		case F_AVG_INT4:
		case F_AVG_INT8:
		case F_AVG_NUMERIC:
			return ACCUMULATE_EXACT_SUM;
		case F_SUM_FLOAT4:
		case F_SUM_FLOAT8:
			return ACCUMULATE_REAL_SUM;
		case F_AVG_FLOAT4:
		case F_AVG_FLOAT8:
			return ACCUMULATE_REAL_MEAN;
		case F_MIN_INT4:
		case F_MIN_INT8:
		case F_MIN_NUMERIC:
		case F_MIN_FLOAT4:
		case F_MIN_FLOAT8:
		case F_MIN_DATE:
		case F_MIN_TIME:
		case F_MIN_TIMESTAMP:
		case F_MIN_TIMESTAMPTZ:
		case F_MIN_TEXT:
			return ACCUMULATE_MIN;
		case F_MAX_INT4:
		case F_MAX_INT8:
		case F_MAX_NUMERIC:
		case F_MAX_FLOAT4:
		case F_MAX_FLOAT8:
		case F_MAX_DATE:
		case F_MAX_TIME:
		case F_MAX_TIMESTAMP:
		case F_MAX_TIMESTAMPTZ:
		case F_MAX_TEXT:
			return ACCUMULATE_MAX;
		default:
			return ACCUMULATE_NOTHING;
	}
}

static Expr *
argument_of(const Aggref *aggregate)
{
	return aggregate->args != NIL ? linitial_node(TargetEntry, aggregate->args)->expr : NULL;
}

AccumulatorKind
aggregate_kind(const Aggref *aggregate)
{
	Expr *argument = argument_of(aggregate);

	if (aggregate->aggorder != NIL || aggregate->aggdistinct != NIL)
		return ACCUMULATE_NOTHING;
	if (argument != NULL && IsA(argument, RelabelType))
		argument = ((RelabelType *) argument)->arg;
	if (argument != NULL && !IsA(argument, Var) && !number_is_supported(argument))
		return ACCUMULATE_NOTHING;
	return function_kind(aggregate->aggfnoid);
}

Accumulator *
accumulator_create(const Aggref *aggregate)
{
	Accumulator *accumulator = palloc0(sizeof(Accumulator));

	accumulator->kind = function_kind(aggregate->aggfnoid);
	accumulator->aggregate = aggregate;
	accumulator->argument = argument_of(aggregate);
	accumulator->type = exprType((Node *) accumulator->argument);
	return accumulator;
}

bool
accumulator_serves(const Accumulator *accumulator, const Aggref *aggregate)
{
	return accumulator->kind == function_kind(aggregate->aggfnoid) &&
		   accumulator->aggregate->inputcollid == aggregate->inputcollid &&
		   equal(accumulator->argument, argument_of(aggregate)) &&
		   equal(accumulator->aggregate->aggfilter, aggregate->aggfilter);
}

void
accumulator_reserve(Accumulator *accumulator, uint32 group_count, MemoryContext groups)
{
	uint32 old = accumulator->states != NULL ? accumulator->capacity : 0;
	size_t size;

	if (group_count <= old)
		return;
	accumulator->capacity = group_count + group_count / 2;
	size = sizeof(GroupTotal) * accumulator->capacity;
	accumulator->states =
		old > 0 ? repalloc_huge(accumulator->states, size) : MemoryContextAllocHuge(groups, size);
	for (uint32 i = old; i < accumulator->capacity; i++)
	{
		accumulator->states[i] = (GroupTotal){.rest.isnull = true};

		/* Adding to this zero changes no value, not even the other zero. */
		if (accumulator->kind == ACCUMULATE_REAL_SUM)
			accumulator->states[i].real = -0.0;
	}
}

static Oid
transition_function(Oid aggregate)
{
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(aggregate));
	Oid function;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for aggregate %u", aggregate);
	function = ((Form_pg_aggregate) GETSTRUCT(tuple))->aggtransfn;
	ReleaseSysCache(tuple);
	return function;
}

void
accumulator_prepare(Accumulator *accumulator, AggregateInput *input)
{
	if (accumulator->argument == NULL || accumulator->by_row.state != NULL)
		return;
	accumulator->by_row = row_expression_compile(input, accumulator->argument);
	if (accumulator->type != TEXTOID &&
		(accumulator->kind != ACCUMULATE_COUNT || number_is_supported(accumulator->argument)))
		accumulator->number = number_compile(input, accumulator->argument);
	if (accumulator->kind == ACCUMULATE_MIN || accumulator->kind == ACCUMULATE_MAX)
		fmgr_info(transition_function(accumulator->aggregate->aggfnoid), &accumulator->choose);
}

static void
prepare_filter(Accumulator *accumulator, AggregateInput *input)
{
	Expr *clause = accumulator->aggregate->aggfilter;
	const Predicate *predicate = predicate_constant(true);
	bool exact = false;

	if (ice_settings.enable_pushdown)
		predicate = pushdown_bind(clause, &input->pushdown, &exact);
	accumulator->filter = batch_scan_compile_filter(input->scan, predicate);
	if (!exact)
		accumulator->filter_recheck = row_expression_compile(input, clause);
}

static void
own_rows_begin(OwnRows *own, const GroupedRows *from)
{
	own->rows.count = from->rows->count;
	memcpy(own->rows.rows, from->rows->rows, sizeof(uint16) * from->rows->count);
}

/* After narrowing: finds the groups of the rows that are left. */
static const GroupedRows *
own_rows_finish(OwnRows *own, AggregateInput *input, const GroupedRows *from)
{
	uint32 by_row[ICE_BATCH_ROWS];

	if (own->rows.count == from->rows->count)
		return from;
	for (int i = 0; i < from->rows->count; i++)
		by_row[from->rows->rows[i]] = from->groups[i];
	for (int i = 0; i < own->rows.count; i++)
		own->groups[i] = by_row[own->rows.rows[i]];
	own->batch = (GroupedRows){&own->rows, own->groups, from->group_count, ++input->last_stamp};
	return &own->batch;
}

static const GroupedRows *
apply_filter(Accumulator *accumulator, AggregateInput *input, const GroupedRows *batch,
			 OwnRows *own)
{
	if (accumulator->filter == NULL)
		prepare_filter(accumulator, input);
	own_rows_begin(own, batch);
	batch_scan_apply_filter(input->scan, accumulator->filter, &own->rows);
	if (accumulator->filter_recheck.state != NULL)
		row_expression_filter(input, &accumulator->filter_recheck, &own->rows);
	return own_rows_finish(own, input, batch);
}

/* All that numbers.h supports is NULL exactly when one of its columns is. */
static const GroupedRows *
drop_nulls(const Accumulator *accumulator, AggregateInput *input, const GroupedRows *batch,
		   OwnRows *own)
{
	ListCell *cell;

	own_rows_begin(own, batch);
	foreach (cell, accumulator->by_row.columns)
		selection_keep_by_nullness(&own->rows, batch_scan_column(input->scan, lfirst_int(cell)),
								   false);
	return own_rows_finish(own, input, batch);
}

static bool
counts_a_column(const Accumulator *accumulator)
{
	return accumulator->kind == ACCUMULATE_COUNT && IsA(accumulator->argument, Var);
}

/* False if it has added nothing, and leaves the batch to PostgreSQL. */
static bool
add_vectors(Accumulator *accumulator, AggregateInput *input, const GroupedRows *batch)
{
	NumberNode *number = accumulator->number;
	const GroupedRows *present;
	OwnRows own;

	if (number == NULL && !counts_a_column(accumulator))
		return false;
	present = drop_nulls(accumulator, input, batch, &own);
	if (!counts_a_column(accumulator) &&
		((present != batch && number_may_fail_before_null(number)) ||
		 !number_evaluate(input, number, present->rows, present->stamp)))
		return false;
	if (accumulator->kind == ACCUMULATE_COUNT)
		accumulate_count(accumulator, present);
	else
		accumulate_numbers(accumulator, present);
	return true;
}

static void
add_rows(Accumulator *accumulator, AggregateInput *input, const GroupedRows *batch)
{
	for (int i = 0; i < batch->rows->count; i++)
	{
		bool is_null;
		Datum value =
			row_expression_evaluate(input, &accumulator->by_row, batch->rows->rows[i], &is_null);
		MemoryContext caller = MemoryContextSwitchTo(input->context->ecxt_per_tuple_memory);

		if (!is_null)
			accumulate_datum(accumulator, &accumulator->states[batch->groups[i]], value);
		MemoryContextSwitchTo(caller);
	}
}

void
accumulator_add(Accumulator *accumulator, AggregateInput *input, const GroupedRows *batch)
{
	OwnRows filtered;

	if (accumulator->aggregate->aggfilter != NULL)
		batch = apply_filter(accumulator, input, batch, &filtered);
	if (batch->rows->count == 0)
		return;
	accumulator_prepare(accumulator, input);
	if (accumulator->argument == NULL)
		accumulate_count(accumulator, batch);
	else if (!add_vectors(accumulator, input, batch))
		add_rows(accumulator, input, batch);
}
