/*
 * vector_json.c
 *		Nested values as JSON text.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/limits.h"
#include "base/value_text.h"
#include "format/variant.h"
#include "format/vector_json.h"

static void
append_struct(StringInfo out, const IceField *field, const Vector *vector, int row)
{
	appendStringInfoChar(out, '{');
	for (int i = 0; i < field->child_count; i++)
	{
		limit_check_json(out);
		if (i > 0)
			appendStringInfoString(out, ", ");
		json_append_string(out, bytes_of_string(field->children[i].name));
		appendStringInfoString(out, ": ");
		vector_append_json(out, &field->children[i], vector->children[i], row);
	}
	appendStringInfoChar(out, '}');
}

/* A key that is no JSON string already becomes one: its JSON text, quoted. */
static void
append_map_key(StringInfo out, const IceField *field, const Vector *keys, int row)
{
	int start = out->len;
	Bytes bare;

	ice_check(!vector_is_null(keys, row), "map has a NULL key");
	vector_append_json(out, field, keys, row);
	if (out->data[start] == '"')
		return;
	bare = bytes_copy(bytes_make(out->data + start, out->len - start));
	out->len = start;
	json_append_string(out, bare);
	pfree((void *) bare.data);
}

static void
append_elements(StringInfo out, const IceField *field, const Vector *vector, int row)
{
	bool is_map = field->type.kind == ICE_MAP;

	appendStringInfoChar(out, is_map ? '{' : '[');
	for (int i = vector->offsets[row]; i < vector->offsets[row + 1]; i++)
	{
		CHECK_FOR_INTERRUPTS();
		limit_check_json(out);
		if (i > vector->offsets[row])
			appendStringInfoString(out, ", ");
		if (is_map)
		{
			append_map_key(out, &field->children[0], vector->children[0], i);
			appendStringInfoString(out, ": ");
		}
		vector_append_json(out, &field->children[is_map], vector->children[is_map], i);
	}
	appendStringInfoChar(out, is_map ? '}' : ']');
}

void
vector_append_json(StringInfo out, const IceField *field, const Vector *vector, int row)
{
	IceValue value;

	if (vector_is_null(vector, row))
		appendStringInfoString(out, "null");
	else if (field->type.kind == ICE_STRUCT)
		append_struct(out, field, vector, row);
	else if (ice_type_is_nested(field->type))
		append_elements(out, field, vector, row);
	else
	{
		value = vector_value(vector, row);
		if (field->type.kind == ICE_VARIANT)
			variant_append_json(out, value.bytes);
		else
			ice_value_append_json(out, field->type, &value);
	}
}
