/*
 * take_json.c
 *		From jsonb to any field: the inverse of format/vector_json.c.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "base/bytes_map.h"
#include "exec/write/row_codec.h"
#include "exec/write/take_value.h"

static void take_json(VectorBuilder *into, JsonbValue *value);

static Bytes
string_of(const JsonbValue *value)
{
	return bytes_make(value->val.string.val, value->val.string.len);
}

static void __attribute__((noreturn)) refuse_json(const VectorBuilder *into, JsonbValue *value)
{
	refuse_value(
		into, ERRCODE_DATATYPE_MISMATCH,
		psprintf("the JSON value %s", JsonbToCString(NULL, &JsonbValueToJsonb(value)->root, 0)));
}

/* Stands behind the opening of the object or array that `value` must be. */
static JsonbIterator *
open_container(const VectorBuilder *into, JsonbValue *value, bool is_object)
{
	JsonbIterator *iterator;
	JsonbValue opening;

	if (value->type != jbvBinary || JsonContainerIsObject(value->val.binary.data) != is_object)
		refuse_json(into, value);
	iterator = JsonbIteratorInit(value->val.binary.data);
	JsonbIteratorNext(&iterator, &opening, true);
	return iterator;
}

/* Members often come in the schema's order, so the search begins after the last one found. */
static int
find_member(const VectorBuilder *into, Bytes key, int start)
{
	const IceField *field = into->field;
	Bytes name = text_to_utf8(key);

	for (int i = 0; i < field->child_count; i++)
	{
		int index = (start + i) % field->child_count;

		if (bytes_equal(name, bytes_of_string(field->children[index].name)))
			return index;
	}
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
			errmsg("column \"%s\" has no field \"%s\"", builder_name(into), bytes_to_string(key)),
			errhint("The keys of the object must be the struct's field names, in their own case."));
}

static void
take_struct(VectorBuilder *into, JsonbValue *object)
{
	JsonbIterator *iterator = open_container(into, object, true);
	JsonbValue value;
	int index = -1;

	while (JsonbIteratorNext(&iterator, &value, true) == WJB_KEY)
	{
		index = find_member(into, string_of(&value), index + 1);
		JsonbIteratorNext(&iterator, &value, true);
		take_json(&into->children[index], &value);
	}
	for (int i = 0; i < into->field->child_count; i++)
	{
		if (into->children[i].vector.count == into->vector.count)
			take_default(&into->children[i]);
	}
}

static void
take_list(VectorBuilder *into, JsonbValue *array)
{
	JsonbIterator *iterator = open_container(into, array, false);
	JsonbValue value;

	while (JsonbIteratorNext(&iterator, &value, true) == WJB_ELEM)
		take_json(&into->children[0], &value);
}

/* Keys that differ as text may be one value, as are "1" and "01". */
static void
check_keys_distinct(const VectorBuilder *into)
{
	const Vector *keys = into->vector.children[0];
	int first = into->vector.offsets[into->vector.count];
	BytesMap *seen;
	StringInfoData key;

	if (keys->type.kind == ICE_STRING || keys->count - first < 2)
		return;
	seen = bytes_map_create();
	initStringInfo(&key);
	for (int row = first; row < keys->count; row++)
	{
		void **slot;

		resetStringInfo(&key);
		value_encode(&key, keys, row);
		slot = bytes_map_slot(seen, bytes_of_buffer(&key));
		if (*slot != NULL)
			refuse_value(into, ERRCODE_DATA_EXCEPTION, "the same key twice");
		*slot = seen;
	}
}

static void
take_map(VectorBuilder *into, JsonbValue *object)
{
	JsonbIterator *iterator = open_container(into, object, true);
	JsonbValue value;

	while (JsonbIteratorNext(&iterator, &value, true) == WJB_KEY)
	{
		take_text(&into->children[0], string_of(&value));
		JsonbIteratorNext(&iterator, &value, true);
		take_json(&into->children[1], &value);
	}
	check_keys_distinct(into);
}

static void
take_primitive(VectorBuilder *into, JsonbValue *value)
{
	IceType type = into->field->type;
	bool is_exact = type.kind == ICE_INT || type.kind == ICE_LONG || type.kind == ICE_DECIMAL;

	if (value->type == jbvBool && type.kind == ICE_BOOLEAN)
		BUILDER_ADD(into, bool, value->val.boolean);
	else if (value->type == jbvNumeric && is_exact)
		take_numeric(into, NumericGetDatum(value->val.numeric));
	else if (value->type == jbvNumeric && ice_type_is_floating(type))
		take_text(into, bytes_of_string(DatumGetCString(DirectFunctionCall1(
							numeric_out, NumericGetDatum(value->val.numeric)))));
	else if (value->type == jbvString && !is_exact && type.kind != ICE_BOOLEAN)
		take_text(into, string_of(value));
	else
		refuse_json(into, value);
}

/* Within a document, null is NULL wherever the field allows that. */
static void
take_json(VectorBuilder *into, JsonbValue *value)
{
	IceKind kind = into->field->type.kind;

	CHECK_FOR_INTERRUPTS();
	if (kind == ICE_VARIANT &&
		(value->type != jbvNull || into->field->required || into->parent == NULL))
		take_variant(into, value);
	else if (value->type == jbvNull)
		take_null(into);
	else if (!ice_type_is_nested(into->field->type))
		take_primitive(into, value);
	else
	{
		if (kind == ICE_STRUCT)
			take_struct(into, value);
		else if (kind == ICE_LIST)
			take_list(into, value);
		else
			take_map(into, value);
		builder_add_nested(into);
	}
}

void
take_jsonb(VectorBuilder *into, Jsonb *document)
{
	JsonbValue value;

	if (!JsonbExtractScalar(&document->root, &value))
	{
		value.type = jbvBinary;
		value.val.binary.data = &document->root;
		value.val.binary.len = (int) (VARSIZE(document) - VARHDRSZ);
	}
	take_json(into, &value);
}

void
take_json_text(VectorBuilder *into, Bytes text)
{
	take_jsonb(into, DatumGetJsonbP(
						 DirectFunctionCall1(jsonb_in, CStringGetDatum(bytes_to_string(text)))));
}
