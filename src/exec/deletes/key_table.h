/*
 * key_table.h
 *		The keys of equality deletes, each with the rank of the newest file that holds it.
 */
#ifndef ICE_KEY_TABLE_H
#define ICE_KEY_TABLE_H

#include "exec/deletes/delete_files.h"

/* One column of a batch's keys. */
typedef struct KeyColumn
{
	const Vector *vector;
	const bool *nulls; /* its own and its parents', or NULL */
} KeyColumn;

typedef struct KeyTable KeyTable;

/* It lives in the store.  NULL is a key like any other. */
extern KeyTable *key_table_create(const DeleteStore *store, int column_count);

/* Adds `count` rows.  Ranks start at 1, and a key keeps its greatest. */
extern void key_table_add(KeyTable *table, const KeyColumn *columns, int count, uint32 rank);

/* Removes from the selection the rows whose key has a rank above `threshold`. */
extern void key_table_remove_matches(KeyTable *table, const KeyColumn *columns, uint32 threshold,
									 Selection *rows);

#endif
