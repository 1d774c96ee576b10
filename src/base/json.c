/*
 * json.c
 *		JSON trees, through json-c.
 *
 * json-c's `json_object` clashes with a function of PostgreSQL's, so no other file includes it.
 */
#include "postgres.h"

#include <json-c/json.h>

#include "miscadmin.h"

#include "base/json.h"
#include "base/limits.h"

/* Each level of a schema takes three levels of JSON. */
#define MAX_JSON_DEPTH (3 * ICE_MAX_DEPTH + 20)

/* Text is parsed in pieces of this size, with a check for interrupts between them. */
#define PARSE_STEP ((size_t) 1024 * 1024)

/* What json-c takes at most for an object or array with its first value, and for each other. */
#define CONTAINER_MEMORY 1000
#define VALUE_MEMORY 250

#define TREE(node) ((struct json_object *) (node))

typedef struct JsonDocument
{
	MemoryContextCallback callback;
	struct json_tokener *tokener;
	struct json_object *root;
} JsonDocument;

static void
document_release(void *arg)
{
	JsonDocument *document = arg;

	if (document->tokener != NULL)
		json_tokener_free(document->tokener);
	json_object_put(document->root);
}

size_t
json_tree_memory(Bytes text)
{
	size_t size = 2 * text.length;

	for (size_t i = 0; i < text.length; i++)
	{
		if (text.data[i] == '"')
		{
			for (i++; i < text.length && text.data[i] != '"'; i++)
				i += text.data[i] == '\\';
		}
		else if (text.data[i] == '{' || text.data[i] == '[')
			size += CONTAINER_MEMORY;
		else if (text.data[i] == ',')
			size += VALUE_MEMORY;
	}
	return size;
}

static JsonDocument *
document_create(void)
{
	JsonDocument *document = palloc0(sizeof(JsonDocument));

	document->callback.func = document_release;
	document->callback.arg = document;
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &document->callback);
	document->tokener = json_tokener_new_ex(MAX_JSON_DEPTH);
	if (document->tokener == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
	json_tokener_set_flags(document->tokener, JSON_TOKENER_STRICT);
	return document;
}

static bool
is_blank(const uint8 *next, const uint8 *end)
{
	while (next < end && strchr(" \t\r\n", *next) != NULL)
		next++;
	return next == end;
}

/* Returns why the text is not JSON, or NULL. */
static const char *
parse_document(Bytes text, JsonNode **root)
{
	JsonDocument *document;
	enum json_tokener_error status = json_tokener_continue;
	size_t done = 0;

	text = json_skip_byte_order_mark(text);
	if (text.length == 0)
		return "it is empty";

	/* json-c's own check of UTF-8 cannot span pieces, and lets overlong forms pass. */
	if (!bytes_are_text(text))
		return "it is not UTF-8 text";
	read_memory_reserve(json_tree_memory(text));
	document = document_create();
	while (status == json_tokener_continue && done < text.length)
	{
		CHECK_FOR_INTERRUPTS();
		document->root = json_tokener_parse_ex(document->tokener, (const char *) text.data + done,
											   (int) Min(text.length - done, PARSE_STEP));
		status = json_tokener_get_error(document->tokener);
		done += json_tokener_get_parse_end(document->tokener);
	}
	if (status == json_tokener_continue)
	{
		/* A bare number ends only with the text. */
		document->root = json_tokener_parse_ex(document->tokener, "", 1);
		status = json_tokener_get_error(document->tokener);
	}
	json_tokener_free(document->tokener);
	document->tokener = NULL;
	if (status != json_tokener_success)
		return json_tokener_error_desc(status);
	if (!is_blank(text.data + done, text.data + text.length))
		return "more text follows the document";
	*root = (JsonNode *) document->root;
	return NULL;
}

JsonNode *
json_tree_parse(Bytes text, const char *what)
{
	JsonNode *root = NULL;
	const char *problem = parse_document(text, &root);

	ice_check(problem == NULL, "%s is not valid JSON: %s", what, problem);
	return root;
}

JsonNode *
json_tree_try_parse(Bytes text)
{
	JsonNode *root = NULL;

	parse_document(text, &root);
	return root;
}

