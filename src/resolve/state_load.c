/*
 * state_load.c
 *		Loads a table's pointer and the metadata that it leads to, through the shared cache.
 *
 * A cached pointer counts only together with its cached metadata.  The file that it names may be
 * gone by now, or be another table's, so the catalog is asked instead of reading that again.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "catalog/catalog.h"
#include "evidence/freshness.h"
#include "options/settings.h"
#include "resolve/pointer.h"
#include "resolve/state.h"
#include "resolve/table_key.h"
#include "storage/http/http.h"

/* A metadata file that was looked for in the cache. */
typedef struct SoughtMetadata
{
	CacheKey key;
	CachePin *pin;	   /* if it was found */
	CacheClaim *claim; /* else, unless another process is fetching it too */
} SoughtMetadata;

typedef struct Loader
{
	const IceTable *table;
	Catalog *catalog;
	HeldState *held;
	const TablePointer *pointer; /* that leads to held->pin; NULL until there is one */
	StateDemand demand;
	CacheTime start;
	CacheClaim *claim;	  /* on the pointer, or NULL */
	MemoryContext asking; /* while the catalog has not answered; else NULL */
	SoughtMetadata sought;
} Loader;

static CacheKey
metadata_key(const Loader *loader, const TablePointer *pointer)
{
	return table_file_key(&loader->held->key, CACHED_METADATA, pointer->version,
						  pointer->metadata_location);
}

/* Takes on a cached pointer (may be NULL), if its metadata is cached too. */
static void
loader_adopt(Loader *loader, CachePin *cached)
{
	TablePointer *pointer;
	CacheKey key;

	if (cached == NULL)
		return;
	pointer = pointer_unpack(cache_pin_bytes(cached));
	loader->held->sent = cache_pin_times(cached).sent;
	cache_release(cached);

	key = metadata_key(loader, pointer);
	loader->held->pin = cache_peek(&key);
	if (loader->held->pin != NULL)
		loader->pointer = pointer;
}

static Bytes
metadata_decode(const Loader *loader, const TablePointer *reply)
{
	Bytes file = reply->metadata;

	if (file.length == 0)
		file =
			storage_read_file(catalog_table_storage(loader->catalog, loader->table->options, reply),
							  reply->metadata_location);
	return table_metadata_decode(file, reply->metadata_location);
}

/* Pins the metadata that a pointer leads to, or else claims it, unless that was just done. */
static void
metadata_seek(Loader *loader, const TablePointer *pointer)
{
	MemoryContext caller_context = MemoryContextSwitchTo(loader->held->context);
	SoughtMetadata *sought = &loader->sought;
	CacheKey key = metadata_key(loader, pointer);

	if (sought->key.hash != key.hash || !bytes_equal(sought->key.bytes, key.bytes))
	{
		cache_claim_release(sought->claim);
		sought->key = key;
		sought->pin = cache_acquire(&key, &sought->claim);

		/* A REST catalog sends the metadata with the pointer. */
		if (sought->pin != NULL && loader->table->server->catalog != CATALOG_REST)
			cache_count_saved_request();
	}
	MemoryContextSwitchTo(caller_context);
}

/* A MetadataLookup, by which all who find a new version in a folder together read it once. */
static const char *
metadata_look_up(const TablePointer *pointer, void *arg)
{
	Loader *loader = arg;

	metadata_seek(loader, pointer);
	if (loader->sought.pin == NULL)
		return NULL;
	return table_metadata_uuid(table_metadata_of(cache_pin_bytes(loader->sought.pin)));
}

/* Pins the metadata that a reply leads to.  All but the pin is allocated in `scratch`. */
static CachePin *
metadata_pin(Loader *loader, const TablePointer *reply, MemoryContext scratch)
{
	Bytes blob;

	metadata_seek(loader, reply);
	if (loader->sought.pin != NULL)
		return loader->sought.pin;
	MemoryContextSwitchTo(scratch);
	blob = metadata_decode(loader, reply);
	MemoryContextSwitchTo(loader->held->context);
	return state_cache(loader->held, &loader->sought.key, blob);
}

static bool
pointers_are_equal(const TablePointer *a, const TablePointer *b)
{
	return strcmp(a->metadata_location, b->metadata_location) == 0 &&
		   strcmp(a->version, b->version) == 0;
}

