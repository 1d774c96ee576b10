/*
 * new_table.h
 *		A table that is to be created: as a REST catalog takes it, and as its first metadata file.
 */
#ifndef ICE_NEW_TABLE_H
#define ICE_NEW_TABLE_H

#include "table/definition.h"

typedef struct NewProperty
{
	const char *key;
	const char *value;
} NewProperty;

/* Field ids are those that a catalog would assign: the top-level fields' first, from 1. */
typedef struct NewTable
{
	int format_version;
	IceField schema; /* of primitives, variants and lists */
	int32 last_field_id;
	IcePartitionSpec spec;
	IceSortOrder sort_order;
	int property_count;
	const NewProperty *properties;
	const char *location; /* NULL leaves it to the catalog */
} NewTable;

extern const char *new_table_property(const NewTable *table, const char *key);

extern char *new_table_request(const NewTable *table, const char *name);
extern char *new_table_metadata(const NewTable *table, const char *location, const char *uuid,
								int64 now_ms);

#endif
