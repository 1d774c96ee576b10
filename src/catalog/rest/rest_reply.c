/*
 * rest_reply.c
 *		Parses a REST catalog's configuration, tables, listings and signed headers.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "base/limits.h"
#include "base/value_text.h"
#include "catalog/rest/rest_reply.h"
#include "storage/http/url.h"

#define NAMES_BETWEEN_CHECKS 4096
#define HEADER_NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"

static List *
property_add(List *list, const char *prefix, const char *key, const char *value)
{
	StorageProperty *property = palloc(sizeof(StorageProperty));

	*property = (StorageProperty){prefix, pstrdup(key), value};
	return lappend(list, property);
}

static List *
properties_add(List *list, const char *prefix, const JsonNode *object)
{
	const char **keys;
	int count = json_node_keys(object, "config", &keys);

	/* New keys do not inherit the session token of those that they replace. */
	if (reply_text(object, "s3.access-key-id") != NULL)
		list = property_add(list, prefix, "s3.session-token", "");
	for (int i = 0; i < count; i++)
	{
		const char *value = reply_text(object, keys[i]);

		if (value != NULL)
			list = property_add(list, prefix, keys[i], value);
	}
	return list;
}

/* The catalog's overrides beat the server's option, which beats the catalog's defaults. */
static const char *
config_value(const JsonNode *reply, const char *key, const char *option)
{
	const char *value = reply_text(json_node_get(reply, "overrides"), key);

	if (value == NULL)
		value = option;
	if (value == NULL)
		value = reply_text(json_node_get(reply, "defaults"), key);
	return value != NULL ? value : "";
}

static char *
strip_slashes(const char *text)
{
	size_t length;

	text += strspn(text, "/");
	length = strlen(text);
	while (length > 0 && text[length - 1] == '/')
		length--;
	return pnstrdup(text, length);
}

static const char *
config_uri(const JsonNode *reply, const ServerOptions *server)
{
	const char *uri = config_value(reply, "uri", server->uri);
	Url given;
	Url used;

	if (uri[0] == '\0')
		uri = server->uri;
	if (!url_parse(server->uri, &given) || !url_parse(uri, &used) || strchr(uri, '?') != NULL ||
		(given.is_https && !used.is_https))
		ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION),
				errmsg("the catalog of server \"%s\" overrides \"uri\" with an unusable URL",
					   server->name),
				errdetail("It must be a plain http or https URL, and must not give up TLS."));
	return strip_slashes(uri);
}

RestConfig
rest_config_parse(const JsonNode *reply, const ServerOptions *server)
{
	const char *prefix = strip_slashes(config_value(reply, "prefix", server->prefix));
	const char *separator = config_value(reply, "namespace-separator", NULL);
	RestConfig config = {config_uri(reply, server)};

	config.base_url = psprintf("%s/v1%s%s", config.uri, prefix[0] != '\0' ? "/" : "",
							   url_encode_once(prefix, "/:"));
	config.separator = separator[0] != '\0' ? url_encode_once(separator, "") : "%1F";
	config.defaults = properties_add(NIL, "", json_node_get(reply, "defaults"));
	config.overrides = properties_add(NIL, "", json_node_get(reply, "overrides"));
	config.plans_on_server =
		pg_strcasecmp(config_value(reply, "scan-planning-mode", NULL), "server") == 0;
	return config;
}

static JsonNode *
member_parse(Bytes member, const char *name)
{
	if (member.length > MAX_SMALL_REPLY)
		ice_too_large("\"%s\" in the catalog's reply passes the limit of %zu MB", name,
					  MAX_SMALL_REPLY >> 20);
	return json_tree_parse(member, name);
}

static List *
credentials_add(List *list, const JsonNode *credentials)
{
	for (int i = 0; i < json_node_length(credentials, "storage-credentials"); i++)
	{
		const JsonNode *credential = json_node_at(credentials, i);

		list = properties_add(list, pstrdup(json_get_string_or(credential, "prefix", "")),
							  json_node_get(credential, "config"));
	}
	return list;
}

