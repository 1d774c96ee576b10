/*
 * schema_drift.h
 *		How a foreign table's columns differ from its Iceberg table's schema.
 */
#ifndef ICE_SCHEMA_DRIFT_H
#define ICE_SCHEMA_DRIFT_H

#include "ddl/column_plan.h"
#include "resolve/resolve.h"

/* A column as it is, as it should be, or both.  Strings are in the database's encoding. */
typedef struct ColumnDrift
{
	int attnum; /* 0 for a field that has no column */
	const char *name;
	SqlType type;
	bool has_field_id;
	const char *renamed_from; /* its field's former name, if that was renamed; else NULL */

	ColumnPlan *plan; /* NULL if its field is gone */
} ColumnDrift;

/* Holds no pointer into the metadata. */
typedef struct SchemaDrift
{
	List *columns;			/* of ColumnDrift; all but the metadata columns */
	const char *table_uuid; /* NULL if the Iceberg table has none */
	const char *comment;	/* the Iceberg table's, or NULL */
	bool recreated;
} SchemaDrift;

/* One difference, in words. */
typedef struct SchemaChange
{
	const char *column; /* NULL for the table as a whole */
	const char *change; /* "added", "dropped", "renamed", "retyped" or "recreated" */
	const char *detail;
} SchemaChange;

/* `table` may be one that is about to be imported, which has no columns. */
extern SchemaDrift *schema_drift_find(const IceTable *table, const TableMetadata *metadata);

/* A list of SchemaChange. */
extern List *schema_drift_describe(const SchemaDrift *drift);

extern bool column_drift_is_retyped(const ColumnDrift *column);

/* The columns that changed upstream, in words; NULL if none did.  Keeps no lock of its own. */
extern const char *schema_drift_summary(const IceTable *table, const IceField *schema,
										const char *uuid);

/* Raises a NOTICE that names the columns that changed upstream, if any did. */
extern void schema_drift_notice(const IceTable *table, const TableMetadata *metadata);

#endif
