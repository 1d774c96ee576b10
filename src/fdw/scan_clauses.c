/*
 * scan_clauses.c
 *		Binding a plan's clauses at the start of each scan, when its parameters have values.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/rel.h"

#include "exec/condition.h"
#include "fdw/fdw.h"
#include "options/settings.h"

static bool
find_unset_parameter(Node *expression, void *state)
{
	const ParamListInfo given = ((EState *) state)->es_param_list_info;

	if (expression == NULL)
		return false;
	if (IsA(expression, Param))
		return ((Param *) expression)->paramkind != PARAM_EXTERN || given == NULL;
	return expression_tree_walker(expression, find_unset_parameter, state);
}

bool
has_unset_parameter(const TableScan *scan, Node *expression)
{
	return find_unset_parameter(expression, scan->node->ss.ps.state);
}

/*
 * Compiled once for all rescans.  An aggregate's expressions are not those of its node's slots,
 * and none has a subplan, so they are compiled without a parent.
 */
static ExprState *
compiled(TableScan *scan, Expr *expression)
{
	MemoryContext caller;
	ExprState *state;
	ListCell *cell;

	foreach (cell, scan->compiled)
	{
		state = lfirst(cell);
		if (state->expr == expression)
			return state;
	}
	caller = MemoryContextSwitchTo(scan->node->ss.ps.state->es_query_cxt);
	state = ExecInitExpr(expression, NULL);
	scan->compiled = lappend(scan->compiled, state);
	MemoryContextSwitchTo(caller);
	return state;
}

static bool
evaluate_operand(void *arg, Expr *expression, Datum *value, bool *is_null)
{
	TableScan *scan = arg;

	if (IsA(expression, Const))
	{
		*value = ((Const *) expression)->constvalue;
		*is_null = ((Const *) expression)->constisnull;
	}
	else if (scan->only_explains && has_unset_parameter(scan, (Node *) expression))
		return false;
	else
		*value =
			ExecEvalExpr(compiled(scan, expression), scan->node->ss.ps.ps_ExprContext, is_null);
	return true;
}

Bitmapset *
planned_columns(const TableScan *scan, int member)
{
	Bitmapset *attributes = NULL;
	ListCell *cell;

	foreach (cell, (List *) list_nth(scan->plan->fdw_private, member))
		attributes = bms_add_member(attributes, lfirst_int(cell));
	return attributes;
}

BoundScan
table_scan_bind(TableScan *scan)
{
	return table_scan_bind_some(scan, scan->clauses, scan->hints,
								planned_columns(scan, PLAN_OUTPUT_COLUMNS));
}

BoundScan
table_scan_bind_some(TableScan *scan, const List *clauses, const List *hints,
					 const Bitmapset *output)
{
	TupleDesc desc = RelationGetDescr(scan->relation);
	List *all = list_concat_copy(clauses, hints);
	BoundScan bound = {
		.spec = {scan->reading.table, scan->reading.version, NULL, predicate_constant(true),
				 &scan->counters, parallel_cursor(scan)},
		.pushdown = {NULL, evaluate_operand, scan},
		.output = bms_copy(output),
	};
	ScanSpec *spec = &bound.spec;

	bound.pushdown.columns = spec->columns =
		scan_columns_bind(spec->table, &spec->version, desc,
						  bms_union(bound.output, planned_columns(scan, PLAN_FILTER_COLUMNS)));
	for (int i = 0; i < list_length(all) && spec->predicate->op != PRED_FALSE; i++)
	{
		Expr *clause = list_nth(all, i);
		bool exact = false;

		/* The setting may have changed since the plan was made. */
		if (ice_settings.enable_pushdown)
			spec->predicate = predicate_combine(PRED_AND, spec->predicate,
												pushdown_bind(clause, &bound.pushdown, &exact));
		if (!exact && i < list_length(clauses))
		{
			bound.rechecks = lappend(bound.rechecks, compiled(scan, clause));
			bound.output = bms_join(bound.output, attributes_used((Node *) clause, 0, desc->natts));
		}
	}
	return bound;
}
