/*
 * schema_sync.c
 *		Bringing a foreign table's columns in line with its Iceberg table's schema.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_class.h"
#include "commands/comment.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "ddl/command.h"
#include "ddl/schema_sync.h"

/* PostgreSQL's own hint would be about a CASCADE that the caller has no way to give. */
static void
dependency_hint(void *arg)
{
	if (geterrcode() == ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST ||
		geterrcode() == ERRCODE_FEATURE_NOT_SUPPORTED)
		errhint("Nothing was changed. Drop or redefine what depends on the column, then run "
				"iceberg_sync_schema again.");
}

/* No CASCADE: a view that uses the column stops the change. */
static void
columns_drop_and_retype(Oid relid, const List *columns)
{
	ErrorContextCallback callback = {.previous = error_context_stack, .callback = dependency_hint};
	ListCell *cell;

	error_context_stack = &callback;
	foreach (cell, columns)
	{
		const ColumnDrift *column = lfirst(cell);

		if (column->plan == NULL)
			command_alter(relid, psprintf("DROP COLUMN %s", quote_identifier(column->name)));
		else if (column_drift_is_retyped(column))
			command_alter(relid, psprintf("ALTER COLUMN %s TYPE %s", quote_identifier(column->name),
										  sql_type_name(column->plan->type)));
	}
	error_context_stack = callback.previous;
}

static void
column_rename(Oid relid, int attnum, const char *name)
{
	command_alter(relid, psprintf("RENAME COLUMN %s TO %s",
								  quote_identifier(get_attname(relid, (AttrNumber) attnum, false)),
								  quote_identifier(name)));
}

static char *
column_spare_name(Oid relid)
{
	for (int i = 1;; i++)
	{
		char *name = psprintf("being renamed %d", i);

		if (get_attnum(relid, name) == InvalidAttrNumber)
			return name;
	}
}

/* Fields may have traded names, so a column that is in the way steps aside until its turn. */
static void
columns_rename(Oid relid, const List *columns)
{
	ListCell *cell;

	foreach (cell, columns)
	{
		const ColumnDrift *column = lfirst(cell);
		int holder;

		if (column->attnum == 0 || column->plan == NULL)
			continue;
		holder = get_attnum(relid, column->plan->name);
		if (holder == column->attnum)
			continue;
		if (holder != InvalidAttrNumber)
			column_rename(relid, holder, column_spare_name(relid));
		column_rename(relid, column->attnum, column->plan->name);
	}
}

/* A command each: within one, PostgreSQL's memory grows with the square of the columns added. */
static void
columns_add(Oid relid, const List *columns)
{
	ListCell *cell;

	foreach (cell, columns)
	{
		const ColumnDrift *column = lfirst(cell);

		if (column->attnum == 0)
			command_alter(relid, psprintf("ADD COLUMN %s", column_plan_definition(column->plan)));
	}
}

static void
columns_comment(Oid relid, const List *columns)
{
	ListCell *cell;

	foreach (cell, columns)
	{
		const ColumnDrift *column = lfirst(cell);

		if (column->attnum == 0)
			column_plan_comment(relid, column->plan);
	}
	CommandCounterIncrement();
}

/* A column that was declared to match by name goes on doing so.  True if any has a field id. */
static bool
columns_bind(Oid relid, const List *columns)
{
	bool any = false;
	ListCell *cell;

	foreach (cell, columns)
	{
		const ColumnDrift *column = lfirst(cell);

		any |= column->attnum == 0;
		if (!column->has_field_id || column->plan == NULL)
			continue;
		column_option_set(relid, column->attnum, "field_id",
						  psprintf("%d", column->plan->field_id));
		column_option_set(relid, column->attnum, "column_name",
						  column_plan_name_option(column->plan));
		any = true;
	}
	return any;
}

void
schema_sync_apply(Oid relid, const SchemaDrift *drift)
{
	columns_drop_and_retype(relid, drift->columns);
	columns_rename(relid, drift->columns);
	columns_add(relid, drift->columns);
	columns_comment(relid, drift->columns);
	if (columns_bind(relid, drift->columns) || drift->recreated)
		table_option_set(relid, "table_uuid", drift->table_uuid);
}

void
schema_sync_comment(Oid relid, const SchemaDrift *drift)
{
	if (drift->comment != NULL)
		CreateComments(relid, RelationRelationId, 0, drift->comment);
	columns_comment(relid, drift->columns);
}
