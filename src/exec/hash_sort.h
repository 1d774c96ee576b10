/*
 * hash_sort.h
 *		Sorting records by a hash, within work_mem.
 *
 * The key is small and evenly spread, so a radix sort does in a fraction of tuplesort's time.
 */
#ifndef ICE_HASH_SORT_H
#define ICE_HASH_SORT_H

/* Precedes each record, whose length is a multiple of MAXIMUM_ALIGNOF. */
typedef struct RecordHeader
{
	uint32 hash;
	uint32 length;
} RecordHeader;

typedef struct HashSort HashSort;

/* Lives in a child of the current memory context. */
extern HashSort *hash_sort_create(void);

/* Copies a record, and pads it with zeros. */
extern void hash_sort_add(HashSort *sort, uint32 hash, const void *record, size_t length);

/* After the last record: the next in order, until the next call; NULL at the end. */
extern RecordHeader *hash_sort_next(HashSort *sort);

/* Frees it and removes its temporary file. */
extern void hash_sort_end(HashSort *sort);

#endif
