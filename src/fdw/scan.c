/*
 * scan.c
 *		Executing a scan of a table or of one of its `$` views.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "executor/executor.h"
#include "jit/jit.h"
#include "miscadmin.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "tcop/pquery.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "fdw/join_filter.h"
#include "fdw/modify.h"
#include "fdw/rescan.h"

/* The first row of a scan, which may take two attempts. */
typedef struct FirstFetch
{
	TableScan *scan;
	bool found;
} FirstFetch;

static Index
scanned_relation(const ForeignScan *plan)
{
#if PG_VERSION_NUM >= 160000
	return bms_singleton_member(plan->fs_base_relids);
#else
	return bms_singleton_member(plan->fs_relids);
#endif
}

/* The user whose mapping applies: as in postgres_fdw, a view's owner. */
static Oid
scan_user(const TableScan *scan, Index relation)
{
#if PG_VERSION_NUM >= 160000
	Oid user = scan->plan->checkAsUser;
#else
	Oid user = exec_rt_fetch(relation, scan->node->ss.ps.state)->checkAsUser;
#endif

	return OidIsValid(user) ? user : GetUserId();
}

/* Arguments that come from other parts of the plan have values only once the scan is run. */
static void
begin_iceberg_at(TableScan *scan, List *arguments)
{
	if (arguments != NIL)
		scan->at = at_scan_begin(arguments,
								 !has_unset_parameter(scan, (Node *) arguments) &&
									 !contain_subplans((Node *) arguments) &&
									 !contain_volatile_functions((Node *) arguments),
								 &scan->node->ss.ps, &scan->reading);
}

/*
 * PostgreSQL compiles a plan's expressions if the whole plan is costly, but an aggregating scan's
 * cost lies in our own loops.  The nodes above have not made their expressions yet.
 */
static void
skip_needless_jit(const TableScan *scan)
{
	EState *state = scan->node->ss.ps.state;

	if (!IsParallelWorker() &&
		state->es_plannedstmt->planTree->total_cost - scan->plan->scan.plan.total_cost <
			jit_above_cost)
		state->es_jit_flags = PGJIT_NONE;
}

void
table_scan_begin(ForeignScanState *node, int flags)
{
	TableScan *scan = node->fdw_state = palloc0(sizeof(TableScan));
	ForeignScan *plan = scan->plan = (ForeignScan *) node->ss.ps.plan;
	int hint_count = intVal(list_nth(plan->fdw_private, PLAN_HINT_COUNT));
	Index relation = scanned_relation(plan);

	scan->node = node;
	scan->statement = scan_statement_current((int64) node->ss.ps.state->es_plannedstmt->queryId);
	scan->relation = ExecOpenScanRelation(node->ss.ps.state, relation, flags);
	scan->only_explains = (flags & EXEC_FLAG_EXPLAIN_ONLY) != 0;
	scan->context =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw scan", ALLOCSET_DEFAULT_SIZES);
	if (table_scan_aggregates(scan))
	{
		scan->clauses = list_nth(plan->fdw_private, PLAN_CLAUSES);
		skip_needless_jit(scan);
	}
	else
	{
		scan->clauses = plan->fdw_recheck_quals;
		scan->hints = list_truncate(list_copy(plan->fdw_exprs), hint_count);
	}
	reading_open(&scan->reading, RelationGetRelid(scan->relation), scan_user(scan, relation),
				 node->ss.ps.state->es_snapshot);
	parallel_begin(scan);
	if (IsParallelWorker() && plan->scan.plan.parallel_safe)
		return;

	begin_iceberg_at(scan, list_copy_tail(plan->fdw_exprs, hint_count));
	reading_resolve(&scan->reading);
	if (scan->reading.view == VIEW_NONE)
		scan_columns_warn_if_recreated(scan->reading.table, scan->reading.version.state->metadata);
}

static bool
fetch_row(TableScan *scan)
{
	TupleTableSlot *slot = scan->node->ss.ss_ScanTupleSlot;
	IoCounters before;
	bool found;

	memset(slot->tts_isnull, true, slot->tts_tupleDescriptor->natts);
	if (scan->rows != NULL)
		return row_scan_next(scan->rows, slot->tts_values, slot->tts_isnull);
	if (scan->stored_rows != NULL)
		return row_store_next(scan->stored_rows, slot->tts_values, slot->tts_isnull);
	if (scan->groups != NULL)
		return aggregation_next(scan->groups, slot->tts_values, slot->tts_isnull);
	before = io_counters;
	found = view_scan_next(scan->view_rows, slot->tts_values, slot->tts_isnull);
	io_counters_charge(&scan->counters.io, &before);
	return found;
}

static void
start_rows(TableScan *scan)
{
	const List *top_rows = list_nth(scan->plan->fdw_private, PLAN_TOP_ROWS);
	BoundScan bound = table_scan_bind(scan);
	List *key_filters = join_filters_create(scan, &bound.spec);
	TopRows *top = NULL;

	if (top_rows != NIL && bound.rechecks == NIL)
		top = top_rows_create(top_rows, &bound.spec);
	scan->marks = modify_marks_of_scan(scan->node);
	if (scan->marks != NULL)
		row_marks_watch_scan(scan->marks, &bound.spec, bound.rechecks == NIL);
	scan->rechecks = bound.rechecks;
	scan->rows = row_scan_begin(&bound.spec, bound.output);
	row_scan_keep_top(scan->rows, top);
	row_scan_keep_keys(scan->rows, key_filters);
}

