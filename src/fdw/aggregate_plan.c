/*
 * aggregate_plan.c
 *		Planning an aggregation whose first phase runs inside the scan.
 *
 * The scan's tuple has partial Aggrefs, and the Vars from which the grouping expressions are
 * computed.  The clauses use columns that it lacks, so they travel in fdw_private.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/planmain.h"
#include "optimizer/planner.h"
#include "optimizer/prep.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
#include "utils/selfuncs.h"

#include "exec/aggregate/group_keys.h"
#include "exec/aggregate/shortcut.h"
#include "fdw/planner.h"
#include "options/settings.h"

/* Adding a row to an aggregate or looking up its key, in operator calls. */
#define BATCH_STEP_COST_FACTOR 0.2

/*
 * The scan is expected to make at most this share of groups of its rows.  Estimates for several
 * keys are mostly far too high, and aggregating in vain costs little beside what it can save.
 */
#define MAX_GROUP_SHARE 0.1

typedef struct AggregatePlan
{
	const RelationPlan *input;
	RelOptInfo *grouped;
	List *having;
	List *group_clauses;
	List *keys;
	PathTarget *target; /* of the scan */
	List *aggregates;
	double group_count;
} AggregatePlan;

static bool
has_foreign_part(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return ((Var *) node)->varattno <= 0;
	return IsA(node, PlaceHolderVar) || IsA(node, GroupingFunc) ||
		   expression_tree_walker(node, has_foreign_part, NULL);
}

/* Whether the scan can evaluate it by itself, and as often as it likes. */
static bool
is_self_contained(Node *node)
{
	return !has_foreign_part(node, NULL) && !contain_subplans(node) &&
		   !contain_volatile_functions(node) && !expression_returns_set(node);
}

/* With an outer query's parameter the scan runs many times, and a plain one can keep its rows. */
static bool
has_outer_parameter(Node *node, void *arg)
{
	ListCell *cell;

	if (node == NULL)
		return false;
	if (!IsA(node, Param) || ((Param *) node)->paramkind != PARAM_EXEC)
		return expression_tree_walker(node, has_outer_parameter, arg);
	for (const PlannerInfo *outer = ((PlannerInfo *) arg)->parent_root; outer != NULL;
		 outer = outer->parent_root)
	{
		foreach (cell, outer->plan_params)
		{
			if (((PlannerParamItem *) lfirst(cell))->paramId == ((Param *) node)->paramid)
				return true;
		}
	}
	return false;
}

static bool
input_allows_aggregation(PlannerInfo *root, RelOptInfo *rel)
{
	const RelationPlan *plan = rel->fdw_private;
	ListCell *cell;

	if (rel->reloptkind != RELOPT_BASEREL || plan == NULL || IS_DUMMY_REL(rel) ||
		plan->reading.view != VIEW_NONE || root->parse->groupingSets != NIL ||
		root->hasPseudoConstantQuals || root->placeholder_list != NIL)
		return false;
	foreach (cell, rel->baserestrictinfo)
	{
		RestrictInfo *clause = lfirst(cell);

		if (!is_self_contained((Node *) clause->clause) ||
			has_outer_parameter((Node *) clause->clause, root) ||
			!restriction_is_securely_promotable(clause, rel))
			return false;
	}
	return true;
}

/* Adds the columns and partial aggregates that the final phase needs for some expressions. */
static bool
add_needs(AggregatePlan *plan, List *expressions)
{
	List *needs =
		pull_var_clause((Node *) expressions, PVC_INCLUDE_AGGREGATES | PVC_RECURSE_WINDOWFUNCS |
												  PVC_INCLUDE_PLACEHOLDERS);
	ListCell *cell;

	foreach (cell, needs)
	{
		Expr *need = copyObject((Expr *) lfirst(cell));

		if (!is_self_contained((Node *) need))
			return false;
		if (IsA(need, Aggref))
		{
			if (aggregate_kind((Aggref *) need) == ACCUMULATE_NOTHING)
				return false;
			mark_partial_aggref((Aggref *) need, AGGSPLIT_INITIAL_SERIAL);
			plan->aggregates = list_append_unique(plan->aggregates, need);
		}
		add_new_column_to_pathtarget(plan->target, need);
	}
	return true;
}

