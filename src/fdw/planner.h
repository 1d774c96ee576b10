/*
 * planner.h
 *		The wrapper's planner callbacks, and what they share.
 */
#ifndef ICE_PLANNER_H
#define ICE_PLANNER_H

#include "exec/column_profile.h"
#include "exec/estimate.h"
#include "fdw/fdw.h"

typedef struct ColumnFacts ColumnFacts;

/* Kept in a foreign table's RelOptInfo. */
typedef struct RelationPlan
{
	PlannerInfo *root;
	RelOptInfo *rel;
	Oid relid;
	Reading reading;
	MemoryContext scratch;
	bool is_estimated;
	ScanEstimate estimate;
	List *residual; /* the clauses that the estimate does not cover */
	bool was_analyzed;
	ColumnFacts *columns; /* by attribute number less one, once any is asked about */
} RelationPlan;

/* planner.c */
extern void planner_estimate_size(PlannerInfo *root, RelOptInfo *rel, Oid relid);
extern ForeignScan *planner_make_plan(PlannerInfo *root, RelOptInfo *rel, Oid relid,
									  ForeignPath *path, List *target_list, List *clauses,
									  Plan *outer_plan);
extern bool clause_may_be_pushed(const RelationPlan *plan, RestrictInfo *clause);
extern Pushability clause_pushability(const RelationPlan *plan, RestrictInfo *clause);

/* Some columns, and what is known of the scan's predicate, in the current memory context. */
extern ScanColumns *planner_bind_columns(const RelationPlan *plan, const Bitmapset *attributes);
extern const Predicate *planner_bind_predicate(const RelationPlan *plan);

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

extern Path *scan_path_create(const RelationPlan *plan, double rows, ScanCost cost, Relids outer,
							  List *top_rows);

/* The parameters by which a subquery refers to the queries around it. */
extern Bitmapset *correlated_parameters(const RelationPlan *plan);

/* How many workers the relation is worth; 0 if it is not scanned in parallel. */
extern int parallel_worker_count(const RelationPlan *plan);

/* Makes a path that one process would run one that several share.  Returns how many, in effect. */
extern double path_make_partial(Path *path, int workers);

/* join_paths.c */
extern void join_paths_add(RelationPlan *plan);

/* For a clause with columns of other relations, whose values a nested loop supplies. */
extern Pushability join_clause_pushability(const RelationPlan *plan, RestrictInfo *clause);

/* statistics.c */
extern void statistics_install_hook(void);
extern bool statistics_are_analyzed(const RelationPlan *plan, AttrNumber attribute);
extern void statistics_set_widths(RelationPlan *plan);

/* NULL if the table's manifests are not to be looked at. */
extern const ColumnProfile *statistics_profile(RelationPlan *plan, AttrNumber attribute);

/* analyze.c */
extern bool analyze_table(Relation relation, AcquireSampleRowsFunc *sample, BlockNumber *pages);

#endif
