/*
 * join_filter.h
 *		Dropping, inside a scan, the rows for which a hash join above it has no match.
 */
#ifndef ICE_JOIN_FILTER_H
#define ICE_JOIN_FILTER_H

#include "fdw/fdw.h"

/* A hash join that keeps none of a scan's rows unless a column equals one of its inner keys. */
typedef struct JoinKey
{
	HashJoinState *join;
	AttrNumber inner_attribute; /* of the hashed rows */
	AttrNumber attribute;		/* of the scanned table */
} JoinKey;

/* join_keys.c: from then on, each scan of a started plan has its join_keys and wanted_keys. */
extern void join_keys_install_hook(void);

/* join_filter.c: before a scan that is to be hashed, finds the other side's keys if that pays. */
extern void join_filters_prepare(TableScan *scan);

/*
 * At the start of a scan or rescan, filters for those keys and for each join whose hash table is
 * ready.  Narrows the spec's predicate to their ranges.
 */
extern List *join_filters_create(const TableScan *scan, ScanSpec *spec);

/* Whether the scan is expected to return so many more rows that a filter of these keys pays. */
extern bool join_filter_is_worthwhile(const TableScan *scan, double keys);

#endif
