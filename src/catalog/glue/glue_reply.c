/*
 * glue_reply.c
 *		Parses Glue's tables and listings.
 */
#include "postgres.h"

#include "base/value_text.h"
#include "catalog/glue/glue_reply.h"

static const char *
text_or(const char *text, const char *other)
{
	return text != NULL && text[0] != '\0' ? text : other;
}

static GlueTable
table_of(const JsonNode *definition)
{
	const JsonNode *parameters = json_node_get(definition, "Parameters");
	const char *format = text_or(reply_text(parameters, "table_type"), NULL);
	GlueTable table = {.metadata_location =
						   text_or(reply_text(parameters, "metadata_location"), NULL),
					   .version_id = reply_text(definition, "VersionId"),
					   .created = reply_text(definition, "CreateTime"),
					   .is_link = json_node_get(definition, "TargetTable") != NULL,
					   .definition = definition};

	if (format == NULL)
		table.other_kind =
			table.is_link ? "resource link" : text_or(reply_text(definition, "TableType"), "table");
	else if (pg_strcasecmp(format, "iceberg") != 0)
		table.other_kind = format;
	else if (table.metadata_location == NULL)
		table.other_kind = "table without a metadata_location";
	return table;
}

GlueTable
glue_table_parse(const JsonNode *reply)
{
	const JsonNode *definition = json_node_get(reply, "Table");

	if (json_node_kind(definition) != JSON_KIND_OBJECT)
		ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION),
				errmsg("the catalog's reply has no member \"Table\""));
	return table_of(definition);
}

static CatalogPage
page_parse(const JsonNode *reply, const char *member, bool of_tables)
{
	const JsonNode *items = reply_page_items(reply, member, "NextToken");
	CatalogPage page = {NIL, reply_text(reply, "NextToken")};

	for (int i = 0; i < json_node_length(items, member); i++)
	{
		const JsonNode *item = json_node_at(items, i);

		page.entries =
			lappend(page.entries, catalog_entry_make(json_get_string(item, "Name"),
													 of_tables ? table_of(item).other_kind : NULL));
	}
	return page;
}

CatalogPage
glue_tables_parse(const JsonNode *reply)
{
	return page_parse(reply, "TableList", true);
}

CatalogPage
glue_databases_parse(const JsonNode *reply)
{
	return page_parse(reply, "DatabaseList", false);
}

static void
member_copy(StringInfo out, const JsonNode *object, const char *key)
{
	if (json_node_get(object, key) == NULL)
		return;
	json_append_string(out, bytes_of_string(key));
	appendStringInfo(out, ":%s,", json_node_text(json_node_get(object, key)));
}

/* UpdateTable replaces the whole definition, and takes none of the members that Glue adds. */
char *
glue_table_repointed(const GlueTable *table, const char *metadata_location)
{
	static const char *const kept[] = {"Name",		"Description",	 "Owner",
									   "Retention", "PartitionKeys", "StorageDescriptor",
									   "TableType"};
	const JsonNode *parameters = json_node_get(table->definition, "Parameters");
	const char **keys;
	int count = json_node_keys(parameters, "Parameters", &keys);
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfoChar(&out, '{');
	for (size_t i = 0; i < lengthof(kept); i++)
		member_copy(&out, table->definition, kept[i]);
	appendStringInfoString(&out, "\"Parameters\":{");
	for (int i = 0; i < count; i++)
		if (strcmp(keys[i], "metadata_location") != 0 &&
			strcmp(keys[i], "previous_metadata_location") != 0)
			member_copy(&out, parameters, keys[i]);
	appendStringInfoString(&out, "\"previous_metadata_location\":");
	json_append_string(&out, bytes_of_string(table->metadata_location));
	appendStringInfoString(&out, ",\"metadata_location\":");
	json_append_string(&out, bytes_of_string(metadata_location));
	appendStringInfoString(&out, "}}");
	return out.data;
}
