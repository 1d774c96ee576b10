/*
 * key_pass.c
 *		Reading a scan's keys ahead of the scan itself, without making a Datum.
 *
 * The pass applies what binds to a predicate of the clauses that cannot change, and the keys of
 * the joins that limit the source.  So it finds all keys that the scan will return, and maybe more.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "exec/condition.h"
#include "fdw/key_source.h"
#include "fdw/rescan.h"
#include "fdw/scan_work.h"

typedef struct KeyPass
{
	const KeySource *source;
	ScanEstimate estimate;
	List *limits; /* those of the source's that are cheap enough to apply */
	double work;  /* with theirs */
	ScanCounters counters;
	bool has_run;
	FoundKeys found;
} KeyPass;

static List *
unchanging(const TableScan *scan, const List *clauses)
{
	List *kept = NIL;
	ListCell *cell;

	foreach (cell, clauses)
	{
		if (!uses_parameters(lfirst(cell), scan->plan->scan.plan.allParam))
			kept = lappend(kept, lfirst(cell));
	}
	return kept;
}

static ScanSpec
bind_pass(KeyPass *pass)
{
	TableScan *scan = pass->source->scan;
	List *hints = unchanging(scan, scan->hints);
	Bitmapset *attributes =
		attributes_used((Node *) hints, 0, RelationGetNumberOfAttributes(scan->relation));
	ScanSpec spec;
	ListCell *cell;

	attributes = bms_add_member(attributes, pass->source->attribute);
	foreach (cell, pass->limits)
		attributes = bms_add_member(attributes, ((WantedKeys *) lfirst(cell))->attribute);
	spec = table_scan_bind_some(scan, unchanging(scan, scan->clauses), hints, attributes).spec;
	spec.counters = &pass->counters;
	spec.shared_cursor = NULL;
	return spec;
}

static void
estimate_pass(void *arg)
{
	KeyPass *pass = arg;
	ScanSpec spec = bind_pass(pass);

	pass->estimate = estimate_scan(&spec.version, spec.predicate, NULL);
}

/* Returns false once there are more than fit work_mem. */
static bool
gather_keys(KeyList *keys, const Vector *vector, const Selection *rows)
{
	for (int i = 0; i < rows->count; i++)
	{
		int64 key;

		if (vector_is_null(vector, rows->rows[i]))
			continue;
		key = (int64) vector_integer(vector, rows->rows[i]);
		if (keys->count == 0 || keys->keys[keys->count - 1] != key)
			key_list_add(keys, key);
	}
	return keys->count * 2 * sizeof(int64) <= (size_t) work_mem * 1024;
}

static void
read_keys(void *arg)
{
	KeyPass *pass = arg;
	ScanSpec spec = bind_pass(pass);
	const ScanColumn *column = key_column_find(spec.columns, pass->source->attribute);
	List *filters = NIL;
	KeyList keys = {0};
	double row_count = 0;
	MemoryContext caller;
	BatchScan *batches;
	Selection *rows;
	ListCell *cell;

	if (column == NULL)
		return;
	foreach (cell, pass->limits)
	{
		const WantedKeys *limit = lfirst(cell);

		filters =
			key_filters_add(filters, key_pass_run(limit->source).filter, limit->attribute, &spec);
	}
	batches = batch_scan_begin(&spec);
	while ((rows = batch_scan_next(batches)) != NULL)
	{
		key_filters_apply(filters, batches, rows);
		row_count += rows->count;
		if (rows->count > 0 &&
			!gather_keys(&keys, batch_scan_column(batches, (int) (column - spec.columns->columns)),
						 rows))
			return;
	}
	caller = MemoryContextSwitchTo(GetMemoryChunkContext(pass));
	pass->found = (FoundKeys){key_filter_create(&keys),
							  row_count / Max(pass->estimate.table_rows, Max(row_count, 1))};
	MemoryContextSwitchTo(caller);
}

static void
work_on_source(KeyPass *pass, void (*work)(void *arg))
{
	TableScan *scan = pass->source->scan;
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw keys", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	IoCounters before = io_counters;
	ErrorScope scope;

	error_scope_push(&scope, "foreign table", scan->reading.table->name);
	reading_catch_up(&scan->reading);
	table_scan_attempt(scan, context, work, pass);
	error_scope_pop(&scope);
	io_counters_charge(&scan->counters.io, &before);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

/* Several tables often want the keys of one source. */
static KeyPass *
pass_of(const KeySource *source)
{
	TableScan *scan = source->scan;
	MemoryContext caller;
	KeyPass *pass;
	ListCell *cell;

	foreach (cell, scan->key_passes)
	{
		pass = lfirst(cell);
		if (key_sources_equal(pass->source, source))
			return pass;
	}
	caller = MemoryContextSwitchTo(scan->node->ss.ps.state->es_query_cxt);
	pass = palloc0(sizeof(KeyPass));
	pass->source = source;
	scan->key_passes = lappend(scan->key_passes, pass);
	work_on_source(pass, estimate_pass);
	pass->work = work_of_pass(&scan->reading.version, &pass->estimate);
	foreach (cell, source->limits)
	{
		WantedKeys *limit = lfirst(cell);
		double work = key_pass_work(limit->source);

		if (work <= pass->work)
		{
			pass->limits = lappend(pass->limits, limit);
			pass->work += work;
		}
	}
	MemoryContextSwitchTo(caller);
	return pass;
}

double
key_pass_work(const KeySource *source)
{
	return pass_of(source)->work;
}

FoundKeys
key_pass_run(const KeySource *source)
{
	KeyPass *pass = pass_of(source);
	ListCell *cell;

	if (pass->has_run)
		return pass->found;
	foreach (cell, pass->limits)
		(void) key_pass_run(((WantedKeys *) lfirst(cell))->source);
	work_on_source(pass, read_keys);

	/* The scan must not move on to a newer state, which would have other keys. */
	resolve_mark_read(source->scan->reading.version.state);
	pass->has_run = true;
	return pass->found;
}
