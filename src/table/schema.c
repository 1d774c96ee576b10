/*
 * schema.c
 *		Schemas and name mappings: from JSON into a blob, and from there into trees.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/limits.h"
#include "table/schema.h"

#define FIELD_REF(position, member) ((position) + (int) offsetof(FlatField, member))

static void flatten_type(StringInfo blob, int field, const JsonNode *type, int depth);

static void
check_depth(int depth)
{
	if (depth > ICE_MAX_DEPTH)
		ice_too_large("schema is nested more than %d levels deep", ICE_MAX_DEPTH);
	CHECK_FOR_INTERRUPTS();
}

static void
flatten_identity(StringInfo blob, int field, int32 id, const char *name, const JsonNode *required)
{
	ice_check(id >= 0, "field \"%s\" has the negative id %d", error_printable(name, strlen(name)),
			  id);
	FLAT_AT(blob, FlatField, field)->id = id;
	FLAT_AT(blob, FlatField, field)->required =
		required != NULL && json_node_boolean(required, "required");
	flat_add_string(blob, FIELD_REF(field, name), name);
}

/* Makes `field` a nested one, and returns the position of its first child. */
static int
add_children(StringInfo blob, int field, IceKind kind, int count)
{
	FLAT_AT(blob, FlatField, field)->type = ICE_TYPE(kind);
	return flat_add_array(blob, FIELD_REF(field, children), count, sizeof(FlatField));
}

static void
flatten_struct(StringInfo blob, int field, const JsonNode *type, int depth)
{
	const JsonNode *members = json_node_get(type, "fields");
	int count = json_node_length(members, "fields");
	int child = add_children(blob, field, ICE_STRUCT, count);

	ice_check(members != NULL, "JSON value \"fields\" is missing");
	for (int i = 0; i < count; i++, child += sizeof(FlatField))
	{
		const JsonNode *member = json_node_at(members, i);
		const JsonNode *initial_default = json_node_get(member, "initial-default");
		const JsonNode *write_default = json_node_get(member, "write-default");

		flatten_identity(blob, child, json_get_int32(member, "id"), json_get_string(member, "name"),
						 json_node_get(member, "required"));
		flat_add_string(blob, FIELD_REF(child, doc), json_get_string_or(member, "doc", NULL));
		if (initial_default != NULL)
			flat_add_string(blob, FIELD_REF(child, initial_default),
							json_node_text(initial_default));
		if (write_default != NULL)
			flat_add_string(blob, FIELD_REF(child, write_default), json_node_text(write_default));
		flatten_type(blob, child, json_node_get(member, "type"), depth + 1);
	}
}

/* A list's "element", or a map's "key" or "value". */
static void
flatten_part(StringInfo blob, int field, const JsonNode *container, const char *part, int depth)
{
	flatten_identity(blob, field, json_get_int32(container, psprintf("%s-id", part)), part,
					 json_node_get(container, psprintf("%s-required", part)));
	flatten_type(blob, field, json_node_get(container, part), depth + 1);
}

static void
flatten_type(StringInfo blob, int field, const JsonNode *type, int depth)
{
	bool is_object = json_node_kind(type) == JSON_KIND_OBJECT;
	const char *name = is_object ? json_get_string(type, "type") : json_node_string(type, "type");
	IceType primitive;

	check_depth(depth);
	if (strcmp(name, "struct") == 0)
		flatten_struct(blob, field, type, depth);
	else if (strcmp(name, "list") == 0)
		flatten_part(blob, add_children(blob, field, ICE_LIST, 1), type, "element", depth);
	else if (strcmp(name, "map") == 0)
	{
		int key = add_children(blob, field, ICE_MAP, 2);

		flatten_part(blob, key, type, "key", depth);
		FLAT_AT(blob, FlatField, key)->required = true;
		flatten_part(blob, key + (int) sizeof(FlatField), type, "value", depth);
	}
	else if (ice_type_parse(name, &primitive))
	{
		FLAT_AT(blob, FlatField, field)->type = primitive;
		if (primitive.kind == ICE_GEOMETRY || primitive.kind == ICE_GEOGRAPHY)
			flat_add_string(blob, FIELD_REF(field, spatial_type), name);
	}
	else
		flat_add_string(blob, FIELD_REF(field, unsupported_type), name);
}

static void
collect_ids(const FlatField *parent, StringInfo ids)
{
	const FlatField *children = flat_array(&parent->children);

	for (uint32 i = 0; i < parent->children.count; i++)
	{
		appendBinaryStringInfo(ids, (const char *) &children[i].id, sizeof(int32));
		collect_ids(&children[i], ids);
	}
}

static int
compare_ids(const void *a, const void *b)
{
	return (*(const int32 *) a > *(const int32 *) b) - (*(const int32 *) a < *(const int32 *) b);
}

