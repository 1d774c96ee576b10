/*
 * prefetch_demand.h
 *		What connections tell the prefetch worker.  For this folder only.
 */
#ifndef ICE_PREFETCH_DEMAND_H
#define ICE_PREFETCH_DEMAND_H

#include "cache/cache.h"

typedef struct TableRead
{
	Oid database;
	Oid relid;
	Oid user; /* whose mapping was used */
	CacheTime at;
} TableRead;

/* The next read in this database that this process has not seen yet; false if there is none. */
extern bool prefetch_next_read(TableRead *read);

#endif
