/*
 * write_schema.c
 *		The Parquet schema that stands for an Iceberg one.
 */
#include "postgres.h"

#include "format/parquet/write_schema.h"

#define UUID_WIDTH 16
#define MAX_INT32_DIGITS 9
#define MAX_INT64_DIGITS 18
#define VARIANT_VERSION 1

/* The annotations that came before logical types, for readers that know only those. */
typedef enum ConvertedType
{
	CONVERTED_UTF8 = 0,
	CONVERTED_MAP = 1,
	CONVERTED_LIST = 3,
	CONVERTED_DECIMAL = 5,
	CONVERTED_DATE = 6,
	CONVERTED_TIME_MICROS = 8,
	CONVERTED_TIMESTAMP_MICROS = 10
} ConvertedType;

/* By IceKind.  Only a type with a logical annotation has a converted one. */
static const struct
{
	PhysicalType physical;
	LogicalKind logical;
	int converted;
} forms[] = {
	[ICE_UNKNOWN] = {PHYSICAL_INT32, LOGICAL_NULL, PARQUET_ABSENT},
	[ICE_BOOLEAN] = {PHYSICAL_BOOLEAN},
	[ICE_INT] = {PHYSICAL_INT32},
	[ICE_LONG] = {PHYSICAL_INT64},
	[ICE_FLOAT] = {PHYSICAL_FLOAT},
	[ICE_DOUBLE] = {PHYSICAL_DOUBLE},
	[ICE_DECIMAL] = {PHYSICAL_FIXED, LOGICAL_DECIMAL, CONVERTED_DECIMAL},
	[ICE_DATE] = {PHYSICAL_INT32, LOGICAL_DATE, CONVERTED_DATE},
	[ICE_TIME] = {PHYSICAL_INT64, LOGICAL_TIME, CONVERTED_TIME_MICROS},
	[ICE_TIMESTAMP] = {PHYSICAL_INT64, LOGICAL_TIMESTAMP, CONVERTED_TIMESTAMP_MICROS},
	[ICE_TIMESTAMPTZ] = {PHYSICAL_INT64, LOGICAL_TIMESTAMP, CONVERTED_TIMESTAMP_MICROS},
	[ICE_TIMESTAMP_NS] = {PHYSICAL_INT64, LOGICAL_TIMESTAMP, PARQUET_ABSENT},
	[ICE_TIMESTAMPTZ_NS] = {PHYSICAL_INT64, LOGICAL_TIMESTAMP, PARQUET_ABSENT},
	[ICE_STRING] = {PHYSICAL_BYTE_ARRAY, LOGICAL_STRING, CONVERTED_UTF8},
	[ICE_UUID] = {PHYSICAL_FIXED, LOGICAL_UUID, PARQUET_ABSENT},
	[ICE_FIXED] = {PHYSICAL_FIXED},
	[ICE_BINARY] = {PHYSICAL_BYTE_ARRAY},
	[ICE_GEOMETRY] = {PHYSICAL_BYTE_ARRAY, LOGICAL_GEOMETRY, PARQUET_ABSENT},
	[ICE_GEOGRAPHY] = {PHYSICAL_BYTE_ARRAY, LOGICAL_GEOGRAPHY, PARQUET_ABSENT},
	[ICE_VARIANT] = {PHYSICAL_BYTE_ARRAY, LOGICAL_VARIANT, PARQUET_ABSENT},
	[ICE_STRUCT] = {0},
	[ICE_LIST] = {0, LOGICAL_LIST, CONVERTED_LIST},
	[ICE_MAP] = {0, LOGICAL_MAP, CONVERTED_MAP},
};

typedef struct SchemaBuilder
{
	WriteSchema *schema;
	StringInfoData leaves;
	int depth;
	const char *path[2 * ICE_MAX_DEPTH + 4];
} SchemaBuilder;

/* One SchemaElement: a column if it has a leaf, and a mere wrapper if it has no field. */
typedef struct Element
{
	const char *name;
	int repetition;
	const IceField *field;
	const WriteLeaf *leaf;
	int child_count;
} Element;

static void add_field(SchemaBuilder *builder, WriteNode *node);

