/*
 * freshness.c
 *		Keeps each table's facts in step with what is seen of it, and logs what changed.
 *
 * A commit counts as missed from its own time stamp on, but not before the last request that did
 * not find it.  So neither a slow commit nor a writer's clock can blame a statement that asked.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "mb/pg_wchar.h"
#include "utils/timestamp.h"

#include "evidence/registry.h"

#define CACHE_TIME_PER_US (CACHE_TIME_PER_MS / 1000)
#define MAX_ERROR_LENGTH 1000

/* A sighting that is being noted. */
typedef struct Note
{
	const TableCheck *check;
	const TableSighting *sighting;
	uint64 metadata_hash;
	ServedSnapshot snapshot;
	CacheTime now;
	TimestampTz now_at;
	CacheTime arrived; /* for a cached pointer, the earliest that this can be */
} Note;

static uint64
pointer_hash(const TableSighting *sighting)
{
	Bytes location = bytes_of_string(sighting->metadata_location);
	Bytes version = bytes_of_string(sighting->pointer_version);

	return hash_bytes_extended(location.data, (int) location.length,
							   hash_bytes_extended(version.data, (int) version.length, 0));
}

static TimestampTz
wall_time(const Note *note, CacheTime time)
{
	return note->now_at - (note->now - time) / CACHE_TIME_PER_US;
}

/* Within the monotonic clock's run so far. */
static CacheTime
monotonic_time(const Note *note, TimestampTz time)
{
	int64 age = Min(Max(note->now_at - time, 0), note->now / CACHE_TIME_PER_US);

	return note->now - age * CACHE_TIME_PER_US;
}

/* Of requests that overlapped, only the metadata itself can tell which saw the later state. */
static bool
note_is_news(const Note *note, const TableFacts *facts)
{
	if (facts->checked == 0)
		return true;
	if (note->metadata_hash == facts->metadata_hash || note->arrived < facts->checked)
		return false;
	return note->sighting->sent > facts->metadata_arrived ||
		   table_metadata_last_updated_ms(note->sighting->metadata) > facts->metadata_updated_ms;
}

static void
facts_change_snapshot(TableFacts *facts, const Note *note)
{
	if (facts->checked != 0)
	{
		TimestampTz superseded_at =
			served_superseded_at(note->check->options, note->sighting->metadata, facts->snapshot);

		facts->superseded = Max(monotonic_time(note, superseded_at), facts->checked);
		facts->missed_by = Max(facts->served - facts->superseded, 0);
	}
	facts->snapshot = note->snapshot;
	facts->first_seen_at = note->now_at;
	facts->served = 0;
}

/* Takes on newer metadata.  Returns whether the snapshot changed, which *event then describes. */
static bool
facts_advance(TableFacts *facts, const Note *note, RefreshEvent *event)
{
	bool is_first = facts->checked == 0;
	bool changes = is_first || facts->snapshot.id != note->snapshot.id;

	if (!is_first)
		event->snapshot_before = facts->snapshot.id;
	if (changes)
		facts_change_snapshot(facts, note);
	if (!is_first)
		event->missed_by = facts->missed_by / CACHE_TIME_PER_US;
	facts->metadata_hash = note->metadata_hash;
	facts->metadata_updated_ms = table_metadata_last_updated_ms(note->sighting->metadata);
	facts->metadata_arrived = note->now;
	return changes;
}

static void
facts_confirm(TableFacts *facts, const Note *note)
{
	CacheTime started = note->check->started;
	bool is_current = note->snapshot.id == facts->snapshot.id;

	if (is_current && note->sighting->sent > facts->checked)
	{
		facts->checked = note->sighting->sent;
		facts->checked_at = wall_time(note, facts->checked);
	}
	if (note->arrived > facts->failed)
		facts->is_failing = false;
	if (note->check->trigger != TRIGGER_QUERY)
		return;

	facts->read_at = note->now_at;
	if (is_current)
		facts->served = Max(facts->served, started);
	else
	{
		/* Such as from the cache of another user mapping, which has not caught up. */
		CacheTime since = facts->superseded != 0
							  ? facts->superseded
							  : monotonic_time(note, facts->snapshot.committed_at);

		facts->missed_by = Max(facts->missed_by, started - Max(since, note->sighting->sent));
	}
}

/* For metadata other than the registered one, whose schema must be copied with no lock held. */
static void
note_news(const Note *note)
{
	const TableCheck *check = note->check;
	RefreshEvent event = {.relid = check->relid,
						  .trigger = check->trigger,
						  .snapshot_before = ICE_NO_SNAPSHOT,
						  .snapshot_after = note->snapshot.id,
						  .started = check->started,
						  .missed_by = -1};
	Attachment spare = attachment_make(served_schema_pack(note->sighting->metadata));
	TableFacts *facts = registry_lock(check->relid, check->options, true);
	bool changed = false;

	if (facts != NULL && note_is_news(note, facts))
	{
		Attachment old = facts->schema;

		changed = facts_advance(facts, note, &event);
		facts->schema = spare;
		spare = old;
	}
	if (facts != NULL)
	{
		facts_confirm(facts, note);
		registry_unlock(check->relid);
	}
	store_free(spare.bytes);
	if (changed && !trigger_is_manual(check->trigger))
		refresh_log_add(&event);
}

