/*
 * join_keys.c
 *		Finding the scans of a started plan that other parts of it can narrow by their keys.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"

#include "fdw/join_filter.h"
#include "fdw/key_source.h"
#include "options/settings.h"

/* An expression of a node, whose value a nested loop or a subquery gives to a parameter. */
typedef struct Assignment
{
	int parameter;
	PlanState *node;
	const Node *expression;
} Assignment;

static ExecutorStart_hook_type next_start_hook;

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
is_column_of(const Node *expression, int varno)
{
	return IsA(expression, Var) && ((const Var *) expression)->varno == varno &&
		   ((const Var *) expression)->varattno > 0;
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
 * Follows a column of a join's input down to a scan.  A filter must not outlive its keys, so the
 * way leads through nodes that keep their rows over a rescan only if the keys cannot change.
 */
static TableScan *
trace_column(PlanState *input, bool keys_are_fixed, AttrNumber *attribute)
{
	for (PlanState *node = input;; node = outerPlanState(node))
	{
		TableScan *scan = row_scan_of(node);
		const TargetEntry *entry = get_tle_by_resno(node->plan->targetlist, *attribute);

		if (entry == NULL ||
			!is_column_of((Node *) entry->expr,
						  scan != NULL ? (int) scan->plan->scan.scanrelid : OUTER_VAR))
			return NULL;
		*attribute = ((Var *) entry->expr)->varattno;
		if (scan != NULL || !(IsA(node, HashState) || passes_outer_rows(node) ||
							  (keys_are_fixed && keeps_rows_apart(node, *attribute))))
			return scan;
	}
}

static void
offer_inner_keys(HashJoinState *join, const OpExpr *clause)
{
	const Plan *inner = innerPlanState(join)->plan;
	JoinKey key = {join, lsecond_node(Var, clause->args)->varattno,
				   linitial_node(Var, clause->args)->varattno};
	TableScan *scan =
		trace_column(outerPlanState(join), bms_is_empty(inner->extParam), &key.attribute);

	if (scan == NULL || !join_filter_is_worthwhile(scan, inner->plan_rows))
		return;
	scan->join_keys = lappend(scan->join_keys, memcpy(palloc(sizeof(key)), &key, sizeof(key)));

	/* Otherwise the join would start the scan first, to see whether it has any row. */
	join->hj_OuterNotEmpty = true;
}

static void
want_keys(TableScan *scan, WantedKeys wanted)
{
	if (wanted.source != NULL && scan->wanted_keys == NULL)
		scan->wanted_keys = memcpy(palloc(sizeof(wanted)), &wanted, sizeof(wanted));
}

static void
offer_outer_keys(HashJoinState *join, const OpExpr *clause)
{
	AttrNumber attribute = lsecond_node(Var, clause->args)->varattno;
	TableScan *scan = trace_column(innerPlanState(join), true, &attribute);

	if (scan != NULL && join_filter_is_worthwhile(scan, outerPlanState(join)->plan->plan_rows))
		want_keys(scan,
				  (WantedKeys){attribute, key_source_find(&join->js.ps, linitial(clause->args))});
}

static void
offer_keys(HashJoinState *join)
{
	ListCell *cell;

	foreach (cell, ((HashJoin *) join->js.ps.plan)->hashclauses)
	{
		const OpExpr *clause = lfirst_node(OpExpr, cell);

		if (!clause_compares_keys(lfirst(cell)) ||
			!is_column_of(linitial(clause->args), OUTER_VAR) ||
			!is_column_of(lsecond(clause->args), INNER_VAR))
			continue;
		if (drops_unmatched_outer_rows(join->js.jointype))
			offer_inner_keys(join, clause);
		if (drops_unmatched_inner_rows(join->js.jointype))
			offer_outer_keys(join, clause);
	}
}

static void
note_assignment(List **assignments, Assignment assignment)
{
	*assignments =
		lcons(memcpy(palloc(sizeof(assignment)), &assignment, sizeof(assignment)), *assignments);
}

static void
note_assignments(PlanState *node, List **assignments)
{
	ListCell *cell;

	foreach (cell, IsA(node, NestLoopState) ? ((NestLoop *) node->plan)->nestParams : NIL)
	{
		const NestLoopParam *given = lfirst(cell);

		note_assignment(assignments, (Assignment){given->paramno, node, (Node *) given->paramval});
	}
	foreach (cell, node->subPlan)
	{
		const SubPlan *subquery = lfirst_node(SubPlanState, cell)->subplan;

		for (int i = 0; i < list_length(subquery->parParam); i++)
			note_assignment(assignments, (Assignment){list_nth_int(subquery->parParam, i), node,
													  list_nth(subquery->args, i)});
	}
}

/* A column that is itself looked up by a parameter has no other values than that. */
static KeySource *
source_of_assignment(const Assignment *given)
{
	KeySource *source = key_source_find(given->node, given->expression);
	const WantedKeys *its_own = source != NULL ? source->scan->wanted_keys : NULL;

	if (its_own != NULL && its_own->parameter != NULL && its_own->attribute == source->attribute)
		return its_own->source;
	return source;
}

/* For `column = parameter`.  A wrong guess does no harm: each rescan checks its own key. */
static void
foresee_parameter(TableScan *scan, const Node *column, Param *parameter, const List *assignments)
{
	ListCell *cell;

	if (!is_column_of(column, (int) scan->plan->scan.scanrelid) || !IsA(parameter, Param) ||
		parameter->paramkind != PARAM_EXEC)
		return;
	foreach (cell, assignments)
	{
		const Assignment *given = lfirst(cell);

		if (given->parameter == parameter->paramid)
			want_keys(scan, (WantedKeys){((const Var *) column)->varattno,
										 source_of_assignment(given), parameter});
	}
}

static bool
visit_node(PlanState *node, void *assignments)
{
	TableScan *scan = row_scan_of(node);
	ListCell *cell;

	if (IsA(node, HashJoinState))
		offer_keys((HashJoinState *) node);
	foreach (cell, scan != NULL ? scan->clauses : NIL)
	{
		const OpExpr *clause = lfirst(cell);

		for (int side = 0; side < 2 && clause_compares_keys(lfirst(cell)); side++)
			foresee_parameter(scan, list_nth(clause->args, side), list_nth(clause->args, 1 - side),
							  *(List **) assignments);
	}
	note_assignments(node, assignments);
	return planstate_tree_walker(node, visit_node, assignments);
}

static void
start_executor(QueryDesc *query, int flags)
{
	List *assignments = NIL;
	MemoryContext caller;

	if (next_start_hook != NULL)
		next_start_hook(query, flags);
	else
		standard_ExecutorStart(query, flags);
	if (!ice_settings.enable_join_filters || !ice_settings.enable_pushdown ||
		list_length(query->plannedstmt->rtable) < 2)
		return;
	caller = MemoryContextSwitchTo(query->estate->es_query_cxt);
	visit_node(query->planstate, &assignments);
	MemoryContextSwitchTo(caller);
}

void
join_keys_install_hook(void)
{
	next_start_hook = ExecutorStart_hook;
	ExecutorStart_hook = start_executor;
}
