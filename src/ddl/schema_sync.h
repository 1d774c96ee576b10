/*
 * schema_sync.h
 *		Bringing a foreign table's columns in line with its Iceberg table's schema.
 */
#ifndef ICE_SCHEMA_SYNC_H
#define ICE_SCHEMA_SYNC_H

#include "ddl/schema_drift.h"

/* Alters only what differs, so a table that is in line is not locked against its readers. */
extern void schema_sync_apply(Oid relid, const SchemaDrift *drift);

/* Gives a new table and its columns the comments that they have in Iceberg. */
extern void schema_sync_comment(Oid relid, const SchemaDrift *drift);

#endif
