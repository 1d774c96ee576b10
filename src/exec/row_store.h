/*
 * row_store.h
 *		Rows that are written once and then looked up by a hash, within work_mem.
 */
#ifndef ICE_ROW_STORE_H
#define ICE_ROW_STORE_H

#include "access/tupdesc.h"
#include "nodes/bitmapset.h"

typedef struct RowStore RowStore;

/*
 * Keeps the given attributes of rows of `desc`, in a child of the current memory context.  Unless
 * `is_hashed`, every hash must be 0, and rows keep their order.
 */
extern RowStore *row_store_create(TupleDesc desc, const Bitmapset *attributes, bool is_hashed);

/* The arrays, here and below, are indexed by attribute number less one. */
extern void row_store_add(RowStore *store, uint32 hash, const Datum *values, const bool *nulls);

/* Called once, between the last row and the first look-up. */
extern void row_store_finish(RowStore *store);

/* Starts on the rows of a hash, and returns roughly how many have to be looked at. */
extern double row_store_seek(RowStore *store, uint32 hash);

/* The next of them, and rarely one of another hash.  The values last until the next call. */
extern bool row_store_next(RowStore *store, Datum *values, bool *nulls);

/* Frees the store and removes its temporary files. */
extern void row_store_end(RowStore *store);

#endif
