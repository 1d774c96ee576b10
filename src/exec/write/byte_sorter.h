/*
 * byte_sorter.h
 *		Sorting strings of bytes in a little memory, and beyond that in temporary files.
 */
#ifndef ICE_BYTE_SORTER_H
#define ICE_BYTE_SORTER_H

#include "base/append.h"

typedef struct ByteSorter ByteSorter;

/* It lives in the current memory context. */
extern ByteSorter *byte_sorter_create(void);

/* A buffer to which the caller appends the next string, and then adds it. */
extern StringInfo byte_sorter_begin_item(ByteSorter *sorter);
extern void byte_sorter_add_item(ByteSorter *sorter);

/* The next string, valid until the next call.  False at the end, which frees the sort. */
extern bool byte_sorter_next(ByteSorter *sorter, Bytes *item);

#endif
