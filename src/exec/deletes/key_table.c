/*
 * key_table.c
 *		An open-addressing hash table of 16 bytes a slot.
 *
 * A key of one integer column stands in its slot.  Any other key is encoded into bytes, to which
 * the slot points.  A bitmap of the hashes, which fits the processor's cache when the slots do
 * not, turns away most rows that are not deleted.
 */
#include "postgres.h"

#include <math.h>

#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "exec/deletes/key_table.h"

#define INITIAL_SLOTS 16
#define MAX_SLOTS (UINT64CONST(1) << 28)
#define FILTER_BITS_PER_SLOT 16
#define MAX_ARENA_BLOCK ((size_t) 256 * 1024)

typedef struct KeySlot
{
	union
	{
		int64 integer;
		const char *encoded; /* a uint32 length, then that many bytes */
	};
	uint32 hash;
	uint32 rank; /* 0: empty */
} KeySlot;

struct KeyTable
{
	const DeleteStore *store;
	int column_count;
	uint64 slot_count; /* a power of two */
	uint64 key_count;
	KeySlot *slots;
	uint8 *filter;
	uint32 null_rank; /* of the NULL key, where keys are integers */

	char *arena; /* free space for encoded keys */
	size_t arena_left;
	size_t arena_total;
};

static void
allocate_slots(KeyTable *table, uint64 slot_count)
{
	uint64 size = slot_count * (sizeof(KeySlot) + FILTER_BITS_PER_SLOT / BITS_PER_BYTE);

	delete_store_reserve(table->store, size);
	if (slot_count > MAX_SLOTS)
		ice_too_large("equality deletes pass the limit of " UINT64_FORMAT " keys",
					  MAX_SLOTS / 4 * 3);
	table->slots = MemoryContextAllocHuge(table->store->context, size);
	bytes_clear(table->slots, size);
	table->filter = (uint8 *) (table->slots + slot_count);
	table->slot_count = slot_count;
}

KeyTable *
key_table_create(const DeleteStore *store, int column_count)
{
	KeyTable *table = MemoryContextAllocZero(store->context, sizeof(KeyTable));

	table->store = store;
	table->column_count = column_count;
	allocate_slots(table, INITIAL_SLOTS);
	return table;
}

static inline uint32
filter_bit(const KeyTable *table, uint32 hash)
{
	return hash & (table->slot_count * FILTER_BITS_PER_SLOT - 1);
}

static inline bool
filter_has(const KeyTable *table, uint32 hash)
{
	uint32 bit = filter_bit(table, hash);

	return table->filter[bit / BITS_PER_BYTE] >> (bit % BITS_PER_BYTE) & 1;
}

static inline void
filter_add(KeyTable *table, uint32 hash)
{
	uint32 bit = filter_bit(table, hash);

	table->filter[bit / BITS_PER_BYTE] |= 1 << (bit % BITS_PER_BYTE);
}

static void
grow(KeyTable *table)
{
	KeySlot *old = table->slots;
	uint64 old_count = table->slot_count;

	allocate_slots(table, old_count * 2);
	for (uint64 i = 0; i < old_count; i++)
	{
		uint64 place = old[i].hash & (table->slot_count - 1);

		CHECK_FOR_INTERRUPTS();
		if (old[i].rank == 0)
			continue;
		while (table->slots[place].rank != 0)
			place = (place + 1) & (table->slot_count - 1);
		table->slots[place] = old[i];
		filter_add(table, old[i].hash);
	}
	pfree(old);
}

static bool
has_integer_keys(const KeyTable *table, const KeyColumn *columns)
{
	IceLayout layout = ice_type_layout(columns->vector->type);

	return table->column_count == 1 && (layout == LAYOUT_INT32 || layout == LAYOUT_INT64);
}

static inline bool
key_is_null(const KeyColumn *column, int row)
{
	return column->nulls != NULL && column->nulls[row];
}