JsonKind
json_node_kind(const JsonNode *node)
{
	switch (json_object_get_type(TREE(node)))
	{
		case json_type_boolean:
			return JSON_KIND_BOOLEAN;
		case json_type_double:
		case json_type_int:
			return JSON_KIND_NUMBER;
		case json_type_string:
			return JSON_KIND_STRING;
		case json_type_array:
			return JSON_KIND_ARRAY;
		case json_type_object:
			return JSON_KIND_OBJECT;
		default:
			return JSON_KIND_NULL;
	}
}

static void
expect_type(const JsonNode *node, enum json_type type, const char *what)
{
	ice_check(node != NULL, "JSON value \"%s\" is missing", what);
	ice_check(json_object_is_type(TREE(node), type),
			  "JSON value \"%s\" has the wrong type: expected %s, found %s", what,
			  json_type_to_name(type), json_type_to_name(json_object_get_type(TREE(node))));
}

JsonNode *
json_node_get(const JsonNode *node, const char *key)
{
	struct json_object *member = NULL;

	json_object_object_get_ex(TREE(node), key, &member);
	return (JsonNode *) member;
}

int
json_node_length(const JsonNode *array, const char *what)
{
	if (array == NULL)
		return 0;
	expect_type(array, json_type_array, what);
	return (int) json_object_array_length(TREE(array));
}

JsonNode *
json_node_at(const JsonNode *array, int index)
{
	return (JsonNode *) json_object_array_get_idx(TREE(array), index);
}

int
json_node_keys(const JsonNode *object, const char *what, const char ***keys)
{
	struct json_object_iterator member;
	int count;

	*keys = NULL;
	if (object == NULL)
		return 0;
	expect_type(object, json_type_object, what);
	count = json_object_object_length(TREE(object));
	*keys = palloc(sizeof(char *) * count);
	member = json_object_iter_begin(TREE(object));
	for (int i = 0; i < count; i++, json_object_iter_next(&member))
		(*keys)[i] = json_object_iter_peek_name(&member);
	return count;
}

const char *
json_node_string(const JsonNode *node, const char *what)
{
	Bytes text;

	expect_type(node, json_type_string, what);
	text = json_node_scalar(node, what);
	ice_check(bytes_are_text(text), "JSON value \"%s\" holds a NUL or is not valid Unicode", what);
	return (const char *) text.data;
}

int64
json_node_int64(const JsonNode *node, const char *what)
{
	expect_type(node, json_type_int, what);

	/* json-c clamps; beyond the unsigned range it does so at a value that this also refuses. */
	ice_check(json_object_get_uint64(TREE(node)) <= PG_INT64_MAX,
			  "JSON value \"%s\" is out of range", what);
	return json_object_get_int64(TREE(node));
}

int32
json_node_int32(const JsonNode *node, const char *what)
{
	int64 value = json_node_int64(node, what);

	ice_check(value == (int32) value, "JSON value \"%s\" is out of range", what);
	return (int32) value;
}

bool
json_node_boolean(const JsonNode *node, const char *what)
{
	expect_type(node, json_type_boolean, what);
	return json_object_get_boolean(TREE(node));
}

Bytes
json_node_scalar(const JsonNode *node, const char *what)
{
	JsonKind kind = json_node_kind(node);

	if (kind == JSON_KIND_BOOLEAN || kind == JSON_KIND_NUMBER)
		return bytes_of_string(json_node_text(node));
	expect_type(node, json_type_string, what);
	return bytes_make(json_object_get_string(TREE(node)), json_object_get_string_len(TREE(node)));
}

char *
json_node_text(const JsonNode *node)
{
	const char *text = json_object_to_json_string_ext(
		TREE(node), JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE);

	if (text == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
	return pstrdup(text);
}

const char *
json_get_string(const JsonNode *object, const char *key)
{
	return json_node_string(json_node_get(object, key), key);
}

int64
json_get_int64(const JsonNode *object, const char *key)
{
	return json_node_int64(json_node_get(object, key), key);
}

int32
json_get_int32(const JsonNode *object, const char *key)
{
	return json_node_int32(json_node_get(object, key), key);
}

const char *
json_get_string_or(const JsonNode *object, const char *key, const char *absent)
{
	return json_node_get(object, key) != NULL ? json_get_string(object, key) : absent;
}

int32
json_get_int32_or(const JsonNode *object, const char *key, int32 absent)
{
	return json_node_get(object, key) != NULL ? json_get_int32(object, key) : absent;
}
