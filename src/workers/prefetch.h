/*
 * prefetch.h
 *		The worker that loads tables with a refresh_interval before a query needs them.
 */
#ifndef ICE_PREFETCH_H
#define ICE_PREFETCH_H

#include "workers/launcher.h"

extern const WorkerKind prefetch_worker;

/* Called once, when the library is loaded. */
extern void prefetch_install(void);

/* Has this database's worker look at the tables' options, once the transaction has committed. */
extern void prefetch_wake_at_commit(void);

#endif
