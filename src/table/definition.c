/*
 * definition.c
 *		What only writers need of a table's metadata.
 */
#include "postgres.h"

#include "table/definition.h"
#include "table/metadata_blob.h"
#include "table/transform.h"

int32
transform_source_id(const JsonNode *node)
{
	const JsonNode *sources = json_node_get(node, "source-ids");

	if (sources == NULL)
		return json_get_int32(node, "source-id");
	if (json_node_length(sources, "source-ids") != 1)
		return ICE_NO_FIELD_ID;
	return json_node_int32(json_node_at(sources, 0), "source-ids");
}

/* The element of an array whose member `key` has this value, or NULL. */
static const JsonNode *
element_with_id(const JsonNode *array, const char *key, int32 id)
{
	for (int i = 0; i < json_node_length(array, key); i++)
	{
		if (json_get_int32(json_node_at(array, i), key) == id)
			return json_node_at(array, i);
	}
	return NULL;
}

static IceSortOrder
sort_order_parse(const JsonNode *orders, int32 id)
{
	const JsonNode *order = element_with_id(orders, "order-id", id);
	const JsonNode *nodes = json_node_get(order, "fields");
	int count = json_node_length(nodes, "sort order");
	SortField *fields = palloc0(sizeof(SortField) * count);

	ice_check(order != NULL || id == 0, "table metadata lacks its default sort order %d", id);
	for (int i = 0; i < count; i++)
	{
		const JsonNode *node = json_node_at(nodes, i);
		SortField *field = &fields[i];

		field->source_id = transform_source_id(node);
		field->transform = transform_parse(json_get_string(node, "transform"), &field->argument);
		field->descending = pg_strcasecmp(json_get_string(node, "direction"), "desc") == 0;
		field->nulls_first = pg_strcasecmp(json_get_string(node, "null-order"), "nulls-first") == 0;
	}
	return (IceSortOrder){id, count, fields};
}

const TableDefinition *
table_definition(const TableMetadata *metadata)
{
	const JsonNode *root = json_tree_parse(flat_bytes(&metadata->definition), "table metadata");
	TableDefinition *definition = palloc(sizeof(TableDefinition));

	definition->schema = json_tree_parse(flat_bytes(&metadata->schema_text), "schema");
	definition->schema_id = json_get_int32_or(definition->schema, "schema-id", 0);
	definition->specs = json_node_get(root, "partition-specs");
	definition->default_spec_id = json_get_int32(root, "default-spec-id");
	definition->sort_order = sort_order_parse(json_node_get(root, "sort-orders"),
											  json_get_int32_or(root, "default-sort-order-id", 0));
	definition->last_sequence_number = json_get_int64(root, "last-sequence-number");
	definition->next_row_id =
		metadata->format_version >= 3 ? json_get_int64(root, "next-row-id") : -1;
	ice_check(definition->last_sequence_number >= 0 &&
				  definition->last_sequence_number < PG_INT64_MAX &&
				  (metadata->format_version < 3 || definition->next_row_id >= 0),
			  "table metadata has a sequence number or a row id that is out of range");
	return definition;
}

const JsonNode *
table_definition_spec_fields(const TableDefinition *definition, int32 spec_id)
{
	return json_node_get(element_with_id(definition->specs, "spec-id", spec_id), "fields");
}

void
table_property_refuse(const char *key, const char *value, const char *expected)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid value for table property \"%s\": \"%s\"", key,
				   error_printable(value, strlen(value))),
			errhint("Set the property to %s.", expected));
}

int64
table_property_int64(const TableMetadata *metadata, const char *key, int64 absent)
{
	const char *text = table_metadata_property(metadata, key);
	char *end;
	int64 value;

	if (text == NULL)
		return absent;
	errno = 0;
	value = strtoll(text, &end, 10);
	if (errno != 0 || end == text || *end != '\0')
		table_property_refuse(key, text, "an integer");
	return value;
}

bool
table_property_bool(const TableMetadata *metadata, const char *key, bool absent)
{
	const char *text = table_metadata_property(metadata, key);

	if (text == NULL)
		return absent;
	if (pg_strcasecmp(text, "true") != 0 && pg_strcasecmp(text, "false") != 0)
		table_property_refuse(key, text, "true or false");
	return pg_strcasecmp(text, "true") == 0;
}
