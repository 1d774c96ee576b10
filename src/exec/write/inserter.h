/*
 * inserter.h
 *		The rows that one statement adds to a table.
 */
#ifndef ICE_INSERTER_H
#define ICE_INSERTER_H

#include "access/tupdesc.h"
#include "nodes/bitmapset.h"

#include "commit/write.h"

typedef struct Inserter Inserter;

/*
 * It lives in the current memory context.  Where a column among `omitted`, by attribute number, is
 * NULL, it gets its field's write-default.
 */
extern Inserter *inserter_begin(const IceTable *table, TableWrite *write, TupleDesc desc,
								const Bitmapset *omitted);

extern bool inserter_has_defaults(const Inserter *inserter);

/* Fills those defaults in.  They, and some garbage, lie in the current memory context. */
extern void inserter_fill_defaults(Inserter *inserter, Datum *values, bool *nulls);

extern void inserter_add(Inserter *inserter, const Datum *values, const bool *nulls);

/* Finishes the write too. */
extern void inserter_finish(Inserter *inserter);

#endif
