/*
 * aggregation.h
 *		The first phase of an aggregation, on a scan's batches.
 *
 * It returns partial states, which PostgreSQL's own Finalize Aggregate combines.  So a group may
 * come more than once: from several processes, or because the groups filled work_mem.
 */
#ifndef ICE_AGGREGATION_H
#define ICE_AGGREGATION_H

#include "nodes/execnodes.h"

#include "exec/batch_scan.h"
#include "exec/pushdown.h"

typedef struct AggregationSpec
{
	ScanSpec scan;
	PushdownContext pushdown;
	ExprContext *context; /* has the statement's parameters; its memory is reset at will */
	TupleDesc table;
	const List *rechecks; /* an ExprState for each clause that the predicate does not decide */
	const List *keys;	  /* as group_keys.h makes them */
	bool is_total;		  /* there is no GROUP BY, so even no rows make a group */
	const List *outputs;  /* TargetEntries: partial Aggrefs, and Vars for a row of each group */
} AggregationSpec;

typedef struct Aggregation Aggregation;

/* Reads nothing yet, and ends when the current memory context is reset. */
extern Aggregation *aggregation_begin(const AggregationSpec *spec);

/* Stores the next group's outputs, which last until the next call.  False at the end. */
extern bool aggregation_next(Aggregation *aggregation, Datum *values, bool *nulls);

#endif
