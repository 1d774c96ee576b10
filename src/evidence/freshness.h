/*
 * freshness.h
 *		What this instance has seen of each foreign table: the facts behind iceberg_freshness.
 *
 * None of this decides what a statement reads.  Without shared memory nothing is remembered.
 */
#ifndef ICE_FRESHNESS_H
#define ICE_FRESHNESS_H

#include "datatype/timestamp.h"

#include "evidence/refresh_log.h"
#include "options/options.h"

/* One look at a foreign table's pointer. */
typedef struct TableCheck
{
	Oid relid; /* nothing is noted for InvalidOid */
	const TableOptions *options;
	RefreshTrigger trigger; /* TRIGGER_QUERY says that a statement is served the result */
	CacheTime started;
} TableCheck;

/* What it found. */
typedef struct TableSighting
{
	const TableMetadata *metadata;
	const char *metadata_location;
	const char *pointer_version;
	CacheTime sent; /* when the pointer was requested */
	bool from_cache;
} TableSighting;

/* Both also log a change of snapshot, or the failure, unless the trigger is a manual one. */
extern void freshness_note_sighting(const TableCheck *check, const TableSighting *sighting);

/* `error` is a copy, and the error state has been flushed. */
extern void freshness_note_failure(const TableCheck *check, const ErrorData *error);

/*
 * Runs `work`, and returns the error that it raised, as such a copy in the current memory context,
 * or NULL.  No subtransaction cleans up after it, so the caller must end with ReThrowError().
 */
extern ErrorData *freshness_catch(void (*work)(void *arg), void *arg);

/* Times are 0 where there is none. */
typedef struct TableFreshness
{
	int64 snapshot_id; /* or ICE_NO_SNAPSHOT */
	TimestampTz committed_at;
	TimestampTz first_seen_at;
	TimestampTz checked_at; /* when the newest pointer was requested */
	TimestampTz read_at;

	/*
	 * In microseconds: the age of the oldest commit that a statement is known to have missed, at
	 * or since the last change of snapshot; and that of one that it may have missed since the last
	 * check.
	 */
	int64 missed_by;
	int64 unchecked_for;

	bool is_failing;
	TimestampTz failed_at;
	int error_code;
	const char *error; /* NULL if there was none, or no room for it */
} TableFreshness;

/* All is unknown for a table that has not been looked at with these options. */
extern TableFreshness freshness_get(Oid relid, const TableOptions *options);

/* Whether the table has been looked at, with whatever options. */
extern bool freshness_is_known(Oid relid);

/* The schema and UUID last seen, without defaults, comments or nested fields; or NULL. */
extern const IceField *freshness_get_schema(Oid relid, const TableOptions *options,
											const char **uuid);

#endif