/* From "geography(srid:4269, karney)".  What is left out has the same default in both formats. */
static void
put_reference_system(ThriftOut *type, const char *spelling)
{
	static const char *const algorithms[] = {"spherical", "vincenty", "thomas", "andoyer",
											 "karney"};
	const char *crs = spelling != NULL ? strchr(spelling, '(') : NULL;
	const char *rest;
	size_t length;

	if (crs == NULL)
		return;
	crs += strspn(crs, "( '\"");
	length = strcspn(crs, ",)'\" ");
	if (length > 0)
		thrift_put_binary(type, 1, bytes_make(crs, length));
	rest = crs + length + strspn(crs + length, ",'\" ");
	for (int i = 0; i < lengthof(algorithms); i++)
	{
		if (pg_strncasecmp(rest, algorithms[i], strlen(algorithms[i])) == 0)
			thrift_put_int32(type, 2, i);
	}
}

static void
put_logical_type(ThriftOut *element, const IceField *field)
{
	IceType type = field->type;
	LogicalKind kind = forms[type.kind].logical;
	ThriftOut choice = thrift_begin_field(element, 10);
	ThriftOut chosen = thrift_begin_field(&choice, kind);

	if (kind == LOGICAL_DECIMAL)
	{
		thrift_put_int32(&chosen, 1, type.scale);
		thrift_put_int32(&chosen, 2, type.precision);
	}
	else if (kind == LOGICAL_TIME || kind == LOGICAL_TIMESTAMP)
	{
		thrift_put_bool(&chosen, 1,
						type.kind == ICE_TIMESTAMPTZ || type.kind == ICE_TIMESTAMPTZ_NS);
		thrift_put_choice(&chosen, 2, ice_type_is_nanosecond(type) ? UNIT_NANOS : UNIT_MICROS);
	}
	else if (kind == LOGICAL_VARIANT)
	{
		thrift_put_header(&chosen, 1, THRIFT_I8);
		append_uint(chosen.out, VARIANT_VERSION, 1);
	}
	else if (kind == LOGICAL_GEOMETRY || kind == LOGICAL_GEOGRAPHY)
		put_reference_system(&chosen, field->spatial_type);
	thrift_end(&chosen);
	thrift_end(&choice);
}

static void
put_annotations(ThriftOut *element, const IceField *field)
{
	IceKind kind = field->type.kind;

	if (forms[kind].logical != LOGICAL_NONE && forms[kind].converted != PARQUET_ABSENT)
		thrift_put_int32(element, 6, forms[kind].converted);
	if (kind == ICE_DECIMAL)
	{
		thrift_put_int32(element, 7, field->type.scale);
		thrift_put_int32(element, 8, field->type.precision);
	}
	thrift_put_int32(element, 9, field->id);
	if (forms[kind].logical != LOGICAL_NONE)
		put_logical_type(element, field);
}

static void
add_element(SchemaBuilder *builder, Element element)
{
	ThriftOut out = thrift_begin(&builder->schema->elements);

	if (element.leaf != NULL)
		thrift_put_int32(&out, 1, element.leaf->physical);
	if (element.leaf != NULL && element.leaf->physical == PHYSICAL_FIXED)
		thrift_put_int32(&out, 2, element.leaf->width);
	if (element.repetition != PARQUET_ABSENT)
		thrift_put_int32(&out, 3, element.repetition);
	thrift_put_binary(&out, 4, bytes_of_string(element.name));
	if (element.leaf == NULL)
		thrift_put_int32(&out, 5, element.child_count);
	if (element.field != NULL)
		put_annotations(&out, element.field);
	thrift_end(&out);
	builder->schema->element_count++;
}

static void
choose_physical_type(WriteLeaf *leaf, IceType type)
{
	leaf->physical = forms[type.kind].physical;
	if (type.kind == ICE_DECIMAL && type.precision <= MAX_INT64_DIGITS)
		leaf->physical = type.precision <= MAX_INT32_DIGITS ? PHYSICAL_INT32 : PHYSICAL_INT64;
	if (leaf->physical == PHYSICAL_INT32)
		leaf->width = sizeof(int32);
	else if (leaf->physical == PHYSICAL_BYTE_ARRAY)
		leaf->width = 0;
	else if (leaf->physical != PHYSICAL_FIXED)
		leaf->width = (int) ice_type_width(type);
	else if (type.kind == ICE_DECIMAL)
		leaf->width = decimal_byte_length(type.precision);
	else
		leaf->width = type.kind == ICE_UUID ? UUID_WIDTH : type.length;
}

