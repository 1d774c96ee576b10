/*
 * write_dictionary.c
 *		A hash table over the plain encoding of a chunk's distinct values.
 */
#include "postgres.h"

#include "format/parquet/write_dictionary.h"

#define FIRST_SLOT_BITS 8
#define RANGE_LENGTH 32768
#define GOLDEN_RATIO UINT64CONST(0x9E3779B97F4A7C15)

static uint32
slot_mask(const WriteDictionary *dictionary)
{
	return ((uint32) 1 << dictionary->slot_bits) - 1;
}

static uint32
first_slot(const WriteDictionary *dictionary, uint32 hash)
{
	return hash >> (32 - dictionary->slot_bits);
}

/* A small table is kept sparser, since a collision costs a mispredicted branch in every row. */
static uint32
capacity(const WriteDictionary *dictionary)
{
	return slot_mask(dictionary) / (dictionary->slot_bits < 16 ? 8 : 2);
}

WriteDictionary *
dictionary_create(int width)
{
	WriteDictionary *dictionary = palloc0(sizeof(WriteDictionary));

	dictionary->width = width;
	dictionary->slot_bits = FIRST_SLOT_BITS;
	dictionary->slots = palloc0(sizeof(uint32) << FIRST_SLOT_BITS);
	dictionary->entries = palloc0(sizeof(DictionaryEntry) * (capacity(dictionary) + 1));
	initStringInfo(&dictionary->plain);
	return dictionary;
}

static void
grow(WriteDictionary *dictionary)
{
	pfree(dictionary->slots);
	dictionary->slots = palloc0(sizeof(uint32) << ++dictionary->slot_bits);
	dictionary->entries =
		repalloc(dictionary->entries, sizeof(DictionaryEntry) * (capacity(dictionary) + 1));
	for (uint32 code = 0; code < dictionary->count; code++)
	{
		uint32 slot = first_slot(dictionary, dictionary->entries[code].hash);

		while (dictionary->slots[slot] != 0)
			slot = (slot + 1) & slot_mask(dictionary);
		dictionary->slots[slot] = code + 1;
	}
}

static pg_noinline uint32
add_entry(WriteDictionary *dictionary, uint32 slot, uint32 hash, Bytes value)
{
	uint32 code = dictionary->count++;

	if (dictionary->width == 0)
		append_uint(&dictionary->plain, value.length, sizeof(uint32));
	append_bytes(&dictionary->plain, value);
	dictionary->entries[code].hash = hash;
	dictionary->entries[code + 1].offset = dictionary->plain.len;
	dictionary->slots[slot] = code + 1;
	if (dictionary->count == capacity(dictionary))
		grow(dictionary);
	return code;
}

static pg_attribute_always_inline uint64
load(const uint8 *data, size_t width)
{
	uint64 word = 0;

	memcpy(&word, data, width);
	return word;
}

/* All the bytes of a value of up to 8, which tells values of one length apart. */
static pg_attribute_always_inline uint64
short_word(const uint8 *data, size_t length)
{
	if (length >= sizeof(uint32))
		return load(data, sizeof(uint32)) | load(data + length - sizeof(uint32), sizeof(uint32))
												<< 32;
	return length == 0 ? 0 : data[0] | data[length / 2] << 8 | data[length - 1] << 16;
}

static pg_attribute_always_inline uint64
mix(uint64 hash)
{
	hash *= GOLDEN_RATIO;
	return hash ^ hash >> 29;
}

static pg_attribute_always_inline uint32
hash_value(Bytes value)
{
	uint64 hash = value.length;

	if (value.length <= sizeof(uint64))
		return mix(short_word(value.data, value.length) + hash) * GOLDEN_RATIO >> 32;
	for (size_t at = 0; at + sizeof(uint64) < value.length; at += sizeof(uint64))
		hash = mix(hash ^ load(value.data + at, sizeof(uint64)));
	hash = mix(hash ^ load(value.data + value.length - sizeof(uint64), sizeof(uint64)));
	return hash * GOLDEN_RATIO >> 32;
}

