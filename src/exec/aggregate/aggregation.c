/*
 * aggregation.c
 *		Filling groups from batches, and handing them out.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "exec/aggregate/aggregation.h"
#include "exec/aggregate/grouping.h"
#include "exec/aggregate/shortcut.h"
#include "options/settings.h"

typedef struct Output
{
	/* An aggregate: */
	const Aggref *aggregate;
	Accumulator *accumulator;

	/* Or else a column, with its value in each group's first row: */
	int column;
	int16 type_length;
	bool by_value;
	NullableDatum *values;
} Output;

struct Aggregation
{
	MemoryContext context;
	AggregateInput input;
	ScanCounters *counters;
	const List *keys;
	int recheck_count;
	RowExpression *rechecks;
	List *accumulators;
	int output_count;
	Output *outputs;
	bool has_ended;

	/* The groups since they were last handed out: */
	MemoryContext group_context;
	Grouping *grouping;
	uint32 group_count;
	uint32 group_capacity;
	uint32 next_group;

	uint32 groups[ICE_BATCH_ROWS];
};

static void
input_init(AggregateInput *input, const AggregationSpec *spec)
{
	const ScanColumns *columns = spec->scan.columns;

	input->columns = columns;
	input->pushdown = spec->pushdown;
	input->context = spec->context;

	/* A copy of the descriptor needs no release. */
	input->slot = MakeSingleTupleTableSlot(CreateTupleDescCopy(spec->table), &TTSOpsVirtual);
	ExecStoreAllNullTuple(input->slot);
	input->makers = palloc(sizeof(DatumMaker *) * columns->count);
	for (int i = 0; i < columns->count; i++)
		input->makers[i] = datum_maker_create(columns->columns[i].field, columns->columns[i].type);
}

static Accumulator *
accumulator_for(Aggregation *aggregation, const Aggref *aggregate)
{
	ListCell *cell;

	foreach (cell, aggregation->accumulators)
	{
		if (accumulator_serves(lfirst(cell), aggregate))
			return lfirst(cell);
	}
	aggregation->accumulators = lappend(aggregation->accumulators, accumulator_create(aggregate));
	return llast(aggregation->accumulators);
}

static void
output_init(Aggregation *aggregation, Output *output, Expr *expression)
{
	if (IsA(expression, Aggref))
	{
		output->aggregate = (Aggref *) expression;
		output->accumulator = accumulator_for(aggregation, output->aggregate);
		return;
	}
	output->column = input_column_of(&aggregation->input, castNode(Var, expression));
	get_typlenbyval(((Var *) expression)->vartype, &output->type_length, &output->by_value);
}

static void
reserve_groups(Aggregation *aggregation, uint32 count)
{
	size_t size = sizeof(NullableDatum) * (count + count / 2);
	ListCell *cell;

	foreach (cell, aggregation->accumulators)
		accumulator_reserve(lfirst(cell), count, aggregation->group_context);
	if (count <= aggregation->group_capacity)
		return;
	for (int i = 0; i < aggregation->output_count; i++)
	{
		Output *output = &aggregation->outputs[i];

		if (output->aggregate == NULL)
			output->values = aggregation->group_capacity > 0
								 ? repalloc_huge(output->values, size)
								 : MemoryContextAllocHuge(aggregation->group_context, size);
	}
	aggregation->group_capacity = count + count / 2;
}

static void
forget_groups(Aggregation *aggregation)
{
	MemoryContext caller = MemoryContextSwitchTo(aggregation->group_context);
	ListCell *cell;

	MemoryContextReset(aggregation->group_context);
	foreach (cell, aggregation->accumulators)
		((Accumulator *) lfirst(cell))->states = NULL;
	aggregation->grouping = grouping_create(&aggregation->input, aggregation->keys);
	aggregation->group_count = aggregation->group_capacity = aggregation->next_group = 0;
	MemoryContextSwitchTo(caller);
}

/* Makes the one group at the start, so that manifests can add to it. */
static const ScanAdvisor *
start_shortcut(Aggregation *aggregation, const AggregationSpec *spec)
{
	const ScanAdvisor *advisor;

	if (!ice_settings.enable_metadata_aggregates || !spec->is_total || spec->rechecks != NIL)
		return NULL;
	advisor = shortcut_create(aggregation->accumulators, &aggregation->input);
	if (advisor == NULL || (advisor->goal_count > 0 && spec->scan.shared_cursor != NULL))
		return NULL;
	reserve_groups(aggregation, 1);
	aggregation->group_count = 1;
	return advisor;
}

Aggregation *
aggregation_begin(const AggregationSpec *spec)
{
	Aggregation *aggregation = palloc0(sizeof(Aggregation));
	ScanSpec scan = spec->scan;
	ListCell *cell;

	aggregation->context = CurrentMemoryContext;
	aggregation->group_context =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw groups", ALLOCSET_DEFAULT_SIZES);
	aggregation->counters = scan.counters;
	aggregation->keys = spec->keys;
	input_init(&aggregation->input, spec);
	aggregation->rechecks = palloc(sizeof(RowExpression) * list_length(spec->rechecks));
	foreach (cell, spec->rechecks)
		aggregation->rechecks[aggregation->recheck_count++] =
			row_expression_compile(&aggregation->input, ((ExprState *) lfirst(cell))->expr);
	aggregation->outputs = palloc0(sizeof(Output) * list_length(spec->outputs));
	foreach (cell, spec->outputs)
		output_init(aggregation, &aggregation->outputs[aggregation->output_count++],
					lfirst_node(TargetEntry, cell)->expr);

	forget_groups(aggregation);
	scan.advisor = start_shortcut(aggregation, spec);
	aggregation->input.scan = batch_scan_begin(&scan);
	return aggregation;
}

