/*
 * for_commit.c
 *		What a commit needs of states, and what it tells the cache.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "options/settings.h"
#include "resolve/for_commit.h"
#include "resolve/pointer.h"
#include "resolve/state.h"
#include "resolve/table_key.h"
#include "resolve/travel_settings.h"

static List *uncommitted_groups; /* of uint64 *, in TopTransactionContext */

void
resolve_refuse_time_travel(const IceTable *table)
{
	const char *setting = travel_settings_target(table->relid).chosen_by;

	if (setting != NULL)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot write to foreign table \"%s\" during time travel", table->name),
			errdetail("Its snapshot is chosen by %s.", setting),
			errhint("RESET %s. To copy rows from an older snapshot, select them from iceberg_at().",
					setting));
}

void
resolve_retain(const TableState *state)
{
	state_reference(held_state_of(state));
}

void
resolve_release(const TableState *state)
{
	state_unreference(held_state_of(state));
}

const TableState *
resolve_for_commit(const IceTable *table)
{
	return &state_load(table, STATE_COMMIT)->state;
}

const TablePointer *
resolve_pointer(const TableState *state)
{
	return pointer_unpack(state_origin(held_state_of(state))->packed_pointer);
}

Storage *
resolve_make_storage(const IceTable *table, const TableState *state)
{
	return catalog_table_storage(catalog_open(table->server, table->mapping), table->options,
								 resolve_pointer(state));
}

void
resolve_outdate(const TableState *state, ReplyTimes *reply)
{
	cache_outdate_group(held_state_of(state)->key.group, reply);
}

static void
forget_uncommitted(void *arg)
{
	uncommitted_groups = NIL;
}

void
resolve_note_uncommitted(const IceTable *table)
{
	uint64 group = table_key(table).group;
	MemoryContext caller;

	if (group_is_uncommitted(group))
		return;
	caller = MemoryContextSwitchTo(TopTransactionContext);
	if (uncommitted_groups == NIL)
	{
		MemoryContextCallback *callback = palloc0(sizeof(MemoryContextCallback));

		callback->func = forget_uncommitted;
		MemoryContextRegisterResetCallback(TopTransactionContext, callback);
	}
	uncommitted_groups =
		lappend(uncommitted_groups, memcpy(palloc(sizeof(group)), &group, sizeof(group)));
	MemoryContextSwitchTo(caller);
}

bool
group_is_uncommitted(uint64 group)
{
	ListCell *cell;

	foreach (cell, uncommitted_groups)
		if (*(const uint64 *) lfirst(cell) == group)
			return true;
	return false;
}

void
resolve_offer(const TableState *state, const TablePointer *pointer, ReplyTimes times)
{
	const CacheKey *table = &held_state_of(state)->key;
	CacheKey key =
		table_file_key(table, CACHED_METADATA, pointer->version, pointer->metadata_location);
	size_t identity_length;
	Bytes packed = pointer_pack(pointer, &identity_length);

	settings_configure_cache();
	if (!ice_settings.metadata_cache_enabled)
		return;
	cache_release(
		cache_insert(&key, table_metadata_decode(pointer->metadata, pointer->metadata_location)));
	cache_offer_reply(table, packed, identity_length, times);
}
