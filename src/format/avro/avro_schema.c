/*
 * avro_schema.c
 *		From a writer's schema to decoding nodes with Iceberg's types and field ids.
 *
 * The structure comes from avro-c's outline, and ids and logical types from the JSON beside it.
 * A table's manifests share a few schemas, so the last few results are kept.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "base/limits.h"
#include "base/value_text.h"
#include "format/avro/avro_outline.h"
#include "format/avro/avro_schema.h"

#define MAX_SCHEMA_BYTES (64 * 1024 * 1024)
#define KEPT_SCHEMAS 8
#define MAX_KEPT_BYTES ((size_t) 512 * 1024)

typedef struct SchemaCompiler
{
	AvroOutline outline;
	StringInfoData blob;
	int type_count;
} SchemaCompiler;

/* A type, as avro-c and as the JSON describe it. */
typedef struct WriterType
{
	avro_schema_t outline;
	const JsonNode *json;
	int depth;
} WriterType;

typedef struct KeptSchema
{
	uint8 *data; /* the blob, then the JSON */
	size_t blob_length;
	size_t json_length;
} KeptSchema;

/* The most recently used comes first. */
static KeptSchema kept_schemas[KEPT_SCHEMAS];

#define NODE(at) FLAT_AT(&compiler->blob, AvroNode, at)
#define NODE_REF(at, member) ((at) + (int) offsetof(AvroNode, member))
#define NODE_AFTER(first, index) ((first) + (index) * (int) sizeof(AvroNode))

static void compile_type(SchemaCompiler *compiler, int at, WriterType type);

static bool
is_named(avro_schema_t type)
{
	return avro_typeof(type) == AVRO_RECORD || avro_typeof(type) == AVRO_ENUM ||
		   avro_typeof(type) == AVRO_FIXED;
}

/* Follows a reference to a named type. */
static WriterType
inner_type(const SchemaCompiler *compiler, WriterType outer, avro_schema_t outline,
		   const JsonNode *json)
{
	if (avro_typeof(outline) == AVRO_LINK)
		outline = avro_schema_link_target(outline);
	if (is_named(outline))
		json = avro_outline_definition(&compiler->outline, outline);
	return (WriterType){outline, avro_json_unwrap(json), outer.depth + 1};
}

/* Some writers put numbers and booleans in quotes. */
static int32
integer_attribute(const JsonNode *object, const char *key, int32 absent)
{
	const JsonNode *node = json_node_get(object, key);
	IceValue value;

	if (node == NULL)
		return absent;
	if (json_node_kind(node) == JSON_KIND_STRING &&
		ice_value_parse(ICE_TYPE(ICE_INT), json_node_scalar(node, key), &value))
		return (int32) value.integer;
	return json_node_int32(node, key);
}

static bool
attribute_is(const JsonNode *object, const char *key, const char *text)
{
	const JsonNode *node = json_node_get(object, key);
	JsonKind kind = json_node_kind(node);

	return (kind == JSON_KIND_STRING || kind == JSON_KIND_BOOLEAN) &&
		   bytes_equal(json_node_scalar(node, key), bytes_of_string(text));
}

static void
set_type(SchemaCompiler *compiler, int at, AvroWire wire, IceKind kind)
{
	NODE(at)->wire = wire;
	NODE(at)->type = ICE_TYPE(kind);
}

static void
set_label(SchemaCompiler *compiler, int at, const char *name, int32 id)
{
	NODE(at)->id = id;
	flat_add_string(&compiler->blob, NODE_REF(at, name), name);
}

/* Returns the position of the first. */
static int
add_children(SchemaCompiler *compiler, int at, int count)
{
	CHECK_FOR_INTERRUPTS();
	compiler->type_count += count;
	if (compiler->type_count > AVRO_MAX_TYPES || compiler->blob.len > MAX_SCHEMA_BYTES)
		ice_too_large("Avro schema passes the limit of %d types or %d bytes", AVRO_MAX_TYPES,
					  MAX_SCHEMA_BYTES);
	read_memory_check(sizeof(AvroNode) * count);
	return flat_add_array(&compiler->blob, NODE_REF(at, children), count, sizeof(AvroNode));
}

static bool
children_take_no_bytes(const AvroNode *node)
{
	for (uint32 i = 0; i < node->children.count; i++)
	{
		if (!avro_node_children(node)[i].takes_no_bytes)
			return false;
	}
	return true;
}

