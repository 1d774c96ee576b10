/*
 * row_scan.h
 *		The rows of a batch scan, one at a time, as Datums.
 */
#ifndef ICE_ROW_SCAN_H
#define ICE_ROW_SCAN_H

#include "exec/top_rows.h"

typedef struct RowScan RowScan;

/*
 * Reads nothing yet, and ends when the current memory context is reset.  Of the spec's columns,
 * only the attribute numbers in `output` become Datums.
 */
extern RowScan *row_scan_begin(const ScanSpec *spec, const Bitmapset *output);

/* Before the first row: leaves out the rows that `top`, the spec's advisor, rules out. */
extern void row_scan_keep_top(RowScan *scan, TopRows *top);

/* Before the first row: leaves out the rows that a list of key_filters_add() rules out. */
extern void row_scan_keep_keys(RowScan *scan, const List *filters);

/*
 * Stores the next row's output columns at their attribute number less one, and leaves the rest
 * of the arrays alone.  The values last until the next call, or until the current memory context
 * is reset.  False at the end.
 */
extern bool row_scan_next(RowScan *scan, Datum *values, bool *nulls);

/* The data file of that row, and its position there. */
extern const char *row_scan_file(const RowScan *scan, int64 *position);

#endif
