/*
 * join_paths.c
 *		Paths that look up each outer row of a join, where that beats reading the table.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"

#include "exec/condition.h"
#include "fdw/planner.h"
#include "fdw/rescan.h"
#include "options/settings.h"

/* A look-up that reads more of the table than this is not offered. */
#define MAX_LOOKUP_SHARE 0.5

/*
 * A look-up waits for each remote file that a whole scan would fetch ahead; in random page reads.
 */
#define REMOTE_FILE_COST_FACTOR 250.0

/* In operator calls: starting a scan, and ruling out one file. */
#define RESTART_COST_FACTOR 2000.0
#define PRUNING_COST_FACTOR 1.0

#define STORED_ROW_OVERHEAD 32

typedef struct OuterValues
{
	Index relid;
	bool has_placeholder;
} OuterValues;

/* The finished plan has parameters in place of other relations' columns. */
static Node *
parameterize(Node *expression, void *arg)
{
	OuterValues *outer = arg;
	Param *parameter;

	if (expression == NULL)
		return NULL;
	outer->has_placeholder |= IsA(expression, PlaceHolderVar);
	if (!IsA(expression, Var) || (Index) ((Var *) expression)->varno == outer->relid)
		return expression_tree_mutator(expression, parameterize, arg);
	parameter = makeNode(Param);
	parameter->paramkind = PARAM_EXEC;
	parameter->paramtype = exprType(expression);
	parameter->paramtypmod = exprTypmod(expression);
	parameter->paramcollid = exprCollation(expression);
	return (Node *) parameter;
}

/* NULL if the scan may not evaluate it. */
static Expr *
clause_as_executed(const RelationPlan *plan, RestrictInfo *clause)
{
	OuterValues outer = {plan->rel->relid};
	Node *executed;

	if (!clause_may_be_pushed(plan, clause))
		return NULL;
	executed = parameterize((Node *) clause->clause, &outer);
	return outer.has_placeholder ? NULL : (Expr *) executed;
}

Pushability
join_clause_pushability(const RelationPlan *plan, RestrictInfo *clause)
{
	Expr *executed = clause_as_executed(plan, clause);

	return executed != NULL ? pushdown_classify(executed) : PUSH_NOTHING;
}

/* For `column = outer value`, the column's profile; else NULL. */
static const ColumnProfile *
lookup_profile(RelationPlan *plan, RestrictInfo *clause)
{
	Expr *executed = clause_as_executed(plan, clause);
	Condition condition;

	if (executed == NULL || pushdown_classify(executed) != PUSH_WHOLE ||
		!condition_parse(executed, false, &condition) || condition.kind != CONDITION_EQ ||
		condition.is_array)
		return NULL;
	return statistics_profile(plan, condition.attribute);
}

static bool
member_is_column(PlannerInfo *root, RelOptInfo *rel, EquivalenceClass *class,
				 EquivalenceMember *member, void *column)
{
	const Expr *expression = member->em_expr;

	while (IsA(expression, RelabelType))
		expression = ((RelabelType *) expression)->arg;
	return IsA(expression, Var) && ((Var *) expression)->varno == ((Var *) column)->varno &&
		   ((Var *) expression)->varattno == ((Var *) column)->varattno;
}

/* Those that could be evaluated by the scan, given the other relations' rows. */
static List *
join_clauses(const RelationPlan *plan)
{
	RelOptInfo *rel = plan->rel;
	List *clauses = NIL;
	ListCell *cell;

	foreach (cell, rel->joininfo)
	{
		if (join_clause_is_movable_to(lfirst(cell), rel))
			clauses = lappend(clauses, lfirst(cell));
	}
	foreach (cell, rel->reltarget->exprs)
	{
		if (rel->has_eclass_joins && IsA(lfirst(cell), Var))
			clauses = list_concat(clauses, generate_implied_equalities_for_column(
											   plan->root, rel, member_is_column, lfirst(cell),
											   rel->lateral_referencers));
	}
	return clauses;
}

