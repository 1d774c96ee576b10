/*
 * grouping.c
 *		Numbering each key's values, and then each further pair of numbers.
 *
 * Every step is a look-up of one 64-bit word, or of a dictionary code in an array.
 */
#include "postgres.h"

#include "datatype/timestamp.h"
#include "pgtime.h"

#include "base/bytes_map.h"
#include "exec/aggregate/grouping.h"
#include "format/vector_json.h"

#define NO_NUMBER PG_UINT32_MAX
#define INITIAL_SLOT_BITS 6

/* Pairs of numbers that are both below this are looked up without hashing. */
#define SMALL_NUMBER_BITS 5

/* An offset from UTC in seconds fits this many bits. */
#define OFFSET_BITS 18

typedef struct WordSlot
{
	uint64 word;
	uint32 number; /* plus one; 0: empty */
} WordSlot;

/* Gives each new word the next number. */
typedef struct WordNumbers
{
	WordSlot *slots;
	int slot_bits;
	uint32 count;
} WordNumbers;

/* The stretch of time, in seconds, in which the session's zone last had one offset. */
typedef struct ZoneSpan
{
	pg_time_t from;
	pg_time_t until;
	long offset;
} ZoneSpan;

typedef struct GroupKey
{
	int column;
	const IceField *field;
	int64 unit_seconds; /* or 0 */
	ZoneSpan zone;

	/* The numbers of its values.  All draw on `words.count`. */
	WordNumbers words;
	BytesMap *strings;
	uint32 null_number;
	uint64 dictionary_id;
	uint32 *numbers_by_code;

	/* The numbers of its pairs with the groups of the keys before it. */
	WordNumbers pairs;
	uint32 small_pairs[1 << (2 * SMALL_NUMBER_BITS)];
} GroupKey;

struct Grouping
{
	const AggregateInput *input;
	MemoryContext context;
	int key_count;
	GroupKey *keys;
	uint32 numbers[ICE_BATCH_ROWS];
};

static void
words_allocate(WordNumbers *words, int slot_bits)
{
	words->slot_bits = slot_bits;
	words->slots =
		palloc_extended(sizeof(WordSlot) << slot_bits, MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
}

static inline WordSlot *
words_find(const WordNumbers *words, uint64 word)
{
	uint64 mask = (UINT64CONST(1) << words->slot_bits) - 1;
	uint64 place = (word ^ word >> 29) * UINT64CONST(0x9E3779B97F4A7C15) >> (64 - words->slot_bits);

	while (words->slots[place].number != 0 && words->slots[place].word != word)
		place = (place + 1) & mask;
	return &words->slots[place];
}

static pg_noinline uint32
words_add(WordNumbers *words, uint64 word)
{
	size_t slot_count = (size_t) 1 << words->slot_bits;

	if (words->count >= slot_count / 2)
	{
		WordSlot *old = words->slots;

		words_allocate(words, words->slot_bits + 1);
		for (size_t i = 0; i < slot_count; i++)
		{
			if (old[i].number != 0)
				*words_find(words, old[i].word) = old[i];
		}
		pfree(old);
	}
	*words_find(words, word) = (WordSlot){word, words->count + 1};
	return words->count++;
}

static inline uint32
words_number(WordNumbers *words, uint64 word)
{
	uint32 found = words_find(words, word)->number;

	return likely(found != 0) ? found - 1 : words_add(words, word);
}

Grouping *
grouping_create(const AggregateInput *input, const List *keys)
{
	Grouping *grouping = palloc(sizeof(Grouping));

	grouping->input = input;
	grouping->context = CurrentMemoryContext;
	grouping->key_count = list_length(keys) / 2;
	grouping->keys = palloc0(sizeof(GroupKey) * grouping->key_count);
	for (int i = 0; i < grouping->key_count; i++)
	{
		GroupKey *key = &grouping->keys[i];
		const ScanColumn *column =
			scan_columns_find(input->columns, (AttrNumber) list_nth_int(keys, 2 * i));

		key->column = (int) (column - input->columns->columns);
		key->field = column->field;
		key->unit_seconds =
			ice_type_is_timestamp(key->field->type) ? list_nth_int(keys, 2 * i + 1) : 0;
		key->strings = bytes_map_create();
		key->null_number = NO_NUMBER;
		words_allocate(&key->words, INITIAL_SLOT_BITS);
		words_allocate(&key->pairs, INITIAL_SLOT_BITS);
		memset(key->small_pairs, 0xFF, sizeof(key->small_pairs));
	}
	return grouping;
}

static pg_noinline void
zone_find_span(ZoneSpan *zone, pg_time_t seconds)
{
	long after;
	int ignored;
	int found;

	/* PostgreSQL tells only where a span ends, so its start is looked for from a year before. */
	zone->until = seconds - SECS_PER_YEAR;
	do
	{
		zone->from = zone->until;
		found = pg_next_dst_boundary(&zone->from, &zone->offset, &ignored, &zone->until, &after,
									 &ignored, session_timezone);
		if (found == 0)
			zone->until = PG_INT64_MAX;
		else if (found < 0 || zone->until <= zone->from)
			ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
					errmsg("timestamp out of range"));
	} while (zone->until <= seconds);
}

