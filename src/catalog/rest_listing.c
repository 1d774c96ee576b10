/*
 * rest_listing.c
 *		The namespaces and tables of a REST catalog.
 */
#include "postgres.h"

#include "catalog/rest.h"
#include "storage/url.h"

static HttpRequest *
page_request(const Catalog *catalog, const List *levels, bool of_namespaces, const char *token)
{
	RestCall call = {.subject = catalog_listing_subject(catalog, levels),
					 .max_body = MAX_LISTING_REPLY,
					 .namespace_levels = of_namespaces ? NIL : levels,
					 .rest = of_namespaces ? "" : "/tables",
					 .parent_levels = of_namespaces ? levels : NIL};

	if (token != NULL)
		call.rest = psprintf("%s?pageToken=%s", call.rest, url_encode(token, ""));
	return rest_call(catalog, &call);
}

/* Only the first page can say that there is no such namespace: later, it is a cut-off listing. */
static JsonNode *
page_parse(HttpRequest *request, const List *levels, const char *token)
{
	int status = http_wait(request)->status;

	if (status == HTTP_NOT_FOUND && levels != NIL && token == NULL)
		rest_refuse(request, ERRCODE_FDW_SCHEMA_NOT_FOUND, NAMESPACE_HINT);
	if (status != HTTP_OK)
		rest_refuse(request, 0, NULL);
	return rest_parse_reply(request);
}

static CatalogPage
tables_page(const Catalog *catalog, const List *levels, const char *token)
{
	JsonNode *reply = page_parse(page_request(catalog, levels, false, token), levels, token);
	JsonNode *identifiers = json_node_get(reply, "identifiers");
	CatalogPage page = {NIL, rest_property(reply, "next-page-token")};

	for (int i = 0; i < json_node_length(identifiers, "identifiers"); i++)
		page.entries =
			lappend(page.entries,
					catalog_entry_make(json_get_string(json_node_at(identifiers, i), "name"), NULL));
	return page;
}

/* The level that follows the parent's; NULL if the namespace is not below it. */
static const char *
child_level(const JsonNode *levels, const List *parent)
{
	ListCell *cell;

	if (json_node_length(levels, "namespace") <= list_length(parent))
		return NULL;
	foreach (cell, parent)
		if (strcmp(json_node_string(json_node_at(levels, foreach_current_index(cell)), "namespace"),
				   lfirst(cell)) != 0)
			return NULL;
	return json_node_string(json_node_at(levels, list_length(parent)), "namespace");
}

static CatalogPage
namespaces_page(const Catalog *catalog, const List *parent, const char *token)
{
	JsonNode *reply = page_parse(page_request(catalog, parent, true, token), parent, token);
	JsonNode *namespaces = json_node_get(reply, "namespaces");
	CatalogPage page = {NIL, rest_property(reply, "next-page-token")};

	for (int i = 0; i < json_node_length(namespaces, "namespaces"); i++)
	{
		const char *name = child_level(json_node_at(namespaces, i), parent);

		if (name != NULL)
			page.entries = lappend(page.entries, catalog_entry_make(name, NULL));
	}
	return page;
}

List *
rest_list_tables(const Catalog *catalog, const List *namespace_levels)
{
	return catalog_list_pages(catalog, namespace_levels, tables_page);
}

List *
rest_list_namespaces(const Catalog *catalog, const List *parent_levels)
{
	return catalog_list_pages(catalog, parent_levels, namespaces_page);
}
