/*
 * grouping.h
 *		Numbering the groups of a batch's rows.
 */
#ifndef ICE_AGGREGATE_GROUPING_H
#define ICE_AGGREGATE_GROUPING_H

#include "exec/aggregate/input.h"

typedef struct Grouping Grouping;

/* `keys` is as group_keys.h makes it.  All its memory is in the current context. */
extern Grouping *grouping_create(const AggregateInput *input, const List *keys);

/*
 * Stores the group of each of the rows, in their order.  Groups count from 0 as they first
 * appear.  Returns how many there are now.
 */
extern uint32 grouping_assign(Grouping *grouping, const Selection *rows, uint32 *groups);

#endif