/* `width` is the dictionary's, for the compiler to know. */
static pg_attribute_always_inline bool
entry_equals(const WriteDictionary *dictionary, uint32 code, Bytes value, size_t width)
{
	const uint8 *stored = (const uint8 *) dictionary->plain.data + code * width;

	if (width == 0)
	{
		Bytes plain = dictionary_plain_value(dictionary, code);

		if (plain.length != value.length + sizeof(uint32))
			return false;
		stored = plain.data + sizeof(uint32);
	}
	if (value.length <= sizeof(uint64))
		return short_word(stored, value.length) == short_word(value.data, value.length);
	return memcmp(stored, value.data, value.length) == 0;
}

static pg_attribute_always_inline uint32
code_of(WriteDictionary *dictionary, Bytes value, size_t width)
{
	uint32 hash = hash_value(value);

	for (uint32 slot = first_slot(dictionary, hash);; slot = (slot + 1) & slot_mask(dictionary))
	{
		uint32 found = dictionary->slots[slot];

		if (unlikely(found == 0))
			return add_entry(dictionary, slot, hash, value);
		if (likely(entry_equals(dictionary, found - 1, value, width)))
			return found - 1;
	}
}

static pg_noinline uint32
code_of_number(WriteDictionary *dictionary, uint64 number)
{
	if (dictionary->width == sizeof(uint32))
		return code_of(dictionary, bytes_make(&number, sizeof(uint32)), sizeof(uint32));
	return code_of(dictionary, bytes_make(&number, sizeof(uint64)), sizeof(uint64));
}

static void
encode_by_hash(WriteDictionary *dictionary, const uint8 *values, int count, uint32 *codes)
{
	size_t width = dictionary->width;

	for (int i = 0; i < count; i++)
		codes[i] = code_of(dictionary, bytes_make(values + i * width, width), width);
}

/* Numbers that repeat mostly lie close together, and then need no hashing. */
static pg_attribute_always_inline void
encode_numbers(WriteDictionary *dictionary, const uint8 *values, int count, uint32 *codes,
			   size_t width)
{
	uint16 *range = dictionary->range;
	uint64 start = dictionary->range_start;

	for (int i = 0; i < count; i++)
	{
		uint64 number = load(values + i * width, width);
		uint64 distance = number - start;

		if (likely(distance < RANGE_LENGTH && range[distance] != 0))
		{
			codes[i] = range[distance] - 1;
			continue;
		}
		codes[i] = code_of_number(dictionary, number);
		if (distance < RANGE_LENGTH && codes[i] < PG_UINT16_MAX)
			range[distance] = (uint16) (codes[i] + 1);
	}
}

void
dictionary_encode_fixed(WriteDictionary *dictionary, const void *values, int count, uint32 *codes)
{
	bool are_numbers = dictionary->width == sizeof(uint32) || dictionary->width == sizeof(uint64);

	dictionary->values_seen += count;
	if (are_numbers && dictionary->range == NULL && dictionary->values_seen > RANGE_LENGTH / 8)
	{
		dictionary->range = palloc0(sizeof(uint16) * RANGE_LENGTH);
		dictionary->range_start = load(values, dictionary->width) - RANGE_LENGTH / 2;
	}
	if (dictionary->range == NULL)
		encode_by_hash(dictionary, values, count, codes);
	else if (dictionary->width == sizeof(uint32))
		encode_numbers(dictionary, values, count, codes, sizeof(uint32));
	else
		encode_numbers(dictionary, values, count, codes, sizeof(uint64));
}

void
dictionary_encode_bytes(WriteDictionary *dictionary, const Bytes *values, int count, uint32 *codes)
{
	for (int i = 0; i < count; i++)
		codes[i] = code_of(dictionary, values[i], 0);
}

int64
dictionary_memory(const WriteDictionary *dictionary)
{
	size_t table =
		(sizeof(uint32) << dictionary->slot_bits) + sizeof(DictionaryEntry) * capacity(dictionary);

	if (dictionary->range != NULL)
		table += sizeof(uint16) * RANGE_LENGTH;
	return dictionary->plain.maxlen + (dictionary->slots != NULL ? (int64) table : 0);
}

void
dictionary_seal(WriteDictionary *dictionary)
{
	pfree(dictionary->slots);
	pfree(dictionary->entries);
	if (dictionary->range != NULL)
		pfree(dictionary->range);
	dictionary->range = NULL;
	dictionary->slots = NULL;
	dictionary->entries = NULL;
}
