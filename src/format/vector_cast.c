/*
 * vector_cast.c
 *		Type promotion on vectors.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/limits.h"
#include "format/vector_cast.h"

struct VectorCast
{
	IceType stored;
	IceType wanted;
	bool only_relabels;
	MemoryContext context;
	uint64 input_dictionary_id;
	Vector *dictionary;
};

/* Whether every stored value is also the wanted one, bit for bit. */
static bool
same_representation(IceType stored, IceType wanted)
{
	if (ice_type_layout(stored) != ice_type_layout(wanted))
		return false;
	if (wanted.kind == ICE_DECIMAL)
		return stored.kind == ICE_DECIMAL && stored.scale == wanted.scale &&
			   stored.precision <= wanted.precision;
	if (wanted.kind == ICE_UUID)
		return stored.kind == ICE_FIXED && stored.length == 16;
	return !ice_type_is_timestamp(stored) ||
		   ice_type_is_nanosecond(stored) == ice_type_is_nanosecond(wanted);
}

VectorCast *
vector_cast_create(IceType stored, IceType wanted)
{
	VectorCast *cast = palloc(sizeof(VectorCast));

	*cast = (VectorCast){.stored = stored,
						 .wanted = wanted,
						 .only_relabels = same_representation(stored, wanted),
						 .context = CurrentMemoryContext};
	return cast;
}

static void
cast_slot(const VectorCast *cast, const Vector *input, Vector *output, uint32 slot)
{
	IceValue value = vector_slot_value(input, slot);

	if (!ice_value_cast(&value, cast->stored, cast->wanted))
		ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
				errmsg("value stored as %s does not fit the field's type %s",
					   ice_type_name(cast->stored), ice_type_name(cast->wanted)));
	vector_set_slot(output, slot, &value);
}

static void
cast_dictionary(VectorCast *cast, const Vector *input)
{
	MemoryContext caller = MemoryContextSwitchTo(cast->context);
	Vector *dictionary = vector_create(cast->wanted, (int) input->dictionary_size);

	MemoryContextSwitchTo(caller);
	for (uint32 slot = 0; slot < input->dictionary_size; slot++)
	{
		CHECK_FOR_INTERRUPTS();
		cast_slot(cast, input, dictionary, slot);
	}
	dictionary->dictionary_id = vector_new_dictionary_id();
	if (cast->dictionary != NULL)
	{
		pfree(cast->dictionary->values);
		pfree(cast->dictionary);
	}
	cast->dictionary = dictionary;
	cast->input_dictionary_id = input->dictionary_id;
}

static void
cast_rows(const VectorCast *cast, const Vector *input, Vector *output, const Selection *rows)
{
	int count = rows != NULL ? rows->count : input->count;

	if (cast->stored.kind == ICE_INT && cast->wanted.kind == ICE_LONG)
	{
		for (int row = 0; row < input->count; row++)
			((int64 *) output->values)[row] = ((const int32 *) input->values)[row];
		return;
	}
	for (int i = 0; i < count; i++)
	{
		int row = rows != NULL ? rows->rows[i] : i;

		if (!vector_is_null(input, row))
			cast_slot(cast, input, output, row);
	}
}

const Vector *
vector_cast(VectorCast *cast, const Vector *input, const Selection *rows)
{
	Vector *output = palloc(sizeof(Vector));

	*output = *input;
	output->type = cast->wanted;
	if (cast->only_relabels)
		return output;
	if (input->codes == NULL)
	{
		output->values = read_memory_allocate(ice_type_width(cast->wanted) * input->count);
		cast_rows(cast, input, output, rows);
		return output;
	}
	if (cast->dictionary == NULL || cast->input_dictionary_id != input->dictionary_id)
		cast_dictionary(cast, input);
	output->values = cast->dictionary->values;
	output->dictionary_id = cast->dictionary->dictionary_id;
	return output;
}
