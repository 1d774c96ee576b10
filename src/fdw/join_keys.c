/*
 * join_keys.c
 *		Finding the scans whose rows reach a hash join's outer side, once a plan has been started.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"

#include "fdw/join_filter.h"
#include "options/settings.h"

static ExecutorStart_hook_type next_start_hook;

static bool
drops_unmatched_outer_rows(JoinType type)
{
	return type != JOIN_LEFT && type != JOIN_FULL && type != JOIN_ANTI;
}

/* Whether taking away an outer row takes away the rows made from it, and changes no other. */
static bool
passes_outer_rows(const PlanState *node)
{
	JoinType type;

	if (!IsA(node, HashJoinState) && !IsA(node, NestLoopState))
		return false;
	type = ((const JoinState *) node)->jointype;
	return type == JOIN_INNER || type == JOIN_SEMI || type == JOIN_LEFT || type == JOIN_ANTI;
}

static bool
compares_integers(const OpExpr *clause)
{
	switch (clause->opfuncid)
	{
		case F_INT4EQ:
		case F_INT8EQ:
		case F_INT42EQ:
		case F_INT48EQ:
		case F_INT82EQ:
		case F_INT84EQ:
		case F_DATE_EQ:
			return true;
		default:
			return false;
	}
}

static bool
is_column_of(const Node *expression, int varno)
{
	return IsA(expression, Var) && ((const Var *) expression)->varno == varno &&
		   ((const Var *) expression)->varattno > 0;
}

/* If the node returns a table's rows, and all of them. */
static TableScan *
row_scan_of(PlanState *node)
{
	TableScan *scan;

	if (!IsA(node, ForeignScanState) ||
		((ForeignScanState *) node)->fdwroutine->IterateForeignScan != table_scan_next)
		return NULL;
	scan = ((ForeignScanState *) node)->fdw_state;
	if (scan->reading.view != VIEW_NONE || table_scan_aggregates(scan) ||
		list_nth(scan->plan->fdw_private, PLAN_TOP_ROWS) != NIL)
		return NULL;
	return scan;
}

/* Whether the node sorts, or groups by that column of its input. */
static bool
keeps_rows_apart(const PlanState *node, AttrNumber attribute)
{
	const Agg *grouping = (const Agg *) node->plan;

	if (!IsA(node, AggState))
		return IsA(node, SortState);
	for (int i = 0; i < grouping->numCols && grouping->groupingSets == NIL; i++)
	{
		if (grouping->grpColIdx[i] == attribute)
			return true;
	}
	return false;
}

/*
 * Follows a column of the join's outer side down to a scan.  A filter must not outlive its keys,
 * so the way leads through nodes that keep their rows over a rescan only if the keys cannot change.
 */
static TableScan *
trace_column(HashJoinState *join, AttrNumber *attribute)
{
	bool keys_are_fixed = bms_is_empty(innerPlanState(join)->plan->extParam);

	for (PlanState *node = outerPlanState(join);; node = outerPlanState(node))
	{
		TableScan *scan = row_scan_of(node);
		const TargetEntry *entry = get_tle_by_resno(node->plan->targetlist, *attribute);

		if (entry == NULL ||
			!is_column_of((Node *) entry->expr,
						  scan != NULL ? (int) scan->plan->scan.scanrelid : OUTER_VAR))
			return NULL;
		*attribute = ((Var *) entry->expr)->varattno;
		if (scan != NULL ||
			!(passes_outer_rows(node) || (keys_are_fixed && keeps_rows_apart(node, *attribute))))
			return scan;
	}
}

static void
offer_keys(HashJoinState *join)
{
	ListCell *cell;

	foreach (cell, ((HashJoin *) join->js.ps.plan)->hashclauses)
	{
		const OpExpr *clause = lfirst_node(OpExpr, cell);
		JoinKey key = {join};
		TableScan *scan;

		if (!compares_integers(clause) || !is_column_of(linitial(clause->args), OUTER_VAR) ||
			!is_column_of(lsecond(clause->args), INNER_VAR))
			continue;
		key.attribute = linitial_node(Var, clause->args)->varattno;
		key.inner_attribute = lsecond_node(Var, clause->args)->varattno;
		scan = trace_column(join, &key.attribute);
		if (scan == NULL || !join_filter_is_worthwhile(scan, innerPlanState(join)->plan->plan_rows))
			continue;
		scan->join_keys = lappend(scan->join_keys, memcpy(palloc(sizeof(key)), &key, sizeof(key)));

		/* Otherwise the join would start the scan first, to see whether it has any row. */
		join->hj_OuterNotEmpty = true;
	}
}

static bool
visit_node(PlanState *node, void *unused)
{
	if (IsA(node, HashJoinState) && drops_unmatched_outer_rows(((JoinState *) node)->jointype))
		offer_keys((HashJoinState *) node);
	return planstate_tree_walker(node, visit_node, NULL);
}

static void
start_executor(QueryDesc *query, int flags)
{
	MemoryContext caller;

	if (next_start_hook != NULL)
		next_start_hook(query, flags);
	else
		standard_ExecutorStart(query, flags);
	if (!ice_settings.enable_join_filters || !ice_settings.enable_pushdown ||
		list_length(query->plannedstmt->rtable) < 2)
		return;
	caller = MemoryContextSwitchTo(query->estate->es_query_cxt);
	visit_node(query->planstate, NULL);
	MemoryContextSwitchTo(caller);
}

void
join_keys_install_hook(void)
{
	next_start_hook = ExecutorStart_hook;
	ExecutorStart_hook = start_executor;
}
