/*
 * key_filter.h
 *		A set of integer keys, by which a scan drops rows before they become Datums.
 */
#ifndef ICE_KEY_FILTER_H
#define ICE_KEY_FILTER_H

#include "exec/batch_scan.h"

/* It may let other values pass too. */
typedef struct KeyFilter KeyFilter;

/* Keys as files hold them, in any order and with repeats.  Begins zeroed. */
typedef struct KeyList
{
	int64 *keys;
	int64 count;
	int64 capacity;
} KeyList;

extern void key_list_add(KeyList *list, int64 key);

/* Frees the list. */
extern KeyFilter *key_filter_create(KeyList *list);

extern bool key_filter_passes(const KeyFilter *filter, int64 value);

/* The column, if its Datums are the field's values or, for a date, differ by the epoch; or NULL. */
extern const ScanColumn *key_column_find(const ScanColumns *columns, AttrNumber attribute);

/* The key that a Datum of type smallint, integer, bigint or date stands for. */
extern int64 key_of_datum(Datum datum, Oid type);

/*
 * Adds a filter on a column to the list of a scan that has not begun, and narrows its predicate to
 * the keys' range.  Does nothing for a NULL filter, or a column that cannot be filtered.
 */
extern List *key_filters_add(List *filters, const KeyFilter *filter, AttrNumber attribute,
							 ScanSpec *spec);

/* Removes the batch's rows in which one of those columns is NULL or surely no key. */
extern void key_filters_apply(const List *filters, BatchScan *batches, Selection *rows);

#endif
