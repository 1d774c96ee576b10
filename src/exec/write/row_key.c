/*
 * row_key.c
 *		Applying transforms to rows, and encoding the results so that memcmp() orders them.
 */
#include "postgres.h"

#include <math.h>

#include "exec/write/row_key.h"
#include "options/options.h"
#include "table/transform.h"

/* A part's first byte.  An integer's is this far from the middle as it has bytes. */
#define TAG_NULL_FIRST 0x00
#define TAG_VALUE 0x80
#define TAG_NULL_LAST 0xFF

static bool
find_source(KeyPart *part, const IceField *parent, int depth)
{
	for (int i = 0; parent->type.kind == ICE_STRUCT && i < parent->child_count; i++)
	{
		part->path[depth] = i;
		if (parent->children[i].id == part->order.source_id)
		{
			part->source = &parent->children[i];
			part->depth = depth + 1;
			return true;
		}
		if (find_source(part, &parent->children[i], depth + 1))
			return true;
	}
	return false;
}

static bool
bind_part(KeyPart *part, SortField order, const IceField *schema)
{
	*part = (KeyPart){order};
	if (order.transform == TRANSFORM_VOID)
		return true;
	if (!find_source(part, schema, 0))
		return false;
	part->type = transform_result_type(order.transform, part->source->type);
	return part->type.kind != ICE_UNKNOWN;
}

RowKey
row_key_of_spec(const IcePartitionSpec *spec, const IceField *schema)
{
	RowKey key = {spec->field_count, palloc(sizeof(KeyPart) * spec->field_count)};

	for (int i = 0; i < spec->field_count; i++)
	{
		const PartitionField *field = &spec->fields[i];

		if (!bind_part(&key.parts[i],
					   (SortField){field->source_id, field->transform, field->argument}, schema))
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("cannot write to a table with partition field \"%s\"",
						   string_for_message(field->name)),
					errdetail("Its transform is not known, or its source column is gone."),
					errhint("Drop the field from the table's partition spec."));
	}
	return key;
}

RowKey
row_key_of_order(const IceSortOrder *order, const IceField *schema)
{
	RowKey key = {order->field_count, palloc(sizeof(KeyPart) * order->field_count)};

	for (int i = 0; i < key.part_count; i++)
	{
		if (!bind_part(&key.parts[i], order->fields[i], schema))
			key.part_count = 0;
	}
	return key;
}

static IceValue
part_value(const KeyPart *part, const Vector *const *columns, int row)
{
	const Vector *vector = NULL;

	if (part->source == NULL)
		return ICE_NULL;
	for (int level = 0; level < part->depth; level++)
	{
		vector = columns[part->path[level]];
		if (vector_is_null(vector, row))
			return ICE_NULL;
		columns = (const Vector *const *) vector->children;
	}
	return transform_apply(part->order.transform, part->order.argument, part->source->type,
						   vector_value(vector, row));
}

static void
append_integer(StringInfo out, int128 value)
{
	int length = int128_byte_length(value);

	append_uint(out, value < 0 ? TAG_VALUE - length : TAG_VALUE + length, 1);
	append_big_endian(out, value, length);
}

/* -0 is below 0, and all NaNs are one value above the rest. */
static void
append_real(StringInfo out, double value)
{
	int64 bits = PG_INT64_MAX;

	if (!isnan(value))
		memcpy(&bits, &value, sizeof(bits));
	append_integer(out, bits < 0 ? bits ^ PG_INT64_MAX : bits);
}

/* A zero byte is followed by 1, and two zeros end the string. */
static void
append_string(StringInfo out, Bytes bytes)
{
	append_uint(out, TAG_VALUE, 1);
	for (size_t i = 0; i < bytes.length; i++)
	{
		append_uint(out, bytes.data[i], 1);
		if (bytes.data[i] == 0)
			append_uint(out, 1, 1);
	}
	append_uint(out, 0, 2);
}

void
row_key_append(StringInfo out, const RowKey *key, const Vector *const *columns, int row)
{
	for (int i = 0; i < key->part_count; i++)
	{
		const KeyPart *part = &key->parts[i];
		IceValue value = part_value(part, columns, row);
		int start = out->len;

		if (value.is_null)
			append_uint(out, part->order.nulls_first ? TAG_NULL_FIRST : TAG_NULL_LAST, 1);
		else if (ice_type_layout(part->type) == LAYOUT_BYTES)
			append_string(out, value.bytes);
		else if (ice_type_is_floating(part->type))
			append_real(out, value.real);
		else
			append_integer(out, value.integer);
		for (int at = start; part->order.descending && !value.is_null && at < out->len; at++)
			out->data[at] = (char) ~out->data[at];
	}
}

IceValue *
row_key_values(const RowKey *key, const Vector *const *columns, int row)
{
	IceValue *values = palloc(sizeof(IceValue) * key->part_count);

	for (int i = 0; i < key->part_count; i++)
	{
		const KeyPart *part = &key->parts[i];

		values[i] = ice_value_copy(part->type, part_value(part, columns, row));
		if (!ice_value_cast(&values[i], part->type, part->type))
			ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
					errmsg("partition value for column \"%s\" is out of range for Iceberg type %s",
						   string_for_message(part->source->name), ice_type_name(part->type)));
	}
	return values;
}