/*
 * A pointer that is a row is read under the statement's snapshot or, for no statement, a new one.
 * If the row has been replaced since, it only counts as having been true when that was taken.
 */
static const TablePointer *
loader_read_row(const Loader *loader, ReplyTimes *times)
{
	bool is_for_statement =
		loader->demand == STATE_WITHIN_TTL || loader->demand == STATE_FROM_CATALOG;
	TimestampTz taken = IsolationUsesXactSnapshot() ? GetCurrentTransactionStartTimestamp()
													: GetCurrentStatementStartTimestamp();
	const TablePointer *pointer;

	if (!is_for_statement)
		PushActiveSnapshot(GetTransactionSnapshot());
	pointer = catalog_load_pointer(loader->catalog, loader->table->options, NULL);
	if (!is_for_statement)
		PopActiveSnapshot();
	if (strcmp(pointer->origin, ORIGIN_TRANSACTION) == 0)
		times->sent -=
			TimestampDifferenceMilliseconds(taken, GetCurrentTimestamp()) * CACHE_TIME_PER_MS;
	return pointer;
}

static void
loader_ask_catalog(Loader *loader)
{
	HeldState *held = loader->held;
	PointerReply *kept = &held->reply;
	MemoryContext scratch =
		AllocSetContextCreate(held->context, "iceberg_fdw catalog reply", ALLOCSET_DEFAULT_SIZES);
	const TablePointer *reply;
	CachePin *known_metadata;

	/* An earlier answer lets the catalog leave out the metadata, which stays pinned meanwhile. */
	loader_adopt(loader, cache_peek(&held->key));
	known_metadata = held->pin;

	MemoryContextSwitchTo(scratch);
	loader->asking = scratch;
	catalog_set_lookup(loader->catalog, metadata_look_up, loader);
	kept->times.sent = cache_clock();
	reply = held->is_transactional
				? loader_read_row(loader, &kept->times)
				: catalog_load_pointer(loader->catalog, loader->table->options, loader->pointer);
	kept->times.arrived = cache_clock();
	loader->asking = NULL;
	MemoryContextSwitchTo(held->context);
	kept->packed = pointer_pack(reply, &kept->identity_length);
	kept->repeats_cached = loader->pointer != NULL && pointers_are_equal(loader->pointer, reply);

	held->pin = metadata_pin(loader, reply, scratch);
	held->sent = kept->times.sent;
	loader->pointer = pointer_unpack(kept->packed);
	if (known_metadata != NULL)
		cache_release(known_metadata);

	if (loader->demand == STATE_REFRESH)
		state_outdate_others(held);
	else if (loader->demand != STATE_PREFETCH)
		state_offer(held);
	MemoryContextDelete(scratch);
}

/* When a pointer of that age, at the statement's start, was requested. */
static CacheTime
loader_time_before(const Loader *loader, int64 age_ms)
{
	return loader->start - Min(age_ms, PG_INT64_MAX / CACHE_TIME_PER_MS) * CACHE_TIME_PER_MS;
}

static void
loader_run(void *arg)
{
	Loader *loader = arg;
	HeldState *held = loader->held;
	int64 ttl_ms = held->state.evidence.ttl_ms;

	if (loader->demand == STATE_WITHIN_TTL && ttl_ms > 0)
		loader_adopt(loader, cache_acquire_reply(&held->key, loader_time_before(loader, ttl_ms),
												 &loader->claim));
	held->from_cache = loader->pointer != NULL;
	if (held->from_cache)
		cache_count_saved_request();
	else
		loader_ask_catalog(loader);
}

/*
 * After the catalog's request failed: takes on an older pointer, if stale_if_error allows one.  An
 * outage is raised with no lock held, and all else goes with the request's memory.
 */
