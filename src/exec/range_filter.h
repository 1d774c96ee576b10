/*
 * range_filter.h
 *		The loops that compare numbers.  None of the selected rows is NULL.
 *
 * They write every row and advance only past those that pass, so that they do not branch on the
 * data.
 */
#ifndef ICE_RANGE_FILTER_H
#define ICE_RANGE_FILTER_H

#include "base/predicate.h"
#include "base/vector.h"

/* Inclusive; empty if `low` is the greater.  Floats are held as integers of the same order. */
typedef struct ValueRange
{
	int64 low;
	int64 high;
} ValueRange;

/* False unless the leaf holds for just one range of integers of up to 64 bits, or of floats. */
extern bool value_range_of_leaf(const Predicate *leaf, ValueRange *range);

extern void keep_in_range(ValueRange range, const Vector *vector, Selection *rows);

/* For two integral vectors of one type; `orders` is as in a PRED_FIELDS leaf. */
extern void keep_by_order(const Vector *left, const Vector *right, int orders, Selection *rows);

#endif
