/*
 * for_commit.h
 *		What a commit needs of states, and what it tells the cache.
 */
#ifndef ICE_FOR_COMMIT_H
#define ICE_FOR_COMMIT_H

#include "catalog/catalog.h"
#include "resolve/resolve.h"

/* An error if a setting chooses a snapshot of the table. */
extern void resolve_refuse_time_travel(const IceTable *table);

/* Keeps a state beyond its statement, until it is released or the transaction ends. */
extern void resolve_retain(const TableState *state);
extern void resolve_release(const TableState *state);

/*
 * As resolve_latest(), also after the foreign table was dropped.  `table` must outlast the result.
 */
extern const TableState *resolve_for_commit(const IceTable *table);

/* The pointer that led to a state, palloc'd. */
extern const TablePointer *resolve_pointer(const TableState *state);

/* Access to the files of a state's table that caches nothing and can outlast the state. */
extern Storage *resolve_make_storage(const IceTable *table, const TableState *state);

/*
 * Makes every later statement ask the catalog about a state's table.  `reply`, or NULL, are the
 * times of a reply that may still be offered.  Raises no error.
 */
extern void resolve_outdate(const TableState *state, ReplyTimes *reply);

/*
 * Says that the transaction has changed the row that is a table's pointer.  Nothing that it reads
 * of the table from now on is shared with others.
 */
extern void resolve_note_uncommitted(const IceTable *table);

/* Offers the cache a newer pointer of that table, which comes with its metadata. */
extern void resolve_offer(const TableState *state, const TablePointer *pointer, ReplyTimes times);

#endif
