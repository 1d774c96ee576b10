/*
 * rescan.c
 *		Deciding when a rescanned table is read into a store, and serving rescans from that.
 *
 * Nobody knows how many rescans will come, so they read the table until they have together done
 * the work of filling the store.  Neither choice can then cost much more than the other would have.
 *
 * The store holds the rows that pass the clauses whose parameters have not changed so far.  If one
 * of those does change, or iceberg_at() chooses another snapshot, all begins anew.  Where the keys
 * of the rescans can be foreseen, the store holds only their rows, and is filled much sooner.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "exec/condition.h"
#include "fdw/key_source.h"
#include "fdw/modify.h"
#include "fdw/rescan.h"
#include "fdw/scan_work.h"
#include "options/settings.h"

struct Rescans
{
	Bitmapset *changing; /* the parameters that have ever changed */
	bool was_exhausted;	 /* some scan was run to its end */
	bool was_surprised;	 /* by a key that had not been foreseen */

	/* The rest depends on `changing` and the version, and lives in `context`. */
	MemoryContext context;
	TableVersion version; /* without a state until the clauses have been divided */
	List *fixed_clauses;
	List *fixed_hints;
	List *changing_clauses;
	List *rechecks; /* the same, compiled */
	RescanKeys *keys;
	bool keys_suffice; /* reading the table would narrow the rows by nothing else */

	double work_before; /* what the counters showed when all began anew */
	int64 scans;		/* that have read the table since */
	bool has_estimate;
	ScanEstimate estimate; /* of the pass that would fill the store */
	double filling_work;   /* what it took */
	FoundKeys foreseen;	   /* if it has a filter, the store has only the rows that pass */
	RowStore *store;
};

static double
counted_work(const TableScan *scan)
{
	const ScanCounters *counters = &scan->counters;

	return (double) (counters->rows_examined + counters->data.files + counters->deletes.files) +
		   (double) counters->io.bytes_read * WORK_PER_BYTE_READ +
		   (double) (counters->files_read + counters->delete_files_read) *
			   work_per_file(&scan->reading.version);
}

/* Of the scans that have read the table since all began anew. */
static double
reading_work(const TableScan *scan)
{
	const Rescans *rescans = scan->rescans;

	return counted_work(scan) - rescans->work_before - rescans->filling_work +
		   (double) rescans->scans * WORK_PER_SCAN;
}

static void
begin_anew(TableScan *scan)
{
	Rescans *rescans = scan->rescans;

	if (rescans->store != NULL)
		row_store_end(rescans->store);
	MemoryContextReset(rescans->context);
	*rescans = (Rescans){.changing = rescans->changing,
						 .was_surprised = rescans->was_surprised,
						 .context = rescans->context,
						 .work_before = counted_work(scan)};
}

/*
 * A process's share of a parallel scan differs each time.  A recheck after a concurrent update
 * sets parameters without announcing it.
 */
static bool
may_store(const TableScan *scan)
{
	return ice_settings.enable_rescan_store && scan->reading.view == VIEW_NONE &&
		   !table_scan_aggregates(scan) &&
		   !boolVal(list_nth(scan->plan->fdw_private, PLAN_IS_PARTIAL)) &&
		   scan->node->ss.ps.state->es_epq_active == NULL &&
		   modify_marks_of_scan(scan->node) == NULL;
}

void
rescan_note(TableScan *scan)
{
	const Bitmapset *changed = scan->node->ss.ps.chgParam;
	MemoryContext caller;

	if (scan->rescans == NULL && !may_store(scan))
		return;
	caller = MemoryContextSwitchTo(scan->node->ss.ps.state->es_query_cxt);
	if (scan->rescans == NULL)
	{
		scan->rescans = palloc0(sizeof(Rescans));
		scan->rescans->context = AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw rescans",
													   ALLOCSET_SMALL_SIZES);
	}
	if (!bms_is_subset(changed, scan->rescans->changing))
	{
		scan->rescans->changing = bms_add_members(scan->rescans->changing, changed);
		if (scan->rescans->version.state != NULL)
			begin_anew(scan);
	}
	if (scan->has_started && scan->stored_rows == NULL)
	{
		scan->rescans->scans++;
		scan->rescans->was_exhausted |= scan->has_ended;
	}
	MemoryContextSwitchTo(caller);
}