/* Of several keys, only the one that prunes best is counted on. */
static Path *
lookup_path(RelationPlan *plan, Relids outer, const ColumnProfile *key)
{
	RelOptInfo *rel = plan->rel;
	ParamPathInfo *info = get_baserel_parampathinfo(plan->root, rel, outer);
	RelationPlan narrowed = *plan;
	ScanEstimate *estimate = &narrowed.estimate;
	QualCost clauses;
	ScanCost cost;

	estimate->files_read = Max(estimate->files_read * key->lookup_file_share, 1);
	estimate->rows_read *= key->lookup_row_share;
	estimate->rows_passing = Min(estimate->rows_passing, info->ppi_rows);
	cost = cost_reading(&narrowed, list_length(rel->reltarget->exprs) + 1);
	cost_qual_eval(&clauses, info->ppi_clauses, plan->root);
	cost.startup +=
		clauses.startup + rel->reltarget->cost.startup +
		(RESTART_COST_FACTOR + PRUNING_COST_FACTOR * plan->estimate.files_read) * cpu_operator_cost;
	if (!version_is_local(&plan->reading.version))
		cost.startup += REMOTE_FILE_COST_FACTOR * random_page_cost;
	cost.run +=
		info->ppi_rows * (cpu_tuple_cost + clauses.per_tuple + rel->reltarget->cost.per_tuple);

	/* The first match, for which a semijoin waits, may be anywhere in the files. */
	cost.startup += cost.run / 2;
	cost.run /= 2;
	return scan_path_create(plan, info->ppi_rows, cost, outer, NIL);
}

/* The runs of a subquery share one pass over a table whose rows can be stored in memory. */
static bool
would_be_stored(const RelationPlan *plan)
{
	Bitmapset *parameters = correlated_parameters(plan);
	ListCell *cell;

	foreach (cell, plan->rel->baserestrictinfo)
	{
		if (uses_parameters((Node *) lfirst_node(RestrictInfo, cell)->clause, parameters))
			return false;
	}
	return ice_settings.enable_rescan_store && parameters != NULL &&
		   plan->estimate.rows_passing * (plan->rel->reltarget->width + STORED_ROW_OVERHEAD) <
			   work_mem * 1024.0;
}

static Path *
stored_lookup_path(const RelationPlan *plan, Relids outer)
{
	RelOptInfo *rel = plan->rel;
	ParamPathInfo *info = get_baserel_parampathinfo(plan->root, rel, outer);
	double rows_seen = info->ppi_rows * Max(plan->estimate.rows_passing / rel->rows, 1);
	QualCost clauses;

	cost_qual_eval(&clauses, info->ppi_clauses, plan->root);
	return scan_path_create(plan, info->ppi_rows,
							(ScanCost){random_page_cost + clauses.startup,
									   rows_seen * (cpu_tuple_cost + clauses.per_tuple +
													rel->baserestrictcost.per_tuple)},
							outer, NIL);
}

void
join_paths_add(RelationPlan *plan)
{
	RelOptInfo *rel = plan->rel;
	bool is_stored = would_be_stored(plan);
	ListCell *cell;

	if (!ice_settings.enable_parameterized_paths || (plan->estimate.files_read < 2 && !is_stored))
		return;
	foreach (cell, join_clauses(plan))
	{
		RestrictInfo *clause = lfirst(cell);
		const ColumnProfile *key = lookup_profile(plan, clause);
		Relids outer = bms_difference(clause->clause_relids, rel->relids);

#if PG_VERSION_NUM >= 160000
		/* Such a clause belongs above an outer join. */
		if (bms_overlap(outer, plan->root->outer_join_rels))
			continue;
#endif
		if (key == NULL || bms_is_empty(outer))
			continue;
		outer = bms_union(outer, rel->lateral_relids);
		if (is_stored)
			add_path(rel, stored_lookup_path(plan, outer));
		else if (key->lookup_row_share <= MAX_LOOKUP_SHARE)
			add_path(rel, lookup_path(plan, outer, key));
	}
}
