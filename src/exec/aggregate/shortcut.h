/*
 * shortcut.h
 *		count(*), min and max without reading the files whose manifest entries decide them.
 */
#ifndef ICE_AGGREGATE_SHORTCUT_H
#define ICE_AGGREGATE_SHORTCUT_H

#include "exec/aggregate/accumulator.h"

/* Whether the aggregate may gain from manifests, without a GROUP BY. */
extern bool shortcut_may_serve(const Aggref *aggregate);

/*
 * An advisor that adds to the first state of these accumulators, which must have one by then;
 * or NULL if one of them needs every row.
 */
extern const ScanAdvisor *shortcut_create(const List *accumulators, AggregateInput *input);

#endif
