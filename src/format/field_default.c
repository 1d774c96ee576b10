/*
 * field_default.c
 *		Decoding defaults from the specification's JSON single-value form.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/limits.h"
#include "base/value_text.h"
#include "format/field_default.h"

/* Most elements that a batch of defaults may unfold into. */
#define MAX_DEFAULT_ELEMENTS (16 * 1024 * 1024)

static Vector *decode_rows(const IceField *field, const JsonNode **rows, int count);

static const JsonNode *
struct_entry(const JsonNode *parent, const IceField *field)
{
	char key[16];

	snprintf(key, sizeof(key), "%d", field->id);
	return json_node_get(parent, key);
}

const JsonNode *
field_default_json(const IceField *field, const JsonNode *parent_default)
{
	const JsonNode *json = struct_entry(parent_default, field);

	if (json != NULL || field->initial_default == NULL)
		return json;
	return json_tree_parse(bytes_of_string(field->initial_default), "initial-default");
}

IceValue
field_default_value(const IceField *field, const JsonNode *json)
{
	IceValue value = ICE_NULL;

	ice_check(json == NULL ||
				  ice_value_parse(field->type, json_node_scalar(json, "initial-default"), &value),
			  "default of field \"%s\" is no valid %s", field->name, ice_type_name(field->type));
	return value;
}

static Vector *
decode_members(const IceField *member, const JsonNode **structs, int count)
{
	const JsonNode **rows = palloc(sizeof(JsonNode *) * count);
	const JsonNode *own = field_default_json(member, NULL);

	for (int row = 0; row < count; row++)
	{
		const JsonNode *entry = struct_entry(structs[row], member);

		rows[row] = entry != NULL ? entry : own;
	}
	return decode_rows(member, rows, count);
}

/* The array that holds a list's elements, or a map's keys (child 0) or values. */
static const JsonNode *
element_array(const IceField *field, const JsonNode *json, int child)
{
	return field->type.kind == ICE_LIST ? json
										: json_node_get(json, child == 0 ? "keys" : "values");
}

static int32 *
decode_offsets(const IceField *field, const JsonNode **rows, int count)
{
	int32 *offsets = palloc0(sizeof(int32) * (count + 1));

	for (int row = 0; row < count; row++)
	{
		int length = json_node_length(element_array(field, rows[row], 0), "initial-default");

		ice_check(length == json_node_length(element_array(field, rows[row], 1), "initial-default"),
				  "default of map \"%s\" has unequal numbers of keys and values", field->name);
		if (length > MAX_DEFAULT_ELEMENTS - offsets[row])
			ice_too_large("defaults of field \"%s\" pass the limit of %d elements in a batch",
						  field->name, MAX_DEFAULT_ELEMENTS);
		offsets[row + 1] = offsets[row] + length;
	}
	return offsets;
}

static Vector *
decode_elements(const IceField *field, int child, const JsonNode **rows, const Vector *parent)
{
	int total = parent->offsets[parent->count];
	const JsonNode **elements = read_memory_allocate(sizeof(JsonNode *) * total);

	for (int row = 0; row < parent->count; row++)
	{
		const JsonNode *array = element_array(field, rows[row], child);

		for (int i = parent->offsets[row]; i < parent->offsets[row + 1]; i++)
			elements[i] = json_node_at(array, i - parent->offsets[row]);
	}
	return decode_rows(&field->children[child], elements, total);
}

static Vector *
decode_rows(const IceField *field, const JsonNode **rows, int count)
{
	Vector *vector;

	read_memory_check(sizeof(IceValue) * count);
	vector = vector_create(field->type, count);
	vector->nulls = palloc(count);
	for (int row = 0; row < count; row++)
	{
		CHECK_FOR_INTERRUPTS();
		vector->nulls[row] = rows[row] == NULL;
		if (rows[row] != NULL && !ice_type_is_nested(field->type))
		{
			IceValue value = field_default_value(field, rows[row]);

			vector_set_slot(vector, row, &value);
			read_memory_check(0);
		}
	}
	if (field->type.kind == ICE_LIST || field->type.kind == ICE_MAP)
		vector->offsets = decode_offsets(field, rows, count);
	vector->child_count = field->child_count;
	vector->children = palloc(sizeof(Vector *) * field->child_count);
	for (int i = 0; i < field->child_count; i++)
		vector->children[i] = vector->offsets != NULL
								  ? decode_elements(field, i, rows, vector)
								  : decode_members(&field->children[i], rows, count);
	return vector;
}

Vector *
field_default_vector(const IceField *field, const JsonNode *json, int count)
{
	const JsonNode **rows = palloc(sizeof(JsonNode *) * count);

	for (int row = 0; row < count; row++)
		rows[row] = json;
	return decode_rows(field, rows, count);
}
