/*
 * column_plan.h
 *		The columns that are inferred from Iceberg fields.
 */
#ifndef ICE_COLUMN_PLAN_H
#define ICE_COLUMN_PLAN_H

#include "nodes/pg_list.h"

#include "exec/type_map.h"

/* Its strings are copies, in the database's encoding. */
typedef struct ColumnPlan
{
	const char *name;
	SqlType type;
	int32 field_id;
	const char *field_name; /* NULL if an option cannot hold it */
	const char *comment;	/* or NULL */
} ColumnPlan;

/* A field's column under the given name. */
extern ColumnPlan *column_plan_make(const IceField *field, const char *name);

/* A name for each field's column (IceField *), other than `taken` and the system columns'. */
extern List *column_names_choose(const List *fields, const List *taken, bool preserve_case);

/* The value of its column_name option, or NULL if it needs none. */
extern const char *column_plan_name_option(const ColumnPlan *column);

/*
 * As in CREATE FOREIGN TABLE.  A required field is not NOT NULL: the planner would rely on that,
 * and an older snapshot or a change upstream can make it false.
 */
extern char *column_plan_definition(const ColumnPlan *column);

/* Gives the column, which now exists, its comment. */
extern void column_plan_comment(Oid relid, const ColumnPlan *column);

extern char *sql_type_name(SqlType type);

#endif
