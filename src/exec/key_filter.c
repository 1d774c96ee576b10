/*
 * key_filter.c
 *		A bitmap over the keys' range where that is small, and otherwise over their hashes.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "exec/key_filter.h"

#define BITS_PER_WORD 64
#define HASH_MULTIPLIER UINT64CONST(0x9E3779B97F4A7C15)

/* Fewer than one in this many other values pass a hashed filter. */
#define HASHED_BITS_PER_KEY 32

/* An exact filter may be this large, or that large in all. */
#define EXACT_BITS_PER_KEY 128
#define SMALL_FILTER_BITS (UINT64CONST(1) << 21)

#define MIN_HASHED_BITS (UINT64CONST(1) << 17)
#define MAX_HASHED_BITS (UINT64CONST(1) << 30)

static inline uint64
bit_of(const KeyFilter *filter, int64 value)
{
	uint64 offset = (uint64) value - (uint64) filter->least;

	return filter->shift == 0 ? offset : (offset * HASH_MULTIPLIER) >> filter->shift;
}

KeyFilter *
key_filter_create(const int64 *keys, int64 count)
{
	KeyFilter *filter = palloc0(sizeof(KeyFilter));
	uint64 last_bit;

	filter->least = filter->greatest = keys[0];
	for (int64 i = 1; i < count; i++)
	{
		filter->least = Min(filter->least, keys[i]);
		filter->greatest = Max(filter->greatest, keys[i]);
	}
	last_bit = bit_of(filter, filter->greatest);
	if (last_bit >=
		Min(Max((uint64) count * EXACT_BITS_PER_KEY, SMALL_FILTER_BITS), MAX_HASHED_BITS))
	{
		filter->shift =
			BITS_PER_WORD -
			(int) pg_ceil_log2_64(
				Min(Max((uint64) count * HASHED_BITS_PER_KEY, MIN_HASHED_BITS), MAX_HASHED_BITS));
		last_bit = PG_UINT64_MAX >> filter->shift;
	}
	filter->bits = palloc0(sizeof(uint64) * (last_bit / BITS_PER_WORD + 1));
	for (int64 i = 0; i < count; i++)
	{
		uint64 bit = bit_of(filter, keys[i]);

		filter->bits[bit / BITS_PER_WORD] |= UINT64CONST(1) << (bit % BITS_PER_WORD);
	}
	return filter;
}

const Predicate *
key_filter_range(const KeyFilter *filter, const IceField *field)
{
	bool is_narrow = ice_type_layout(field->type) == LAYOUT_INT32;
	IceValue least = ICE_INTEGER(Max(filter->least, is_narrow ? PG_INT32_MIN : PG_INT64_MIN));
	IceValue greatest = ICE_INTEGER(Min(filter->greatest, is_narrow ? PG_INT32_MAX : PG_INT64_MAX));

	if (least.integer > greatest.integer)
		return predicate_constant(false);

	/* Only an equality prunes buckets. */
	if (least.integer == greatest.integer)
		return predicate_leaf(PRED_IN, field->id, field->type, &least, 1);
	return predicate_combine(PRED_AND, predicate_leaf(PRED_GE, field->id, field->type, &least, 1),
							 predicate_leaf(PRED_LE, field->id, field->type, &greatest, 1));
}

void
key_filter_apply(const KeyFilter *filter, const Vector *vector, Selection *rows)
{
	const KeyFilter keys = *filter;
	bool is_narrow = ice_type_layout(vector->type) == LAYOUT_INT32;
	int count = rows->count;
	int kept = 0;

	for (int i = 0; i < count; i++)
	{
		uint16 row = rows->rows[i];
		uint32 slot;
		int64 value;
		uint64 bit;

		if (vector_is_null(vector, row))
			continue;
		slot = vector_slot(vector, row);
		value = is_narrow ? ((const int32 *) vector->values)[slot]
						  : ((const int64 *) vector->values)[slot];
		if (value < keys.least || value > keys.greatest)
			continue;
		bit = bit_of(&keys, value);
		rows->rows[kept] = row;
		kept += (int) (keys.bits[bit / BITS_PER_WORD] >> (bit % BITS_PER_WORD) & 1);
	}
	rows->count = kept;
}
