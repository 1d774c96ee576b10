/*
 * planner.c
 *		Estimates and plans for a scan.
 */
#include "postgres.h"

#include "access/table.h"
#include "miscadmin.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/planmain.h"
#include "optimizer/restrictinfo.h"
#include "utils/acl.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "exec/condition.h"
#include "fdw/planner.h"
#include "options/settings.h"

/* For a table that the query's user may not read, and that is therefore not looked at. */
#define UNKNOWN_ROWS 1000

/* A clause may not run before a security barrier's own, nor use another relation's columns. */
Pushability
clause_pushability(const RelationPlan *plan, RestrictInfo *clause)
{
	if (!ice_settings.enable_pushdown || plan->reading.view != VIEW_NONE ||
		clause->pseudoconstant || !bms_equal(clause->clause_relids, plan->rel->relids) ||
		!restriction_is_securely_promotable(clause, plan->rel))
		return PUSH_NOTHING;
	return pushdown_classify(clause->clause);
}

static bool
evaluate_for_estimate(void *root, Expr *expression, Datum *value, bool *is_null)
{
	Node *folded = estimate_expression_value(root, (Node *) expression);

	if (!IsA(folded, Const))
		return false;
	*value = ((Const *) folded)->constvalue;
	*is_null = ((Const *) folded)->constisnull;
	return true;
}

/* A snapshot that is not known yet may have columns that the present one lacks. */
static List *
estimated_clauses(const RelationPlan *plan)
{
	return plan->reading.awaits_selector ? NIL : plan->rel->baserestrictinfo;
}

static ScanColumns *
bind_filter_columns(const RelationPlan *plan)
{
	RelOptInfo *rel = plan->rel;
	List *clauses = extract_actual_clauses(estimated_clauses(plan), false);
	Relation relation = table_open(plan->relid, NoLock);
	ScanColumns *columns =
		scan_columns_bind(plan->reading.table, &plan->reading.version, RelationGetDescr(relation),
						  attributes_used((Node *) clauses, rel->relid, rel->max_attr));

	table_close(relation, NoLock);
	return columns;
}

static void
estimate_table(void *arg)
{
	RelationPlan *plan = arg;
	MemoryContext caller = MemoryContextSwitchTo(plan->scratch);
	PushdownContext context = {bind_filter_columns(plan), evaluate_for_estimate, plan->root};
	const Predicate *predicate = predicate_constant(true);
	List *residual = NIL;
	ErrorScope scope;
	ListCell *cell;

	foreach (cell, plan->rel->baserestrictinfo)
	{
		RestrictInfo *clause = lfirst_node(RestrictInfo, cell);
		bool exact = false;

		if (estimated_clauses(plan) != NIL && clause_pushability(plan, clause) != PUSH_NOTHING)
		{
			const Predicate *bound = pushdown_bind(clause->clause, &context, &exact);

			predicate = predicate_combine(PRED_AND, predicate, bound);
		}
		if (!exact)
			residual = lappend(residual, clause);
	}
	error_scope_push(&scope, "foreign table", plan->reading.table->name);
	plan->estimate = estimate_scan(&plan->reading.version, predicate);
	error_scope_pop(&scope);

	MemoryContextSwitchTo(caller);
	plan->rel->tuples = plan->estimate.table_rows;
	plan->residual_selectivity = clauselist_selectivity(plan->root, residual, 0, JOIN_INNER, NULL);
}

static void
estimate_fixed(RelationPlan *plan, double rows)
{
	plan->estimate = (ScanEstimate){rows, 0, rows, rows};
	plan->rel->tuples = rows;
	plan->residual_selectivity =
		clauselist_selectivity(plan->root, plan->rel->baserestrictinfo, 0, JOIN_INNER, NULL);
}

static void
estimate_view(void *arg)
{
	RelationPlan *plan = arg;
	MemoryContext caller = MemoryContextSwitchTo(plan->scratch);
	double rows = view_estimate_rows(plan->reading.view, &plan->reading.version);

	MemoryContextSwitchTo(caller);
	estimate_fixed(plan, rows);
}

