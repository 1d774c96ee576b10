/*
 * paths.c
 *		The ways to scan a table, and their costs.
 */
#include "postgres.h"

#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"

#include "exec/condition.h"
#include "exec/top_rows.h"
#include "fdw/planner.h"
#include "fdw/rescan.h"
#include "options/settings.h"

/* Opening a file, in random page reads; and decoding a value, in operator calls. */
#define FILE_COST_FACTOR 5.0
#define VALUE_COST_FACTOR 0.3

/* A worker also loads our libraries and opens its own connections; in parallel_setup_cost. */
#define WORKER_COST_FACTOR 8.0

/* How many rows count as one block of a heap when workers are counted. */
#define ROWS_PER_BLOCK 50

/* The greatest LIMIT for which a scan keeps track of the best rows. */
#define MAX_TOP_ROWS 100000

ScanCost
cost_reading(const RelationPlan *plan, int values_per_row)
{
	Cost file_cost = FILE_COST_FACTOR * random_page_cost;
	ScanCost cost = {file_cost + plan->rel->baserestrictcost.startup,
					 plan->estimate.files_read * file_cost};
	ListCell *cell;

	foreach (cell, plan->rel->baserestrictinfo)
	{
		QualCost clause;

		cost_qual_eval_node(&clause, lfirst(cell), plan->root);
		if (clause_pushability(plan, lfirst(cell)) == PUSH_WHOLE)
			values_per_row++;
		else
			cost.run += plan->estimate.rows_passing * (clause.per_tuple + cpu_operator_cost);
	}
	cost.run += plan->estimate.rows_read * values_per_row * VALUE_COST_FACTOR * cpu_operator_cost;
	return cost;
}

int
parallel_worker_count(const RelationPlan *plan)
{
	if (!plan->rel->consider_parallel || plan->rel->lateral_relids != NULL)
		return 0;
	return compute_parallel_worker(plan->rel, plan->estimate.rows_read / ROWS_PER_BLOCK, -1,
								   max_parallel_workers_per_gather);
}

double
path_make_partial(Path *path, int workers)
{
	/* As in PostgreSQL's own costs, the leader spends some of its time on each worker. */
	double processes = workers + (parallel_leader_participation ? Max(1 - 0.3 * workers, 0) : 0);
	Cost setup = WORKER_COST_FACTOR * parallel_setup_cost;

	path->parallel_aware = true;
	path->parallel_workers = workers;
	path->total_cost =
		setup + path->startup_cost + (path->total_cost - path->startup_cost) / processes;
	path->startup_cost += setup;
	return processes;
}

Path *
scan_path_create(const RelationPlan *plan, double rows, ScanCost cost, Relids outer, List *top_rows)
{
	return (Path *) create_foreignscan_path(plan->root, plan->rel, NULL, rows,
#if PG_VERSION_NUM >= 180000
											0,
#endif
											cost.startup, cost.startup + cost.run, NIL, outer, NULL,
#if PG_VERSION_NUM >= 170000
											NIL,
#endif
											top_rows);
}

Bitmapset *
correlated_parameters(const RelationPlan *plan)
{
	Bitmapset *parameters = NULL;
	ListCell *cell;

	for (const PlannerInfo *outer = plan->root->parent_root; outer != NULL;
		 outer = outer->parent_root)
	{
		foreach (cell, outer->plan_params)
			parameters = bms_add_member(parameters, lfirst_node(PlannerParamItem, cell)->paramId);
	}
	return parameters;
}

/* Whether a column is compared for equality with one of an outer query. */
static bool
has_correlated_key(const RelationPlan *plan)
{
	Bitmapset *parameters = correlated_parameters(plan);
	ListCell *cell;

	foreach (cell, parameters != NULL ? plan->rel->baserestrictinfo : NIL)
	{
		RestrictInfo *clause = lfirst(cell);
		Condition condition;

		if (clause_pushability(plan, clause) == PUSH_WHOLE &&
			condition_parse(clause->clause, false, &condition) && condition.kind == CONDITION_EQ &&
			!condition.is_array && uses_parameters((Node *) condition.operand, parameters))
			return true;
	}
	return false;
}

static Path *
scan_path(const RelationPlan *plan, List *top_rows)
{
	RelOptInfo *rel = plan->rel;
	ScanCost cost = cost_reading(plan, list_length(rel->reltarget->exprs));

	cost.startup += rel->reltarget->cost.startup;
	cost.run +=
		plan->estimate.rows_passing * cpu_tuple_cost + rel->rows * rel->reltarget->cost.per_tuple;

	/*
	 * The runs of a subquery share one pass, and each pays for its own rows and for finding them.
	 * A pass for each would dwarf the differences between plans, and have the query compiled.
	 */
	if (ice_settings.enable_rescan_store && has_correlated_key(plan))
	{
		cost.run *= Min(rel->rows / Max(plan->estimate.rows_passing, 1), 1);
		cost.run += rel->rows * rel->baserestrictcost.per_tuple;
		cost.startup = random_page_cost;
	}
	return scan_path_create(plan, rel->rows, cost, rel->lateral_relids, top_rows);
}

/* Whether the query's rows are the scan's own, up to a LIMIT that cannot change. */
static bool
has_fixed_limit(const RelationPlan *plan)
{
	const PlannerInfo *root = plan->root;
	const Query *query = root->parse;
	ListCell *cell;

	if (root->limit_tuples < 1 || root->limit_tuples > MAX_TOP_ROWS || query->sortClause == NIL ||
		query->rowMarks != NIL || !IsA(query->limitCount, Const) ||
		(query->limitOffset != NULL && !IsA(query->limitOffset, Const)) ||
		root->hasPseudoConstantQuals || query->hasTargetSRFs ||
		list_length(query->jointree->fromlist) != 1 || plan->rel->reloptkind != RELOPT_BASEREL ||
		bms_membership(root->all_baserels) != BMS_SINGLETON)
		return false;
	foreach (cell, plan->rel->baserestrictinfo)
	{
		if (clause_pushability(plan, lfirst(cell)) != PUSH_WHOLE)
			return false;
	}
	return true;
}

/* For ORDER BY a column with a LIMIT, what top_rows.h needs; else NIL. */
static List *
plan_top_rows(const RelationPlan *plan)
{
	const Query *query = plan->root->parse;
	SortGroupClause *first;

	if (!ice_settings.enable_top_rows || plan->reading.view != VIEW_NONE || !has_fixed_limit(plan))
		return NIL;
	first = linitial(query->sortClause);
	return top_rows_describe((Expr *) get_sortgroupclause_expr(first, query->targetList),
							 first->sortop, first->nulls_first, (int) plan->root->limit_tuples);
}

void
planner_add_paths(PlannerInfo *root, RelOptInfo *rel, Oid relid)
{
	const RelationPlan *plan = rel->fdw_private;
	List *top_rows = plan_top_rows(plan);
	Path *path = scan_path(plan, top_rows);
	int workers = parallel_worker_count(plan);

	add_path(rel, path);
	join_paths_add(rel->fdw_private);
	if (workers > 0 && top_rows == NIL)
	{
		path = scan_path(plan, NIL);
		path->rows = clamp_row_est(path->rows / path_make_partial(path, workers));
		add_partial_path(rel, path);
	}
}
