/*
 * catalog_reply.c
 *		Fuzzes the replies of REST catalogs and Glue: each input is tried as every kind of reply.
 *
 * Links: src/catalog/reply.c src/catalog/rest/rest_reply.c src/catalog/glue/glue_reply.c
 * Links: src/storage/http/url.c
 */
#include "postgres.h"

#include "catalog/glue/glue_reply.h"
#include "catalog/rest/rest_reply.h"
#include "fuzz/fuzz.h"

typedef struct Reply
{
	Bytes text;
	const JsonNode *tree;
} Reply;

static void
use_properties(const List *properties)
{
	ListCell *cell;

	foreach (cell, properties)
	{
		const StorageProperty *property = lfirst(cell);

		fuzz_use_string(property->prefix);
		fuzz_use_string(property->key);
		fuzz_use_string(property->value);
		rest_property_expiry(property);
	}
}

static void
use_page(CatalogPage page)
{
	ListCell *cell;

	fuzz_use_string(page.next_token);
	foreach (cell, page.entries)
	{
		fuzz_use_string(((CatalogEntry *) lfirst(cell))->name);
		fuzz_use_string(((CatalogEntry *) lfirst(cell))->other_kind);
	}
}

static void
as_config(void *reply)
{
	ServerOptions server = {.name = "lake", .uri = "https://catalog.example.com/api"};
	RestConfig config = rest_config_parse(((Reply *) reply)->tree, &server);

	if (pg_strncasecmp(config.base_url, "https://", strlen("https://")) != 0 ||
		strpbrk(config.base_url, "?# \r\n") != NULL || strpbrk(config.separator, "/?#&") != NULL)
		elog(ERROR, "the configuration breaks out of its URL");
	use_properties(config.defaults);
	use_properties(config.overrides);
}

static void
as_table(void *arg)
{
	Bytes text = ((Reply *) arg)->text;
	TablePointer known = {"s3://b/t/1.json", "u"};
	RestConfig config = {0};
	TableReply reply;

	rest_table_repeats(text, &known);
	reply = rest_table_parse(text, &config);
	fuzz_use_string(reply.metadata_location);
	fuzz_use_bytes(reply.metadata);
	use_properties(reply.properties);
}

static void
as_error(void *reply)
{
	ServiceError error = reply_error(((Reply *) reply)->text);

	fuzz_use_bytes(reply_peek_string(((Reply *) reply)->text, "\"__type\""));
	fuzz_use_string(service_error_words(error));
	rest_error_misses_namespace(error);
	rest_error_denies_nesting(error);
}

static void
as_signature(void *reply)
{
	ListCell *cell;

	foreach (cell, rest_headers_parse(json_node_get(((Reply *) reply)->tree, "headers")))
		if (strpbrk(lfirst(cell), "\r\n") != NULL)
			elog(ERROR, "a header has two lines");
}

static void
as_tables(void *reply)
{
	use_page(rest_tables_parse(((Reply *) reply)->text));
}

static void
as_namespaces(void *reply)
{
	use_page(rest_namespaces_parse(((Reply *) reply)->tree, NIL));
	use_page(rest_namespaces_parse(((Reply *) reply)->tree, lappend(NIL, "a")));
}

static void
as_glue_tables(void *reply)
{
	use_page(glue_tables_parse(((Reply *) reply)->tree));
}

static void
as_glue_databases(void *reply)
{
	use_page(glue_databases_parse(((Reply *) reply)->tree));
}

static void
as_glue_table(void *reply)
{
	GlueTable table = glue_table_parse(((Reply *) reply)->tree);

	fuzz_use_string(table.other_kind);
	fuzz_use_string(table.version_id);
	fuzz_use_string(table.created);
	if (table.other_kind == NULL)
		fuzz_use_string(glue_table_repointed(&table, "s3://b/t/2.json"));
}

void
fuzz_target(Bytes input)
{
	static void (*const steps[])(void *) = {as_config,		as_table,		   as_error,
											as_signature,	as_tables,		   as_namespaces,
											as_glue_tables, as_glue_databases, as_glue_table};
	Reply reply = {input, json_tree_try_parse(input)};

	for (size_t i = 0; i < lengthof(steps); i++)
		fuzz_step(steps[i], &reply);
}

size_t
fuzz_mutate(uint8 *data, size_t length, size_t capacity)
{
	return fuzz_mutate_json(data, length, capacity);
}
