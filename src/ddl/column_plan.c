/*
 * column_plan.c
 *		The columns that are inferred from Iceberg fields.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/heap.h"
#include "catalog/pg_class.h"
#include "commands/comment.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "ddl/column_plan.h"
#include "ddl/local_names.h"
#include "options/options.h"

ColumnPlan *
column_plan_make(const IceField *field, const char *name)
{
	ColumnPlan *column = palloc0(sizeof(ColumnPlan));
	const char *field_name = local_text(field->name);

	column->name = name;
	column->type = type_map_default(field);
	column->field_id = field->id;
	if (field_name[0] != '\0' && strcmp(string_to_utf8(field_name), field->name) == 0)
		column->field_name = field_name;
	if (field->doc != NULL)
		column->comment = local_text(field->doc);
	return column;
}

List *
column_names_choose(const List *fields, const List *taken, bool preserve_case)
{
	List *field_names = NIL;
	List *reserved = list_copy(taken);
	ListCell *cell;

	for (AttrNumber system = -1; system > FirstLowInvalidHeapAttributeNumber; system--)
		reserved = lappend(reserved, pstrdup(NameStr(SystemAttributeDefinition(system)->attname)));
	foreach (cell, fields)
		field_names = lappend(field_names, pstrdup(((const IceField *) lfirst(cell))->name));
	return local_names_choose(field_names, reserved, preserve_case);
}

const char *
column_plan_name_option(const ColumnPlan *column)
{
	if (column->field_name == NULL || strcmp(column->field_name, column->name) == 0)
		return NULL;
	return column->field_name;
}

char *
sql_type_name(SqlType type)
{
	return format_type_with_typemod(type.oid, type.typmod);
}

char *
column_plan_definition(const ColumnPlan *column)
{
	const char *field_name = column_plan_name_option(column);

	return psprintf("%s %s OPTIONS (field_id '%d'%s%s)", quote_identifier(column->name),
					sql_type_name(column->type), column->field_id,
					field_name != NULL ? ", column_name " : "",
					field_name != NULL ? quote_literal_cstr(field_name) : "");
}

void
column_plan_comment(Oid relid, const ColumnPlan *column)
{
	if (column->comment != NULL)
		CreateComments(relid, RelationRelationId, get_attnum(relid, column->name), column->comment);
}
