/*
 * planner.h
 *		The wrapper's planner callbacks, and what they share.
 */
#ifndef ICE_PLANNER_H
#define ICE_PLANNER_H

#include "exec/estimate.h"
#include "fdw/fdw.h"

/* Kept in a foreign table's RelOptInfo. */
typedef struct RelationPlan
{
	PlannerInfo *root;
	RelOptInfo *rel;
	Oid relid;
	Reading reading;
	MemoryContext scratch;
	ScanEstimate estimate;
	Selectivity residual_selectivity; /* of the clauses that the estimate does not cover */
} RelationPlan;

/* planner.c */
extern void planner_estimate_size(PlannerInfo *root, RelOptInfo *rel, Oid relid);
extern ForeignScan *planner_make_plan(PlannerInfo *root, RelOptInfo *rel, Oid relid,
									  ForeignPath *path, List *target_list, List *clauses,
									  Plan *outer_plan);
extern Pushability clause_pushability(const RelationPlan *plan, RestrictInfo *clause);

/* The attribute numbers that some expressions use of the relation, as an IntList. */
extern List *attribute_list(const RelOptInfo *rel, List *expressions);

/* aggregate_plan.c */
extern void aggregate_add_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input,
								RelOptInfo *output, void *extra);
extern ForeignScan *aggregate_make_plan(PlannerInfo *root, ForeignPath *path, List *target_list);

/* paths.c */
extern void planner_add_paths(PlannerInfo *root, RelOptInfo *rel, Oid relid);

typedef struct ScanCost
{
	Cost startup;
	Cost run;
} ScanCost;

/* The cost of decoding that many values of each row and filtering, before any row is handed out. */
extern ScanCost cost_reading(const RelationPlan *plan, int values_per_row);

/* How many workers the relation is worth; 0 if it is not scanned in parallel. */
extern int parallel_worker_count(const RelationPlan *plan);

/* Makes a path that one process would run one that several share.  Returns how many, in effect. */
extern double path_make_partial(Path *path, int workers);

#endif
