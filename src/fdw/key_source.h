/*
 * key_source.h
 *		Learning beforehand which keys a table will be asked for, from the scan that supplies them.
 *
 * PostgreSQL hashes a semijoin's inner side whole, and runs a subquery without knowing its later
 * parameters.  If the keys come from another Iceberg scan, a quick pass over that one column
 * tells which rows of the inner table can matter.
 */
#ifndef ICE_KEY_SOURCE_H
#define ICE_KEY_SOURCE_H

#include "exec/key_filter.h"
#include "fdw/fdw.h"

/* A column of a scan, in which all values of some expression of the plan lie. */
typedef struct KeySource
{
	TableScan *scan;
	AttrNumber attribute;
	List *limits; /* of WantedKeys: the joins that the scan's rows pass on their way there */
} KeySource;

/* Only those rows of a scan matter whose column has one of the source's values. */
struct WantedKeys
{
	AttrNumber attribute;
	KeySource *source;
	Param *parameter; /* if the keys come one by one, in rescans; else NULL */
};

/* key_source.c */

/* The source of one of the node's own expressions, or NULL if it is no column of a scan. */
extern KeySource *key_source_find(PlanState *node, const Node *expression);
extern bool key_sources_equal(const KeySource *one, const KeySource *other);

/* The scan, if the node returns a table's rows, and all of them; else NULL. */
extern TableScan *row_scan_of(const PlanState *node);

/* Whether it is an equality of integers or of dates. */
extern bool clause_compares_keys(const Node *clause);

extern bool drops_unmatched_outer_rows(JoinType type);
extern bool drops_unmatched_inner_rows(JoinType type);

/* key_pass.c */

/* What it takes to find the keys, in the units of scan_work.h. */
extern double key_pass_work(const KeySource *source);

typedef struct FoundKeys
{
	const KeyFilter *filter; /* NULL if they cannot be used, or are too many */
	double share;			 /* of the source table's rows */
} FoundKeys;

/* Reads the source, at most once in an execution. */
extern FoundKeys key_pass_run(const KeySource *source);

#endif