/* Instants with the same offset and the same local unit agree in that unit and all above it. */
static inline uint64
time_word(GroupKey *key, int64 value)
{
	IceKind kind = key->field->type.kind;
	int64 seconds = ice_type_is_nanosecond(key->field->type)
						? floor_divide(value, USECS_PER_SEC * ICE_NANOS_PER_MICRO)
						: floor_divide(value, USECS_PER_SEC);

	if ((kind == ICE_TIMESTAMPTZ || kind == ICE_TIMESTAMPTZ_NS) &&
		unlikely(seconds < key->zone.from || seconds >= key->zone.until))
		zone_find_span(&key->zone, seconds);
	return ((uint64) floor_divide(seconds + key->zone.offset, key->unit_seconds) << OFFSET_BITS) +
		   key->zone.offset;
}

static uint32
string_number(GroupKey *key, Bytes bytes)
{
	uint32 **number = (uint32 **) bytes_map_slot(key->strings, bytes);

	if (*number == NULL)
	{
		*number = palloc(sizeof(uint32));
		**number = key->words.count++;
	}
	return **number;
}

static uint32
nested_number(GroupKey *key, const Vector *vector, int row)
{
	StringInfoData json;
	uint32 number;

	initStringInfo(&json);
	vector_append_json(&json, key->field, vector, row);
	number = string_number(key, bytes_make(json.data, json.len));
	pfree(json.data);
	return number;
}

static inline uint32
value_number(GroupKey *key, const Vector *vector, IceLayout layout, int row)
{
	uint32 slot = vector_slot(vector, row);
	int64 word;

	switch (layout)
	{
		case LAYOUT_BOOL:
			return words_number(&key->words, ((const uint8 *) vector->values)[slot]);
		case LAYOUT_INT32:
		case LAYOUT_FLOAT:
			return words_number(&key->words, ((const uint32 *) vector->values)[slot]);
		case LAYOUT_INT64:
		case LAYOUT_DOUBLE:
			word = ((const int64 *) vector->values)[slot];
			return words_number(&key->words, key->unit_seconds > 0 ? time_word(key, word) : word);
		case LAYOUT_INT128:
			return string_number(
				key, bytes_make((const int128 *) vector->values + slot, sizeof(int128)));
		case LAYOUT_BYTES:
			return string_number(key, ((const Bytes *) vector->values)[slot]);
		default:
			return nested_number(key, vector, row);
	}
}

static void
adopt_dictionary(GroupKey *key, const Vector *vector)
{
	size_t size = sizeof(uint32) * vector->dictionary_size;

	if (key->numbers_by_code != NULL)
		pfree(key->numbers_by_code);
	key->numbers_by_code = memset(palloc(size), 0xFF, size);
	key->dictionary_id = vector->dictionary_id;
}

static void
number_values(GroupKey *key, const Vector *vector, const Selection *rows, uint32 *numbers)
{
	IceLayout layout = ice_type_layout(vector->type);
	const bool *nulls = vector->nulls;
	const uint32 *codes = vector->dictionary_size <= 4 * ICE_BATCH_ROWS ? vector->codes : NULL;
	uint32 *by_code;
	int count = rows->count;

	if (codes != NULL && key->dictionary_id != vector->dictionary_id)
		adopt_dictionary(key, vector);
	by_code = key->numbers_by_code;
	for (int i = 0; i < count; i++)
	{
		int row = rows->rows[i];

		if (nulls != NULL && nulls[row])
		{
			if (key->null_number == NO_NUMBER)
				key->null_number = key->words.count++;
			numbers[i] = key->null_number;
		}
		else if (codes == NULL)
			numbers[i] = value_number(key, vector, layout, row);
		else
		{
			if (unlikely(by_code[codes[row]] == NO_NUMBER))
				by_code[codes[row]] = value_number(key, vector, layout, row);
			numbers[i] = by_code[codes[row]];
		}
	}
}

static void
number_pairs(GroupKey *key, const uint32 *numbers, int count, uint32 *groups)
{
	for (int i = 0; i < count; i++)
	{
		uint64 word = (uint64) groups[i] << 32 | numbers[i];
		uint32 *small;

		if ((groups[i] | numbers[i]) >> SMALL_NUMBER_BITS != 0)
		{
			groups[i] = words_number(&key->pairs, word);
			continue;
		}
		small = &key->small_pairs[groups[i] << SMALL_NUMBER_BITS | numbers[i]];
		if (unlikely(*small == NO_NUMBER))
			*small = words_add(&key->pairs, word);
		groups[i] = *small;
	}
}

uint32
grouping_assign(Grouping *grouping, const Selection *rows, uint32 *groups)
{
	MemoryContext caller = MemoryContextSwitchTo(grouping->context);
	uint32 group_count = 1;

	if (grouping->key_count == 0)
		memset(groups, 0, sizeof(uint32) * rows->count);
	for (int i = 0; i < grouping->key_count; i++)
	{
		GroupKey *key = &grouping->keys[i];

		number_values(key, batch_scan_column(grouping->input->scan, key->column), rows,
					  i == 0 ? groups : grouping->numbers);
		if (i > 0)
			number_pairs(key, grouping->numbers, rows->count, groups);
		group_count = i == 0 ? key->words.count : key->pairs.count;
	}
	MemoryContextSwitchTo(caller);
	return group_count;
}
