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
#include "fdw/modify.h"
#include "fdw/planner.h"
#include "options/settings.h"

/* For a table that the query's user may not read, and that is therefore not looked at. */
#define UNKNOWN_ROWS 1000

/* The relation's own clauses, by who estimates them. */
typedef struct BoundClauses
{
	const Predicate *predicate;
	SampledShare parts; /* of that */
	List *sampled;		/* the clauses behind parts.sampled */
	List *residual;		/* those that imply more than their share of parts.rest */
} BoundClauses;

/* A clause may not run before a security barrier's own. */
bool
clause_may_be_pushed(const RelationPlan *plan, RestrictInfo *clause)
{
	return ice_settings.enable_pushdown && plan->reading.view == VIEW_NONE &&
		   !clause->pseudoconstant && restriction_is_securely_promotable(clause, plan->rel);
}

Pushability
clause_pushability(const RelationPlan *plan, RestrictInfo *clause)
{
	if (!clause_may_be_pushed(plan, clause) || !bms_equal(clause->clause_relids, plan->rel->relids))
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

ScanColumns *
planner_bind_columns(const RelationPlan *plan, const Bitmapset *attributes)
{
	Relation relation = table_open(plan->relid, NoLock);
	ScanColumns *columns = scan_columns_bind(plan->reading.table, &plan->reading.version,
											 RelationGetDescr(relation), attributes);

	table_close(relation, NoLock);
	return columns;
}

static bool
clause_is_analyzed(const RelationPlan *plan, const RestrictInfo *clause)
{
	ListCell *cell;

	if (!plan->was_analyzed)
		return false;
	foreach (cell, attribute_list(plan->rel, list_make1(clause->clause)))
	{
		if (!statistics_are_analyzed(plan, (AttrNumber) lfirst_int(cell)))
			return false;
	}
	return true;
}

static BoundClauses
bind_clauses(const RelationPlan *plan)
{
	RelOptInfo *rel = plan->rel;
	List *clauses = extract_actual_clauses(estimated_clauses(plan), false);
	PushdownContext context = {
		planner_bind_columns(plan, attributes_used((Node *) clauses, rel->relid, rel->max_attr)),
		evaluate_for_estimate, plan->root};
	BoundClauses bound = {.parts = {predicate_constant(true), 1, predicate_constant(true)}};
	ListCell *cell;

	foreach (cell, rel->baserestrictinfo)
	{
		RestrictInfo *clause = lfirst_node(RestrictInfo, cell);
		const Predicate *predicate = predicate_constant(true);
		bool exact = false;

		if (clauses != NIL && clause_pushability(plan, clause) != PUSH_NOTHING)
			predicate = pushdown_bind(clause->clause, &context, &exact);
		if (predicate->op != PRED_TRUE && !(exact && estimate_is_reliable(predicate)) &&
			clause_is_analyzed(plan, clause))
		{
			bound.parts.sampled = predicate_combine(PRED_AND, bound.parts.sampled, predicate);
			bound.sampled = lappend(bound.sampled, clause);
			continue;
		}
		bound.parts.rest = predicate_combine(PRED_AND, bound.parts.rest, predicate);
		if (!exact)
			bound.residual = lappend(bound.residual, clause);
	}
	bound.predicate = predicate_combine(PRED_AND, bound.parts.rest, bound.parts.sampled);
	return bound;
}

const Predicate *
planner_bind_predicate(const RelationPlan *plan)
{
	return bind_clauses(plan).predicate;
}

static void
estimate_table(void *arg)
{
	RelationPlan *plan = arg;
	MemoryContext caller = MemoryContextSwitchTo(plan->scratch);
	BoundClauses bound = bind_clauses(plan);
	ErrorScope scope;

	/* These are judged by the table as ANALYZE found it, which needs no look at the manifests. */
	MemoryContextSwitchTo(caller);
	bound.parts.share = clauselist_selectivity(plan->root, bound.sampled, 0, JOIN_INNER, NULL);
	MemoryContextSwitchTo(plan->scratch);
	error_scope_push(&scope, "foreign table", plan->reading.table->name);
	plan->estimate = estimate_scan(&plan->reading.version, bound.predicate,
								   bound.sampled != NIL ? &bound.parts : NULL);
	error_scope_pop(&scope);
	MemoryContextSwitchTo(caller);
	plan->residual = list_copy(bound.residual);
}

static void
estimate_fixed(RelationPlan *plan, double rows)
{
	plan->estimate = (ScanEstimate){rows, 0, rows, rows};
	plan->residual = plan->rel->baserestrictinfo;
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

	*plan = (RelationPlan){root, rel, relid, .was_analyzed = rel->tuples >= 0};
	modify_refuse_ctid(root, rel->relid);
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
	rel->tuples = plan->estimate.table_rows;
	plan->is_estimated = true;
	rel->rows = clamp_row_est(plan->estimate.rows_passing *
							  clauselist_selectivity(root, plan->residual, 0, JOIN_INNER, NULL));
	statistics_set_widths(plan);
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
		Pushability pushability = bms_is_subset(clause->clause_relids, rel->relids)
									  ? clause_pushability(rel->fdw_private, clause)
									  : join_clause_pushability(rel->fdw_private, clause);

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