/* A logical type that is not known, or not valid for the type, is ignored, as Avro requires. */
static void
compile_integer(SchemaCompiler *compiler, int at, WriterType type)
{
	static const struct
	{
		const char *name;
		avro_type_t stored;
		AvroWire wire;
		IceKind kind;
		IceKind adjusted;
	} logical_types[] = {
		{"date", AVRO_INT32, WIRE_INT, ICE_DATE, ICE_DATE},
		{"time-millis", AVRO_INT32, WIRE_MILLIS, ICE_TIME, ICE_TIME},
		{"time-micros", AVRO_INT64, WIRE_LONG, ICE_TIME, ICE_TIME},
		{"timestamp-millis", AVRO_INT64, WIRE_MILLIS, ICE_TIMESTAMP, ICE_TIMESTAMPTZ},
		{"timestamp-micros", AVRO_INT64, WIRE_LONG, ICE_TIMESTAMP, ICE_TIMESTAMPTZ},
		{"timestamp-nanos", AVRO_INT64, WIRE_LONG, ICE_TIMESTAMP_NS, ICE_TIMESTAMPTZ_NS},
		{"local-timestamp-millis", AVRO_INT64, WIRE_MILLIS, ICE_TIMESTAMP, ICE_TIMESTAMP},
		{"local-timestamp-micros", AVRO_INT64, WIRE_LONG, ICE_TIMESTAMP, ICE_TIMESTAMP},
		{"local-timestamp-nanos", AVRO_INT64, WIRE_LONG, ICE_TIMESTAMP_NS, ICE_TIMESTAMP_NS},
	};
	bool adjusted = attribute_is(type.json, "adjust-to-utc", "true");

	if (avro_typeof(type.outline) == AVRO_INT32)
		set_type(compiler, at, WIRE_INT, ICE_INT);
	else
		set_type(compiler, at, WIRE_LONG, ICE_LONG);
	for (int i = 0; i < lengthof(logical_types); i++)
	{
		if (avro_typeof(type.outline) == logical_types[i].stored &&
			attribute_is(type.json, "logicalType", logical_types[i].name))
			set_type(compiler, at, logical_types[i].wire,
					 adjusted ? logical_types[i].adjusted : logical_types[i].kind);
	}
}

static void
apply_decimal(SchemaCompiler *compiler, int at, const JsonNode *json)
{
	int32 precision;
	int32 scale;

	if (!attribute_is(json, "logicalType", "decimal"))
		return;
	precision = integer_attribute(json, "precision", 0);
	scale = integer_attribute(json, "scale", 0);
	if (precision < 1 || precision > ICE_MAX_DECIMAL_PRECISION || scale < 0 || scale > precision)
		flat_add_string(&compiler->blob, NODE_REF(at, unsupported),
						psprintf("decimal(%d,%d)", precision, scale));
	else
		NODE(at)->type = (IceType){ICE_DECIMAL, (int16) precision, (int16) scale};
}

static void
compile_fixed(SchemaCompiler *compiler, int at, WriterType type)
{
	int32 size = (int32) avro_schema_fixed_size(type.outline);

	NODE(at)->size = size;
	NODE(at)->takes_no_bytes = size == 0;
	if (size == 16 && attribute_is(type.json, "logicalType", "uuid"))
		set_type(compiler, at, WIRE_FIXED, ICE_UUID);
	else
	{
		set_type(compiler, at, WIRE_FIXED, ICE_FIXED);
		NODE(at)->type.length = size;
		apply_decimal(compiler, at, type.json);
	}
}

static void
compile_enum(SchemaCompiler *compiler, int at, WriterType type)
{
	const JsonNode *symbols = json_node_get(type.json, "symbols");
	int count = json_node_length(symbols, "symbols");
	int first = add_children(compiler, at, count);

	set_type(compiler, at, WIRE_ENUM, ICE_STRING);
	for (int i = 0; i < count; i++)
		set_label(compiler, NODE_AFTER(first, i),
				  json_node_string(json_node_at(symbols, i), "symbols"), ICE_NO_FIELD_ID);
}