static void
start_groups(TableScan *scan)
{
	const List *private_data = scan->plan->fdw_private;
	BoundScan bound = table_scan_bind(scan);
	AggregationSpec spec = {.scan = bound.spec,
							.pushdown = bound.pushdown,
							.context = scan->node->ss.ps.ps_ExprContext,
							.table = RelationGetDescr(scan->relation),
							.rechecks = bound.rechecks,
							.keys = list_nth(private_data, PLAN_GROUP_KEYS),
							.is_total = boolVal(list_nth(private_data, PLAN_IS_TOTAL)),
							.outputs = scan->plan->fdw_scan_tlist};

	scan->groups = aggregation_begin(&spec);
}

static void
start_and_fetch(void *arg)
{
	FirstFetch *first = arg;
	TableScan *scan = first->scan;
	MemoryContext caller = MemoryContextSwitchTo(scan->context);

	if (scan->reading.view != VIEW_NONE)
		scan->view_rows = view_scan_begin(scan->reading.view, &scan->reading.version,
										  RelationGetDescr(scan->relation),
										  planned_columns(scan, PLAN_OUTPUT_COLUMNS));
	else if (table_scan_aggregates(scan))
		start_groups(scan);
	else
		start_rows(scan);
	MemoryContextSwitchTo(caller);
	first->found = fetch_row(scan);
}

void
table_scan_attempt(TableScan *scan, MemoryContext context, void (*work)(void *arg), void *arg)
{
	if (IsParallelWorker() || scan->shared != NULL)
		work(arg);
	else
		reading_attempt(&scan->reading, context, work, arg);
}

static pg_noinline bool
fetch_first_row(TableScan *scan)
{
	FirstFetch first = {scan, false};

	/* A worker has no version if it is not the leader's plan that it runs; resolving refuses. */
	if (scan->reading.version.state == NULL ||
		(scan->at != NULL && at_scan_choose(scan->at, &scan->reading)))
		reading_resolve(&scan->reading);
	join_filters_prepare(scan);
	reading_catch_up(&scan->reading);
	if (rescan_serve(scan))
		first.found = fetch_row(scan);
	else
		table_scan_attempt(scan, scan->context, start_and_fetch, &first);
	resolve_mark_read(scan->reading.version.state);
	scan->has_started = true;
	return first.found;
}

bool
table_scan_recheck(const TableScan *scan, TupleTableSlot *slot)
{
	ExprContext *context = scan->node->ss.ps.ps_ExprContext;
	ListCell *cell;

	context->ecxt_scantuple = slot;
	foreach (cell, scan->rechecks)
	{
		bool is_null;

		if (!DatumGetBool(ExecEvalExpr(lfirst(cell), context, &is_null)) || is_null)
			return false;
	}
	return true;
}

TupleTableSlot *
table_scan_next(ForeignScanState *node)
{
	TableScan *scan = node->fdw_state;
	TupleTableSlot *slot = node->ss.ss_ScanTupleSlot;

	for (;;)
	{
		ExecClearTuple(slot);
		if (!(scan->has_started ? fetch_row(scan) : fetch_first_row(scan)))
		{
			scan->has_ended = true;
			return slot;
		}
		ExecStoreVirtualTuple(slot);
		if (unlikely(scan->marks != NULL))
			slot->tts_tid = row_marks_identify(scan->marks, scan->rows);
		if (scan->rechecks == NIL || table_scan_recheck(scan, slot))
		{
			scan->counters.rows_returned++;
			return slot;
		}
		scan->counters.rows_filtered++;
		ResetExprContext(node->ss.ps.ps_ExprContext);
		CHECK_FOR_INTERRUPTS();
	}
}

static void
forget_position(TableScan *scan)
{
	ExecClearTuple(scan->node->ss.ss_ScanTupleSlot);
	scan->has_started = scan->has_ended = false;
	scan->stored_rows = NULL;
	scan->rows = NULL;
	scan->groups = NULL;
	scan->view_rows = NULL;
	scan->rechecks = NIL;
	MemoryContextReset(scan->context);
}

static void
scan_log_once(TableScan *scan)
{
	/* A worker's scan, and the copy that rechecks a locked row, are parts of another. */
	if (scan->is_logged || scan->only_explains || IsParallelWorker() ||
		scan->node->ss.ps.state->es_epq_active != NULL)
		return;
	scan->is_logged = true;
	reading_log(&scan->reading, scan->statement, &scan->counters);
}

/*
 * Called whenever the executor stops running, so also after each fetch from a cursor.  The extended
 * protocol ends an ordinary query only when the next one arrives, which is too late to log it.
 */
void
table_scan_shut_down(ForeignScanState *node)
{
	const QueryDesc *query = ActivePortal != NULL ? ActivePortal->queryDesc : NULL;

	parallel_shut_down(node);
	if (query != NULL && query->estate == node->ss.ps.state && ActivePortal->name[0] == '\0')
		scan_log_once(node->fdw_state);
}

/*
 * While a concurrently updated row is rechecked, older minor versions of PostgreSQL take every scan
 * without a relation for a join of locked rows, and ask here for its row.  An aggregation is in a
 * subquery, which has to run as usual.
 */
bool
table_scan_next_in_recheck(ForeignScanState *node, TupleTableSlot *slot)
{
	if (table_scan_aggregates(node->fdw_state))
	{
		MemoryContext caller =
			MemoryContextSwitchTo(node->ss.ps.ps_ExprContext->ecxt_per_tuple_memory);

		table_scan_next(node);
		MemoryContextSwitchTo(caller);
	}
	return true;
}

void
table_scan_restart(ForeignScanState *node)
{
	rescan_note(node->fdw_state);
	forget_position(node->fdw_state);
}

void
table_scan_end(ForeignScanState *node)
{
	TableScan *scan = node->fdw_state;

	scan_log_once(scan);
	forget_position(scan);
	rescan_end(scan);
}