void
freshness_note_sighting(const TableCheck *check, const TableSighting *sighting)
{
	Note note = {check, sighting};
	TableFacts *facts;
	bool is_news;

	if (!OidIsValid(check->relid))
		return;
	note.metadata_hash = pointer_hash(sighting);
	note.snapshot = served_snapshot(check->options, sighting->metadata);
	note.now = cache_clock();
	note.now_at = GetCurrentTimestamp();
	note.arrived = sighting->from_cache ? sighting->sent : note.now;

	facts = registry_lock(check->relid, check->options, true);
	if (facts == NULL)
		return;
	is_news = note_is_news(&note, facts);
	if (!is_news)
		facts_confirm(facts, &note);
	registry_unlock(check->relid);
	if (is_news)
		note_news(&note);
}

/* Returns the snapshot that is served. */
static int64
facts_note_failure(const TableCheck *check, const ErrorData *error)
{
	const char *message = error->message != NULL ? error->message : "unknown error";
	Attachment spare = attachment_make(
		bytes_make(message, pg_mbcliplen(message, (int) strlen(message), MAX_ERROR_LENGTH)));
	TableFacts *facts = registry_lock(check->relid, check->options, true);
	int64 snapshot_id = ICE_NO_SNAPSHOT;

	if (facts != NULL)
	{
		Attachment old = facts->error;

		if (facts->checked != 0)
			snapshot_id = facts->snapshot.id;
		facts->is_failing = true;
		facts->failed = cache_clock();
		facts->failed_at = GetCurrentTimestamp();
		facts->error_code = error->sqlerrcode;
		facts->error = spare;
		spare = old;
		registry_unlock(check->relid);
	}
	store_free(spare.bytes);
	return snapshot_id;
}

void
freshness_note_failure(const TableCheck *check, const ErrorData *error)
{
	RefreshEvent event = {.relid = check->relid,
						  .trigger = check->trigger,
						  .snapshot_after = ICE_NO_SNAPSHOT,
						  .started = check->started,
						  .missed_by = -1,
						  .error = error};

	if (!OidIsValid(check->relid))
		return;

	/* That a caller gave up is worth an event, but says nothing certain about the table. */
	if (error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		event.snapshot_before = freshness_get(check->relid, check->options).snapshot_id;
	else
		event.snapshot_before = facts_note_failure(check, error);
	if (!trigger_is_manual(check->trigger))
		refresh_log_add(&event);
}

ErrorData *
freshness_catch(void (*work)(void *arg), void *arg)
{
	MemoryContext caller_context = CurrentMemoryContext;
	ErrorData *volatile error = NULL;

	PG_TRY();
	{
		work(arg);
	}
	PG_CATCH();
	{
		/* Noting the error takes such locks, one of which the work may have left behind. */
		LWLockReleaseAll();
		MemoryContextSwitchTo(caller_context);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();
	return error;
}

TableFreshness
freshness_get(Oid relid, const TableOptions *options)
{
	const TableFacts *facts = registry_lock(relid, options, false);
	TableFreshness result = {.snapshot_id = ICE_NO_SNAPSHOT};

	if (facts == NULL)
		return result;
	if (facts->checked != 0)
		result.snapshot_id = facts->snapshot.id;
	result.committed_at = facts->snapshot.committed_at;
	result.first_seen_at = facts->first_seen_at;
	result.checked_at = facts->checked_at;
	result.read_at = facts->read_at;
	result.missed_by = facts->missed_by / CACHE_TIME_PER_US;
	result.unchecked_for = Max(facts->served - facts->checked, 0) / CACHE_TIME_PER_US;
	result.is_failing = facts->is_failing;
	result.failed_at = facts->failed_at;
	result.error_code = facts->error_code;
	if (facts->error.length > 0)
		result.error = bytes_to_string(attachment_bytes(facts->error));
	registry_unlock(relid);
	return result;
}

const IceField *
freshness_get_schema(Oid relid, const TableOptions *options, const char **uuid)
{
	const TableFacts *facts = registry_lock(relid, options, false);
	Bytes packed;

	if (facts == NULL)
		return NULL;
	packed = bytes_copy(attachment_bytes(facts->schema));
	registry_unlock(relid);
	return packed.length > 0 ? served_schema_unpack(packed, uuid) : NULL;
}