static void
divide_clauses(TableScan *scan)
{
	Rescans *rescans = scan->rescans;
	MemoryContext caller = MemoryContextSwitchTo(rescans->context);
	ListCell *cell;

	rescans->version = scan->reading.version;
	rescans->keys = rescan_keys_find(list_concat_copy(scan->clauses, scan->plan->scan.plan.qual),
									 rescans->changing);
	rescans->keys_suffice =
		list_nth(scan->plan->fdw_private, PLAN_TOP_ROWS) == NIL && scan->join_keys == NIL;
	foreach (cell, scan->clauses)
	{
		Expr *clause = lfirst(cell);

		if (!uses_parameters((Node *) clause, rescans->changing))
			rescans->fixed_clauses = lappend(rescans->fixed_clauses, clause);
		else
		{
			rescans->changing_clauses = lappend(rescans->changing_clauses, clause);
			rescans->rechecks = lappend(rescans->rechecks, ExecInitExpr(clause, NULL));
			rescans->keys_suffice &= rescan_keys_include(rescans->keys, clause);
		}
	}
	foreach (cell, scan->hints)
	{
		if (!uses_parameters(lfirst(cell), rescans->changing))
			rescans->fixed_hints = lappend(rescans->fixed_hints, lfirst(cell));
		else
			rescans->keys_suffice = false;
	}
	MemoryContextSwitchTo(caller);
}

static BoundScan
bind_filling(TableScan *scan)
{
	return table_scan_bind_some(scan, scan->rescans->fixed_clauses, scan->rescans->fixed_hints,
								planned_columns(scan, PLAN_OUTPUT_COLUMNS));
}

static void
estimate_filling(TableScan *scan)
{
	Rescans *rescans = scan->rescans;
	MemoryContext caller = MemoryContextSwitchTo(scan->context);
	BoundScan bound = bind_filling(scan);
	IoCounters before = io_counters;
	ErrorScope scope;

	error_scope_push(&scope, "foreign table", scan->reading.table->name);
	rescans->estimate = estimate_scan(&bound.spec.version, bound.spec.predicate, NULL);
	error_scope_pop(&scope);
	rescans->has_estimate = true;
	io_counters_charge(&scan->counters.io, &before);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(scan->context);
}

/* Whether looking at that many stored rows beats the average scan of the table. */
static bool
serving_pays(const TableScan *scan, double rows)
{
	const Rescans *rescans = scan->rescans;

	return rescans->keys_suffice ||
		   rows * WORK_PER_ROW_SERVED * (double) rescans->scans <= reading_work(scan);
}

/* The share of the rows that would be stored.  Looks for the keys once that is worth it. */
static double
share_to_store(TableScan *scan, double pass_work)
{
	Rescans *rescans = scan->rescans;
	const WantedKeys *wanted = scan->wanted_keys;

	if (wanted == NULL || wanted->parameter == NULL || rescans->was_surprised ||
		key_pass_work(wanted->source) > rescans->estimate.rows_passing * WORK_PER_ROW_STORED ||
		key_pass_work(wanted->source) > reading_work(scan) + pass_work)
		return 1;
	rescans->foreseen = key_pass_run(wanted->source);
	return rescans->foreseen.filter != NULL ? rescans->foreseen.share : 1;
}

static bool
filling_pays(TableScan *scan)
{
	const Rescans *rescans = scan->rescans;
	const ScanEstimate *estimate = &rescans->estimate;
	double pass_work;

	if (rescans->scans == 0)
		return false;
	if (rescans->keys_suffice && rescans->keys == NULL && rescans->was_exhausted)
		return true;
	if (!rescans->has_estimate)
		estimate_filling(scan);
	pass_work = work_of_pass(&scan->reading.version, estimate);
	return reading_work(scan) >= pass_work &&
		   reading_work(scan) >= pass_work + estimate->rows_passing *
												 share_to_store(scan, pass_work) *
												 WORK_PER_ROW_STORED &&
		   (rescans->keys != NULL || serving_pays(scan, estimate->rows_passing));
}

