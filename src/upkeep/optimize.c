/*
 * optimize.c
 *		Rewriting small files and files with deletes, in one commit for each batch of them.
 *
 * All batches read the one version that was planned on.  The last also drops the delete files that
 * nothing needs any more, and merges manifests.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "evidence/progress.h"
#include "exec/batch_scan.h"
#include "exec/write/file_settings.h"
#include "exec/write/table_writer.h"
#include "options/settings.h"
#include "resolve/for_commit.h"
#include "upkeep/compaction.h"
#include "upkeep/filter.h"
#include "upkeep/upkeep.h"

typedef struct Optimizer
{
	const IceTable *table;
	TableVersion version;
	const Compaction *compaction;
	ScanCounters counters;
	TimestampTz reported_at;

	/* Of the batch: */
	int batch;
	TableWrite *write;
} Optimizer;

/* Every field as it is stored, whatever the foreign table declares. */
static ScanColumns *
columns_of(const IceField *schema)
{
	ScanColumns *columns = palloc(sizeof(ScanColumns));

	*columns = (ScanColumns){schema->child_count, palloc(sizeof(ScanColumn) * schema->child_count)};
	for (int i = 0; i < schema->child_count; i++)
	{
		const IceField *field = &schema->children[i];
		ScanColumn *column = &columns->columns[i];

		*column = (ScanColumn){.name = string_for_message(field->name), .field = field};
		if (field->id == ICE_FIELD_ROW_ID)
			column->metadata = METADATA_COLUMN_ROW_ID;
		if (field->id == ICE_FIELD_LAST_UPDATED_SEQUENCE_NUMBER)
			column->metadata = METADATA_COLUMN_LAST_UPDATED_SEQUENCE_NUMBER;
	}
	return columns;
}

static bool
is_outside_batch(void *arg, const FileSummary *summary)
{
	const Optimizer *optimizer = arg;

	return !compaction_batch_has(optimizer->compaction, optimizer->batch, summary->path);
}

static void
copy_rows(Optimizer *optimizer)
{
	const IceField *schema = table_writer_schema(optimizer->write, true);
	ScanAdvisor advisor = {.settle = is_outside_batch, .arg = optimizer};
	BatchScan *scan = batch_scan_begin(&(ScanSpec){.table = optimizer->table,
												   .version = optimizer->version,
												   .columns = columns_of(schema),
												   .predicate = predicate_constant(true),
												   .counters = &optimizer->counters,
												   .advisor = &advisor});
	TableWriter *writer = table_writer_begin(optimizer->write, schema);
	const Vector **vectors = palloc(sizeof(Vector *) * schema->child_count);
	const Selection *rows;

	while ((rows = batch_scan_next(scan)) != NULL)
	{
		for (int i = 0; i < schema->child_count; i++)
			vectors[i] = batch_scan_column(scan, i);
		table_writer_add(writer, vectors, rows);
		if (progress_is_due(&optimizer->reported_at))
			ereport(NOTICE, errmsg("read " INT64_FORMAT " of " INT64_FORMAT " data files",
								   optimizer->counters.files_read,
								   compaction_size(optimizer->compaction).files));
		CHECK_FOR_INTERRUPTS();
	}
	table_writer_finish(writer);
}

static void
remove_if_in_batch(void *arg, const ContentFile *file, const IcePartitionSpec *spec)
{
	const Optimizer *optimizer = arg;

	if (compaction_batch_has(optimizer->compaction, optimizer->batch, file->path))
		table_write_remove_file(optimizer->write, file);
}

static void
remove_if_unused(void *arg, const ContentFile *file, const IcePartitionSpec *spec)
{
	const Optimizer *optimizer = arg;

	if (compaction_leaves_unused(optimizer->compaction, file, spec))
		table_write_remove_file(optimizer->write, file);
}

static int64
summary_count(const IceSnapshot *snapshot, const char *name)
{
	return Max(snapshot_summary_count(snapshot, name), 0);
}

/* The snapshot is as the catalog has it, unless it has been expired at once. */
static void
report_commit(const Optimizer *optimizer, int64 snapshot_id)
{
	const IceSnapshot *snapshot =
		table_metadata_snapshot(resolve_latest(optimizer->table)->metadata, snapshot_id);

	ereport(NOTICE,
			errmsg("optimized foreign table \"%s\" in snapshot " INT64_FORMAT,
				   optimizer->table->name, snapshot_id),
			snapshot == NULL
				? 0
				: errdetail("Data files replaced: " INT64_FORMAT ", written: " INT64_FORMAT
							". Delete files removed: " INT64_FORMAT
							". Manifests replaced: " INT64_FORMAT ", written: " INT64_FORMAT ".",
							summary_count(snapshot, "deleted-data-files"),
							summary_count(snapshot, "added-data-files"),
							summary_count(snapshot, "removed-delete-files"),
							summary_count(snapshot, "manifests-replaced"),
							summary_count(snapshot, "manifests-created")));
}

/* Returns the id of its snapshot. */
static int64
run_batch(Optimizer *optimizer, bool is_last)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg_optimize", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	const Predicate *all = predicate_constant(true);
	int64 snapshot_id;

	if (compaction_size(optimizer->compaction).files > 0)
	{
		copy_rows(optimizer);
		file_plan_visit(&optimizer->version, all, false, remove_if_in_batch, optimizer);
	}
	if (is_last)
		file_plan_visit(&optimizer->version, all, true, remove_if_unused, optimizer);
	MemoryContextReset(context);
	snapshot_id = table_write_commit(optimizer->write, is_last);
	if (snapshot_id != ICE_NO_SNAPSHOT)
		report_commit(optimizer, snapshot_id);
	else
		ereport(NOTICE,
				errmsg("foreign table \"%s\" has nothing to optimize", optimizer->table->name));
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return snapshot_id;
}

static void
optimize(const IceTable *table, const char *filter)
{
	Optimizer optimizer = {.table = table,
						   .write = table_write_begin(table, GetActiveSnapshot(), WRITE_REPLACE)};
	const TableVersion *version = &optimizer.version;
	CompactionGoal goal = {.batch_size = (int64) ice_settings.optimize_batch_size * 1024};
	CompactionSize size;

	optimizer.version = optimizer.write->version;
	resolve_retain(version->state);
	goal.filter = filter != NULL ? filter_bind(table, version, filter) : predicate_constant(true);
	goal.target_size = file_settings_target_size(version->state->metadata);
	optimizer.compaction = compaction_plan(version, goal);
	size = compaction_size(optimizer.compaction);
	if (size.files > 0)
		ereport(NOTICE,
				errmsg("data files to rewrite: " INT64_FORMAT ", with " INT64_FORMAT " bytes",
					   size.files, size.bytes));
	for (; optimizer.batch < size.batches - 1; optimizer.batch++)
	{
		int64 committed = run_batch(&optimizer, false);

		optimizer.write = table_write_begin(table, GetActiveSnapshot(), WRITE_REPLACE);

		/* Its conflicts are judged from its own version on. */
		if (optimizer.write->version.snapshot != version->snapshot)
			elog(ERROR, "the state of a table changed within a statement");

		/* A rollback brings back the files of earlier batches, which need their deletes. */
		table_write_follow(optimizer.write, committed);
	}
	run_batch(&optimizer, true);
	resolve_release(version->state);
}

/* The CALLs of one procedure share a snapshot, and with it would share a state of the table. */
void
upkeep_optimize(const IceTable *table, const char *filter)
{
	PushCopiedSnapshot(GetTransactionSnapshot());
	optimize(table, filter);
	PopActiveSnapshot();
}
