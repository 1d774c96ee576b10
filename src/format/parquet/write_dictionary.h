/*
 * write_dictionary.h
 *		The dictionary of a column chunk that is being written.
 */
#ifndef ICE_PARQUET_WRITE_DICTIONARY_H
#define ICE_PARQUET_WRITE_DICTIONARY_H

#include "base/append.h"

typedef struct DictionaryEntry
{
	uint32 offset; /* in `plain` */
	uint32 hash;
} DictionaryEntry;

typedef struct WriteDictionary
{
	int width; /* of its values, or 0 if each has its length before it */
	uint32 count;
	StringInfoData plain; /* the dictionary page */

	DictionaryEntry *entries; /* with one more, at which the last ends */
	uint32 *slots;			  /* a code plus one, or 0 */
	int slot_bits;

	/* Like `slots`, but by a number's distance from `range_start`; once it is worth its memory. */
	uint16 *range;
	uint64 range_start;
	int64 values_seen;
} WriteDictionary;

extern WriteDictionary *dictionary_create(int width);

/* Gives the codes of values that lie side by side, or of others, and adds those that are new. */
extern void dictionary_encode_fixed(WriteDictionary *dictionary, const void *values, int count,
									uint32 *codes);
extern void dictionary_encode_bytes(WriteDictionary *dictionary, const Bytes *values, int count,
									uint32 *codes);

/* An entry in the plain encoding. */
static inline Bytes
dictionary_plain_value(const WriteDictionary *dictionary, uint32 code)
{
	const DictionaryEntry *entry = &dictionary->entries[code];

	return bytes_make(dictionary->plain.data + entry->offset, entry[1].offset - entry->offset);
}

extern int64 dictionary_memory(const WriteDictionary *dictionary);

/* Frees all but `plain` and `count`. */
extern void dictionary_seal(WriteDictionary *dictionary);

#endif