/* Makes a record's fields the children of a node. */
static void
compile_fields(SchemaCompiler *compiler, int at, WriterType record)
{
	int count = (int) avro_schema_record_size(record.outline);
	int first = add_children(compiler, at, count);

	for (int i = 0; i < count; i++)
	{
		const JsonNode *field = json_node_at(json_node_get(record.json, "fields"), i);

		set_label(compiler, NODE_AFTER(first, i), json_get_string(field, "name"),
				  integer_attribute(field, "field-id", ICE_NO_FIELD_ID));
		compile_type(compiler, NODE_AFTER(first, i),
					 inner_type(compiler, record,
								avro_schema_record_field_get_by_index(record.outline, i),
								json_node_get(field, "type")));
	}
}

/* Some writers lose the logical type.  Where fields have ids, a list would have an element id. */
static bool
array_is_map(WriterType array, WriterType item)
{
	const JsonNode *fields = json_node_get(item.json, "fields");

	if (avro_typeof(item.outline) != AVRO_RECORD || avro_schema_record_size(item.outline) != 2)
		return false;
	return attribute_is(array.json, "logicalType", "map") ||
		   (json_node_get(array.json, "element-id") == NULL &&
			json_node_get(json_node_at(fields, 0), "field-id") != NULL &&
			attribute_is(json_node_at(fields, 0), "name", "key") &&
			attribute_is(json_node_at(fields, 1), "name", "value"));
}

static void
compile_array(SchemaCompiler *compiler, int at, WriterType type)
{
	WriterType item = inner_type(compiler, type, avro_schema_array_items(type.outline),
								 json_node_get(type.json, "items"));

	if (array_is_map(type, item))
	{
		set_type(compiler, at, WIRE_BLOCKS, ICE_MAP);
		item.depth = type.depth;
		compile_fields(compiler, at, item);
	}
	else
	{
		int element = add_children(compiler, at, 1);

		set_type(compiler, at, WIRE_BLOCKS, ICE_LIST);
		set_label(compiler, element, "element",
				  integer_attribute(type.json, "element-id", ICE_NO_FIELD_ID));
		compile_type(compiler, element, item);
	}
	NODE(at)->items_take_no_bytes = children_take_no_bytes(NODE(at));
}

static void
compile_map(SchemaCompiler *compiler, int at, WriterType type)
{
	int key = add_children(compiler, at, 2);
	int value = NODE_AFTER(key, 1);

	set_type(compiler, at, WIRE_BLOCKS, ICE_MAP);
	set_label(compiler, key, "key", integer_attribute(type.json, "key-id", ICE_NO_FIELD_ID));
	set_type(compiler, key, WIRE_BYTES, ICE_STRING);
	set_label(compiler, value, "value", integer_attribute(type.json, "value-id", ICE_NO_FIELD_ID));
	compile_type(compiler, value,
				 inner_type(compiler, type, avro_schema_map_values(type.outline),
							json_node_get(type.json, "values")));
}

static WriterType
union_branch(const SchemaCompiler *compiler, WriterType type, int index)
{
	WriterType branch = inner_type(compiler, type, avro_schema_union_branch(type.outline, index),
								   json_node_at(type.json, index));

	ice_check(avro_typeof(branch.outline) != AVRO_UNION,
			  "Avro schema has a union directly inside a union");
	branch.depth = type.depth;
	return branch;
}

static void
compile_union(SchemaCompiler *compiler, int at, WriterType type)
{
	int count = (int) avro_schema_union_size(type.outline);
	bool null_first = count == 2 && is_avro_null(avro_schema_union_branch(type.outline, 0));
	bool null_last = count == 2 && is_avro_null(avro_schema_union_branch(type.outline, 1));
	int first;

	if (count == 1 || null_first || null_last)
	{
		compile_type(compiler, at, union_branch(compiler, type, null_first));
		NODE(at)->in_union = true;
		NODE(at)->value_branch = (int8) null_first;
		NODE(at)->null_branch = (int8) (null_last && !null_first);
		NODE(at)->takes_no_bytes = false;
		return;
	}
	first = add_children(compiler, at, count);
	set_type(compiler, at, WIRE_UNION, ICE_UNKNOWN);
	flat_add_string(&compiler->blob, NODE_REF(at, unsupported), "union");
	for (int i = 0; i < count; i++)
		compile_type(compiler, NODE_AFTER(first, i), union_branch(compiler, type, i));
}

