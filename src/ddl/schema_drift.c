/*
 * schema_drift.c
 *		How a foreign table's columns differ from its Iceberg table's schema.
 */
#include "postgres.h"

#include "access/relation.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "ddl/command.h"
#include "ddl/local_names.h"
#include "ddl/schema_drift.h"
#include "exec/column_match.h"

/* How many changes the NOTICE spells out. */
#define MAX_NOTICED_CHANGES 20

typedef struct Comparison
{
	const IceTable *table;
	const IceField *schema;
	SchemaDrift *drift;
	bool *has_column;	  /* for each field */
	List *kept_names;	  /* of the columns that stay as they are named */
	List *unnamed_fields; /* whose columns need a name, */
	List *unnamed_plans;  /* and the plans for those */
} Comparison;

/*
 * Notes whether the field was renamed, and returns whether the column is to follow.  The field's
 * last known name is the column_name option, else the column's own name; but that is a guess
 * unless we wrote the field ids, as the table_uuid option shows.
 */
static bool
column_follows_rename(const Comparison *comparison, ColumnDrift *column,
					  const ColumnOptions *options, const IceField *field)
{
	if (!column->has_field_id || comparison->drift->recreated ||
		comparison->table->options->table_uuid == NULL ||
		strcmp(options->column_name, field->name) == 0)
		return false;
	if (column->plan->field_name == NULL && local_name_stands_for(column->name, field->name))
		return false;
	column->renamed_from = local_text(options->column_name);
	return local_name_stands_for(column->name, options->column_name);
}

static void
name_later(Comparison *comparison, const IceField *field, ColumnPlan *plan)
{
	comparison->unnamed_fields = lappend(comparison->unnamed_fields, unconstify(IceField *, field));
	comparison->unnamed_plans = lappend(comparison->unnamed_plans, plan);
}

static void
column_compare(Comparison *comparison, Form_pg_attribute attribute)
{
	const ColumnOptions *options = column_options_get(attribute->attrelid, attribute->attnum);
	char *name = pstrdup(NameStr(attribute->attname));
	ColumnDrift *column;
	const IceField *field;

	if (options->metadata_column != METADATA_COLUMN_NONE)
	{
		comparison->kept_names = lappend(comparison->kept_names, name);
		return;
	}
	column = palloc(sizeof(ColumnDrift));
	*column = (ColumnDrift){.attnum = attribute->attnum,
							.name = name,
							.type = {attribute->atttypid, attribute->atttypmod},
							.has_field_id = options->field_id != ICE_NO_FIELD_ID};
	comparison->drift->columns = lappend(comparison->drift->columns, column);

	field = column_match(comparison->schema, options, comparison->drift->recreated);
	if (field == NULL)
		return;
	comparison->has_column[field - comparison->schema->children] = true;
	column->plan = column_plan_make(field, name);
	if (type_map_accepts(field, column->type))
		column->plan->type = column->type;
	if (column_follows_rename(comparison, column, options, field))
		name_later(comparison, field, column->plan);
	else
		comparison->kept_names = lappend(comparison->kept_names, name);
}

static void
columns_compare(Comparison *comparison)
{
	Relation relation = relation_open(comparison->table->relid, AccessShareLock);
	TupleDesc desc = RelationGetDescr(relation);

	for (int i = 0; i < desc->natts; i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (!TupleDescAttr(desc, i)->attisdropped)
			column_compare(comparison, TupleDescAttr(desc, i));
	}
	relation_close(relation, AccessShareLock);
}

static void
columns_add_missing(Comparison *comparison)
{
	for (int i = 0; i < comparison->schema->child_count; i++)
	{
		const IceField *field = &comparison->schema->children[i];
		ColumnDrift *column;

		if (comparison->has_column[i])
			continue;
		column = palloc0(sizeof(ColumnDrift));
		column->plan = column_plan_make(field, NULL);
		comparison->drift->columns = lappend(comparison->drift->columns, column);
		name_later(comparison, field, column->plan);
	}
}

static SchemaDrift *
schema_compare(const IceTable *table, const IceField *schema, const char *uuid)
{
	SchemaDrift *drift = palloc0(sizeof(SchemaDrift));
	Comparison comparison = {.table = table, .schema = schema, .drift = drift};
	List *names;
	ListCell *name;
	ListCell *plan;

	drift->table_uuid = uuid[0] != '\0' ? local_text(uuid) : NULL;
	drift->recreated = table_has_other_uuid(table, uuid);

	comparison.has_column = palloc0(sizeof(bool) * comparison.schema->child_count);
	if (OidIsValid(table->relid))
		columns_compare(&comparison);
	columns_add_missing(&comparison);

	names = column_names_choose(comparison.unnamed_fields, comparison.kept_names,
								table->server->preserve_case);
	forboth (name, names, plan, comparison.unnamed_plans)
		((ColumnPlan *) lfirst(plan))->name = lfirst(name);
	return drift;
}

