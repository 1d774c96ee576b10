/*
 * definition.h
 *		What only writers need of a table's metadata.
 *
 * It is kept as JSON text and parsed here, so that a flaw in it stops no reader.
 */
#ifndef ICE_DEFINITION_H
#define ICE_DEFINITION_H

#include "base/json.h"
#include "table/metadata.h"

#define MAIN_BRANCH "main"

typedef struct SortField
{
	int32 source_id;		 /* ICE_NO_FIELD_ID for a transform of several fields */
	TransformKind transform; /* may be TRANSFORM_UNKNOWN */
	int32 argument;
	bool descending;
	bool nulls_first;
} SortField;

typedef struct IceSortOrder
{
	int32 id; /* 0, with no fields, is unsorted */
	int field_count;
	const SortField *fields;
} IceSortOrder;

typedef struct TableDefinition
{
	int32 schema_id;
	const JsonNode *schema; /* the current one as it was written, with any "write-default" */
	const JsonNode *specs;
	int32 default_spec_id;
	IceSortOrder sort_order; /* the default one */
	int64 last_sequence_number;
	int64 next_row_id; /* -1 before version 3 */
} TableDefinition;

/* For a table of version 2 or later.  Lives in the current memory context. */
extern const TableDefinition *table_definition(const TableMetadata *metadata);

/* A partition spec's array of fields; NULL if the table has no such spec. */
extern const JsonNode *table_definition_spec_fields(const TableDefinition *definition,
													int32 spec_id);

/* A table property as a number or a boolean.  A value that is neither is an error. */
extern int64 table_property_int64(const TableMetadata *metadata, const char *key, int64 absent);
extern bool table_property_bool(const TableMetadata *metadata, const char *key, bool absent);

/* The error for a property whose value is not what is `expected`, such as "an integer". */
extern void table_property_refuse(const char *key, const char *value, const char *expected)
	__attribute__((noreturn));

#endif
