/*
 * fdw.h
 *		The wrapper's callbacks, and what a plan hands to its execution.
 */
#ifndef ICE_FDW_H
#define ICE_FDW_H

#include "foreign/fdwapi.h"

#include "exec/row_scan.h"
#include "fdw/at.h"
#include "fdw/reading.h"
#include "functions/metadata_views.h"

/*
 * A plan holds nothing of the table's state.  Its clauses are divided three ways:
 * - fdw_recheck_quals: left to the scan, which evaluates those that do not bind exactly;
 * - the plan's own quals: left to PostgreSQL;
 * - fdw_exprs: copies of those among the latter that imply a predicate, and then the arguments
 *   of iceberg_at() if the scan stands for a call.
 * Its fdw_private has the following members.
 */
enum
{
	PLAN_OUTPUT_COLUMNS, /* an IntList of the attributes that are used above the scan */
	PLAN_FILTER_COLUMNS, /* likewise, of those in fdw_recheck_quals */
	PLAN_HINT_COUNT		 /* an Integer: how many of fdw_exprs are clauses */
};

typedef struct TableScan
{
	ForeignScanState *node;
	Reading reading;
	AtScan *at; /* or NULL */
	ScanCounters counters;
	bool only_explains;
	List *operands; /* the compiled operands of pushed clauses */
	List *clauses;	/* an ExprState for each of fdw_recheck_quals */

	/* From the first row of a scan or rescan on: */
	MemoryContext context;
	RowScan *rows;
	ViewScan *view_rows;
	List *rechecks; /* those of `clauses` that the predicate does not decide */
} TableScan;

/* planner.c */
extern void planner_estimate_size(PlannerInfo *root, RelOptInfo *rel, Oid relid);
extern void planner_add_paths(PlannerInfo *root, RelOptInfo *rel, Oid relid);
extern ForeignScan *planner_make_plan(PlannerInfo *root, RelOptInfo *rel, Oid relid,
									  ForeignPath *path, List *target_list, List *clauses,
									  Plan *outer_plan);

/* The attribute numbers that an expression uses of a relation; a whole row counts as all. */
extern Bitmapset *attributes_used(Node *expression, Index relid, int attribute_count);

/* scan.c */
extern void table_scan_begin(ForeignScanState *node, int flags);
extern TupleTableSlot *table_scan_next(ForeignScanState *node);
extern void table_scan_restart(ForeignScanState *node);
extern void table_scan_end(ForeignScanState *node);

/* Binds the columns and the predicate in the current memory context, and sets scan->rechecks. */
extern ScanSpec table_scan_bind(TableScan *scan, Bitmapset **output);

/* explain.c */
extern void table_scan_explain(ForeignScanState *node, struct ExplainState *explain);

#endif
