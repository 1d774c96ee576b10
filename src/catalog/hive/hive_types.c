/*
 * hive_types.c
 *		Iceberg's types by Hive's names, for the column lists of the Hive Metastore and of Glue.
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "catalog/hive/hive_types.h"

static const char *
nested_type(const char *name, const IceField *field)
{
	StringInfoData out;

	initStringInfo(&out);
	for (int i = 0; i < field->child_count; i++)
	{
		appendStringInfoString(&out, i > 0 ? "," : "");
		if (field->type.kind == ICE_STRUCT)
			appendStringInfo(&out, "%s:", field->children[i].name);
		appendStringInfoString(&out, hive_type_name(&field->children[i]));
	}
	return psprintf("%s<%s>", name, out.data);
}

const char *
hive_type_name(const IceField *field)
{
	switch (field->type.kind)
	{
		case ICE_BOOLEAN:
		case ICE_INT:
		case ICE_FLOAT:
		case ICE_DOUBLE:
		case ICE_DECIMAL:
		case ICE_DATE:
			return ice_type_name(field->type);
		case ICE_LONG:
			return "bigint";
		case ICE_FIXED:
		case ICE_BINARY:
			return "binary";
		case ICE_STRUCT:
			return nested_type("struct", field);
		case ICE_LIST:
			return nested_type("array", field);
		case ICE_MAP:
			return nested_type("map", field);
		default:
			return ice_type_is_timestamp(field->type) ? "timestamp" : "string";
	}
}
