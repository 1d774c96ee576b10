/*
 * glue.c
 *		The AWS Glue Data Catalog: a database is a namespace, and a table's parameters hold its
 *		pointer.
 */
#include "postgres.h"

#include "catalog/glue/glue.h"

/* The most that Glue puts on a page. */
#define PAGE_ENTRIES "100"

#define GLUE_PLACE_HINT "the server's \"sigv4_region\" and \"glue_catalog_id\"."

const char *
glue_database(const List *namespace_levels, int sqlstate)
{
	if (list_length(namespace_levels) != 1)
		ereport(ERROR, errcode(sqlstate),
				errmsg("Glue cannot have a namespace \"%s\"",
					   string_for_message(namespace_format(namespace_levels))),
				errdetail("Its namespaces have one level."),
				errhint("Double-quote a database's name that holds a dot."));
	return linitial(namespace_levels);
}

HttpRequest *
glue_get_table(const Catalog *catalog, const TableOptions *table)
{
	GlueCall call = glue_call_make(catalog, "GetTable", catalog_load_subject(catalog, table));

	glue_call_add(&call, "DatabaseName",
				  glue_database(table->namespace_levels, ERRCODE_FDW_TABLE_NOT_FOUND));
	glue_call_add(&call, "Name", table->table);
	return glue_send(catalog, &call);
}

HttpRequest *
glue_get_database(const Catalog *catalog, const List *levels, int sqlstate)
{
	GlueCall call =
		glue_call_make(catalog, "GetDatabase", catalog_listing_subject(catalog, levels));

	glue_call_add(&call, "Name", glue_database(levels, sqlstate));
	return glue_send(catalog, &call);
}

/* A table that is created anew, perhaps at the same location, has another time of creation. */
static TablePointer
glue_load_pointer(const Catalog *catalog, const TableOptions *table, const TablePointer *known)
{
	HttpRequest *request = glue_get_table(catalog, table);
	GlueTable found;

	if (glue_failed_with(request, GLUE_NOT_FOUND))
		glue_refuse(
			request, ERRCODE_FDW_TABLE_NOT_FOUND,
			"Check the foreign table's options \"namespace\" and \"table\", and " GLUE_PLACE_HINT);
	found = glue_table_parse(glue_result(request));
	if (found.other_kind != NULL)
		catalog_refuse_other_table(catalog, table, found.other_kind);
	return (TablePointer){found.metadata_location, found.created != NULL ? found.created : "",
						  "catalog"};
}

static void
check_database_exists(HttpRequest *request)
{
	if (glue_failed_with(request, GLUE_NOT_FOUND))
		glue_refuse(request, ERRCODE_FDW_SCHEMA_NOT_FOUND,
					"Check the database's name, and " GLUE_PLACE_HINT);
}

static HttpRequest *
page_request(const Catalog *catalog, const List *levels, const char *token, const char *size)
{
	GlueCall call = glue_call_make(catalog, levels != NIL ? "GetTables" : "GetDatabases",
								   catalog_listing_subject(catalog, levels));

	if (levels != NIL)
		glue_call_add(&call, "DatabaseName", glue_database(levels, ERRCODE_FDW_SCHEMA_NOT_FOUND));
	glue_call_add(&call, "NextToken", token);
	glue_call_add_json(&call, "MaxResults", size);
	return glue_send(catalog, &call);
}

static CatalogPage
tables_page(const Catalog *catalog, const List *levels, const char *token)
{
	HttpRequest *request = page_request(catalog, levels, token, PAGE_ENTRIES);

	if (token == NULL)
		check_database_exists(request);
	return glue_tables_parse(glue_result(request));
}

static CatalogPage
databases_page(const Catalog *catalog, const List *levels, const char *token)
{
	return glue_databases_parse(glue_result(page_request(catalog, NIL, token, PAGE_ENTRIES)));
}

static List *
glue_list_tables(const Catalog *catalog, const List *namespace_levels)
{
	(void) glue_database(namespace_levels, ERRCODE_FDW_SCHEMA_NOT_FOUND);
	return catalog_list_pages(catalog, namespace_levels, tables_page);
}

static List *
glue_list_namespaces(const Catalog *catalog, const List *parent_levels)
{
	HttpRequest *request;

	if (parent_levels == NIL)
		return catalog_list_pages(catalog, NIL, databases_page);
	request = glue_get_database(catalog, parent_levels, ERRCODE_FDW_SCHEMA_NOT_FOUND);
	check_database_exists(request);
	(void) glue_result(request);
	return NIL;
}

/* To be forbidden something, the keys must have been accepted. */
static const char *
glue_log_in(const Catalog *catalog)
{
	HttpRequest *request = page_request(catalog, NIL, NULL, "1");

	if (!glue_failed_with(request, "AccessDeniedException"))
		(void) glue_result(request);
	return psprintf("the AWS keys are accepted in %s", catalog->server->sigv4_region);
}

const CatalogOps glue_catalog_ops = {
	.list_namespaces = glue_list_namespaces,
	.list_tables = glue_list_tables,
	.has_one_level = true,
	.load_pointer = glue_load_pointer,
	.connect = glue_connect,
	.log_in = glue_log_in,
	.swap_pointer = glue_swap_pointer,
	.create_namespace = glue_create_namespace,
};
