/*
 * parallel.c
 *		Scans in parallel workers, which never resolve: the leader hands them its version.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "storage/spin.h"

#include "fdw/fdw.h"

struct SharedScan
{
	pg_atomic_uint64 cursor;
	slock_t lock;
	ScanCounters worker_counters;
	size_t version_length;
	uint8 version[FLEXIBLE_ARRAY_MEMBER] pg_attribute_aligned(MAXIMUM_ALIGNOF);
};

bool
parallel_is_safe(PlannerInfo *root, RelOptInfo *rel, RangeTblEntry *entry)
{
	/* iceberg_at() may choose its snapshot anew at each rescan, which a worker cannot do. */
	return table_options_get(entry->relid)->metadata_view == VIEW_NONE &&
		   at_arguments(root, rel) == NIL;
}

/*
 * A scan that each process runs whole, as on a join's inner side, needs the leader's version too,
 * but PostgreSQL offers shared memory only to nodes that are marked as parallel-aware.  So the
 * scan runs with a marked copy of its plan, and puts the real one back for EXPLAIN.
 */
void
parallel_begin(TableScan *scan)
{
	PlanState *node = &scan->node->ss.ps;
	ForeignScan *marked;

	if (scan->only_explains || !node->plan->parallel_safe || node->plan->parallel_aware ||
		!(IsParallelWorker() || node->state->es_plannedstmt->parallelModeNeeded))
		return;
	marked = palloc(sizeof(ForeignScan));
	*marked = *scan->plan;
	marked->scan.plan.parallel_aware = true;
	node->plan = &marked->scan.plan;
}

Size
parallel_estimate(ForeignScanState *node, ParallelContext *context)
{
	TableScan *scan = node->fdw_state;

	reading_catch_up(&scan->reading);
	resolve_mark_read(scan->reading.version.state);
	return add_size(offsetof(SharedScan, version), version_export(&scan->reading.version, NULL));
}

void
parallel_initialize(ForeignScanState *node, ParallelContext *context, void *memory)
{
	TableScan *scan = node->fdw_state;
	SharedScan *shared = scan->shared = memory;

	pg_atomic_init_u64(&shared->cursor, 0);
	SpinLockInit(&shared->lock);
	shared->worker_counters = (ScanCounters){0};
	shared->version_length = version_export(&scan->reading.version, shared->version);
}

void
parallel_reinitialize(ForeignScanState *node, ParallelContext *context, void *memory)
{
	pg_atomic_write_u64(&((SharedScan *) memory)->cursor, 0);
}

void
parallel_attach(ForeignScanState *node, shm_toc *toc, void *memory)
{
	TableScan *scan = node->fdw_state;
	SharedScan *shared = scan->shared = memory;
	MemoryContext caller = MemoryContextSwitchTo(node->ss.ps.state->es_query_cxt);

	scan->reading.version =
		version_import(scan->reading.table, bytes_make(shared->version, shared->version_length));
	MemoryContextSwitchTo(caller);
}

pg_atomic_uint64 *
parallel_cursor(const TableScan *scan)
{
	bool is_partial = boolVal(list_nth(scan->plan->fdw_private, PLAN_IS_PARTIAL));

	return is_partial && scan->shared != NULL ? &scan->shared->cursor : NULL;
}

/* Every process prunes the same files, but reads its own. */
static void
merge_counters(ScanCounters *total, const ScanCounters *part)
{
	if (part->data.files > total->data.files)
		total->data = part->data;
	if (part->deletes.files > total->deletes.files)
		total->deletes = part->deletes;
	total->files_read += part->files_read;
	total->files_settled += part->files_settled;
	total->delete_files_read += part->delete_files_read;
	total->row_groups += part->row_groups;
	total->row_groups_pruned += part->row_groups_pruned;
	total->rows_in_skipped_pages += part->rows_in_skipped_pages;
	total->rows_deleted += part->rows_deleted;
	total->rows_filtered += part->rows_filtered;
	total->rows_unmatched += part->rows_unmatched;
	total->rows_returned += part->rows_returned;
	total->rescans_served += part->rescans_served;
	total->io.catalog_requests += part->io.catalog_requests;
	total->io.storage_requests += part->io.storage_requests;
	total->io.bytes_read += part->io.bytes_read;
}

/*
 * The leader gathers the counts of the workers that have finished, which after a LIMIT is not all.
 */
void
parallel_shut_down(ForeignScanState *node)
{
	TableScan *scan = node->fdw_state;
	SharedScan *shared = scan->shared;

	node->ss.ps.plan = &scan->plan->scan.plan;
	if (shared == NULL)
		return;
	SpinLockAcquire(&shared->lock);
	if (IsParallelWorker())
		merge_counters(&shared->worker_counters, &scan->counters);
	else
		merge_counters(&scan->counters, &shared->worker_counters);
	SpinLockRelease(&shared->lock);
	scan->shared = NULL;
}
