/*
 * store.h
 *		Queries on the tables in which links are stored.  For this folder only.
 *
 * They run within a step, as the tables' owner, and see all that has been committed.
 */
#ifndef ICE_LINK_STORE_H
#define ICE_LINK_STORE_H

#include "executor/spi.h"

/* Define it as a static variable, with its first two members. */
typedef struct StoreQuery
{
	/*
	 * A letter for each parameter: l int64, i int, b bool, o Oid, T TimestampTz, t string, a List
	 * of strings.  For the last four, zero is NULL.
	 */
	const char *types;
	const char *sql; /* "@" stands for the extension's schema and a dot */
	SPIPlanPtr plan;
	NameData planned_for; /* the schema, by the name that the plan's text has */
} StoreQuery;

/* In the memory context that was current. */
typedef struct StoreRows
{
	int count; /* returned, or else changed */
	SPITupleTable *tuples;
} StoreRows;

/* False if the extension has been dropped.  Else it stays so to the transaction's end. */
extern bool store_exists(void);

extern StoreRows store_run(StoreQuery *query, ...);

/* Rows and columns count from 0.  NULL gives zero. */
extern Datum store_value(StoreRows rows, int row, int column);
extern char *store_text(StoreRows rows, int row, int column);
extern List *store_texts(StoreRows rows, int row, int column);

/* An error's message and detail, as the tables keep them. */
extern const char *error_to_store(const ErrorData *error);

#endif
