/*
 * rescan.h
 *		Serving the rescans of a table from rows that were read once.
 */
#ifndef ICE_RESCAN_H
#define ICE_RESCAN_H

#include "fdw/fdw.h"

/* rescan.c.  Called at each rescan, before the scan forgets its position. */
extern void rescan_note(TableScan *scan);

/*
 * Called before the first row of a scan or rescan, once its version is settled.  If stored rows
 * serve it, sets scan->stored_rows and scan->rechecks and returns true.
 */
extern bool rescan_serve(TableScan *scan);

extern void rescan_end(TableScan *scan);

/* rescan_keys.c: the clauses `column = parameter`, by whose hash stored rows are found. */
typedef struct RescanKeys RescanKeys;

/* Whether the expression uses one of these parameters of the executor. */
extern bool uses_parameters(Node *expression, const Bitmapset *parameters);

/* Those among the clauses that compare with a changing parameter; NULL if there are none. */
extern RescanKeys *rescan_keys_find(List *clauses, const Bitmapset *changing);
extern bool rescan_keys_include(const RescanKeys *keys, const Expr *clause);

/*
 * The hash of the context's scan tuple, and that of the parameters' present values.  False for a
 * NULL, which equals nothing.  Without keys the hash is 0.
 */
extern bool rescan_keys_hash_row(RescanKeys *keys, ExprContext *context, uint32 *hash);
extern bool rescan_keys_hash_parameters(RescanKeys *keys, ExprContext *context, uint32 *hash);

#endif
