/*
 * explain.c
 *		What EXPLAIN says about a scan: the evidence of its freshness, and what was pruned.
 */
#include "postgres.h"

#include "commands/explain.h"
#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"

#include "fdw/fdw.h"

static void
explain_count(const char *label, int64 count, ExplainState *explain)
{
	ExplainPropertyInteger(label, NULL, count, explain);
}

/* The text format leaves out what is usually zero; the others always have the same keys. */
static void
explain_rare_count(const char *label, int64 count, ExplainState *explain)
{
	if (count > 0 || explain->format != EXPLAIN_FORMAT_TEXT)
		explain_count(label, count, explain);
}

static void
explain_version(const Reading *reading, ExplainState *explain)
{
	const TableVersion *version = &reading->version;
	const PointerEvidence *evidence = &version->state->evidence;

	/* As text, since many readers of JSON would round a number of 64 bits. */
	ExplainPropertyText("Snapshot",
						reading->awaits_selector	? "chosen during execution"
						: version->snapshot != NULL ? psprintf(INT64_FORMAT, version->snapshot->id)
													: "none",
						explain);
	if (version->chosen_by != NULL)
		ExplainPropertyText("Snapshot Chosen By", version->chosen_by, explain);
	if (explain->verbose)
		ExplainPropertyText("Metadata File", string_from_utf8(version->state->metadata_location),
							explain);
	ExplainPropertyText("Pointer Source", evidence->source, explain);
	ExplainPropertyFloat("Pointer Age", "ms", evidence->age_ms, 3, explain);
	ExplainPropertyInteger("Pointer TTL", "ms", evidence->ttl_ms, explain);
	ExplainPropertyText("Pointer TTL Source", evidence->ttl_source, explain);
}

/*
 * The callback is not given the plan's ancestors, by which the executor's own parameters are
 * named, so they are shown by number like the statement's.
 */
static Node *
number_parameters(Node *expression, void *unused)
{
	Node *copy = expression_tree_mutator(expression, number_parameters, NULL);

	if (copy != NULL && IsA(copy, Param))
		((Param *) copy)->paramkind = PARAM_EXTERN;
	return copy;
}

static void
explain_pushed_clauses(const TableScan *scan, ExplainState *explain)
{
	bool qualified = explain->verbose || list_length(explain->rtable) > 1;
	Node *clauses;
	List *context;

	if (scan->clauses == NIL)
		return;
	clauses = number_parameters((Node *) make_ands_explicit(scan->clauses), NULL);
	if (table_scan_aggregates(scan))
		context = deparse_context_for(RelationGetRelationName(scan->relation),
									  RelationGetRelid(scan->relation));
	else
		context = set_deparse_context_plan(explain->deparse_cxt, &scan->plan->scan.plan, NIL);
	ExplainPropertyText("Iceberg Filter", deparse_expression(clauses, context, qualified, false),
						explain);
}

static void
count_files(const ScanSpec *spec, bool deletes, PruneCounters *counters)
{
	FilePlan *plan = file_plan_begin(&spec->version, spec->predicate, deletes, counters);
	const IcePartitionSpec *partition_spec;
	ContentFile file;

	while (file_plan_next(plan, &file, &partition_spec))
		continue;
}

/* Without ANALYZE, the files are planned just to be counted. */
static void
plan_without_reading(void *arg)
{
	TableScan *scan = arg;
	MemoryContext caller = MemoryContextSwitchTo(scan->context);
	ScanSpec spec = table_scan_bind(scan).spec;
	ErrorScope scope;

	scan->counters = (ScanCounters){0};
	error_scope_push(&scope, "foreign table", spec.table->name);
	count_files(&spec, false, &scan->counters.data);
	count_files(&spec, true, &scan->counters.deletes);
	error_scope_pop(&scope);
	MemoryContextSwitchTo(caller);
}

static void
explain_pruning(const ScanCounters *counters, ExplainState *explain)
{
	const PruneCounters *data = &counters->data;
	const PruneCounters *deletes = &counters->deletes;

	explain_count("Manifests", data->manifests + deletes->manifests, explain);
	explain_count("Manifests Pruned", data->manifests_pruned + deletes->manifests_pruned, explain);
	explain_count("Files", data->files, explain);
	explain_count("Files Pruned by Partition", data->files_pruned_by_partition, explain);
	explain_count("Files Pruned by Metrics", data->files_pruned_by_metrics, explain);
	explain_rare_count("Delete Files", deletes->files, explain);
	if (!explain->analyze)
		return;
	explain_count("Files Read", counters->files_read, explain);
	explain_rare_count("Files Settled by Metadata", counters->files_settled, explain);
	explain_rare_count("Delete Files Read", counters->delete_files_read, explain);
	explain_count("Row Groups", counters->row_groups, explain);
	explain_count("Row Groups Pruned", counters->row_groups_pruned, explain);
	explain_rare_count("Rows in Skipped Pages", counters->rows_in_skipped_pages, explain);
	explain_rare_count("Rows Removed by Deletes", counters->rows_deleted, explain);
	explain_rare_count("Rows Removed by Iceberg Filter", counters->rows_filtered, explain);
	explain_rare_count("Rows Removed by Join Keys", counters->rows_unmatched, explain);
	explain_rare_count("Rescans from Stored Rows", counters->rescans_served, explain);
}

static void
explain_requests(const IoCounters *resolving, const IoCounters *scanning, ExplainState *explain)
{
	explain_count("Catalog Requests", resolving->catalog_requests + scanning->catalog_requests,
				  explain);
	explain_count("Storage Requests", resolving->storage_requests + scanning->storage_requests,
				  explain);
	explain_count("Bytes Read", resolving->bytes_read + scanning->bytes_read, explain);
}

void
table_scan_explain(ForeignScanState *node, ExplainState *explain)
{
	TableScan *scan = node->fdw_state;
	bool reads_table = scan->reading.view == VIEW_NONE && !scan->reading.awaits_selector;

	if (reads_table && scan->only_explains)
		reading_attempt(&scan->reading, scan->context, plan_without_reading, scan);
	if (table_scan_aggregates(scan))
		ExplainPropertyText("Aggregates", scan->reading.table->name, explain);
	explain_pushed_clauses(scan, explain);
	explain_version(&scan->reading, explain);
	if (reads_table)
		explain_pruning(&scan->counters, explain);
	if (explain->analyze)
		explain_requests(&scan->reading.version.state->io, &scan->counters.io, explain);
}