static void
store_rows(TableScan *scan, RowScan *rows, RowStore *store)
{
	ExprContext *context = scan->node->ss.ps.ps_ExprContext;
	TupleTableSlot *slot = context->ecxt_scantuple = scan->node->ss.ss_ScanTupleSlot;
	MemoryContext caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
	uint32 hash;

	memset(slot->tts_isnull, true, slot->tts_tupleDescriptor->natts);
	while (row_scan_next(rows, slot->tts_values, slot->tts_isnull))
	{
		ExecStoreVirtualTuple(slot);
		if (!table_scan_recheck(scan, slot))
			scan->counters.rows_filtered++;
		else if (rescan_keys_hash_row(scan->rescans->keys, context, &hash))
			row_store_add(store, hash, slot->tts_values, slot->tts_isnull);
		ExecClearTuple(slot);
		ResetExprContext(context);
		CHECK_FOR_INTERRUPTS();
	}
	MemoryContextSwitchTo(caller);
}

static void
fill_store(TableScan *scan)
{
	Rescans *rescans = scan->rescans;
	TupleDesc desc = RelationGetDescr(scan->relation);
	MemoryContext caller = MemoryContextSwitchTo(scan->context);
	BoundScan bound = bind_filling(scan);
	Bitmapset *kept = bms_join(planned_columns(scan, PLAN_OUTPUT_COLUMNS),
							   attributes_used((Node *) rescans->changing_clauses, 0, desc->natts));
	double work_before = counted_work(scan);
	List *filters = NIL;
	RowScan *rows;

	if (rescans->foreseen.filter != NULL)
		filters = key_filters_add(NIL, rescans->foreseen.filter, scan->wanted_keys->attribute,
								  &bound.spec);
	rows = row_scan_begin(&bound.spec, bms_union(bound.output, kept));
	row_scan_keep_keys(rows, filters);
	MemoryContextSwitchTo(rescans->context);
	rescans->store = row_store_create(desc, kept, rescans->keys != NULL);
	MemoryContextSwitchTo(caller);
	scan->rechecks = bound.rechecks;
	store_rows(scan, rows, rescans->store);
	scan->rechecks = NIL;
	MemoryContextReset(scan->context);
	row_store_finish(rescans->store);
	rescans->filling_work = counted_work(scan) - work_before;
}

/* Whether the store lacks the rows of this rescan's key. */
static bool
is_surprised(const TableScan *scan)
{
	const KeyFilter *filter = scan->rescans->foreseen.filter;
	ExprContext *context = scan->node->ss.ps.ps_ExprContext;
	const Param *parameter;
	const ParamExecData *key;

	if (filter == NULL)
		return false;
	parameter = scan->wanted_keys->parameter;
	key = &context->ecxt_param_exec_vals[parameter->paramid];
	return !key->isnull &&
		   !key_filter_passes(filter, key_of_datum(key->value, parameter->paramtype));
}

bool
rescan_serve(TableScan *scan)
{
	Rescans *rescans = scan->rescans;
	uint32 hash;

	if (rescans == NULL)
		return false;
	if (rescans->version.state != NULL &&
		(rescans->version.state != scan->reading.version.state ||
		 rescans->version.snapshot != scan->reading.version.snapshot))
		begin_anew(scan);
	if (rescans->version.state == NULL)
		divide_clauses(scan);
	if (rescans->store == NULL && filling_pays(scan))
		fill_store(scan);
	if (rescans->store == NULL)
		return false;
	if (is_surprised(scan))
	{
		rescans->was_surprised = true;
		begin_anew(scan);
		return false;
	}

	/* For a NULL any hash will do, since the key's own clause passes no row. */
	if (!rescan_keys_hash_parameters(rescans->keys, scan->node->ss.ps.ps_ExprContext, &hash))
		hash = 0;
	if (!serving_pays(scan, row_store_seek(rescans->store, hash)))
		return false;
	scan->stored_rows = rescans->store;
	scan->rechecks = rescans->rechecks;
	scan->counters.rescans_served++;
	return true;
}

void
rescan_end(TableScan *scan)
{
	if (scan->rescans != NULL)
		begin_anew(scan);
}
