/*
 * read_plan.c
 *		Sharing a memory budget among the ranges that are read side by side.
 *
 * A short range is fetched at once, together with its near neighbours.  A long one gets at least
 * three windows: the one being read, the one before for steps back, and one that is on its way.
 * The more long ranges there are, the smaller their windows.
 */
#include "postgres.h"

#include "storage/object/read_plan.h"

#define WINDOW_BUDGET ((int64) 32 * 1024 * 1024)
#define GAP_BUDGET ((int64) 4 * 1024 * 1024)
#define MIN_WINDOW_SIZE ((int64) 1024)
#define MIN_STREAM_WINDOWS 3

static int
range_compare(const void *a, const void *b)
{
	int64 first = ((const ByteRange *) a)->offset;
	int64 second = ((const ByteRange *) b)->offset;

	return (first > second) - (first < second);
}

/* Sorts the ranges, drops empty ones and unites those that overlap.  Returns their new number. */
static int
ranges_tidy(ByteRange *ranges, int count)
{
	int kept = 0;

	qsort(ranges, count, sizeof(ByteRange), range_compare);
	for (int i = 0; i < count; i++)
	{
		if (ranges[i].length <= 0)
			continue;
		if (kept > 0 && ranges[i].offset < range_end(ranges[kept - 1]))
			ranges[kept - 1].length =
				Max(ranges[kept - 1].length, range_end(ranges[i]) - ranges[kept - 1].offset);
		else
			ranges[kept++] = ranges[i];
	}
	return kept;
}

void
ranges_align(ByteRange *ranges, int count)
{
	int kept = ranges_tidy(ranges, count);

	for (int i = 0; i < kept; i++)
	{
		int64 end = block_round_up(range_end(ranges[i]));

		if (i + 1 < kept)
			end = Min(end, block_round_down(ranges[i + 1].offset));
		ranges[i].offset = block_round_down(ranges[i].offset);
		ranges[i].length = end - ranges[i].offset;
	}
	for (int i = kept; i < count; i++)
		ranges[i] = (ByteRange){0};
}

/* Whether the budget holds if no range takes more than `share`. */
static bool
share_fits(const ByteRange *ranges, int count, int64 share)
{
	int64 total = 0;

	for (int i = 0; i < count; i++)
		total += Min(ranges[i].length, share);
	return total <= WINDOW_BUDGET;
}

static int64
share_choose(const ByteRange *ranges, int count)
{
	int64 share = MAX_STREAM_WINDOWS * MAX_WINDOW_SIZE;

	while (share > MIN_STREAM_WINDOWS * MIN_WINDOW_SIZE && !share_fits(ranges, count, share))
		share -= share / 8;
	return share;
}

static StreamPlan
plan_of_range(ByteRange range, int64 share, bool in_blocks)
{
	int64 window_size = Min(share / MIN_STREAM_WINDOWS, MAX_WINDOW_SIZE);

	if (in_blocks && window_size > CACHE_BLOCK_SIZE)
		window_size = block_round_down(window_size);
	if (range.length <= Min(share, MAX_WINDOW_SIZE))
		return (StreamPlan){range, range.length, 1};
	return (StreamPlan){range, window_size, (int) (share / window_size)};
}

/* Extends a plan of one window over the next such plan, if that is near and there is room. */
static bool
plan_absorb(StreamPlan *plan, const StreamPlan *next, int64 *gap_budget)
{
	int64 gap = next->range.offset - range_end(plan->range);
	int64 length = range_end(next->range) - plan->range.offset;

	if (plan->window_count > 1 || next->window_count > 1 || length > MAX_WINDOW_SIZE ||
		gap > Min(MAX_MERGED_GAP, *gap_budget))
		return false;
	*gap_budget -= gap;
	plan->range.length = plan->window_size = length;
	return true;
}

StreamPlan *
read_plan_make(ByteRange *ranges, int range_count, bool in_blocks, int *plan_count)
{
	int count = ranges_tidy(ranges, range_count);
	int64 share = share_choose(ranges, count);
	int64 gap_budget = GAP_BUDGET;
	StreamPlan *plans = palloc(count * sizeof(StreamPlan));

	*plan_count = 0;
	for (int i = 0; i < count; i++)
	{
		StreamPlan plan = plan_of_range(ranges[i], share, in_blocks);

		if (*plan_count == 0 || !plan_absorb(&plans[*plan_count - 1], &plan, &gap_budget))
			plans[(*plan_count)++] = plan;
	}
	return plans;
}
