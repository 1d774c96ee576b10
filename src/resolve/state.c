/*
 * state.c
 *		The life of a table's state: its memory, who borrows it, and what it gives to the cache.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "resolve/state.h"
#include "resolve/table_key.h"
#include "resolve/ttl.h"

double
state_age_ms(const HeldState *held, CacheTime at)
{
	return (double) Max(at - held->sent, 0) / CACHE_TIME_PER_MS;
}

CachePin *
state_cache(const HeldState *held, const CacheKey *key, Bytes blob)
{
	return held->is_uncommitted ? cache_keep_private(blob) : cache_insert(key, blob);
}

void
state_offer(const HeldState *held)
{
	const PointerReply *reply = &held->reply;

	if (reply->packed.length > 0 && !held->is_transactional)
		cache_offer_reply(&held->key, reply->packed, reply->identity_length, reply->times);
}

void
state_outdate_others(HeldState *held)
{
	cache_outdate_group(held->key.group, held->reply.packed.length > 0 ? &held->reply.times : NULL);
	state_offer(held);
}

HeldState *
state_begin(const IceTable *table)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw state", ALLOCSET_DEFAULT_SIZES);
	Ttl ttl = ttl_for_table(table);
	HeldState *held;

	MemoryContextSwitchTo(context);
	held = palloc0(sizeof(HeldState));
	held->context = context;
	held->relid = table->relid;
	held->is_transactional = catalog_is_transactional(table->server);
	held->name = pstrdup(table->name);
	held->state.evidence.ttl_ms = ttl.ms;
	held->state.evidence.ttl_source = ttl.source;
	return held;
}

/* Without a UUID, nothing shows that the table is still the one that had a file before. */
void
state_allow_caching_of_data(const HeldState *held)
{
	const char *uuid = table_metadata_uuid(held->state.metadata);

	if (held->is_uncommitted)
		return;
	storage_set_cache_scope(held->state.storage,
							table_file_key(&held->key, CACHED_DATA,
										   uuid[0] != '\0' ? uuid : held->pointer_version, NULL));
}

HeldState *
state_borrow(const IceTable *table, HeldState *origin)
{
	MemoryContext caller_context = CurrentMemoryContext;
	HeldState *held = state_begin(table);

	MemoryContextSwitchTo(caller_context);
	held->table = origin->table;
	held->key = origin->key;
	held->pointer_version = origin->pointer_version;
	held->sent = origin->sent;
	held->origin = origin;
	held->is_uncommitted = origin->is_uncommitted;
	held->state.metadata_location = origin->state.metadata_location;
	held->state.metadata = origin->state.metadata;
	held->state.storage = origin->state.storage;
	held->state.evidence.source = origin->state.evidence.source;
	if (IsolationUsesXactSnapshot())
	{
		held->state.evidence.source = "transaction";
		held->state.evidence.age_ms = state_age_ms(held, cache_clock());
	}

	/* Whatever the borrower does, the lender can no longer be left behind. */
	origin->in_use = origin->was_read = true;
	state_reference(origin);
	return held;
}

const HeldState *
state_origin(const HeldState *held)
{
	while (held->origin != NULL)
		held = held->origin;
	return held;
}

void
state_reference(HeldState *held)
{
	if (held->references++ == 0)
		MemoryContextSetParent(held->context, TopTransactionContext);
}

void
state_unreference(HeldState *held)
{
	HeldState *origin = held->origin;

	if (--held->references > 0)
		return;
	MemoryContextDelete(held->context);
	if (origin != NULL)
		state_unreference(origin);
}

void
state_unpin(HeldState *held)
{
	if (held->origin != NULL)
		state_unpin(held->origin);
	else
		cache_release(held->pin);
}
