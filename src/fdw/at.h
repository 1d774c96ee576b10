/*
 * at.h
 *		iceberg_at(): a table at one snapshot.
 *
 * The planner turns a call in FROM into a scan of the foreign table, which then carries the call's
 * selector arguments.  Other calls run the function itself.
 */
#ifndef ICE_AT_H
#define ICE_AT_H

#include "nodes/execnodes.h"
#include "nodes/pathnodes.h"

#include "fdw/reading.h"

/* The arguments after the first. */
enum
{
	AT_SNAPSHOT_ID,
	AT_REF,
	AT_AS_OF,
	AT_ARGUMENT_COUNT
};

/* at_function.c: an error unless exactly one is given.  `ref` is a new copy. */
extern SnapshotSelector at_selector_make(const NullableDatum *arguments);

/* at_planner.c: the selector arguments of a relation that stands for a call; else NIL. */
extern List *at_arguments(PlannerInfo *root, const RelOptInfo *rel);

/*
 * For such a relation, has the executor check the privileges on the columns that are used, and
 * sets the selector of `reading`, or notes that it is not known yet.
 */
extern void at_prepare_relation(PlannerInfo *root, RelOptInfo *rel, Reading *reading);

/* at_scan.c: the arguments during a scan. */
typedef struct AtScan AtScan;

/* `is_constant`: the arguments can be computed now, and once. */
extern AtScan *at_scan_begin(List *arguments, bool is_constant, PlanState *node, Reading *reading);

/* At the start of each scan or rescan.  True if the reading must be resolved again. */
extern bool at_scan_choose(AtScan *scan, Reading *reading);

#endif
