/*
 * group_keys.h
 *		Which columns tell the groups of a GROUP BY apart.
 *
 * PostgreSQL merges the groups that the scan makes, so these need only be at least as fine as
 * its own: rows are grouped by their stored bits, whatever the collation, and a timestamp under
 * date_trunc() by its local day, hour, minute or second.  Any row of a group then stands for all.
 */
#ifndef ICE_AGGREGATE_GROUP_KEYS_H
#define ICE_AGGREGATE_GROUP_KEYS_H

#include "nodes/primnodes.h"

/*
 * Appends an expression's keys to an IntList of pairs: the attribute number, and the unit in
 * seconds or 0 for the whole value.  False if the keys might be far finer than the expression.
 */
extern bool group_keys_add(List **keys, Expr *expression);

#endif
