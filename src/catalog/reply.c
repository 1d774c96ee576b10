/*
 * reply.c
 *		Members, refusals and pages in the JSON replies of catalogs.
 */
#include "postgres.h"

#include "catalog/reply.h"

const char *
reply_text(const JsonNode *object, const char *key)
{
	const JsonNode *value = json_node_get(object, key);
	JsonKind kind = json_node_kind(value);

	if (kind != JSON_KIND_STRING && kind != JSON_KIND_NUMBER && kind != JSON_KIND_BOOLEAN)
		return NULL;
	return bytes_to_string(json_node_scalar(value, key));
}

Bytes
reply_peek(Bytes text, const char *quoted_name)
{
	const uint8 *next =
		text.length > 0 ? memmem(text.data, text.length, quoted_name, strlen(quoted_name)) : NULL;
	const uint8 *end;

	if (next == NULL)
		return bytes_make(NULL, 0);
	end = text.data + text.length;
	next += strlen(quoted_name);
	while (next < end && (*next == ':' || *next <= ' '))
		next++;
	return bytes_make(next, end - next);
}

Bytes
reply_peek_string(Bytes text, const char *quoted_name)
{
	Bytes value = reply_peek(text, quoted_name);
	const uint8 *end = value.length > 1 && value.data[0] == '"'
						   ? memchr(value.data + 1, '"', value.length - 1)
						   : NULL;

	return end != NULL ? bytes_make(value.data + 1, end - value.data - 1) : bytes_make("", 0);
}

static const char *
first_text(const JsonNode *object, const char *const *keys)
{
	for (; *keys != NULL; keys++)
		if (reply_text(object, *keys) != NULL)
			return reply_text(object, *keys);
	return "";
}

ServiceError
reply_error(Bytes body)
{
	static const char *const types[] = {"type", "__type", "error_code", NULL};
	static const char *const messages[] = {"message", "Message", NULL};
	const JsonNode *root = json_tree_try_parse(body);
	const JsonNode *inner = json_node_get(root, "error");
	const JsonNode *object = json_node_kind(inner) == JSON_KIND_OBJECT ? inner : root;
	ServiceError error = {first_text(object, types), first_text(object, messages)};

	/* AWS may put a package in front. */
	if (strchr(error.type, '#') != NULL)
		error.type = strchr(error.type, '#') + 1;
	return error;
}

const char *
service_error_words(ServiceError error)
{
	if (error.message[0] == '\0')
		return error.type[0] != '\0' ? error.type : NULL;
	return error.type[0] != '\0' ? psprintf("%s (%s)", error.message, error.type) : error.message;
}

const JsonNode *
reply_page_items(const JsonNode *page, const char *items, const char *token)
{
	const JsonNode *array = json_node_get(page, items);
	const char **keys;
	int count = array == NULL ? json_node_keys(page, "listing", &keys) : 0;

	for (int i = 0; i < count; i++)
		if (strcmp(keys[i], items) != 0 && strcmp(keys[i], token) != 0)
			reply_refuse_page(items);
	return array;
}

void
reply_refuse_page(const char *items)
{
	ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION),
			errmsg("the catalog's listing has no member \"%s\"", items));
}
