/*
 * rest_listing.c
 *		The namespaces and tables of a REST catalog.
 */
#include "postgres.h"

#include "catalog/rest/rest.h"
#include "storage/http/url.h"

/* For what `rest` names within the namespace or, if that is NULL, for the namespaces below it. */
static HttpRequest *
namespace_request(const Catalog *catalog, const List *levels, const char *rest, const char *token)
{
	RestCall call = {.subject = catalog_listing_subject(catalog, levels),
					 .max_body = MAX_LISTING_REPLY,
					 .namespace_levels = rest != NULL ? levels : NIL,
					 .rest = rest != NULL ? rest : "",
					 .parent_levels = rest != NULL ? NIL : levels};

	if (token != NULL)
		call.rest = psprintf("%s?pageToken=%s", call.rest, url_encode(token, ""));
	return rest_call(catalog, &call);
}

/* Only the first page can say that there is no such namespace: later, it is a cut-off listing. */
static void
namespace_await(const Catalog *catalog, HttpRequest *request, const List *levels, const char *token)
{
	int status = http_wait(request)->status;

	if (status == HTTP_OK)
		return;
	if (status != HTTP_NOT_FOUND || token != NULL)
		rest_refuse(catalog, request, 0, NULL);
	if (levels != NIL && rest_error_misses_namespace(catalog_request_error(request)))
		rest_refuse(catalog, request, ERRCODE_FDW_SCHEMA_NOT_FOUND, NAMESPACE_HINT);
	rest_refuse(catalog, request, 0, "Check the server's \"uri\", \"warehouse\" and \"prefix\".");
}

/* Some servers list a namespace that does not exist as an empty one. */
static void
namespace_refuse_if_missing(const Catalog *catalog, const List *levels)
{
	HttpRequest *request = namespace_request(catalog, levels, "", NULL);

	if (http_wait(request)->status == HTTP_NOT_FOUND &&
		rest_error_misses_namespace(catalog_request_error(request)))
		rest_refuse(catalog, request, ERRCODE_FDW_SCHEMA_NOT_FOUND, NAMESPACE_HINT);
}

static CatalogPage
tables_page(const Catalog *catalog, const List *levels, const char *token)
{
	HttpRequest *request = namespace_request(catalog, levels, "/tables", token);

	namespace_await(catalog, request, levels, token);
	return rest_tables_parse(catalog_request_json_text(request, NOT_REST_HINT));
}

/* Where namespaces do not nest, all that is left to ask is whether the parent exists. */
static CatalogPage
no_children(const Catalog *catalog, const List *parent)
{
	namespace_refuse_if_missing(catalog, parent);
	return (CatalogPage){0};
}

static CatalogPage
namespaces_page(const Catalog *catalog, const List *parent, const char *token)
{
	HttpRequest *request;

	if (parent != NIL && rest_session(catalog)->has_one_level)
		return no_children(catalog, parent);
	request = namespace_request(catalog, parent, NULL, token);
	if (list_length(parent) == 1 && token == NULL &&
		http_wait(request)->status == HTTP_BAD_REQUEST &&
		rest_error_denies_nesting(catalog_request_error(request)))
	{
		CatalogPage page = no_children(catalog, parent);

		rest_session(catalog)->has_one_level = true;
		return page;
	}
	namespace_await(catalog, request, parent, token);
	return rest_namespaces_parse(rest_parse_reply(request), parent);
}

List *
rest_list_tables(const Catalog *catalog, const List *namespace_levels)
{
	List *tables = catalog_list_pages(catalog, namespace_levels, tables_page);

	if (tables == NIL)
		namespace_refuse_if_missing(catalog, namespace_levels);
	return tables;
}

List *
rest_list_namespaces(const Catalog *catalog, const List *parent_levels)
{
	return catalog_list_pages(catalog, parent_levels, namespaces_page);
}
