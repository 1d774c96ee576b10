/*
 * filter.h
 *		The SQL condition that chooses the files to optimize.
 */
#ifndef ICE_UPKEEP_FILTER_H
#define ICE_UPKEEP_FILTER_H

#include "resolve/resolve.h"

/* A predicate that holds for every row that passes.  An error for what manifests cannot judge. */
extern const Predicate *filter_bind(const IceTable *table, const TableVersion *version,
									const char *text);

#endif
