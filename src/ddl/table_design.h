/*
 * table_design.h
 *		From a declared foreign table and its owner's wishes to an Iceberg table's definition.
 */
#ifndef ICE_TABLE_DESIGN_H
#define ICE_TABLE_DESIGN_H

#include "nodes/pg_list.h"

#include "table/new_table.h"

/* Fills in the schema for the table's format version.  Returns each field's attribute number. */
extern List *design_schema(NewTable *table, Oid relid);

/*
 * Each takes terms (char *) as in SQL's ORDER BY, such as `day(event_time)`, which name the foreign
 * table's columns.  `attributes` is what the above returned.
 */
extern void design_partitioning(NewTable *table, Oid relid, const List *attributes,
								const List *terms);
extern void design_sort_order(NewTable *table, Oid relid, const List *attributes,
							  const List *terms);

#endif