static bool
build_target(PlannerInfo *root, AggregatePlan *plan)
{
	const PathTarget *final = plan->grouped->reltarget;
	List *others = list_copy(plan->having);
	List *grouped = NIL;
	ListCell *cell;

	plan->target = create_empty_pathtarget();
	foreach (cell, final->exprs)
	{
		Expr *expression = lfirst(cell);
		Index reference = get_pathtarget_sortgroupref(final, foreach_current_index(cell));

		if (reference == 0 || get_sortgroupref_clause_noerr(reference, plan->group_clauses) == NULL)
			others = lappend(others, expression);
		else if (!is_self_contained((Node *) expression) ||
				 !group_keys_add(&plan->keys, expression))
			return false;
		else
		{
			add_column_to_pathtarget(plan->target, expression, reference);
			grouped = lappend(grouped, expression);
		}
	}
	if (!add_needs(plan, others))
		return false;
	set_pathtarget_cost_width(root, plan->target);
	plan->group_count = estimate_num_groups(root, grouped, plan->input->rel->rows, NULL, NULL);
	return true;
}

/* Whether manifests will probably spare most of the files. */
static bool
expects_shortcut(const AggregatePlan *plan)
{
	const RelationPlan *input = plan->input;
	bool counts = false;
	ListCell *cell;

	if (!ice_settings.enable_metadata_aggregates || plan->input->root->parse->groupClause != NIL)
		return false;
	foreach (cell, input->rel->baserestrictinfo)
	{
		if (clause_pushability(input, lfirst(cell)) != PUSH_WHOLE)
			return false;
	}
	foreach (cell, plan->aggregates)
	{
		if (!shortcut_may_serve(lfirst(cell)))
			return false;
		counts |= ((Aggref *) lfirst(cell))->args == NIL;
	}
	return !counts || input->estimate.rows_passing > 0.999 * input->estimate.rows_read;
}

static Path *
scan_path(PlannerInfo *root, const AggregatePlan *plan)
{
	const RelationPlan *input = plan->input;
	int steps = list_length(plan->aggregates) + list_length(plan->keys) / 2;
	double groups = clamp_row_est(Min(plan->group_count, input->rel->rows * MAX_GROUP_SHARE));
	ScanCost cost = cost_reading(input, list_length(input->rel->reltarget->exprs));
	double per_group = cpu_tuple_cost + plan->target->cost.per_tuple + steps * cpu_operator_cost;
	Cost total = cost.startup + cost.run + groups * per_group +
				 input->rel->rows * steps * BATCH_STEP_COST_FACTOR * cpu_operator_cost;

	return (Path *) create_foreign_upper_path(
		root, plan->grouped, plan->target, groups,
#if PG_VERSION_NUM >= 180000
		0,
#endif
		cost.startup, total, NIL, NULL,
#if PG_VERSION_NUM >= 170000
		NIL,
#endif
		list_make2(makeInteger((int) input->rel->relid), plan->keys));
}

static void
add_final_paths(PlannerInfo *root, const AggregatePlan *plan, Path *partial)
{
	RelOptInfo *rel = plan->grouped;
	AggClauseCosts costs = {0};
	AggStrategy strategy = root->parse->groupClause != NIL ? AGG_SORTED : AGG_PLAIN;

	get_agg_clause_costs(root, AGGSPLIT_FINAL_DESERIAL, &costs);

	/* No group comes before most rows are read. */
	partial->startup_cost = partial->total_cost;
	if (plan->group_clauses != NIL && grouping_is_hashable(plan->group_clauses))
		add_path(rel, (Path *) create_agg_path(root, rel, partial, rel->reltarget, AGG_HASHED,
											   AGGSPLIT_FINAL_DESERIAL, plan->group_clauses,
											   plan->having, &costs, plan->group_count));
	if (!grouping_is_sortable(plan->group_clauses))
		return;
	if (root->group_pathkeys != NIL)
		partial = (Path *) create_sort_path(root, rel, partial, root->group_pathkeys, -1);
	add_path(rel, (Path *) create_agg_path(root, rel, partial, rel->reltarget, strategy,
										   AGGSPLIT_FINAL_DESERIAL, plan->group_clauses,
										   plan->having, &costs, plan->group_count));
}