/* The executor checks privileges only later, and no request should be made before it has. */
static bool
may_read(PlannerInfo *root, RelOptInfo *rel, Oid relid, Oid user)
{
	/* A partition is read with the privileges on its parent. */
	while (root->append_rel_array != NULL && root->append_rel_array[rel->relid] != NULL &&
		   OidIsValid(root->append_rel_array[rel->relid]->parent_reloid))
	{
		relid = root->append_rel_array[rel->relid]->parent_reloid;
		rel = root->simple_rel_array[root->append_rel_array[rel->relid]->parent_relid];
	}
	return pg_class_aclcheck(relid, user, ACL_SELECT) == ACLCHECK_OK ||
		   pg_attribute_aclcheck_all(relid, user, ACL_SELECT, ACLMASK_ANY) == ACLCHECK_OK;
}

void
planner_estimate_size(PlannerInfo *root, RelOptInfo *rel, Oid relid)
{
	RelationPlan *plan = rel->fdw_private = palloc0(sizeof(RelationPlan));
	Oid user = OidIsValid(rel->userid) ? rel->userid : GetUserId();
	IoCounters before;

	*plan = (RelationPlan){root, rel, relid};
	reading_open(&plan->reading, relid, user, InvalidSnapshot);
	if (at_arguments(root, rel) != NIL)
		at_prepare_relation(root, rel, &plan->reading);
	if (!may_read(root, rel, relid, user))
		estimate_fixed(plan, UNKNOWN_ROWS);
	else
	{
		reading_resolve(&plan->reading);
		before = io_counters;
		plan->scratch = AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw estimate",
											  ALLOCSET_DEFAULT_SIZES);
		reading_attempt(&plan->reading, plan->scratch,
						plan->reading.view != VIEW_NONE ? estimate_view : estimate_table, plan);
		MemoryContextDelete(plan->scratch);
		resolve_charge(plan->reading.version.state, &before);
	}
	rel->rows = clamp_row_est(plan->estimate.rows_passing * plan->residual_selectivity);
}

List *
attribute_list(const RelOptInfo *rel, List *expressions)
{
	Bitmapset *attributes = attributes_used((Node *) expressions, rel->relid, rel->max_attr);
	List *list = NIL;
	int attribute = 0;

	while ((attribute = bms_next_member(attributes, attribute)) >= 0)
		list = lappend_int(list, attribute);
	return list;
}

ForeignScan *
planner_make_plan(PlannerInfo *root, RelOptInfo *rel, Oid relid, ForeignPath *path,
				  List *target_list, List *clauses, Plan *outer_plan)
{
	List *local = NIL;
	List *pushed = NIL;
	List *hints = NIL;
	List *private_data;
	ListCell *cell;

	if (IS_UPPER_REL(rel))
		return aggregate_make_plan(root, path, target_list);
	foreach (cell, clauses)
	{
		RestrictInfo *clause = lfirst_node(RestrictInfo, cell);
		Pushability pushability = clause_pushability(rel->fdw_private, clause);

		if (pushability == PUSH_WHOLE)
			pushed = lappend(pushed, clause->clause);
		else if (!clause->pseudoconstant)
			local = lappend(local, clause->clause);
		if (pushability == PUSH_PART)
			hints = lappend(hints, copyObject(clause->clause));
	}
	private_data = list_make5(attribute_list(rel, list_concat_copy(rel->reltarget->exprs, local)),
							  attribute_list(rel, pushed), makeInteger(list_length(hints)),
							  makeBoolean(path->path.parallel_aware), path->fdw_private);
	hints = list_concat(hints, copyObject(at_arguments(root, rel)));
	return make_foreignscan(target_list, local, rel->relid, hints, private_data, NIL, pushed,
							outer_plan);
}
