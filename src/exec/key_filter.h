/*
 * key_filter.h
 *		A set of integer keys, by which a scan drops rows before they become Datums.
 */
#ifndef ICE_KEY_FILTER_H
#define ICE_KEY_FILTER_H

#include "base/predicate.h"
#include "base/vector.h"

/* It may let other values pass too. */
typedef struct KeyFilter
{
	int column; /* among the scan's; for the caller */
	int64 least;
	int64 greatest;
	int shift; /* of a value's hash to give its bit, or 0 if each value has a bit of its own */
	uint64 *bits;
} KeyFilter;

/* There is at least one key. */
extern KeyFilter *key_filter_create(const int64 *keys, int64 count);

/* The keys' range, for a field of 32 or 64 bits. */
extern const Predicate *key_filter_range(const KeyFilter *filter, const IceField *field);

/* Removes the rows whose value is NULL or surely no key. */
extern void key_filter_apply(const KeyFilter *filter, const Vector *vector, Selection *rows);

#endif
