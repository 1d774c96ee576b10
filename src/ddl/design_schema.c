/*
 * design_schema.c
 *		The Iceberg schema for a foreign table's declared columns.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "commands/comment.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "ddl/column_plan.h"
#include "ddl/table_design.h"
#include "options/options.h"

static const struct
{
	Oid oid;
	IceKind kind;
} plain_types[] = {
	{BOOLOID, ICE_BOOLEAN},
	{INT4OID, ICE_INT},
	{INT8OID, ICE_LONG},
	{FLOAT4OID, ICE_FLOAT},
	{FLOAT8OID, ICE_DOUBLE},
	{DATEOID, ICE_DATE},
	{TIMEOID, ICE_TIME},
	{TIMESTAMPOID, ICE_TIMESTAMP},
	{TIMESTAMPTZOID, ICE_TIMESTAMPTZ},
	{TEXTOID, ICE_STRING},
	{VARCHAROID, ICE_STRING},
	{UUIDOID, ICE_UUID},
	{BYTEAOID, ICE_BINARY},
};

static void __attribute__((noreturn))
refuse_type(const char *column, SqlType type, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_FDW_INVALID_DATA_TYPE),
			errmsg("column \"%s\" has type %s, for which Iceberg has none", column,
				   sql_type_name(type)),
			errhint("%s", hint));
}

static IceType
decimal_type(const char *column, SqlType type)
{
	int precision = numeric_type_precision(type);
	int scale = numeric_type_scale(type);

	if (type.typmod < 0 || precision > ICE_MAX_DECIMAL_PRECISION || scale < 0 || scale > precision)
		refuse_type(column, type,
					"Declare it as numeric(p,s), with at most 38 digits and a scale from 0 to p.");
	return (IceType){ICE_DECIMAL, (int16) precision, (int16) scale};
}

static IceType
scalar_type(const char *column, SqlType type, int format_version)
{
	for (int i = 0; i < lengthof(plain_types); i++)
		if (plain_types[i].oid == type.oid)
			return ICE_TYPE(plain_types[i].kind);
	if (type.oid == NUMERICOID)
		return decimal_type(column, type);
	if (type.oid != JSONOID && type.oid != JSONBOID)
		refuse_type(column, type,
					type.oid == INT2OID
						? "Declare it as integer."
						: "Declare it as text, or as a type that an Iceberg table can be read as.");
	if (format_version < 3)
		refuse_type(
			column, type,
			"Declare it as text, or give the property \"format-version\" the value 3, which has variants.");
	return ICE_TYPE(ICE_VARIANT);
}

static void
field_set_type(NewTable *table, IceField *field, const char *column, SqlType declared)
{
	SqlType type = sql_type_base(declared);
	Oid element = get_element_type(type.oid);

	if (!OidIsValid(element) || get_array_type(element) != type.oid)
	{
		field->type = scalar_type(column, type, table->format_version);
		return;
	}
	field->type = ICE_TYPE(ICE_LIST);
	field->child_count = 1;
	field->children = palloc(sizeof(IceField));
	*field->children = (IceField){
		++table->last_field_id, "element",
		scalar_type(column, sql_type_base((SqlType){element, type.typmod}), table->format_version)};
}

static void
schema_add_field(NewTable *table, Oid relid, const FormData_pg_attribute *attribute)
{
	IceField *schema = &table->schema;
	IceField *field = &schema->children[schema->child_count++];
	const char *comment = GetComment(relid, RelationRelationId, attribute->attnum);

	*field = (IceField){.id = schema->child_count,
						.name = column_options_get(relid, attribute->attnum)->column_name,
						.required = attribute->attnotnull,
						.doc = comment != NULL ? string_to_utf8(comment) : NULL};
	for (const IceField *other = schema->children; other < field; other++)
		if (strcmp(other->name, field->name) == 0)
			ereport(
				ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
				errmsg("two columns stand for the field \"%s\"", string_for_message(field->name)),
				errhint("Check their options \"column_name\"."));
	field_set_type(table, field, NameStr(attribute->attname),
				   (SqlType){attribute->atttypid, attribute->atttypmod});
}

List *
design_schema(NewTable *table, Oid relid)
{
	Relation relation = relation_open(relid, NoLock);
	TupleDesc columns = RelationGetDescr(relation);
	List *attributes = NIL;
	ListCell *cell;

	for (int number = 1; number <= columns->natts; number++)
		if (!TupleDescAttr(columns, number - 1)->attisdropped &&
			column_options_get(relid, number)->metadata_column == METADATA_COLUMN_NONE)
			attributes = lappend_int(attributes, number);
	if (attributes == NIL)
		ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
				errmsg("foreign table \"%s\" has no columns to create a table from",
					   RelationGetRelationName(relation)),
				errhint("Declare its columns."));
	table->schema = (IceField){.type = ICE_TYPE(ICE_STRUCT),
							   .children = palloc(sizeof(IceField) * list_length(attributes))};
	table->last_field_id = list_length(attributes);
	foreach (cell, attributes)
		schema_add_field(table, relid, TupleDescAttr(columns, lfirst_int(cell) - 1));
	relation_close(relation, NoLock);
	return attributes;
}