static void
add_leaf(SchemaBuilder *builder, const WriteNode *node, Element element)
{
	WriteLeaf leaf = {.field = node->field,
					  .max_definition = node->definition,
					  .max_repetition = node->repetition,
					  .path_length = builder->depth + 1};

	choose_physical_type(&leaf, node->field->type);
	if (leaf.physical == PHYSICAL_FIXED && leaf.width == 0)
		ice_unsupported("field \"%s\" has a fixed length of 0, which Parquet cannot hold",
						error_printable(element.name, strlen(element.name)));
	builder->path[builder->depth] = element.name;
	leaf.path = memcpy(palloc(sizeof(char *) * leaf.path_length), builder->path,
					   sizeof(char *) * leaf.path_length);
	element.leaf = &leaf;
	add_element(builder, element);
	append_bytes(&builder->leaves, bytes_make(&leaf, sizeof(leaf)));
	builder->schema->leaf_count++;
}

/* Fields of type unknown are left out, unless that would leave a group empty. */
static bool
is_stored(const IceField *parent, int child)
{
	if (parent->type.kind != ICE_STRUCT || parent->children[child].type.kind != ICE_UNKNOWN)
		return true;
	for (int i = 0; i < parent->child_count; i++)
	{
		if (parent->children[i].type.kind != ICE_UNKNOWN)
			return false;
	}
	return true;
}

static int
count_stored(const IceField *parent)
{
	int count = 0;

	for (int i = 0; i < parent->child_count; i++)
		count += is_stored(parent, i);
	if (count == 0)
		ice_unsupported("struct \"%s\" has no fields, which Parquet cannot hold",
						error_printable(parent->name, strlen(parent->name)));
	return count;
}

static void
add_children(SchemaBuilder *builder, WriteNode *node)
{
	const IceField *field = node->field;
	int repeats = field->type.kind != ICE_STRUCT;

	node->children = palloc(sizeof(WriteNode) * field->child_count);
	for (int i = 0; i < field->child_count; i++)
	{
		node->children[i] = (WriteNode){&field->children[i],
										node->definition + repeats + !field->children[i].required,
										node->repetition + repeats, builder->schema->leaf_count};
		if (is_stored(field, i))
			add_field(builder, &node->children[i]);
	}
}

static void
add_group(SchemaBuilder *builder, WriteNode *node, Element element)
{
	IceKind kind = node->field->type.kind;
	int depth = builder->depth;

	element.child_count = kind == ICE_VARIANT ? 2 : 1;
	if (kind == ICE_STRUCT)
		element.child_count = count_stored(node->field);
	add_element(builder, element);
	builder->path[builder->depth++] = element.name;
	if (kind == ICE_LIST || kind == ICE_MAP)
	{
		const char *name = builder->path[builder->depth++] =
			kind == ICE_LIST ? "list" : "key_value";

		add_element(builder,
					(Element){name, REPETITION_REPEATED, .child_count = node->field->child_count});
	}
	if (kind == ICE_VARIANT)
	{
		add_leaf(builder, node, (Element){"metadata", REPETITION_REQUIRED});
		add_leaf(builder, node, (Element){"value", REPETITION_REQUIRED});
	}
	else
		add_children(builder, node);
	builder->depth = depth;
}

static void
add_field(SchemaBuilder *builder, WriteNode *node)
{
	const IceField *field = node->field;
	Element element = {field->name, field->required ? REPETITION_REQUIRED : REPETITION_OPTIONAL,
					   field};

	if (ice_type_is_nested(field->type) || field->type.kind == ICE_VARIANT)
		add_group(builder, node, element);
	else
		add_leaf(builder, node, element);
	node->leaf_count = builder->schema->leaf_count - node->first_leaf;
}

WriteSchema *
write_schema_create(const IceField *schema)
{
	WriteSchema *result = palloc0(sizeof(WriteSchema));
	SchemaBuilder builder = {result};

	ice_field_require_supported(schema);
	initStringInfo(&builder.leaves);
	initStringInfo(&result->elements);
	result->root.field = schema;
	add_element(&builder, (Element){"table", PARQUET_ABSENT, .child_count = count_stored(schema)});
	add_children(&builder, &result->root);
	result->leaves = (WriteLeaf *) builder.leaves.data;
	return result;
}
