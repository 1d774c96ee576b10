/*
 * attempt.h
 *		Trying work on a cached state whose files may have been expired.
 */
#ifndef ICE_ATTEMPT_H
#define ICE_ATTEMPT_H

#include "resolve/resolve.h"

/*
 * Calls `work`, which must hand out no row and hold nothing but memory of `context`.  If that
 * fails for a missing file and the statement can move on to a newer state, resets the context and
 * returns false: the caller resolves again, and starts over.
 */
extern bool attempt_on_version(const IceTable *table, Snapshot statement,
							   const TableVersion *version, MemoryContext context,
							   void (*work)(void *arg), void *arg);

#endif
