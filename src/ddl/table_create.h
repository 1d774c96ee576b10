/*
 * table_create.h
 *		Creating the foreign table for an Iceberg table, as an import and a link do.
 */
#ifndef ICE_TABLE_CREATE_H
#define ICE_TABLE_CREATE_H

#include "resolve/ice_table.h"
#include "table/metadata.h"

typedef struct NewTable
{
	Oid schema;
	const char *name;
	MetadataViewSet views; /* only noted in its options: view_tables_create() makes them */
	bool is_linked;
} NewTable;

/* `table` is from ice_table_for_name().  The columns are inferred from the metadata. */
extern Oid table_create(const IceTable *table, const TableMetadata *metadata, NewTable target);

#endif