TableReply
rest_table_parse(Bytes body, const RestConfig *config)
{
	JsonSlicer members = json_slicer(body, JSON_KIND_OBJECT, "the catalog's reply");
	TableReply reply = {0};
	const JsonNode *own = NULL;
	const JsonNode *credentials = NULL;
	const JsonNode *signing = NULL;
	const char *planning;

	while (json_slicer_next(&members))
	{
		if (json_slice_is_null(members.value))
			continue;
		if (json_slicer_at(&members, "metadata-location"))
			reply.metadata_location = json_slice_string(members.value, "metadata-location");
		else if (json_slicer_at(&members, "metadata"))
			reply.metadata = members.value;
		else if (json_slicer_at(&members, "config") && own == NULL)
			own = member_parse(members.value, "config");
		else if (json_slicer_at(&members, "storage-credentials") && credentials == NULL)
			credentials = member_parse(members.value, "storage-credentials");
		else if (json_slicer_at(&members, "remote-signing-config") && signing == NULL)
			signing = member_parse(members.value, "remote-signing-config");
	}
	planning = reply_text(own, "scan-planning-mode");
	reply.plans_on_server =
		planning != NULL ? pg_strcasecmp(planning, "server") == 0 : config->plans_on_server;
	reply.properties = credentials_add(properties_add(NIL, "", own), credentials);
	if (signing != NULL)
		reply.properties =
			property_add(reply.properties, "", SIGNING_CONFIG_KEY, json_node_text(signing));
	return reply;
}

bool
rest_table_repeats(Bytes beginning, const void *known)
{
	const TablePointer *pointer = known;
	Bytes metadata = reply_peek(beginning, "\"metadata\"");
	Bytes ahead = bytes_make(beginning.data, beginning.length - metadata.length);

	return metadata.length > 0 &&
		   bytes_equal(reply_peek_string(ahead, "\"metadata-location\""),
					   bytes_of_string(pointer->metadata_location)) &&
		   bytes_equal(reply_peek_string(metadata, "\"table-uuid\""),
					   bytes_of_string(pointer->version));
}

/* A shared access signature is a query, in which `se` is a time in UTC or a date. */
static int64
signature_expiry(const char *signature)
{
	const char *query = psprintf("&%s", signature + (signature[0] == '?'));
	const char *start = strstr(query, "&se=");
	const char *text;
	IceValue value;

	if (start == NULL)
		return 0;
	start += strlen("&se=");
	text = url_decode(pnstrdup(start, strcspn(start, "&Z")));
	if (strchr(text, 'T') == NULL)
		text = psprintf("%sT00:00:00", text);
	if (!ice_value_parse(ICE_TYPE(ICE_TIMESTAMP), bytes_of_string(text), &value))
		return 0;
	return (int64) value.integer / 1000;
}

int64
rest_property_expiry(const StorageProperty *property)
{
	if (strstr(property->key, "token-expires-at") != NULL)
		return strtoll(property->value, NULL, 10);
	if (strncmp(property->key, "adls.sas-token", strlen("adls.sas-token")) == 0)
		return signature_expiry(property->value);
	return 0;
}

/* As for namespaces, a number will do. */
static const char *
token_parse(Bytes token)
{
	return token.data[0] == '"'
			   ? json_slice_string(token, "next-page-token")
			   : psprintf(INT64_FORMAT, json_slice_int64(token, "next-page-token"));
}

static const char *
identifier_name(Bytes identifier)
{
	JsonSlicer members = json_slicer(identifier, JSON_KIND_OBJECT, "the catalog's listing");
	Bytes name = {0};

	while (json_slicer_next(&members))
		if (json_slicer_at(&members, "name"))
			name = members.value;
	return json_slice_string(name, "name");
}