static inline KeySlot
integer_key(const Vector *vector, bool is_wide, int row)
{
	uint32 slot = vector_slot(vector, row);
	int64 value =
		is_wide ? ((const int64 *) vector->values)[slot] : ((const int32 *) vector->values)[slot];
	uint64 mixed = (uint64) value * UINT64CONST(0x9E3779B97F4A7C15);

	mixed = (mixed ^ mixed >> 32) * UINT64CONST(0xD6E8FEB86659FD93);
	return (KeySlot){.integer = value, .hash = (uint32) (mixed >> 32)};
}

static void
encode_value(StringInfo out, const Vector *vector, int row)
{
	size_t width = ice_type_width(vector->type);
	const char *value = (const char *) vector->values + width * vector_slot(vector, row);

	if (ice_type_layout(vector->type) == LAYOUT_BYTES)
	{
		const Bytes *bytes = (const Bytes *) value;
		uint32 length = (uint32) bytes->length;

		appendBinaryStringInfoNT(out, (const char *) &length, sizeof(length));
		if (length > 0)
			appendBinaryStringInfoNT(out, (const char *) bytes->data, (int) length);
	}
	else if (ice_type_is_floating(vector->type))
	{
		/* As in Java, all NaNs are one key, and the two zeros are two. */
		double real = vector_value(vector, row).real;

		real = isnan(real) ? NAN : real;
		appendBinaryStringInfoNT(out, (const char *) &real, sizeof(real));
	}
	else
		appendBinaryStringInfoNT(out, value, (int) width);
}

/* The key points into `scratch`. */
static KeySlot
encoded_key(const KeyTable *table, const KeyColumn *columns, int row, StringInfo scratch)
{
	uint32 length;

	scratch->len = sizeof(length);
	for (int i = 0; i < table->column_count; i++)
	{
		appendStringInfoCharMacro(scratch, key_is_null(&columns[i], row));
		if (!key_is_null(&columns[i], row))
			encode_value(scratch, columns[i].vector, row);
	}
	length = scratch->len - sizeof(length);
	memcpy(scratch->data, &length, sizeof(length));
	return (KeySlot){.encoded = scratch->data,
					 .hash = hash_bytes((const uint8 *) scratch->data, scratch->len)};
}

static inline Bytes
encoded_bytes(const KeySlot *key)
{
	uint32 length;

	memcpy(&length, key->encoded, sizeof(length));
	return bytes_make(key->encoded, sizeof(length) + length);
}

/* The key's slot, or the empty one where it belongs. */
static inline KeySlot *
find_slot(const KeyTable *table, const KeySlot *key, bool is_integer)
{
	for (uint64 place = key->hash;; place++)
	{
		KeySlot *slot = &table->slots[place & (table->slot_count - 1)];

		if (slot->rank == 0)
			return slot;
		if (slot->hash == key->hash &&
			(is_integer ? slot->integer == key->integer
						: bytes_equal(encoded_bytes(slot), encoded_bytes(key))))
			return slot;
	}
}

static const char *
keep_encoded(KeyTable *table, Bytes key)
{
	char *copy;

	if (table->arena_left < key.length)
	{
		size_t size = Max(key.length, Min(table->arena_total + 64, MAX_ARENA_BLOCK));

		delete_store_reserve(table->store, size);
		table->arena = MemoryContextAlloc(table->store->context, size);
		table->arena_left = size;
		table->arena_total += size;
	}
	copy = memcpy(table->arena, key.data, key.length);
	table->arena += key.length;
	table->arena_left -= key.length;
	return copy;
}

static void
insert(KeyTable *table, const KeySlot *key, bool is_integer, uint32 rank)
{
	KeySlot *slot;

	if (table->key_count >= table->slot_count / 4 * 3)
		grow(table);
	slot = find_slot(table, key, is_integer);
	if (slot->rank == 0)
	{
		*slot = *key;
		if (!is_integer)
			slot->encoded = keep_encoded(table, encoded_bytes(key));
		filter_add(table, key->hash);
		table->key_count++;
	}
	slot->rank = Max(slot->rank, rank);
}

