/*
 * at_scan.c
 *		Computing the arguments of an iceberg_at() call that became a scan.
 */
#include "postgres.h"

#include "executor/executor.h"

#include "fdw/at.h"

struct AtScan
{
	PlanState *node;
	List *arguments; /* of ExprState */
	bool is_constant;
	SnapshotSelector selector;
};

static void
selector_compute(AtScan *scan, Reading *reading)
{
	NullableDatum values[AT_ARGUMENT_COUNT];
	const char *old_ref = scan->selector.ref;
	MemoryContext caller;

	for (int i = 0; i < AT_ARGUMENT_COUNT; i++)
		values[i].value = ExecEvalExprSwitchContext(list_nth(scan->arguments, i),
													scan->node->ps_ExprContext, &values[i].isnull);

	caller = MemoryContextSwitchTo(scan->node->ps_ExprContext->ecxt_per_tuple_memory);
	scan->selector = at_selector_make(values);
	MemoryContextSwitchTo(caller);
	if (scan->selector.ref != NULL)
		scan->selector.ref =
			MemoryContextStrdup(scan->node->state->es_query_cxt, scan->selector.ref);
	if (old_ref != NULL)
		pfree(unconstify(char *, old_ref));

	reading->selector = &scan->selector;
	reading->awaits_selector = false;
}

AtScan *
at_scan_begin(List *arguments, bool is_constant, PlanState *node, Reading *reading)
{
	AtScan *scan = palloc0(sizeof(AtScan));

	scan->node = node;
	scan->arguments = ExecInitExprList(arguments, node);
	scan->is_constant = is_constant;
	reading->awaits_selector = true;
	if (is_constant)
		selector_compute(scan, reading);
	return scan;
}

bool
at_scan_choose(AtScan *scan, Reading *reading)
{
	if (!scan->is_constant)
		selector_compute(scan, reading);
	return !scan->is_constant;
}
