/*
 * vector.c
 *		Making vectors, and general access to their values.
 */
#include "postgres.h"

#include "base/vector.h"

Vector *
vector_create(IceType type, int count)
{
	Vector *vector = palloc(sizeof(Vector));

	*vector = (Vector){.type = type, .count = count};
	if (ice_type_layout(type) != LAYOUT_NONE)
		vector->values = palloc(ice_type_width(type) * count);
	return vector;
}

Vector *
vector_constant(IceType type, IceValue value, int count)
{
	Vector *vector = vector_create(type, 1);

	vector->count = count;
	if (value.is_null)
	{
		vector->nulls = palloc(count);
		memset(vector->nulls, true, count);
		value = ICE_BYTES(bytes_make(NULL, 0));
	}
	if (ice_type_layout(type) != LAYOUT_NONE)
	{
		vector_set_slot(vector, 0, &value);
		vector->codes = palloc0(sizeof(uint32) * count);
		vector->dictionary_size = 1;
		vector->dictionary_id = vector_new_dictionary_id();
	}
	return vector;
}

uint64
vector_new_dictionary_id(void)
{
	static uint64 last_id = 0;

	return ++last_id;
}

IceValue
vector_slot_value(const Vector *vector, uint32 slot)
{
	switch (ice_type_layout(vector->type))
	{
		case LAYOUT_BOOL:
			return ICE_INTEGER(((const uint8 *) vector->values)[slot] != 0);
		case LAYOUT_INT32:
			return ICE_INTEGER(((const int32 *) vector->values)[slot]);
		case LAYOUT_INT64:
			return ICE_INTEGER(((const int64 *) vector->values)[slot]);
		case LAYOUT_INT128:
			return ICE_INTEGER(((const int128 *) vector->values)[slot]);
		case LAYOUT_FLOAT:
			return ICE_REAL(((const float *) vector->values)[slot]);
		case LAYOUT_DOUBLE:
			return ICE_REAL(((const double *) vector->values)[slot]);
		case LAYOUT_BYTES:
			return ICE_BYTES(((const Bytes *) vector->values)[slot]);
		default:
			return ICE_NULL;
	}
}

void
vector_set_slot(Vector *vector, uint32 slot, const IceValue *value)
{
	switch (ice_type_layout(vector->type))
	{
		case LAYOUT_BOOL:
			((bool *) vector->values)[slot] = value->integer != 0;
			break;
		case LAYOUT_INT32:
			((int32 *) vector->values)[slot] = (int32) value->integer;
			break;
		case LAYOUT_INT64:
			((int64 *) vector->values)[slot] = (int64) value->integer;
			break;
		case LAYOUT_INT128:
			((int128 *) vector->values)[slot] = value->integer;
			break;
		case LAYOUT_FLOAT:
			((float *) vector->values)[slot] = (float) value->real;
			break;
		case LAYOUT_DOUBLE:
			((double *) vector->values)[slot] = value->real;
			break;
		case LAYOUT_BYTES:
			((Bytes *) vector->values)[slot] = value->bytes;
			break;
		case LAYOUT_NONE:
			break;
	}
}

IceValue
vector_value(const Vector *vector, int row)
{
	if (vector_is_null(vector, row))
		return ICE_NULL;
	return vector_slot_value(vector, vector_slot(vector, row));
}

void
selection_keep_by_nullness(Selection *rows, const Vector *vector, bool keep_nulls)
{
	int kept = 0;

	if (vector->nulls == NULL)
		kept = keep_nulls ? 0 : rows->count;
	else
	{
		for (int i = 0; i < rows->count; i++)
		{
			uint16 row = rows->rows[i];

			rows->rows[kept] = row;
			kept += vector->nulls[row] == keep_nulls;
		}
	}
	rows->count = kept;
}