void
key_table_add(KeyTable *table, const KeyColumn *columns, int count, uint32 rank)
{
	bool is_integer = has_integer_keys(table, columns);
	bool is_wide = ice_type_layout(columns->vector->type) == LAYOUT_INT64;
	StringInfoData scratch;

	initStringInfo(&scratch);
	for (int row = 0; row < count; row++)
	{
		KeySlot key;

		if (is_integer && key_is_null(columns, row))
		{
			table->null_rank = Max(table->null_rank, rank);
			continue;
		}
		key = is_integer ? integer_key(columns->vector, is_wide, row)
						 : encoded_key(table, columns, row, &scratch);
		insert(table, &key, is_integer, rank);
	}
	pfree(scratch.data);
}

/* Flags the selected rows that the bitmap lets through.  No row has to wait for another. */
static pg_attribute_always_inline void
sift_integers(const KeyTable *table, const Vector *vector, bool is_wide, const Selection *rows,
			  bool *pg_restrict flags)
{
	const KeyTable sieve = *table;
	const Vector keys = *vector;
	int count = rows->count;

	for (int i = 0; i < count; i++)
		flags[i] = filter_has(&sieve, integer_key(&keys, is_wide, rows->rows[i]).hash);
}

/* For rows without NULLs.  Few are deleted, so the others are moved in runs. */
static void
remove_integers(const KeyTable *table, const Vector *vector, uint32 threshold, Selection *rows)
{
	bool is_wide = ice_type_layout(vector->type) == LAYOUT_INT64;
	bool flags[ICE_BATCH_ROWS + 1];
	uint16 places[ICE_BATCH_ROWS + 1];
	int removed = 0;

	if (is_wide)
		sift_integers(table, vector, true, rows, flags);
	else
		sift_integers(table, vector, false, rows, flags);
	for (const bool *flag = memchr(flags, true, rows->count); flag != NULL;
		 flag = memchr(flag + 1, true, flags + rows->count - flag - 1))
	{
		KeySlot key = integer_key(vector, is_wide, rows->rows[flag - flags]);

		if (find_slot(table, &key, true)->rank > threshold)
			places[removed++] = (uint16) (flag - flags);
	}
	places[removed] = (uint16) rows->count;
	for (int i = 0; i < removed; i++)
		memmove(&rows->rows[places[i] - i], &rows->rows[places[i] + 1],
				sizeof(uint16) * (places[i + 1] - places[i] - 1));
	rows->count -= removed;
}

static inline uint32
rank_of(const KeyTable *table, KeySlot key, bool is_integer)
{
	return filter_has(table, key.hash) ? find_slot(table, &key, is_integer)->rank : 0;
}

void
key_table_remove_matches(KeyTable *table, const KeyColumn *columns, uint32 threshold,
						 Selection *rows)
{
	bool is_integer = has_integer_keys(table, columns);
	bool is_wide = ice_type_layout(columns->vector->type) == LAYOUT_INT64;
	StringInfoData scratch;
	int kept = 0;

	if (is_integer && columns->nulls == NULL)
	{
		remove_integers(table, columns->vector, threshold, rows);
		return;
	}
	initStringInfo(&scratch);
	for (int i = 0; i < rows->count; i++)
	{
		uint16 row = rows->rows[i];
		uint32 rank;

		if (!is_integer)
			rank = rank_of(table, encoded_key(table, columns, row, &scratch), false);
		else if (key_is_null(columns, row))
			rank = table->null_rank;
		else
			rank = rank_of(table, integer_key(columns->vector, is_wide, row), true);
		rows->rows[kept] = row;
		kept += rank <= threshold;
	}
	rows->count = kept;
	pfree(scratch.data);
}
