/*
 * shortcut.c
 *		Settling files for count(*), min and max.
 *
 * A bound need not occur in its file, so it is an answer only where both bounds are equal.
 * Otherwise the file with the best bound is read, and its value rules out the other files.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"

#include "exec/aggregate/shortcut.h"

typedef struct Shortcut
{
	ScanAdvisor advisor;
	List *counts;	/* the accumulators of count(*) */
	List *extremes; /* those of min and max, in the order of the advisor's goals */
} Shortcut;

bool
shortcut_may_serve(const Aggref *aggregate)
{
	AccumulatorKind kind = aggregate_kind(aggregate);
	const Node *argument;
	Oid type;

	if (aggregate->aggfilter != NULL)
		return false;
	if (kind != ACCUMULATE_MIN && kind != ACCUMULATE_MAX)
		return kind == ACCUMULATE_COUNT && aggregate->args == NIL;
	argument = (Node *) linitial_node(TargetEntry, aggregate->args)->expr;
	type = exprType(argument);
	return IsA(argument, Var) && type != TEXTOID && type != FLOAT4OID && type != FLOAT8OID;
}

static bool
might_improve(const ScanGoal *goal, const FieldStats *stats, const GroupTotal *state)
{
	if (stats->only_nulls)
		return false;
	return state->count == 0 ||
		   goal_promise(goal, stats) > (goal->greatest ? state->integer : -state->integer);
}

static bool
has_one_value(const FileSummary *summary, const FieldStats *stats)
{
	return summary->all_rows_count && summary->record_count > 0 && stats->no_nulls &&
		   stats->has_lower && stats->has_upper && stats->lower.integer == stats->upper.integer;
}

static GroupTotal *
state_of(const List *accumulators, int index)
{
	return ((Accumulator *) list_nth(accumulators, index))->states;
}

static bool
settle_file(void *arg, const FileSummary *summary)
{
	const Shortcut *shortcut = arg;
	const ScanAdvisor *advisor = &shortcut->advisor;

	if (shortcut->counts != NIL && !summary->all_rows_count)
		return false;
	for (int i = 0; i < advisor->goal_count; i++)
	{
		const FieldStats *stats = &summary->goal_stats[i];
		GroupTotal *state = state_of(shortcut->extremes, i);

		if (!might_improve(&advisor->goals[i], stats, state))
			continue;
		if (!has_one_value(summary, stats))
			return false;

		/* This does no harm if the file is read after all. */
		state->integer = stats->lower.integer;
		state->count = 1;
	}
	for (int i = 0; i < list_length(shortcut->counts); i++)
		state_of(shortcut->counts, i)->count += summary->record_count;
	return true;
}

static const Predicate *
rows_that_improve(void *arg)
{
	const Shortcut *shortcut = arg;
	const Predicate *bar = predicate_constant(shortcut->counts != NIL);

	for (int i = 0; i < shortcut->advisor.goal_count; i++)
	{
		const ScanGoal *goal = &shortcut->advisor.goals[i];
		const GroupTotal *state = state_of(shortcut->extremes, i);

		if (state->count == 0)
			return predicate_constant(true);
		bar = predicate_combine(PRED_OR, bar,
								predicate_leaf(goal->greatest ? PRED_GT : PRED_LT, goal->field->id,
											   goal->field->type, &ICE_INTEGER(state->integer), 1));
	}
	return bar;
}

const ScanAdvisor *
shortcut_create(const List *accumulators, AggregateInput *input)
{
	Shortcut *shortcut = palloc0(sizeof(Shortcut));
	ScanGoal *goals = palloc(sizeof(ScanGoal) * list_length(accumulators));
	ListCell *cell;

	foreach (cell, accumulators)
	{
		Accumulator *accumulator = lfirst(cell);
		const ScanColumn *column;

		if (!shortcut_may_serve(accumulator->aggregate))
			return NULL;
		if (accumulator->kind == ACCUMULATE_COUNT)
		{
			shortcut->counts = lappend(shortcut->counts, accumulator);
			continue;
		}

		/* The state must be in the field's own unit, as bounds are. */
		accumulator_prepare(accumulator, input);
		if (accumulator->number == NULL || accumulator->number->op != NUMBER_COLUMN)
			return NULL;
		column = &input->columns->columns[accumulator->number->column];
		if (column->metadata != METADATA_COLUMN_NONE)
			return NULL;
		goals[list_length(shortcut->extremes)] =
			(ScanGoal){column->field, accumulator->kind == ACCUMULATE_MAX, false};
		shortcut->extremes = lappend(shortcut->extremes, accumulator);
	}
	shortcut->advisor = (ScanAdvisor){list_length(shortcut->extremes), goals, settle_file,
									  rows_that_improve, shortcut};
	return &shortcut->advisor;
}
