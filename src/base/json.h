/*
 * json.h
 *		JSON as a tree (json-c, which only json.c sees), and as slices of its text.
 *
 * A tree takes about seven times the memory of its text, so large documents are sliced first
 * and only the small parts parsed.  All errors are corruption errors.
 */
#ifndef ICE_JSON_H
#define ICE_JSON_H

#include "base/bytes.h"

/* A node of a tree.  JSON's null, and a member that is absent, are the NULL pointer. */
typedef struct JsonNode JsonNode;

typedef enum JsonKind
{
	JSON_KIND_NULL,
	JSON_KIND_BOOLEAN,
	JSON_KIND_NUMBER,
	JSON_KIND_STRING,
	JSON_KIND_ARRAY,
	JSON_KIND_OBJECT
} JsonKind;

/*
 * Parses a document, skipping a byte-order mark.  The tree, and every string taken from it,
 * lives until the current memory context is reset.  `what` names the document in errors.
 */
extern JsonNode *json_tree_parse(Bytes text, const char *what);

/* Likewise, but NULL if the text is not JSON. */
extern JsonNode *json_tree_try_parse(Bytes text);

/* An upper bound on the memory of a text's tree, which counts as memory for reading. */
extern size_t json_tree_memory(Bytes text);

extern JsonKind json_node_kind(const JsonNode *node);

/* A member; NULL also if `node` is no object. */
extern JsonNode *json_node_get(const JsonNode *node, const char *key);

/* Elements of an array; NULL counts as an empty one. */
extern int json_node_length(const JsonNode *array, const char *what);
extern JsonNode *json_node_at(const JsonNode *array, int index);

/* An object's keys, in order, as a palloc'd array; NULL counts as an empty object. */
extern int json_node_keys(const JsonNode *object, const char *what, const char ***keys);

/* These raise an error that names `what` if the node is of another kind, or NULL. */
extern const char *json_node_string(const JsonNode *node, const char *what);
extern int64 json_node_int64(const JsonNode *node, const char *what);
extern int32 json_node_int32(const JsonNode *node, const char *what);
extern bool json_node_boolean(const JsonNode *node, const char *what);

/* A string's content, which may hold NULs, or another scalar as it was written. */
extern Bytes json_node_scalar(const JsonNode *node, const char *what);

/* A node as JSON text, palloc'd. */
extern char *json_node_text(const JsonNode *node);

/* Members that must be there, and ones that need not. */
extern const char *json_get_string(const JsonNode *object, const char *key);
extern int64 json_get_int64(const JsonNode *object, const char *key);
extern int32 json_get_int32(const JsonNode *object, const char *key);
extern const char *json_get_string_or(const JsonNode *object, const char *key, const char *absent);
extern int32 json_get_int32_or(const JsonNode *object, const char *key, int32 absent);

/*
 * Walks the members of an object, or the elements of an array, without allocating.  It checks
 * only what it needs to find each slice's end; a slice is checked when it is parsed.
 */
typedef struct JsonSlicer
{
	ByteReader reader;
	bool is_object;
	bool started;
	Bytes key;	 /* as written, without the quotes */
	Bytes value; /* JSON text */
} JsonSlicer;

/* `kind` is JSON_KIND_OBJECT or JSON_KIND_ARRAY. */
extern JsonSlicer json_slicer(Bytes text, JsonKind kind, const char *what);
extern bool json_slicer_next(JsonSlicer *slicer);

static inline bool
json_slicer_at(const JsonSlicer *slicer, const char *key)
{
	return bytes_equal(slicer->key, bytes_of_string(key));
}

static inline bool
json_slice_is_null(Bytes slice)
{
	return slice.length == 0 || bytes_equal(slice, bytes_of_string("null"));
}

/* A slice as an integer, and as a palloc'd string. */
extern int64 json_slice_int64(Bytes slice, const char *what);
extern char *json_slice_string(Bytes slice, const char *what);

/* Whether the text begins and ends as an object does. */
extern bool json_text_is_braced(Bytes text);

/* The text without a leading byte-order mark. */
extern Bytes json_skip_byte_order_mark(Bytes text);

#endif