/* Many servers send a namespace as one page, whose tree would take a kilobyte for each table. */
CatalogPage
rest_tables_parse(Bytes body)
{
	JsonSlicer members = json_slicer(body, JSON_KIND_OBJECT, "the catalog's listing");
	JsonSlicer items;
	Bytes identifiers = {0};
	CatalogPage page = {0};
	bool has_others = false;

	while (json_slicer_next(&members))
	{
		if (json_slicer_at(&members, "identifiers"))
			identifiers = members.value;
		else if (!json_slicer_at(&members, "next-page-token"))
			has_others = true;
		else if (!json_slice_is_null(members.value))
			page.next_token = token_parse(members.value);
	}
	if (json_slice_is_null(identifiers))
	{
		if (has_others)
			reply_refuse_page("identifiers");
		return page;
	}
	items = json_slicer(identifiers, JSON_KIND_ARRAY, "\"identifiers\"");
	while (json_slicer_next(&items))
	{
		CHECK_FOR_INTERRUPTS();
		page.entries =
			lappend(page.entries, catalog_entry_make(identifier_name(items.value), NULL));
		if (list_length(page.entries) % NAMES_BETWEEN_CHECKS == 0)
			read_memory_check(MemoryContextMemAllocated(CurrentMemoryContext, false));
	}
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

/* Some servers ignore `parent`, or send all depths. */
CatalogPage
rest_namespaces_parse(const JsonNode *reply, const List *parent_levels)
{
	const JsonNode *items = reply_page_items(reply, "namespaces", "next-page-token");
	CatalogPage page = {NIL, reply_text(reply, "next-page-token")};

	for (int i = 0; i < json_node_length(items, "namespaces"); i++)
	{
		const char *name = child_level(json_node_at(items, i), parent_levels);

		if (name != NULL)
			page.entries = lappend(page.entries, catalog_entry_make(name, NULL));
	}
	return page;
}

static bool
mentions_any(const char *text, const char *const *words)
{
	while (*words != NULL && strcasestr(text, *words) == NULL)
		words++;
	return *words != NULL;
}

bool
rest_error_misses_namespace(ServiceError error)
{
	static const char *const words[] = {"namespace", "schema", "database", NULL};

	/* A router repeats the path. */
	return mentions_any(error.type, words) || strstr(error.type, "EntityNotFound") != NULL ||
		   (mentions_any(error.message, words) && strstr(error.message, "/namespaces") == NULL);
}

bool
rest_error_denies_nesting(ServiceError error)
{
	static const char *const words[] = {"multipart",   "multi-part", "multilevel",
										"multi-level", "nested",	 NULL};

	return mentions_any(error.message, words);
}

static char *
header_line(const char *name, const JsonNode *values)
{
	StringInfoData line;

	initStringInfo(&line);
	appendStringInfo(&line, "%s: ", name);
	if (json_node_kind(values) == JSON_KIND_STRING)
		appendStringInfoString(&line, json_node_string(values, "headers"));
	else
		for (int i = 0; i < json_node_length(values, "headers"); i++)
			appendStringInfo(&line, "%s%s", i > 0 ? "," : "",
							 json_node_string(json_node_at(values, i), "headers"));
	return line.data;
}

static bool
header_is_sound(const char *name, const char *line)
{
	while ((unsigned char) *line >= ' ' && *line != 0x7f)
		line++;
	return *line == '\0' && name[0] != '\0' && name[strspn(name, HEADER_NAME_CHARACTERS)] == '\0';
}

List *
rest_headers_parse(const JsonNode *headers)
{
	const char **names;
	int count = json_node_keys(headers, "headers", &names);
	List *lines = NIL;

	for (int i = 0; i < count; i++)
	{
		lines = lappend(lines, header_line(names[i], json_node_get(headers, names[i])));
		if (!header_is_sound(names[i], llast(lines)))
			ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION),
					errmsg("the catalog names an HTTP header that cannot be sent"),
					errdetail("Its name or its value holds a character that is not allowed."));
	}
	return lines;
}