/* Two fields of one id would read each other's values. */
static void
check_ids_distinct(const FlatField *root)
{
	StringInfoData buffer;
	int32 *ids;
	size_t count;

	initStringInfo(&buffer);
	collect_ids(root, &buffer);
	ids = (int32 *) buffer.data;
	count = buffer.len / sizeof(int32);
	limit_check_fields((int64) count, "schema");
	qsort(ids, count, sizeof(int32), compare_ids);
	for (size_t i = 1; i < count; i++)
		ice_check(ids[i] != ids[i - 1], "schema has two fields with the id %d", ids[i]);
}

void
schema_flatten(StringInfo blob, int root, const JsonNode *schema)
{
	FLAT_AT(blob, FlatField, root)->id = ICE_NO_FIELD_ID;
	FLAT_AT(blob, FlatField, root)->required = true;
	flat_add_string(blob, FIELD_REF(root, name), "");
	flatten_struct(blob, root, schema, 0);
	check_ids_distinct(FLAT_AT(blob, FlatField, root));
}

static void
expand_field(const FlatField *flat, IceField *field)
{
	const FlatField *children = flat_array(&flat->children);

	*field = (IceField){.id = flat->id,
						.name = flat_target(&flat->name),
						.type = flat->type,
						.required = flat->required,
						.doc = flat_target(&flat->doc),
						.initial_default = flat_target(&flat->initial_default),
						.write_default = flat_target(&flat->write_default),
						.spatial_type = flat_target(&flat->spatial_type),
						.unsupported_type = flat_target(&flat->unsupported_type),
						.child_count = (int) flat->children.count};
	if (field->child_count > 0)
		field->children = palloc(sizeof(IceField) * field->child_count);
	for (int i = 0; i < field->child_count; i++)
		expand_field(&children[i], &field->children[i]);
}

const IceField *
schema_expand(const FlatField *root)
{
	IceField *schema = palloc(sizeof(IceField));

	expand_field(root, schema);
	return schema;
}

const FlatField *
flat_field_find(const FlatField *parent, int32 id)
{
	const FlatField *children = flat_array(&parent->children);
	const FlatField *found = NULL;

	for (uint32 i = 0; found == NULL && i < parent->children.count; i++)
		found = children[i].id == id ? &children[i] : flat_field_find(&children[i], id);
	return found;
}

static void
flatten_mapped_names(StringInfo blob, int node, const JsonNode *names)
{
	int count = json_node_length(names, "names");
	int ref =
		flat_add_array(blob, node + (int) offsetof(FlatMapping, names), count, sizeof(FlatRef));

	for (int i = 0; i < count; i++, ref += sizeof(FlatRef))
		flat_add_string(blob, ref, json_node_string(json_node_at(names, i), "names"));
}

/* Returns how many there are at all depths. */
static int
flatten_mapped_fields(StringInfo blob, int node, const JsonNode *fields, int depth)
{
	int count = json_node_length(fields, "name mapping");
	int child = flat_add_array(blob, node + (int) offsetof(FlatMapping, children), count,
							   sizeof(FlatMapping));
	int total = count;

	check_depth(depth);
	for (int i = 0; i < count; i++, child += sizeof(FlatMapping))
	{
		const JsonNode *field = json_node_at(fields, i);

		FLAT_AT(blob, FlatMapping, child)->id =
			json_get_int32_or(field, "field-id", ICE_NO_FIELD_ID);
		flatten_mapped_names(blob, child, json_node_get(field, "names"));
		total += flatten_mapped_fields(blob, child, json_node_get(field, "fields"), depth + 1);
	}
	return total;
}

void
name_mapping_flatten(StringInfo blob, int root, const JsonNode *mapping)
{
	FLAT_AT(blob, FlatMapping, root)->id = ICE_NO_FIELD_ID;

	/* Some tables wrap the list in an object, like a schema. */
	if (json_node_get(mapping, "fields") != NULL)
		mapping = json_node_get(mapping, "fields");
	limit_check_fields(flatten_mapped_fields(blob, root, mapping, 0), "name mapping");
}

static void
expand_mapping(const FlatMapping *flat, NameMapping *node)
{
	const FlatRef *names = flat_array(&flat->names);
	const FlatMapping *children = flat_array(&flat->children);

	*node = (NameMapping){.id = flat->id,
						  .name_count = (int) flat->names.count,
						  .names = palloc(sizeof(char *) * flat->names.count),
						  .child_count = (int) flat->children.count};
	for (int i = 0; i < node->name_count; i++)
		node->names[i] = flat_target(&names[i]);
	if (node->child_count > 0)
		node->children = palloc(sizeof(NameMapping) * node->child_count);
	for (int i = 0; i < node->child_count; i++)
		expand_mapping(&children[i], &node->children[i]);
}

const NameMapping *
name_mapping_expand(const FlatMapping *root)
{
	NameMapping *mapping = palloc(sizeof(NameMapping));

	expand_mapping(root, mapping);
	return mapping;
}
