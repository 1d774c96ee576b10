/*
 * analyze.c
 *		ANALYZE.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "optimizer/plancat.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "exec/sample.h"
#include "fdw/planner.h"

#define HEAP_BYTES_PER_ROW (MAXALIGN(SizeofHeapTupleHeader) + sizeof(ItemIdData))

typedef struct Analysis
{
	Relation relation;
	Reading reading;
	MemoryContext scratch;
	double listed_rows;
	Sample sample;
} Analysis;

/* The statistics serve every session, so this one's time travel must not shape them. */
static int
suspend_time_travel(void)
{
	int level = NewGUCNestLevel();

	set_config_option("iceberg_fdw.snapshot", "", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true,
					  0, false);
	set_config_option("iceberg_fdw.as_of", "", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
					  false);
	return level;
}

/* As in postgres_fdw, the table is read with its owner's user mapping. */
static void
analysis_run(Analysis *analysis, void (*work)(void *arg))
{
	int level = suspend_time_travel();

	reading_open(&analysis->reading, RelationGetRelid(analysis->relation),
				 analysis->relation->rd_rel->relowner, GetActiveSnapshot());
	reading_resolve(&analysis->reading);
	analysis->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw analyze", ALLOCSET_DEFAULT_SIZES);
	reading_attempt(&analysis->reading, analysis->scratch, work, analysis);
	MemoryContextDelete(analysis->scratch);
	AtEOXact_GUC(true, level);
}

static void
count_rows(void *arg)
{
	Analysis *analysis = arg;
	MemoryContext caller = MemoryContextSwitchTo(analysis->scratch);
	ErrorScope scope;

	error_scope_push(&scope, "foreign table", analysis->reading.table->name);
	analysis->listed_rows =
		estimate_scan(&analysis->reading.version, predicate_constant(true), NULL).table_rows;
	error_scope_pop(&scope);
	MemoryContextSwitchTo(caller);
}

static void
take_sample(void *arg)
{
	Analysis *analysis = arg;
	MemoryContext caller = MemoryContextSwitchTo(analysis->scratch);
	TupleDesc desc = analysis->sample.desc;
	ScanCounters *counters = palloc0(sizeof(ScanCounters));
	ScanSpec spec = {analysis->reading.table, analysis->reading.version, NULL,
					 predicate_constant(true), counters};

	spec.columns =
		scan_columns_bind(spec.table, &spec.version, desc, bms_add_range(NULL, 1, desc->natts));
	sample_take(&analysis->sample, &spec);
	MemoryContextSwitchTo(caller);
}

static int
sample_table(Relation relation, int level, HeapTuple *rows, int wanted, double *total_rows,
			 double *dead_rows)
{
	Analysis analysis = {
		.relation = relation,
		.sample = {RelationGetDescr(relation), CurrentMemoryContext, wanted, rows},
	};

	analysis_run(&analysis, take_sample);
	*total_rows = analysis.sample.table_rows;
	*dead_rows = 0;
	ereport(level,
			errmsg("\"%s\": read %.0f live rows; %d rows in sample, %.0f estimated total rows",
				   RelationGetRelationName(relation), analysis.sample.rows_seen,
				   analysis.sample.count, *total_rows));
	return analysis.sample.count;
}

static int
sample_nothing(Relation relation, int level, HeapTuple *rows, int wanted, double *total_rows,
			   double *dead_rows)
{
	*total_rows = *dead_rows = 0;
	return 0;
}

bool
analyze_table(Relation relation, AcquireSampleRowsFunc *sample, BlockNumber *pages)
{
	Analysis analysis = {relation};
	double bytes;

	/* A `$` view needs no statistics, and to decline would raise a warning. */
	if (table_options_get(RelationGetRelid(relation))->metadata_view != VIEW_NONE)
	{
		*sample = sample_nothing;
		*pages = 0;
		return true;
	}

	/* A parent's sample is shared out by pages, so these are what a heap of the rows would have. */
	analysis_run(&analysis, count_rows);
	bytes =
		analysis.listed_rows *
		(double) (get_relation_data_width(RelationGetRelid(relation), NULL) + HEAP_BYTES_PER_ROW);
	*pages = (BlockNumber) Min(bytes / BLCKSZ + 1, PG_INT32_MAX);
	*sample = sample_table;
	return true;
}
