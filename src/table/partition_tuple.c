/*
 * partition_tuple.c
 *		A file's partition values: from the types of its manifest to those of today's spec.
 */
#include "postgres.h"

#include <math.h>

#include "base/value_text.h"
#include "table/manifest_blob.h"
#include "table/packed.h"

#define UUID_TEXT_LENGTH 36

typedef struct TypedValue
{
	IceType type;
	IceValue value;
} TypedValue;

/* Where the manifest's tuples have spec->fields[index], or -1. */
static int
tuple_place(const Manifest *manifest, const IcePartitionSpec *spec, int index)
{
	const TupleField *fields = flat_array(&manifest->tuple_fields);
	int count = (int) manifest->tuple_fields.count;

	if (index < count && fields[index].id == spec->fields[index].id)
		return index;
	for (int i = 0; i < count; i++)
	{
		if (fields[i].id == spec->fields[index].id)
			return i;
	}

	/* Without ids, or with ids that are not the spec's, the order must tell. */
	if (count != spec->field_count)
		return -1;
	for (int i = 0; i < count; i++)
	{
		if (spec->fields[i].id == fields[index].id)
			return -1;
	}
	return index;
}

/* The value as it is stored.  False if the manifest does not tell it. */
static bool
stored_value(const ContentFile *file, const IcePartitionSpec *spec, int index, TypedValue *result)
{
	const Manifest *manifest = file->manifest;
	int place = tuple_place(manifest, spec, index);
	const TupleValue *stored = flat_array(&manifest->tuple_values);

	if (place < 0 || !content_file_entry(file)->has_partition)
		return false;
	stored += (size_t) file->index * manifest->tuple_fields.count + place;
	result->type = ((const TupleField *) flat_array(&manifest->tuple_fields))[place].type;
	result->value.is_null = stored->is_null;
	if (stored->is_null)
		result->value.integer = 0;
	else if (ice_type_layout(result->type) == LAYOUT_BYTES)
		result->value.bytes = bytes_make(manifest_at(manifest, stored->position), stored->length);
	else if (ice_type_layout(result->type) == LAYOUT_INT128)
		memcpy(&result->value.integer, manifest_at(manifest, stored->position), sizeof(int128));
	else if (ice_type_is_floating(result->type))
		result->value.real = stored->real;
	else
		result->value.integer = stored->integer;
	return true;
}

static bool
convert_value(const TypedValue *stored, IceType wanted, IceValue *value)
{
	*value = stored->value;
	if (value->is_null || (stored->type.kind == wanted.kind && wanted.kind != ICE_DECIMAL))
		return true;

	/* Truncating can take a decimal past its precision. */
	if (stored->type.kind == ICE_DECIMAL && wanted.kind == ICE_DECIMAL &&
		stored->type.scale == wanted.scale && stored->type.precision <= wanted.precision)
		return true;
	if (wanted.kind == ICE_UUID && ice_type_layout(stored->type) == LAYOUT_BYTES &&
		value->bytes.length == UUID_TEXT_LENGTH)
		return ice_value_parse(wanted, stored->value.bytes, value);
	return ice_type_reads_as(stored->type, wanted) && ice_value_cast(value, stored->type, wanted);
}

bool
content_file_try_partition_value(const ContentFile *file, const IcePartitionSpec *spec, int index,
								 IceValue *value)
{
	TypedValue stored;

	return stored_value(file, spec, index, &stored) &&
		   convert_value(&stored, spec->fields[index].result_type, value);
}

IceValue
content_file_partition_value(const ContentFile *file, const IcePartitionSpec *spec, int index)
{
	const PartitionField *field = &spec->fields[index];
	TypedValue stored;
	IceValue value;

	if (field->result_type.kind == ICE_UNKNOWN || !stored_value(file, spec, index, &stored))
		return ICE_NULL;
	ice_check(convert_value(&stored, field->result_type, &value),
			  "partition field \"%s\" has type %s, but a manifest holds a %s that does not fit",
			  error_printable(field->name, strlen(field->name)), ice_type_name(field->result_type),
			  ice_type_name(stored.type));
	return value;
}

void
partitions_sift(const Manifest *manifest, const IcePartitionSpec *spec, int index,
				IntegerRange range, bool *candidates)
{
	const TupleField *fields = flat_array(&manifest->tuple_fields);
	const TupleValue *values = flat_array(&manifest->tuple_values);
	size_t stride = manifest->tuple_fields.count;
	uint32 count = manifest->entries.count;
	int place = tuple_place(manifest, spec, index);
	IceType wanted = spec->fields[index].result_type;

	if (place < 0 || !(ice_type_equal(fields[place].type, wanted) ||
					   (fields[place].type.kind == ICE_INT && wanted.kind == ICE_DATE)))
		return;
	for (uint32 i = 0; i < count; i++)
	{
		const TupleValue *value = &values[i * stride + place];

		if (!value->is_null && (value->integer < range.least || value->integer > range.greatest))
			candidates[i] = false;
	}
}

/* The value in the field's result type if that can be had, else as it is stored, else NULL. */
static TypedValue
best_value(const ContentFile *file, const IcePartitionSpec *spec, int index)
{
	TypedValue stored;
	TypedValue converted = {.type = spec->fields[index].result_type};

	if (spec->fields[index].transform == TRANSFORM_VOID ||
		!stored_value(file, spec, index, &stored))
		return (TypedValue){.value = ICE_NULL};
	return convert_value(&stored, converted.type, &converted.value) ? converted : stored;
}

void
content_file_append_partition_key(StringInfo out, const ContentFile *file,
								  const IcePartitionSpec *spec)
{
	pack_number(out, (uint32) spec->id);
	for (int i = 0; i < spec->field_count; i++)
	{
		TypedValue typed = best_value(file, spec, i);

		appendStringInfoChar(out, typed.value.is_null ? 'n' : 'v');
		if (typed.value.is_null)
			continue;
		if (ice_type_layout(typed.type) == LAYOUT_BYTES)
			pack_bytes(out, typed.value.bytes);
		else if (ice_type_is_floating(typed.type))
		{
			/* All NaNs are one partition, but -0 and 0 are two. */
			double real = isnan(typed.value.real) ? NAN : typed.value.real;

			pack_bytes(out, bytes_make(&real, sizeof(real)));
		}
		else
			pack_bytes(out, bytes_make(&typed.value.integer, sizeof(int128)));
	}
}

void
content_file_append_partition_json(StringInfo out, const ContentFile *file,
								   const IcePartitionSpec *spec)
{
	appendStringInfoChar(out, '{');
	for (int i = 0; i < spec->field_count; i++)
	{
		TypedValue typed = best_value(file, spec, i);

		if (i > 0)
			appendStringInfoChar(out, ',');
		json_append_string(out, bytes_of_string(spec->fields[i].name));
		appendStringInfoChar(out, ':');
		ice_value_append_json(out, typed.type, &typed.value);
	}
	appendStringInfoChar(out, '}');
}
