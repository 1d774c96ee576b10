/*
 * prefetch_demand.h
 *		What connections tell the prefetch worker.  For this folder only.
 */
#ifndef ICE_PREFETCH_DEMAND_H
#define ICE_PREFETCH_DEMAND_H

#include "workers/table_ring.h"

/* The next read in this database that this process has not seen yet; false if there is none. */
extern bool prefetch_next_read(TableRead *read);

/* Changes whenever a transaction has committed that gave a table an interval of its own. */
extern uint32 prefetch_announcements(void);

#endif
