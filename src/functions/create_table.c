/*
 * create_table.c
 *		iceberg_create_table(), which creates the Iceberg table behind a declared foreign table.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/numeric.h"

#include "commit/create.h"
#include "commit/write.h"
#include "ddl/command.h"
#include "ddl/table_design.h"
#include "exec/column_match.h"
#include "functions/table_ddl.h"
#include "options/text_array.h"

#define DEFAULT_FORMAT_VERSION 2
#define COMPRESSION_PROPERTY "write.parquet.compression-codec"

PGDLLEXPORT Datum iceberg_create_table(PG_FUNCTION_ARGS);
PG_FUNCTION_INFO_V1(iceberg_create_table);

static const char *
property_text(const char *key, const JsonbValue *value)
{
	if (value->type == jbvString)
		return string_to_utf8(pnstrdup(value->val.string.val, value->val.string.len));
	if (value->type == jbvNumeric)
		return numeric_normalize(value->val.numeric);
	if (value->type == jbvBool)
		return value->val.boolean ? "true" : "false";
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("property \"%s\" must be a string, a number or a boolean", key));
}

/* Files are written with the server's credentials, wherever these say. */
static void
check_place_property(const IceTable *table, const char *key)
{
	static const char *const places[] = {"location", "write.data.path", "write.metadata.path",
										 "write.folder-storage.path", "write.object-storage.path"};

	for (int i = 0; i < lengthof(places); i++)
		if (strcmp(key, places[i]) == 0 && !has_privs_of_role(GetUserId(), table->server->owner))
			ereport(
				ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied to set property \"%s\"", key),
				errdetail("Only the owner of server \"%s\" may choose where a table's files go.",
						  table->server->name));
	if (strcmp(key, "location") == 0 && table->server->catalog == CATALOG_FILESYSTEM)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("property \"location\" does not apply to a filesystem catalog"),
				errhint("Give the foreign table the option \"location\"."));
}

static int
format_version_parse(const char *text)
{
	if (strcmp(text, "2") != 0 && strcmp(text, "3") != 0)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot create a table of format version \"%s\"", string_for_message(text)),
				errhint("Give 2 or 3."));
	return text[0] - '0';
}

/* Two of them are no properties of the table: they only say how to create it. */
static void
design_properties(NewTable *design, const IceTable *table, Jsonb *given)
{
	NewProperty *properties =
		palloc(sizeof(NewProperty) * ((given != NULL ? JB_ROOT_COUNT(given) : 0) + 1));
	JsonbIterator *iterator = given != NULL ? JsonbIteratorInit(&given->root) : NULL;
	JsonbIteratorToken token;
	JsonbValue value;
	const char *key = "";

	if (given != NULL && !JB_ROOT_IS_OBJECT(given))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("properties must be a JSON object"));
	design->properties = properties;
	while ((token = JsonbIteratorNext(&iterator, &value, true)) != WJB_DONE)
	{
		if (token == WJB_KEY)
			key = pnstrdup(value.val.string.val, value.val.string.len);
		if (token != WJB_VALUE)
			continue;
		check_place_property(table, key);
		if (strcmp(key, "format-version") == 0)
			design->format_version = format_version_parse(property_text(key, &value));
		else if (strcmp(key, "location") == 0)
			design->location = property_text(key, &value);
		else
			properties[design->property_count++] =
				(NewProperty){string_to_utf8(key), property_text(key, &value)};
	}
	if (new_table_property(design, COMPRESSION_PROPERTY) == NULL)
		properties[design->property_count++] = (NewProperty){COMPRESSION_PROPERTY, "zstd"};
}

/* Field ids and a UUID that the foreign table has kept are those of a table that is gone. */
static void
adopt_ids(const IceTable *table, const List *attributes, const TableMetadata *metadata)
{
	const IceField *schema = table_metadata_current_schema(metadata);
	ListCell *cell;

	foreach (cell, attributes)
	{
		const ColumnOptions *column = column_options_get(table->relid, lfirst_int(cell));
		const IceField *field =
			column->field_id != ICE_NO_FIELD_ID ? column_match(schema, column, true) : NULL;

		if (field != NULL)
			column_option_set(table->relid, lfirst_int(cell), "field_id",
							  psprintf("%d", field->id));
	}
	if (table->options->table_uuid != NULL)
		table_option_set(table->relid, "table_uuid", table_metadata_uuid(metadata));
}

Datum
iceberg_create_table(PG_FUNCTION_ARGS)
{
	NewTable design = {.format_version = DEFAULT_FORMAT_VERSION};
	const IceTable *table;
	const List *attributes;

	if (PG_ARGISNULL(0))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("table must not be null"));
	table = table_open_to_alter(PG_GETARG_OID(0));
	PreventCommandIfReadOnly("iceberg_create_table()");
	table_require_updatable(table);
	design_properties(&design, table, PG_ARGISNULL(3) ? NULL : PG_GETARG_JSONB_P(3));
	attributes = design_schema(&design, table->relid);
	design_partitioning(&design, table->relid, attributes, text_array_argument(fcinfo, 1));
	design_sort_order(&design, table->relid, attributes, text_array_argument(fcinfo, 2));
	adopt_ids(table, attributes, table_create_in_catalog(table, &design)->metadata);
	PG_RETURN_VOID();
}
