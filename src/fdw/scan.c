/*
 * scan.c
 *		Executing a scan of a table or of one of its `$` views.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "exec/pushdown.h"
#include "fdw/fdw.h"
#include "options/settings.h"

/* The first row of a scan, which may take two attempts. */
typedef struct FirstFetch
{
	TableScan *scan;
	bool found;
} FirstFetch;

static ForeignScan *
plan_of(const TableScan *scan)
{
	return (ForeignScan *) scan->node->ss.ps.plan;
}

/* The user whose mapping applies: as in postgres_fdw, a view's owner. */
static Oid
scan_user(const TableScan *scan)
{
#if PG_VERSION_NUM >= 160000
	Oid user = plan_of(scan)->checkAsUser;
#else
	Oid user = exec_rt_fetch(plan_of(scan)->scan.scanrelid, scan->node->ss.ps.state)->checkAsUser;
#endif

	return OidIsValid(user) ? user : GetUserId();
}

/* Without execution, only the statement's own parameters have values, if it was given any. */
static bool
has_unset_parameter(Node *expression, void *state)
{
	const ParamListInfo given = ((EState *) state)->es_param_list_info;

	if (expression == NULL)
		return false;
	if (IsA(expression, Param))
		return ((Param *) expression)->paramkind != PARAM_EXTERN || given == NULL;
	return expression_tree_walker(expression, has_unset_parameter, state);
}

static int
hint_count(const TableScan *scan)
{
	return intVal(list_nth(plan_of(scan)->fdw_private, PLAN_HINT_COUNT));
}

/* Arguments that come from other parts of the plan have values only once the scan is run. */
static void
begin_iceberg_at(TableScan *scan)
{
	PlanState *node = &scan->node->ss.ps;
	List *arguments = list_copy_tail(plan_of(scan)->fdw_exprs, hint_count(scan));

	if (arguments != NIL)
		scan->at = at_scan_begin(arguments,
								 !has_unset_parameter((Node *) arguments, node->state) &&
									 !contain_subplans((Node *) arguments) &&
									 !contain_volatile_functions((Node *) arguments),
								 node, &scan->reading);
}

void
table_scan_begin(ForeignScanState *node, int flags)
{
	TableScan *scan = node->fdw_state = palloc0(sizeof(TableScan));
	ListCell *cell;

	scan->node = node;
	scan->only_explains = (flags & EXEC_FLAG_EXPLAIN_ONLY) != 0;
	scan->context =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw scan", ALLOCSET_DEFAULT_SIZES);
	foreach (cell, plan_of(scan)->fdw_recheck_quals)
		scan->clauses =
			lappend(scan->clauses, ExecInitQual(list_make1(lfirst(cell)), &node->ss.ps));

	reading_open(&scan->reading, RelationGetRelid(node->ss.ss_currentRelation), scan_user(scan),
				 node->ss.ps.state->es_snapshot);
	begin_iceberg_at(scan);
	reading_resolve(&scan->reading);
	if (scan->reading.view == VIEW_NONE)
		scan_columns_warn_if_recreated(scan->reading.table, scan->reading.version.state->metadata);
}

static ExprState *
compiled_operand(TableScan *scan, Expr *expression)
{
	MemoryContext caller;
	ExprState *compiled;
	ListCell *cell;

	foreach (cell, scan->operands)
	{
		compiled = lfirst(cell);
		if (compiled->expr == expression)
			return compiled;
	}
	caller = MemoryContextSwitchTo(scan->node->ss.ps.state->es_query_cxt);
	compiled = ExecInitExpr(expression, &scan->node->ss.ps);
	scan->operands = lappend(scan->operands, compiled);
	MemoryContextSwitchTo(caller);
	return compiled;
}

static bool
evaluate_operand(void *arg, Expr *expression, Datum *value, bool *is_null)
{
	TableScan *scan = arg;
	PlanState *node = &scan->node->ss.ps;

	if (IsA(expression, Const))
	{
		*value = ((Const *) expression)->constvalue;
		*is_null = ((Const *) expression)->constisnull;
	}
	else if (scan->only_explains && has_unset_parameter((Node *) expression, node->state))
		return false;
	else
		*value = ExecEvalExpr(compiled_operand(scan, expression), node->ps_ExprContext, is_null);
	return true;
}

static Bitmapset *
planned_columns(const TableScan *scan, int member)
{
	Bitmapset *attributes = NULL;
	ListCell *cell;

	foreach (cell, (List *) list_nth(plan_of(scan)->fdw_private, member))
		attributes = bms_add_member(attributes, lfirst_int(cell));
	return attributes;
}

