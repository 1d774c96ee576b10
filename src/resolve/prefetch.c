/*
 * prefetch.c
 *		Loads a table ahead of its readers.
 *
 * The pointer goes to the cache last.  Until then statements go on with the one before, so that
 * none of them is the first to need a new manifest.
 */
#include "postgres.h"

#include "common/hashfn.h"

#include "evidence/freshness.h"
#include "resolve/manifests.h"
#include "resolve/state.h"
#include "resolve/time_travel.h"

typedef struct Warming
{
	const IceTable *table;
	TimeTravel travel;
	const HeldState *held;
	uint64 *warmed;
} Warming;

static void
warm_unless_warmed(void *arg)
{
	const Warming *warming = arg;
	const HeldState *held = warming->held;
	const IceSnapshot *snapshot =
		time_travel_snapshot(&warming->travel, warming->table, &held->state);
	uint64 identity;

	if (snapshot == NULL)
		return;

	/* A flush takes the manifests away, and raises the barrier. */
	identity = hash_bytes_extended(held->reply.packed.data, (int) held->reply.identity_length,
								   (uint64) (snapshot->id ^ cache_group_barrier(held->key.group)));
	if (identity != *warming->warmed || !(held->reply.repeats_cached || held->is_transactional))
		manifests_warm(&held->state, snapshot);
	*warming->warmed = identity;
}

void
resolve_prefetch(const IceTable *table, uint64 *warmed)
{
	TableCheck check = {table->relid, table->options, TRIGGER_PREFETCH, cache_clock()};
	Warming warming = {table, time_travel_plan(table, NULL)};
	ErrorData *error;

	warming.warmed = warmed;
	warming.held = state_load(table, STATE_PREFETCH);
	error = freshness_catch(warm_unless_warmed, &warming);
	if (error != NULL)
	{
		freshness_note_failure(&check, error);
		ReThrowError(error);
	}
	state_offer(warming.held);
}
