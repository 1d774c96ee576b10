/*
 * top_rows.h
 *		For ORDER BY with a LIMIT: skipping the files and rows that cannot be among the first.
 *
 * The scan still returns its rows in no order, and more of them than the limit.  Rows that tie
 * with the last of the best are kept, since further sort keys may decide between them.
 */
#ifndef ICE_TOP_ROWS_H
#define ICE_TOP_ROWS_H

#include "nodes/primnodes.h"

#include "exec/batch_scan.h"

typedef struct TopRows TopRows;

/* Describes the first sort key for a plan; NIL unless it is a column in its type's own order. */
extern List *top_rows_describe(Expr *key, Oid sort_operator, bool nulls_first, int limit);

/*
 * Becomes the spec's advisor.  Every row of the scan must reach the sort.  NULL if the column's
 * field is not ordered as the column is.
 */
extern TopRows *top_rows_create(const List *description, ScanSpec *spec);

/* Takes note of the scan's current batch, and narrows it to the rows that may still matter. */
extern void top_rows_narrow(TopRows *top, BatchScan *scan, Selection *rows);

#endif
