/*
 * fdw.h
 *		The wrapper's callbacks, and what a plan hands to its execution.
 */
#ifndef ICE_FDW_H
#define ICE_FDW_H

#include "foreign/fdwapi.h"

#include "exec/aggregate/aggregation.h"
#include "exec/key_filter.h"
#include "exec/row_scan.h"
#include "exec/row_store.h"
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
	PLAN_FILTER_COLUMNS, /* likewise, of those in the clauses that are left to the scan */
	PLAN_HINT_COUNT,	 /* an Integer: how many of fdw_exprs are clauses */
	PLAN_IS_PARTIAL,	 /* a Boolean: parallel processes share the rows out */
	PLAN_TOP_ROWS,		 /* an IntList for top_rows.h, or NIL */

	/* Only for an aggregation, whose scanrelid is 0: */
	PLAN_CLAUSES,	 /* all of them; those in fdw_exprs are then not to be used */
	PLAN_GROUP_KEYS, /* an IntList for group_keys.h */
	PLAN_IS_TOTAL	 /* a Boolean: there is no GROUP BY */
};

typedef struct SharedScan SharedScan;
typedef struct Rescans Rescans;
typedef struct WantedKeys WantedKeys;

typedef struct TableScan
{
	ForeignScanState *node;
	ForeignScan *plan;
	Relation relation;
	Reading reading;
	AtScan *at;			/* or NULL */
	SharedScan *shared; /* while parallel workers run */
	Rescans *rescans;	/* from the first on, if they may be served from stored rows */
	ScanCounters counters;
	ScanStatement statement;
	bool is_logged;
	bool only_explains;
	List *clauses;	/* that are left to the scan */
	List *hints;	/* that only imply a predicate */
	List *compiled; /* of ExprState */

	/* Keys between this and other parts of the plan: */
	List *join_keys;				/* of JoinKey */
	const WantedKeys *wanted_keys;	/* or NULL */
	const KeyFilter *wanted_filter; /* of those, if all that a join will ask for are known */
	List *key_passes;				/* over this table, for other scans */

	/* From the first row of a scan or rescan on: */
	MemoryContext context;
	bool has_started;
	bool has_ended;
	RowScan *rows;
	RowStore *stored_rows;
	Aggregation *groups;
	ViewScan *view_rows;
	List *rechecks;
	struct RowMarks *marks; /* if the statement changes these rows */
} TableScan;

/* A scan's clauses and columns for one state and one set of parameters. */
typedef struct BoundScan
{
	ScanSpec spec;
	PushdownContext pushdown;
	List *rechecks;	   /* an ExprState for each clause that the predicate does not decide */
	Bitmapset *output; /* the attributes that are used above the scan, or by those */
} BoundScan;

static inline bool
table_scan_aggregates(const TableScan *scan)
{
	return scan->plan->scan.scanrelid == 0;
}

/* scan.c */
extern void table_scan_begin(ForeignScanState *node, int flags);
extern TupleTableSlot *table_scan_next(ForeignScanState *node);
extern bool table_scan_next_in_recheck(ForeignScanState *node, TupleTableSlot *slot);
extern void table_scan_restart(ForeignScanState *node);
extern void table_scan_shut_down(ForeignScanState *node);
extern void table_scan_end(ForeignScanState *node);

/* As reading_attempt(), but once only where parallel workers have the version too. */
extern void table_scan_attempt(TableScan *scan, MemoryContext context, void (*work)(void *arg),
							   void *arg);

/* Whether the row passes scan->rechecks. */
extern bool table_scan_recheck(const TableScan *scan, TupleTableSlot *slot);

/* scan_clauses.c.  Binding allocates in the current memory context. */
extern BoundScan table_scan_bind(TableScan *scan);
extern BoundScan table_scan_bind_some(TableScan *scan, const List *clauses, const List *hints,
									  const Bitmapset *output);
extern Bitmapset *planned_columns(const TableScan *scan, int member);

/* Without execution, only the statement's own parameters have values, if it was given any. */
extern bool has_unset_parameter(const TableScan *scan, Node *expression);

/* parallel.c */
extern bool parallel_is_safe(PlannerInfo *root, RelOptInfo *rel, RangeTblEntry *entry);
extern void parallel_begin(TableScan *scan);
extern Size parallel_estimate(ForeignScanState *node, ParallelContext *context);
extern void parallel_initialize(ForeignScanState *node, ParallelContext *context, void *memory);
extern void parallel_reinitialize(ForeignScanState *node, ParallelContext *context, void *memory);
extern void parallel_attach(ForeignScanState *node, shm_toc *toc, void *memory);
extern void parallel_shut_down(ForeignScanState *node);
extern pg_atomic_uint64 *parallel_cursor(const TableScan *scan);

/* explain.c */
extern void table_scan_explain(ForeignScanState *node, struct ExplainState *explain);

#endif
