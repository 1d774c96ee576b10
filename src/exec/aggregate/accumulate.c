/*
 * accumulate.c
 *		The loops that add values to their groups' states.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/float.h"
#include "utils/memutils.h"

#include "exec/aggregate/accumulator.h"
#include "exec/datum.h"

/* A batch of integers of this many bits adds up within 64. */
#define BATCH_SUM_BITS 50

/* Rows in a row go to different sums, so that one addition need not wait for the one before. */
#define LANES 4

/* A sum below this takes any further number without overflow. */
#define SUM_LIMIT ((int128) 1 << 126)

/* The squares of smaller numbers cannot add up to an overflow. */
#define HARMLESS_REAL 1e100

/* Keeps a copy among the groups' memory. */
static void
keep_rest(const Accumulator *accumulator, GroupTotal *state, Datum value)
{
	MemoryContext caller;

	if (accumulator->kind == ACCUMULATE_EXACT_SUM || accumulator->type == NUMERICOID ||
		accumulator->type == TEXTOID)
	{
		if (!state->rest.isnull && state->rest.value == value)
			return;
		caller = MemoryContextSwitchTo(GetMemoryChunkContext(accumulator->states));
		value = datumCopy(value, false, -1);
		MemoryContextSwitchTo(caller);
		if (!state->rest.isnull)
			pfree(DatumGetPointer(state->rest.value));
	}
	state->rest = (NullableDatum){value, false};
}

static void
add_to_rest(const Accumulator *accumulator, GroupTotal *state, Datum number)
{
	Datum sum;

	if (state->rest.isnull)
	{
		keep_rest(accumulator, state, number);
		return;
	}
	sum = DirectFunctionCall2(numeric_add, state->rest.value, number);
	keep_rest(accumulator, state, sum);
	pfree(DatumGetPointer(sum));
}

void
accumulate_count(Accumulator *accumulator, const GroupedRows *batch)
{
	GroupTotal *states = accumulator->states;

	if (batch->group_count == 1)
		states->count += batch->rows->count;
	else if (batch->group_sizes != NULL)
		for (uint32 group = 0; group < batch->group_count; group++)
			states[group].count += batch->group_sizes[group];
	else
		for (int i = 0; i < batch->rows->count; i++)
			states[batch->groups[i]].count++;
}

static void
sum_few_groups(GroupTotal *states, const GroupedRows *batch, const int64 *values)
{
	const uint32 *groups = batch->groups;
	int count = batch->rows->count;
	int64 sums[FEW_GROUPS][LANES];
	int i = 0;

	memset(sums, 0, sizeof(sums[0]) * batch->group_count);
	for (; i + LANES <= count; i += LANES)
	{
		sums[groups[i]][0] += values[i];
		sums[groups[i + 1]][1] += values[i + 1];
		sums[groups[i + 2]][2] += values[i + 2];
		sums[groups[i + 3]][3] += values[i + 3];
	}
	for (; i < count; i++)
		sums[groups[i]][0] += values[i];
	for (uint32 group = 0; group < batch->group_count; group++)
		states[group].integer += sums[group][0] + sums[group][1] + sums[group][2] + sums[group][3];
}

static void
sum_wide(Accumulator *accumulator, const GroupedRows *batch)
{
	const NumberNode *number = accumulator->number;

	for (int i = 0; i < batch->rows->count; i++)
	{
		GroupTotal *state = &accumulator->states[batch->groups[i]];

		state->integer += number->values.wide[i];
		if (unlikely(state->integer >= SUM_LIMIT / 2 || state->integer <= -SUM_LIMIT / 2))
		{
			Datum part = numeric_datum_from_unscaled(state->integer, number->scale);

			add_to_rest(accumulator, state, part);
			pfree(DatumGetPointer(part));
			state->integer = 0;
		}
	}
}