static bool
loader_fall_back(Loader *loader, const ErrorData *error)
{
	HeldState *held = loader->held;
	const IceTable *table = loader->table;
	int64 limit_ms = freshness_options_of(table->server, table->options).stale_if_error;

	if (loader->demand != STATE_WITHIN_TTL || limit_ms <= 0 ||
		!http_error_is_outage(error->sqlerrcode))
		return false;
	MemoryContextDelete(loader->asking);
	if (held->pin != NULL)
		cache_release(held->pin);
	held->pin = NULL;
	loader->pointer = NULL;
	loader_adopt(loader, cache_peek_reply(&held->key, loader_time_before(loader, limit_ms)));
	if (loader->pointer == NULL)
		return false;

	held->from_cache = true;
	held->state.evidence.source = "stale";
	ereport(WARNING, errcode(ERRCODE_WARNING),
			errmsg("foreign table \"%s\" is read as it was %.1f s ago, because its catalog cannot "
				   "be reached",
				   table->name, state_age_ms(held, loader->start) / 1000),
			errdetail("The cause: %s.", error->message),
			errhint("Option \"stale_if_error\" allows this for metadata up to %.1f s old.",
					(double) limit_ms / 1000));
	return true;
}

static RefreshTrigger
demand_trigger(StateDemand demand)
{
	switch (demand)
	{
		case STATE_REFRESH:
			return TRIGGER_REFRESH;
		case STATE_AWAITED:
			return TRIGGER_WAIT;
		case STATE_COMMIT:
			return TRIGGER_COMMIT;
		case STATE_PREFETCH:
			return TRIGGER_PREFETCH;
		default:
			return TRIGGER_QUERY;
	}
}

/* Runs the loader, and leaves evidence of what it found or why it failed. */
static void
loader_run_noted(Loader *loader)
{
	const HeldState *held = loader->held;
	TableCheck check = {loader->table->relid, loader->table->options,
						demand_trigger(loader->demand), loader->start};
	ErrorData *error = freshness_catch(loader_run, loader);

	cache_claim_release(loader->sought.claim);
	cache_claim_release(loader->claim);
	if (error != NULL)
	{
		/* What was refused must not come back, not even during a later outage. */
		if (loader->asking != NULL && catalog_error_is_refusal(error->sqlerrcode))
			cache_revoke_reply(&held->key);
		freshness_note_failure(&check, error);
		if (loader->asking == NULL || !loader_fall_back(loader, error))
			ReThrowError(error);
	}
	if (held->is_uncommitted)
		return;
	freshness_note_sighting(&check, &(TableSighting){table_metadata_of(cache_pin_bytes(held->pin)),
													 loader->pointer->metadata_location,
													 loader->pointer->version, held->sent,
													 held->from_cache});
}

HeldState *
state_load(const IceTable *table, StateDemand demand)
{
	/* The statement began no later than this, and a later start only makes the TTL stricter. */
	CacheTime start = cache_clock();
	MemoryContext caller_context = CurrentMemoryContext;
	IoCounters before = io_counters;
	Loader loader = {.demand = demand, .start = start};
	TableState *state;
	size_t identity_length;

	if (IsParallelWorker())
		ereport(ERROR, errcode(ERRCODE_INVALID_TRANSACTION_STATE),
				errmsg("cannot read Iceberg table \"%s\" in a parallel worker", table->name),
				errhint("Mark the function that reads it as PARALLEL RESTRICTED."));
	settings_configure_cache();
	loader.held = state_begin(table);
	loader.table = demand == STATE_COMMIT ? table : ice_table_reopen(table);
	loader.held->table = loader.table;
	loader.held->key = table_key(loader.table);
	loader.held->is_uncommitted = group_is_uncommitted(loader.held->key.group);
	loader.catalog = catalog_open(loader.table->server, loader.table->mapping);
	catalog_check_access(loader.catalog, loader.table->options);
	loader_run_noted(&loader);

	loader.held->pointer_version = loader.pointer->version;
	loader.held->packed_pointer = pointer_pack(loader.pointer, &identity_length);
	state = &loader.held->state;
	state->metadata_location = loader.pointer->metadata_location;
	state->metadata = table_metadata_of(cache_pin_bytes(loader.held->pin));
	state->storage = catalog_table_storage(loader.catalog, loader.table->options, loader.pointer);
	state_allow_caching_of_data(loader.held);
	if (state->evidence.source == NULL)
		state->evidence.source = loader.held->from_cache ? "cache" : loader.pointer->origin;
	state->evidence.age_ms = state_age_ms(loader.held, start);
	io_counters_charge(&state->io, &before);
	MemoryContextSwitchTo(caller_context);
	return loader.held;
}
