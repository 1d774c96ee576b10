/*
 * metadata_views.h
 *		The columns and rows of the `$` views, for their foreign tables and their functions.
 */
#ifndef ICE_METADATA_VIEWS_H
#define ICE_METADATA_VIEWS_H

#include "executor/tuptable.h"
#include "nodes/bitmapset.h"

#include "resolve/resolve.h"

typedef struct ViewScan ViewScan;

/* The state or, for a view that follows time travel, the snapshot that the view shows. */
extern TableVersion view_resolve(MetadataView view, const IceTable *table, Snapshot statement);

/*
 * Starts a scan in the current memory context, with which it ends.  The columns of `desc` are
 * matched with the view's by name.  Only the attribute numbers in `needed` are computed.
 */
extern ViewScan *view_scan_begin(MetadataView view, const TableVersion *version, TupleDesc desc,
								 const Bitmapset *needed);

/* Fills in a row, allocating its values in the current memory context.  False at the end. */
extern bool view_scan_next(ViewScan *scan, Datum *values, bool *nulls);

/* A cheap estimate for the planner. */
extern double view_estimate_rows(MetadataView view, const TableVersion *version);

#endif