static void
record_first_row(Aggregation *aggregation, int row)
{
	ExprContext *scratch = aggregation->input.context;
	MemoryContext caller = CurrentMemoryContext;

	for (int i = 0; i < aggregation->output_count; i++)
	{
		const Output *output = &aggregation->outputs[i];
		NullableDatum *first;

		if (output->aggregate != NULL)
			continue;
		first = &output->values[aggregation->group_count];
		MemoryContextSwitchTo(scratch->ecxt_per_tuple_memory);
		first->value = input_datum(&aggregation->input, output->column, row, &first->isnull);
		MemoryContextSwitchTo(aggregation->group_context);
		if (!first->isnull)
			first->value = datumCopy(first->value, output->by_value, output->type_length);
	}
	MemoryContextSwitchTo(caller);
	ResetExprContext(scratch);
	aggregation->group_count++;
}

static void
count_group_sizes(const GroupedRows *batch, int32 *sizes)
{
	int32 odd[FEW_GROUPS] = {0};
	int count = batch->rows->count;

	/* Two tallies, so that one increment need not wait for the one before. */
	memset(sizes, 0, sizeof(int32) * FEW_GROUPS);
	for (int i = 0; i + 1 < count; i += 2)
	{
		sizes[batch->groups[i]]++;
		odd[batch->groups[i + 1]]++;
	}
	sizes[batch->groups[count - 1]] += count % 2;
	for (uint32 group = 0; group < batch->group_count; group++)
		sizes[group] += odd[group];
}

static void
add_batch(Aggregation *aggregation, Selection *rows)
{
	AggregateInput *input = &aggregation->input;
	GroupedRows batch = {rows, aggregation->groups, 0, ++input->last_stamp};
	int32 sizes[FEW_GROUPS];
	int before = rows->count;
	ListCell *cell;

	for (int i = 0; i < aggregation->recheck_count; i++)
		row_expression_filter(input, &aggregation->rechecks[i], rows);
	aggregation->counters->rows_filtered += before - rows->count;
	if (rows->count == 0)
		return;

	batch.group_count = grouping_assign(aggregation->grouping, rows, aggregation->groups);
	reserve_groups(aggregation, batch.group_count);
	for (int i = 0; aggregation->group_count < batch.group_count; i++)
	{
		if (batch.groups[i] == aggregation->group_count)
			record_first_row(aggregation, rows->rows[i]);
	}
	if (batch.group_count > 1 && batch.group_count <= FEW_GROUPS)
	{
		count_group_sizes(&batch, sizes);
		batch.group_sizes = sizes;
	}
	foreach (cell, aggregation->accumulators)
		accumulator_add(lfirst(cell), input, &batch);
}

/* Handing out a few groups would free nothing worth it, however small work_mem is. */
static bool
groups_are_full(const Aggregation *aggregation)
{
	return aggregation->group_count > FEW_GROUPS &&
		   MemoryContextMemAllocated(aggregation->group_context, false) > (Size) work_mem * 1024;
}

static void
fill_groups(Aggregation *aggregation)
{
	MemoryContext caller = MemoryContextSwitchTo(aggregation->context);

	if (aggregation->next_group > 0)
		forget_groups(aggregation);
	while (!aggregation->has_ended && !groups_are_full(aggregation))
	{
		Selection *rows = batch_scan_next(aggregation->input.scan);

		if (rows != NULL)
			add_batch(aggregation, rows);
		aggregation->has_ended = rows == NULL;
	}
	MemoryContextSwitchTo(caller);
}

static void
report_place(void *arg)
{
	const AggregateInput *input = arg;

	batch_scan_report_place(input->scan, input->converting);
}

bool
aggregation_next(Aggregation *aggregation, Datum *values, bool *nulls)
{
	ErrorScope table;
	ErrorContextCallback callback = {&table.callback, report_place, &aggregation->input};
	bool found;

	batch_scan_push_table(aggregation->input.scan, &table);
	error_context_stack = &callback;
	if (!aggregation->has_ended &&
		(aggregation->next_group == 0 || aggregation->next_group == aggregation->group_count))
		fill_groups(aggregation);
	found = aggregation->next_group < aggregation->group_count;
	for (int i = 0; found && i < aggregation->output_count; i++)
	{
		const Output *output = &aggregation->outputs[i];
		NullableDatum value = output->aggregate == NULL
								  ? output->values[aggregation->next_group]
								  : partial_state(output->accumulator, &aggregation->input,
												  output->aggregate, aggregation->next_group);

		values[i] = value.value;
		nulls[i] = value.isnull;
	}
	aggregation->next_group += found;
	error_scope_pop(&table);
	return found;
}
