/*
 * batch_scan.h
 *		The live rows of a table version that pass a predicate, in batches.
 */
#ifndef ICE_BATCH_SCAN_H
#define ICE_BATCH_SCAN_H

#include "port/atomics.h"

#include "exec/batch_filter.h"
#include "exec/file_plan.h"
#include "exec/file_summary.h"
#include "exec/scan_columns.h"

/* What EXPLAIN shows.  Scans add to it. */
typedef struct ScanCounters
{
	PruneCounters data;
	PruneCounters deletes;
	int64 files_read;
	int64 files_settled; /* by an advisor */
	int64 delete_files_read;
	int64 row_groups;
	int64 row_groups_pruned;
	int64 rows_in_skipped_pages;
	int64 rows_deleted;
	int64 rows_filtered;
	int64 rows_unmatched; /* by a join's keys */
	int64 rows_returned;  /* counted by whoever hands them to PostgreSQL */
	int64 rows_examined;  /* of data and delete files */
	int64 rescans_served; /* from stored rows */
	IoCounters io;
} ScanCounters;

/* Asked in turn, with about how many rows each row group has, whether that is to be read. */
typedef struct GroupChooser
{
	bool (*choose)(void *arg, double rows);
	void *arg;
} GroupChooser;

/* All that it points to must outlive the scan. */
typedef struct ScanSpec
{
	const IceTable *table;
	TableVersion version;
	const ScanColumns *columns; /* has the predicate's fields too */
	const Predicate *predicate;
	ScanCounters *counters;
	pg_atomic_uint64 *shared_cursor; /* starting at 0, if processes share the scan; or NULL */
	const ScanAdvisor *advisor;		 /* or NULL; without goals in a shared scan */
	const GroupChooser *chooser;	 /* or NULL; not with an advisor, or in a shared scan */
} ScanSpec;

typedef struct BatchScan BatchScan;

/* Reads nothing yet.  The scan ends when the current memory context is reset. */
extern BatchScan *batch_scan_begin(const ScanSpec *spec);

/* The rows of the next batch that has any, or NULL at the end.  The caller may narrow them. */
extern Selection *batch_scan_next(BatchScan *scan);

/* Those rows' values of spec->columns->columns[index], valid until the next batch. */
extern const Vector *batch_scan_column(BatchScan *scan, int index);

/* The current batch's data file, and the position there of its first row. */
extern const char *batch_scan_file(const BatchScan *scan, int64 *first);

/* A further filter on the scan's columns, for narrowing a copy of the current batch's rows. */
extern BatchFilter *batch_scan_compile_filter(const BatchScan *scan, const Predicate *predicate);
extern void batch_scan_apply_filter(BatchScan *scan, BatchFilter *filter, Selection *rows);

/* Names the table in errors, until error_scope_pop(). */
extern void batch_scan_push_table(const BatchScan *scan, ErrorScope *scope);

/* For an error context callback: names a column (may be NULL) with its file. */
extern void batch_scan_report_place(const BatchScan *scan, const ScanColumn *column);

#endif
