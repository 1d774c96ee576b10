/*
 * reads.h
 *		How queries tell the sync of linked tables whose columns have changed.
 */
#ifndef ICE_LINK_READS_H
#define ICE_LINK_READS_H

#include "datatype/timestamp.h"

/* Called once, when the library is loaded, after any other user of resolve_read_hook. */
extern void link_reads_install(void);

/* The next such table in this database after *position, which starts at 0; false if none. */
extern bool link_next_changed(uint64 *position, Oid *relid, TimestampTz *read_at);

#endif
