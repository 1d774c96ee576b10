/*
 * key_filter.c
 *		A bitmap over the keys' range where that is small, and otherwise over their hashes.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "port/pg_bitutils.h"

#include "exec/datum.h"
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

#define FIRST_CAPACITY 1024

struct KeyFilter
{
	int64 least;
	int64 greatest; /* less than that if there is no key */
	int shift;		/* of a value's hash to give its bit, or 0 if each value has a bit of its own */
	uint64 *bits;
};

typedef struct ColumnFilter
{
	int column; /* among the scan's */
	const KeyFilter *keys;
} ColumnFilter;

void
key_list_add(KeyList *list, int64 key)
{
	if (list->count == list->capacity)
	{
		list->capacity = Max(list->capacity * 2, FIRST_CAPACITY);
		list->keys = list->keys == NULL ? palloc(sizeof(int64) * list->capacity)
										: repalloc_huge(list->keys, sizeof(int64) * list->capacity);
	}
	list->keys[list->count++] = key;
}

static inline uint64
bit_of(const KeyFilter *filter, int64 value)
{
	uint64 offset = (uint64) value - (uint64) filter->least;

	return filter->shift == 0 ? offset : (offset * HASH_MULTIPLIER) >> filter->shift;
}

KeyFilter *
key_filter_create(KeyList *list)
{
	KeyFilter *filter = palloc0(sizeof(KeyFilter));
	const int64 *keys = list->keys;
	int64 count = list->count;
	uint64 last_bit;

	if (count == 0)
	{
		filter->greatest = -1;
		return filter;
	}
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
	pfree(list->keys);
	return filter;
}

static inline bool
has_bit(const KeyFilter *filter, int64 value)
{
	uint64 bit = bit_of(filter, value);

	return filter->bits[bit / BITS_PER_WORD] >> (bit % BITS_PER_WORD) & 1;
}

bool
key_filter_passes(const KeyFilter *filter, int64 value)
{
	return value >= filter->least && value <= filter->greatest && has_bit(filter, value);
}

const ScanColumn *
key_column_find(const ScanColumns *columns, AttrNumber attribute)
{
	const ScanColumn *column = scan_columns_find(columns, attribute);
	IceKind kind;

	if (column == NULL || column->metadata != METADATA_COLUMN_NONE)
		return NULL;
	kind = column->field->type.kind;
	return kind == ICE_INT || kind == ICE_LONG || kind == ICE_DATE ? column : NULL;
}

int64
key_of_datum(Datum datum, Oid type)
{
	switch (type)
	{
		case INT2OID:
			return DatumGetInt16(datum);
		case INT8OID:
			return DatumGetInt64(datum);
		case DATEOID:
			return (int64) DatumGetInt32(datum) + EPOCH_DIFFERENCE_DAYS;
		default:
			return DatumGetInt32(datum);
	}
}

static const Predicate *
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

List *
key_filters_add(List *filters, const KeyFilter *filter, AttrNumber attribute, ScanSpec *spec)
{
	const ScanColumn *column = key_column_find(spec->columns, attribute);
	ColumnFilter *added;

	if (filter == NULL || column == NULL)
		return filters;
	added = palloc(sizeof(ColumnFilter));
	*added = (ColumnFilter){(int) (column - spec->columns->columns), filter};
	spec->predicate =
		predicate_combine(PRED_AND, spec->predicate, key_filter_range(filter, column->field));
	return lcons(added, filters);
}

static void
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

		if (vector_is_null(vector, row))
			continue;
		slot = vector_slot(vector, row);
		value = is_narrow ? ((const int32 *) vector->values)[slot]
						  : ((const int64 *) vector->values)[slot];
		if (value < keys.least || value > keys.greatest)
			continue;
		rows->rows[kept] = row;
		kept += (int) has_bit(&keys, value);
	}
	rows->count = kept;
}

void
key_filters_apply(const List *filters, BatchScan *batches, Selection *rows)
{
	for (int i = 0; i < list_length(filters) && rows->count > 0; i++)
	{
		const ColumnFilter *filter = list_nth(filters, i);

		key_filter_apply(filter->keys, batch_scan_column(batches, filter->column), rows);
	}
}