static void
sum_integers(Accumulator *accumulator, const GroupedRows *batch)
{
	const Numbers *numbers = &accumulator->number->values;
	int count = batch->rows->count;
	int64 sum = 0;

	accumulate_count(accumulator, batch);
	if (numbers->bits > NUMBERS_NARROW_BITS)
		sum_wide(accumulator, batch);
	else if (numbers->bits > BATCH_SUM_BITS || batch->group_count > FEW_GROUPS)
		for (int i = 0; i < count; i++)
			accumulator->states[batch->groups[i]].integer += numbers->narrow[i];
	else if (batch->group_count > 1)
		sum_few_groups(accumulator->states, batch, numbers->narrow);
	else
	{
		for (int i = 0; i < count; i++)
			sum += numbers->narrow[i];
		accumulator->states->integer += sum;
	}
}

/* PostgreSQL's mean also adds up squares, and fails if they overflow. */
static inline void
add_to_mean(GroupTotal *state, double value)
{
	double before = state->real;
	double count = (double) ++state->count;

	state->real = float8_pl(before, value);
	if (unlikely(fabs(value) > HARMLESS_REAL || fabs(before) > HARMLESS_REAL) && count > 1 &&
		isfinite(state->real))
	{
		double distance = value * count - state->real;

		state->squares += distance * distance / (count * (count - 1));
		if (isinf(state->squares))
			float_overflow_error();
	}
}

static inline void
add_real(const Accumulator *accumulator, GroupTotal *state, double value)
{
	if (accumulator->kind == ACCUMULATE_REAL_MEAN)
	{
		add_to_mean(state, value);
		return;
	}
	state->real = accumulator->type == FLOAT4OID ? float4_pl((float) state->real, (float) value)
												 : float8_pl(state->real, value);
	state->count++;
}

/* As in PostgreSQL, the later of two equal floats wins, which shows with the two zeros. */
static void
choose_numbers(Accumulator *accumulator, const GroupedRows *batch)
{
	const NumberNode *number = accumulator->number;
	const Numbers *numbers = &number->values;
	bool greatest = accumulator->kind == ACCUMULATE_MAX;

	for (int i = 0; i < batch->rows->count; i++)
	{
		GroupTotal *state = &accumulator->states[batch->groups[i]];
		int128 value;

		if (number->is_real)
		{
			int order = real_compare(numbers->reals[i], state->real);

			if (state->count++ == 0 || (greatest ? order >= 0 : order <= 0))
				state->real = numbers->reals[i];
			continue;
		}
		value = numbers->bits > NUMBERS_NARROW_BITS ? numbers->wide[i] : numbers->narrow[i];
		if (state->count == 0 || (greatest ? value > state->integer : value < state->integer))
		{
			state->integer = value;
			state->count = 1;
		}
	}
}

void
accumulate_numbers(Accumulator *accumulator, const GroupedRows *batch)
{
	if (accumulator->kind == ACCUMULATE_EXACT_SUM)
		sum_integers(accumulator, batch);
	else if (accumulator->kind == ACCUMULATE_MIN || accumulator->kind == ACCUMULATE_MAX)
		choose_numbers(accumulator, batch);
	else
		for (int i = 0; i < batch->rows->count; i++)
			add_real(accumulator, &accumulator->states[batch->groups[i]],
					 accumulator->number->values.reals[i]);
}

void
accumulate_datum(Accumulator *accumulator, GroupTotal *state, Datum value)
{
	Oid type = accumulator->type;

	switch (accumulator->kind)
	{
		case ACCUMULATE_EXACT_SUM:
			if (type == NUMERICOID)
				add_to_rest(accumulator, state, value);
			else
				state->integer += type == INT4OID ? DatumGetInt32(value) : DatumGetInt64(value);
			state->count++;
			break;
		case ACCUMULATE_REAL_SUM:
		case ACCUMULATE_REAL_MEAN:
			add_real(accumulator, state,
					 type == FLOAT4OID ? DatumGetFloat4(value) : DatumGetFloat8(value));
			break;
		case ACCUMULATE_MIN:
		case ACCUMULATE_MAX:
			if (!state->rest.isnull)
				value = FunctionCall2Coll(&accumulator->choose, accumulator->aggregate->inputcollid,
										  state->rest.value, value);
			keep_rest(accumulator, state, value);
			break;
		default:
			state->count++;
	}
}