void
aggregate_add_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input,
					RelOptInfo *output, void *extra)
{
	AggregatePlan plan = {input->fdw_private, output};
	int workers;

	if (stage != UPPERREL_GROUP_AGG || !ice_settings.enable_aggregate_pushdown ||
		!input_allows_aggregation(root, input))
		return;
	plan.having = (List *) ((GroupPathExtraData *) extra)->havingQual;
#if PG_VERSION_NUM >= 160000
	plan.group_clauses = root->processed_groupClause;
#else
	plan.group_clauses = root->parse->groupClause;
#endif
	if (!build_target(root, &plan))
		return;

	if (expects_shortcut(&plan))
	{
		Path *path = scan_path(root, &plan);

		path->total_cost = path->startup_cost + plan.input->estimate.files_read * cpu_tuple_cost;
		add_final_paths(root, &plan, path);
		return;
	}
	add_final_paths(root, &plan, scan_path(root, &plan));
	workers = output->consider_parallel ? parallel_worker_count(plan.input) : 0;
	if (workers > 0)
	{
		Path *path = scan_path(root, &plan);
		double rows = Min(path->rows * path_make_partial(path, workers), input->rows);

		add_final_paths(root, &plan,
						(Path *) create_gather_path(root, output, path, plan.target, NULL, &rows));
	}
}

/* A private copy of a clause, whose Vars are those of a range table with the relation alone. */
static Node *
detach_columns(Node *node, void *unused)
{
	const Var *column = (Var *) node;

	if (node != NULL && IsA(node, Var))
		return (Node *) makeVar(1, column->varattno, column->vartype, column->vartypmod,
								column->varcollid, 0);
	return expression_tree_mutator(node, detach_columns, NULL);
}

/* A copy without Vars, through which the planner learns of a clause's parameters and functions. */
static Node *
blank_columns(Node *node, void *unused)
{
	const Var *column = (Var *) node;

	if (node != NULL && IsA(node, Var))
		return (Node *) makeNullConst(column->vartype, column->vartypmod, column->varcollid);
	return expression_tree_mutator(node, blank_columns, NULL);
}

static Cost
clause_cost(PlannerInfo *root, RestrictInfo *clause)
{
	QualCost cost;

	cost_qual_eval_node(&cost, (Node *) clause, root);
	return cost.per_tuple;
}

/* As PostgreSQL orders a scan's clauses, on which a query may rely for one to guard another. */
static List *
clauses_by_cost(PlannerInfo *root, const RelOptInfo *rel)
{
	List *ordered = NIL;
	ListCell *cell;

	foreach (cell, rel->baserestrictinfo)
	{
		Cost cost = clause_cost(root, lfirst(cell));
		int place = list_length(ordered);

		while (place > 0 && cost < clause_cost(root, list_nth(ordered, place - 1)))
			place--;
		ordered = list_insert_nth(ordered, place, lfirst(cell));
	}
	return extract_actual_clauses(ordered, false);
}

ForeignScan *
aggregate_make_plan(PlannerInfo *root, ForeignPath *path, List *target_list)
{
	RelOptInfo *rel = find_base_rel(root, intVal(linitial(path->fdw_private)));
	List *outputs = pull_var_clause((Node *) path->path.pathtarget->exprs, PVC_INCLUDE_AGGREGATES);
	List *clauses = clauses_by_cost(root, rel);
	List *expressions = (List *) blank_columns((Node *) clauses, NULL);
	List *private_data = list_make5(attribute_list(rel, outputs), attribute_list(rel, clauses),
									makeInteger(list_length(expressions)),
									makeBoolean(path->path.parallel_aware), NIL);

	clauses = (List *) detach_columns((Node *) clauses, NULL);
	fix_opfuncids((Node *) clauses);
	private_data =
		list_concat(private_data, list_make3(clauses, lsecond(path->fdw_private),
											 makeBoolean(root->parse->groupClause == NIL)));
	return make_foreignscan(target_list, NIL, 0,
							list_concat(expressions, copyObject(at_arguments(root, rel))),
							private_data, add_to_flat_tlist(NIL, outputs), NIL, NULL);
}