ScanSpec
table_scan_bind(TableScan *scan, Bitmapset **output)
{
	const ForeignScan *plan = plan_of(scan);
	TupleDesc desc = RelationGetDescr(scan->node->ss.ss_currentRelation);
	List *clauses = list_concat_copy(plan->fdw_recheck_quals,
									 list_truncate(list_copy(plan->fdw_exprs), hint_count(scan)));
	ScanSpec spec = {scan->reading.table, scan->reading.version, NULL, predicate_constant(true),
					 &scan->counters};
	PushdownContext context = {NULL, evaluate_operand, scan};

	*output = planned_columns(scan, PLAN_OUTPUT_COLUMNS);
	context.columns = spec.columns =
		scan_columns_bind(spec.table, &spec.version, desc,
						  bms_union(*output, planned_columns(scan, PLAN_FILTER_COLUMNS)));

	scan->rechecks = NIL;
	for (int i = 0; i < list_length(clauses) && spec.predicate->op != PRED_FALSE; i++)
	{
		Expr *clause = list_nth(clauses, i);
		bool exact = false;

		/* The setting may have changed since the plan was made. */
		if (ice_settings.enable_pushdown)
			spec.predicate = predicate_combine(PRED_AND, spec.predicate,
											   pushdown_bind(clause, &context, &exact));
		if (!exact && i < list_length(scan->clauses))
		{
			scan->rechecks = lappend(scan->rechecks, list_nth(scan->clauses, i));
			*output = bms_join(*output,
							   attributes_used((Node *) clause, plan->scan.scanrelid, desc->natts));
		}
	}
	return spec;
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
	before = io_counters;
	found = view_scan_next(scan->view_rows, slot->tts_values, slot->tts_isnull);
	io_counters_charge(&scan->counters.io, &before);
	return found;
}

static void
start_and_fetch(void *arg)
{
	FirstFetch *first = arg;
	TableScan *scan = first->scan;
	MemoryContext caller = MemoryContextSwitchTo(scan->context);
	Bitmapset *output;

	if (scan->reading.view != VIEW_NONE)
		scan->view_rows = view_scan_begin(scan->reading.view, &scan->reading.version,
										  RelationGetDescr(scan->node->ss.ss_currentRelation),
										  planned_columns(scan, PLAN_OUTPUT_COLUMNS));
	else
	{
		ScanSpec spec = table_scan_bind(scan, &output);

		scan->rows = row_scan_begin(&spec, output);
	}
	MemoryContextSwitchTo(caller);
	first->found = fetch_row(scan);
}

static pg_noinline bool
fetch_first_row(TableScan *scan)
{
	FirstFetch first = {scan, false};
	bool is_new_choice = scan->at != NULL && at_scan_choose(scan->at, &scan->reading);

	/* Another scan of this statement may have moved it on to a newer state meanwhile. */
	if (is_new_choice || resolve_has_moved_on(scan->reading.version.state))
		reading_resolve(&scan->reading);
	reading_attempt(&scan->reading, scan->context, start_and_fetch, &first);
	resolve_mark_read(scan->reading.version.state);
	return first.found;
}

static bool
passes_rechecks(const TableScan *scan, TupleTableSlot *slot)
{
	ExprContext *context = scan->node->ss.ps.ps_ExprContext;
	ListCell *cell;

	context->ecxt_scantuple = slot;
	foreach (cell, scan->rechecks)
	{
		if (!ExecQual(lfirst(cell), context))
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
		bool started = scan->rows != NULL || scan->view_rows != NULL;

		ExecClearTuple(slot);
		if (!(started ? fetch_row(scan) : fetch_first_row(scan)))
			return slot;
		ExecStoreVirtualTuple(slot);
		if (scan->rechecks == NIL || passes_rechecks(scan, slot))
			return slot;
		scan->counters.rows_filtered++;
		ResetExprContext(node->ss.ps.ps_ExprContext);
		CHECK_FOR_INTERRUPTS();
	}
}

void
table_scan_restart(ForeignScanState *node)
{
	TableScan *scan = node->fdw_state;

	ExecClearTuple(node->ss.ss_ScanTupleSlot);
	scan->rows = NULL;
	scan->view_rows = NULL;
	scan->rechecks = NIL;
	MemoryContextReset(scan->context);
}

void
table_scan_end(ForeignScanState *node)
{
	table_scan_restart(node);
}