SchemaDrift *
schema_drift_find(const IceTable *table, const TableMetadata *metadata)
{
	SchemaDrift *drift = schema_compare(table, table_metadata_current_schema(metadata),
										table_metadata_uuid(metadata));
	const char *comment = table_metadata_property(metadata, "comment");

	drift->comment = comment != NULL ? local_text(comment) : NULL;
	return drift;
}

bool
column_drift_is_retyped(const ColumnDrift *column)
{
	return column->attnum != 0 && column->plan != NULL &&
		   (column->type.oid != column->plan->type.oid ||
			column->type.typmod != column->plan->type.typmod);
}

static List *
change_append(List *changes, const char *column, const char *what, const char *detail)
{
	SchemaChange *change = palloc(sizeof(SchemaChange));

	*change = (SchemaChange){column, what, detail};
	return lappend(changes, change);
}

static List *
column_describe(List *changes, const ColumnDrift *column)
{
	const ColumnPlan *plan = column->plan;

	if (plan == NULL)
		return change_append(changes, column->name, "dropped", sql_type_name(column->type));
	if (column->attnum == 0)
		return change_append(changes, plan->name, "added", sql_type_name(plan->type));

	if (strcmp(column->name, plan->name) != 0)
		changes = change_append(changes, plan->name, "renamed",
								psprintf("from %s", quote_identifier(column->name)));
	else if (column->renamed_from != NULL && plan->field_name != NULL)
		changes = change_append(changes, plan->name, "renamed",
								psprintf("in Iceberg only, from %s to %s",
										 quote_identifier(column->renamed_from),
										 quote_identifier(plan->field_name)));
	if (column_drift_is_retyped(column))
		changes = change_append(
			changes, plan->name, "retyped",
			psprintf("from %s to %s", sql_type_name(column->type), sql_type_name(plan->type)));
	return changes;
}

List *
schema_drift_describe(const SchemaDrift *drift)
{
	List *changes = NIL;
	ListCell *cell;

	if (drift->recreated)
		changes = change_append(changes, NULL, "recreated", "columns matched by name");
	foreach (cell, drift->columns)
		changes = column_describe(changes, lfirst(cell));
	return changes;
}

/* Whoever declares a table's columns may well leave fields out, so those are no news. */
static List *
changes_to_notice(const IceTable *table, const IceField *schema, const char *uuid)
{
	List *changes = schema_drift_describe(schema_compare(table, schema, uuid));
	ListCell *cell;

	foreach (cell, changes)
	{
		const SchemaChange *change = lfirst(cell);

		if (table->options->table_uuid == NULL && strcmp(change->change, "added") == 0)
			changes = foreach_delete_current(changes, cell);
	}
	return changes;
}

const char *
schema_drift_summary(const IceTable *table, const IceField *schema, const char *uuid)
{
	List *changes = changes_to_notice(table, schema, uuid);
	int shown = Min(list_length(changes), MAX_NOTICED_CHANGES);
	StringInfoData text;

	if (changes == NIL)
		return NULL;
	initStringInfo(&text);
	for (int i = 0; i < shown; i++)
	{
		const SchemaChange *change = list_nth(changes, i);

		appendStringInfo(&text, "%s%s was %s", i > 0 ? ", " : "",
						 change->column != NULL ? psprintf("\"%s\"", change->column) : "the table",
						 change->change);
	}
	if (list_length(changes) > shown)
		appendStringInfo(&text, ", and %d more", list_length(changes) - shown);
	return text.data;
}

void
schema_drift_notice(const IceTable *table, const TableMetadata *metadata)
{
	const char *changes = schema_drift_summary(table, table_metadata_current_schema(metadata),
											   table_metadata_uuid(metadata));

	if (changes == NULL)
		return;
	ereport(NOTICE,
			errmsg("columns of foreign table \"%s\" changed in Iceberg: %s", table->name, changes),
			errhint("Run iceberg_sync_schema(%s) to bring them in line.",
					quote_literal_cstr(relation_sql_name(table->relid))));
}
