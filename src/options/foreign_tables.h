/*
 * foreign_tables.h
 *		Finding foreign tables by their options, without parsing those or filling the caches.
 */
#ifndef ICE_FOREIGN_TABLES_H
#define ICE_FOREIGN_TABLES_H

#include "nodes/pg_list.h"

/*
 * The OIDs of the foreign tables, of any wrapper, that have the option `required` (may be NULL) and
 * none of `forbidden` (char *).  Looks at one schema's tables, or at all for InvalidOid.  None is
 * locked.
 */
extern List *foreign_tables_find(Oid schema, const char *required, const List *forbidden);

#endif
