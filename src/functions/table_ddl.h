/*
 * table_ddl.h
 *		What the functions that alter a foreign table share.
 */
#ifndef ICE_TABLE_DDL_H
#define ICE_TABLE_DDL_H

#include "resolve/ice_table.h"

/* Requires ownership, and takes a lock that keeps other DDL out. */
extern IceTable *table_open_to_alter(Oid relid);

#endif