static void
compile_type(SchemaCompiler *compiler, int at, WriterType type)
{
	if (type.depth > ICE_MAX_DEPTH)
		ice_too_large("Avro schema is recursive or passes the limit of %d levels", ICE_MAX_DEPTH);
	switch (avro_typeof(type.outline))
	{
		case AVRO_BOOLEAN:
			set_type(compiler, at, WIRE_BOOLEAN, ICE_BOOLEAN);
			break;
		case AVRO_INT32:
		case AVRO_INT64:
			compile_integer(compiler, at, type);
			break;
		case AVRO_FLOAT:
			set_type(compiler, at, WIRE_FLOAT, ICE_FLOAT);
			break;
		case AVRO_DOUBLE:
			set_type(compiler, at, WIRE_DOUBLE, ICE_DOUBLE);
			break;
		case AVRO_STRING:
			set_type(compiler, at, WIRE_BYTES, ICE_STRING);
			break;
		case AVRO_BYTES:
			set_type(compiler, at, WIRE_BYTES, ICE_BINARY);
			apply_decimal(compiler, at, type.json);
			break;
		case AVRO_FIXED:
			compile_fixed(compiler, at, type);
			break;
		case AVRO_ENUM:
			compile_enum(compiler, at, type);
			break;
		case AVRO_RECORD:
			set_type(compiler, at, WIRE_RECORD, ICE_STRUCT);
			compile_fields(compiler, at, type);
			NODE(at)->takes_no_bytes = children_take_no_bytes(NODE(at));
			break;
		case AVRO_ARRAY:
			compile_array(compiler, at, type);
			break;
		case AVRO_MAP:
			compile_map(compiler, at, type);
			break;
		case AVRO_UNION:
			compile_union(compiler, at, type);
			break;
		default:
			set_type(compiler, at, WIRE_NULL, ICE_UNKNOWN);
			NODE(at)->takes_no_bytes = true;
			break;
	}
}

static Bytes
compile_schema(Bytes text)
{
	const JsonNode *json = json_tree_parse(text, "Avro schema");
	SchemaCompiler compiler = {.outline = avro_outline_parse(json)};
	int root;

	if (avro_typeof(compiler.outline.root) != AVRO_RECORD)
		ice_unsupported("Avro files of values other than records are not supported");
	initStringInfo(&compiler.blob);
	root = flat_reserve(&compiler.blob, sizeof(AvroNode));
	set_label(&compiler, root, "", ICE_NO_FIELD_ID);
	compile_type(&compiler, root, (WriterType){compiler.outline.root, avro_json_unwrap(json), 0});
	return bytes_make(compiler.blob.data, compiler.blob.len);
}

/* Puts a schema first, in place of the one at `index`. */
static void
keep_first(KeptSchema schema, int index)
{
	memmove(&kept_schemas[1], &kept_schemas[0], sizeof(KeptSchema) * index);
	kept_schemas[0] = schema;
}

static void
keep_schema(Bytes blob, Bytes json)
{
	KeptSchema schema = {NULL, blob.length, json.length};

	if (blob.length + json.length > MAX_KEPT_BYTES)
		return;
	schema.data = MemoryContextAlloc(TopMemoryContext, blob.length + json.length);
	memcpy(schema.data, blob.data, blob.length);
	memcpy(schema.data + blob.length, json.data, json.length);
	if (kept_schemas[KEPT_SCHEMAS - 1].data != NULL)
		pfree(kept_schemas[KEPT_SCHEMAS - 1].data);
	keep_first(schema, KEPT_SCHEMAS - 1);
}

const AvroNode *
avro_schema_compile(Bytes json)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch;
	Bytes blob;

	for (int i = 0; i < KEPT_SCHEMAS && kept_schemas[i].data != NULL; i++)
	{
		KeptSchema kept = kept_schemas[i];

		if (bytes_equal(json, bytes_make(kept.data + kept.blob_length, kept.json_length)))
		{
			keep_first(kept, i);
			return (const AvroNode *) bytes_copy(bytes_make(kept.data, kept.blob_length)).data;
		}
	}
	scratch = AllocSetContextCreate(caller, "Avro schema", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(scratch);
	blob = compile_schema(json);
	MemoryContextSwitchTo(caller);
	blob = bytes_copy(blob);
	MemoryContextDelete(scratch);
	keep_schema(blob, json);
	return (const AvroNode *) blob.data;
}
