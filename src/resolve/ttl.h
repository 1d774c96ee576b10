/*
 * ttl.h
 *		How old a table's pointer may be.
 */
#ifndef ICE_TTL_H
#define ICE_TTL_H

#include "resolve/ice_table.h"

typedef struct Ttl
{
	int64 ms;
	const char *source; /* as in PointerEvidence */
} Ttl;

/* The TTL that applies to the current caller. */
extern Ttl ttl_for_table(const IceTable *table);

/* The one that applies when the caller has no say. */
extern Ttl ttl_of_options(const ServerOptions *server, const TableOptions *table);

#endif
