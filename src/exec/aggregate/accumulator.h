/*
 * accumulator.h
 *		What is kept for each group, for one aggregate or for several that need the same.
 */
#ifndef ICE_AGGREGATE_ACCUMULATOR_H
#define ICE_AGGREGATE_ACCUMULATOR_H

#include "exec/aggregate/numbers.h"
#include "exec/batch_filter.h"

typedef enum AccumulatorKind
{
	ACCUMULATE_NOTHING, /* the aggregate is not supported */
	ACCUMULATE_COUNT,
	ACCUMULATE_EXACT_SUM, /* with the count, so also for avg */
	ACCUMULATE_REAL_SUM,
	ACCUMULATE_REAL_MEAN,
	ACCUMULATE_MIN,
	ACCUMULATE_MAX
} AccumulatorKind;

typedef struct GroupTotal
{
	int64 count; /* of the values; for min and max, of those that `integer` or `real` covers */
	union
	{
		int128 integer;
		struct
		{
			double real;
			double squares; /* of the distances from the mean, as far as they may overflow */
		};
	};

	/* The part of a sum, or the extreme, that was computed on Datums. */
	NullableDatum rest;
} GroupTotal;

typedef struct Accumulator
{
	AccumulatorKind kind;
	const Aggref *aggregate;
	Expr *argument; /* or NULL */
	Oid type;		/* the argument's */
	GroupTotal *states;
	uint32 capacity;

	/* Made when the first row comes, since PostgreSQL computes nothing before that either. */
	BatchFilter *filter;
	RowExpression filter_recheck;
	RowExpression by_row;
	NumberNode *number; /* or NULL */
	FmgrInfo choose;	/* the transition function of min or max */
} Accumulator;

/* Rows with their groups, in the same order. */
typedef struct GroupedRows
{
	const Selection *rows;
	const uint32 *groups;
	uint32 group_count;
	uint64 stamp;
	const int32 *group_sizes; /* if there are few groups; else NULL */
} GroupedRows;

/* Up to this many groups, a batch is summed up in 64 bits first. */
#define FEW_GROUPS 64

/* accumulator.c */
extern AccumulatorKind aggregate_kind(const Aggref *aggregate);
extern Accumulator *accumulator_create(const Aggref *aggregate);
extern bool accumulator_serves(const Accumulator *accumulator, const Aggref *aggregate);

/* Makes sure of a state for each group.  `groups` is the context of all that groups hold. */
extern void accumulator_reserve(Accumulator *accumulator, uint32 group_count, MemoryContext groups);

/* Adds a batch.  The current memory context lasts as long as the accumulator. */
extern void accumulator_add(Accumulator *accumulator, AggregateInput *input,
							const GroupedRows *batch);

/* Compiles the argument, unless that has been done. */
extern void accumulator_prepare(Accumulator *accumulator, AggregateInput *input);

/* accumulate.c: add the values of accumulator->number, or one value that is not NULL. */
extern void accumulate_numbers(Accumulator *accumulator, const GroupedRows *batch);
extern void accumulate_count(Accumulator *accumulator, const GroupedRows *batch);
extern void accumulate_datum(Accumulator *accumulator, GroupTotal *state, Datum value);

/* partial_state.c: a group's state as PostgreSQL's partial aggregation would hand it on. */
extern NullableDatum partial_state(Accumulator *accumulator, const AggregateInput *input,
								   const Aggref *aggregate, uint32 group);

#endif
