/*
 * hive_table.h
 *		The metastore's Table struct, as Iceberg's clients use it.  Needs no server.
 */
#ifndef ICE_HIVE_TABLE_H
#define ICE_HIVE_TABLE_H

#include "catalog/commit.h"
#include "catalog/hive/hive_thrift.h"

typedef struct HiveTable
{
	const char *name;			   /* NULL if the struct has none */
	const char *other_kind;		   /* as in CatalogEntry */
	const char *metadata_location; /* never NULL for one of Iceberg's */
	const char *version;		   /* as in TablePointer */
} HiveTable;

extern HiveTable hive_table_read(WireValue table);

/* Each appends a Table's fields and stop: of a new one, or of `current` with another pointer. */
extern void hive_table_put_new(StringInfo out, const char *database, const char *name,
							   const char *owner, const PointerSwap *swap);
extern void hive_table_put_changed(StringInfo out, WireValue current, const PointerSwap *swap);

#endif
