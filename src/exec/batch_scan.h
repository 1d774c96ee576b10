/*
 * batch_scan.h
 *		The live rows of a table version that pass a predicate, in batches.
 */
#ifndef ICE_BATCH_SCAN_H
#define ICE_BATCH_SCAN_H

#include "exec/file_plan.h"
#include "exec/scan_columns.h"

/* What EXPLAIN shows.  Scans add to it. */
typedef struct ScanCounters
{
	PruneCounters data;
	PruneCounters deletes;
	int64 files_read;
	int64 delete_files_read;
	int64 row_groups;
	int64 row_groups_pruned;
	int64 rows_deleted;
	int64 rows_filtered;
	IoCounters io;
} ScanCounters;

/* All that it points to must outlive the scan. */
typedef struct ScanSpec
{
	const IceTable *table;
	TableVersion version;
	const ScanColumns *columns; /* has the predicate's fields too */
	const Predicate *predicate;
	ScanCounters *counters;
} ScanSpec;

typedef struct BatchScan BatchScan;

/* Reads nothing yet.  The scan ends when the current memory context is reset. */
extern BatchScan *batch_scan_begin(const ScanSpec *spec);

/* The rows of the next batch that has any, or NULL at the end. */
extern const Selection *batch_scan_next(BatchScan *scan);

/* Those rows' values of spec->columns->columns[index], valid until the next batch. */
extern const Vector *batch_scan_column(BatchScan *scan, int index);

/* The data file being read, or NULL. */
extern const char *batch_scan_path(const BatchScan *scan);

#endif
