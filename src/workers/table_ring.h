/*
 * table_ring.h
 *		Small rings in shared memory, through which connections tell a worker of tables they read.
 *
 * All databases share a ring.  A read that is overwritten before the worker has seen it is made up
 * for by the table's next one.
 */
#ifndef ICE_TABLE_RING_H
#define ICE_TABLE_RING_H

#include "cache/cache.h"
#include "resolve/ice_table.h"

#define TOLD_SLOTS 256

typedef struct TableRead
{
	Oid database;
	Oid relid;
	Oid user; /* whose mapping was used */
	CacheTime at;
} TableRead;

/* This process's end of a ring.  Define it as a static variable, with only its name. */
typedef struct TableRing
{
	const char *name;
	struct SharedRing *shared;
	TableRead told[TOLD_SLOTS];
} TableRing;

/* False if it was left out: a process tells of the same table and user once a second at most. */
extern bool table_ring_add(TableRing *ring, const IceTable *table);

/* The next read in this database after *position, which starts at 0; false if there is none. */
extern bool table_ring_next(TableRing *ring, uint64 *position, TableRead *read);

#endif
