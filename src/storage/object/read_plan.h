/*
 * read_plan.h
 *		How the ranges that a reader announces are cut into requests, within a fixed budget.
 */
#ifndef ICE_READ_PLAN_H
#define ICE_READ_PLAN_H

#include "base/byte_source.h"

/* The most bytes in one request. */
#define MAX_WINDOW_SIZE ((int64) 4 * 1024 * 1024)

#define MAX_STREAM_WINDOWS 8

/* Fetching this much that nobody wants is cheaper than another request. */
#define MAX_MERGED_GAP ((int64) 64 * 1024)

/* The unit of the data cache. */
#define CACHE_BLOCK_SIZE ((int64) 64 * 1024)

static inline int64
block_round_down(int64 offset)
{
	return offset - offset % CACHE_BLOCK_SIZE;
}

static inline int64
block_round_up(int64 offset)
{
	return block_round_down(offset + CACHE_BLOCK_SIZE - 1);
}

/* A stretch of a file that is fetched in windows of one size, a few of which are held at a time. */
typedef struct StreamPlan
{
	ByteRange range;
	int64 window_size;
	int window_count; /* held at a time; 1 if one window covers the range */
} StreamPlan;

/*
 * Plans `ranges`, which it reorders and changes.  The plans are ascending and do not overlap.  With
 * `in_blocks`, windows that are larger than a block consist of whole ones.
 */
extern StreamPlan *read_plan_make(ByteRange *ranges, int range_count, bool in_blocks,
								  int *plan_count);

/*
 * Widens ranges to whole blocks.  A block that two of them share goes to the later, which needs it
 * first.
 */
extern void ranges_align(ByteRange *ranges, int count);

#endif
