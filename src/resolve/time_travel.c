/*
 * time_travel.c
 *		Chooses a snapshot, and never falls back on the present when the choice fails.
 */
#include "postgres.h"

#include "common/int.h"
#include "lib/stringinfo.h"
#include "utils/timestamp.h"

#include "resolve/time_travel.h"
#include "table/definition.h"

#define MAX_REFS_LISTED 10

/* From 1970, where Iceberg counts from, to PostgreSQL's epoch. */
#define EPOCH_OFFSET_MS ((int64) (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * SECS_PER_DAY * 1000)

static bool
selector_is_set(const SnapshotSelector *selector)
{
	return selector != NULL &&
		   (selector->has_snapshot_id || selector->has_as_of || selector->ref != NULL);
}

static bool
ref_is_main(const char *ref)
{
	return ref != NULL && strcmp(ref, MAIN_BRANCH) == 0;
}

static const char *
ref_printable(const char *ref)
{
	return error_printable(ref, strlen(ref));
}

static TravelTarget
options_target(const TableOptions *options)
{
	if (options->has_snapshot_id)
		return (TravelTarget){{.has_snapshot_id = true, .snapshot_id = options->snapshot_id},
							  "option snapshot_id"};
	if (options->has_as_of)
		return (TravelTarget){{.has_as_of = true, .as_of = options->as_of}, "option as_of"};
	if (options->ref != NULL)
		return (TravelTarget){{.ref = options->ref}, "option ref"};
	return (TravelTarget){0};
}

/* A table's own options may pin it even though its readers may not travel. */
static void
check_enabled(const IceTable *table, const TravelTarget *target, bool by_options)
{
	if (table->server->time_travel && (by_options || table->options->time_travel))
		return;
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("time travel is disabled for foreign table \"%s\"", table->name),
			errdetail("It is asked for by %s, but the %s has the option time_travel set to false.",
					  target->chosen_by, table->server->time_travel ? "table" : "server"));
}

static void
check_caller(const IceTable *table, const TravelTarget *target)
{
	if (ice_table_is_read_by_proxy(table))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for time travel on foreign table \"%s\"", table->name),
				errdetail("Behind another role's view or function, or a parent's row security, "
						  "time travel needs SELECT on the table itself."),
				errhint("RESET %s.", target->chosen_by));
}

static void
check_time_is_on_main(const IceTable *table, const TravelTarget *target)
{
	const char *ref = table->options->ref;

	if (target->selector.has_as_of && ref != NULL && !ref_is_main(ref))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s cannot choose a time for foreign table \"%s\", which follows \"%s\"",
					   target->chosen_by, table->name, ref_printable(ref)),
				errdetail("Iceberg records only when the branch \"main\" changed."),
				errhint("Choose a snapshot by its id instead."));
}

TimeTravel
time_travel_plan(const IceTable *table, const SnapshotSelector *selector)
{
	TravelTarget own = options_target(table->options);
	TimeTravel travel = {0};

	if (selector_is_set(selector))
		travel.target = (TravelTarget){*selector, "iceberg_at"};
	else
	{
		travel.target = travel_settings_target(table->relid);
		if (travel.target.chosen_by != NULL)
		{
			check_caller(table, &travel.target);
			if (own.selector.ref == NULL)
				travel.pin = own;
		}
	}

	if (travel.target.chosen_by != NULL)
		check_enabled(table, &travel.target, false);
	else
	{
		travel.target = own;
		if (own.chosen_by != NULL && !ref_is_main(own.selector.ref))
			check_enabled(table, &own, true);
	}
	check_time_is_on_main(table, &travel.target);
	return travel;
}

/* Times beyond what PostgreSQL can hold become infinite. */
static TimestampTz
timestamp_of_ms(int64 ms)
{
	TimestampTz result;

	if (pg_sub_s64_overflow(ms, EPOCH_OFFSET_MS, &result) ||
		pg_mul_s64_overflow(result, 1000, &result) || !IS_VALID_TIMESTAMP(result))
		return ms < 0 ? DT_NOBEGIN : DT_NOEND;
	return result;
}

static const char *
timestamp_text(TimestampTz time)
{
	return pstrdup(timestamptz_to_str(time));
}

/* The last change of the current snapshot up to that time, or NULL. */
static const SnapshotLogEntry *
log_entry_at(const TableMetadata *metadata, TimestampTz time)
{
	const SnapshotLogEntry *log;

	for (int i = table_metadata_snapshot_log(metadata, &log) - 1; i >= 0; i--)
		if (timestamp_of_ms(log[i].timestamp_ms) <= time)
			return &log[i];
	return NULL;
}

/*
 * Whether a snapshot that has expired may have replaced this entry's by that time.  Expiry should
 * drop all earlier entries of the log, but PyIceberg drops only the expired snapshot's own, and
 * clears its child's parent id.  The next entry's ancestry then shows the gap.
 */
static bool
log_has_gap(const TableMetadata *metadata, const SnapshotLogEntry *entry, TimestampTz time)
{
	const SnapshotLogEntry *log;
	const IceSnapshot *snapshots;
	int entry_count = table_metadata_snapshot_log(metadata, &log);
	int steps_left = table_metadata_snapshots(metadata, &snapshots);
	const IceSnapshot *logged = table_metadata_snapshot(metadata, entry->snapshot_id);
	const IceSnapshot *later;

	if (logged == NULL || entry == &log[entry_count - 1] ||
		timestamp_of_ms(entry->timestamp_ms) == time)
		return false;
	later = table_metadata_snapshot(metadata, entry[1].snapshot_id);
	while (later != NULL && later != logged && later->timestamp_ms > entry->timestamp_ms &&
		   steps_left-- > 0)
	{
		if (later->parent_id == ICE_NO_SNAPSHOT)
			return (int128) later->sequence_number - logged->sequence_number > 1;
		later = table_metadata_snapshot(metadata, later->parent_id);
		if (later == NULL)
			return true;
	}
	return false;
}

static const IceSnapshot *
snapshot_find(const TableMetadata *metadata, const SnapshotSelector *selector)
{
	const SnapshotLogEntry *entry;
	const SnapshotRef *ref;

	if (selector->has_snapshot_id)
		return table_metadata_snapshot(metadata, selector->snapshot_id);
	if (selector->has_as_of)
	{
		entry = log_entry_at(metadata, selector->as_of);
		if (entry == NULL || log_has_gap(metadata, entry, selector->as_of))
			return NULL;
		return table_metadata_snapshot(metadata, entry->snapshot_id);
	}
	ref = table_metadata_ref(metadata, selector->ref);
	return ref != NULL ? table_metadata_snapshot(metadata, ref->snapshot_id) : NULL;
}

static bool
target_needs_newer(const TravelTarget *target, const TableMetadata *metadata,
				   TimestampTz known_until)
{
	const SnapshotSelector *selector = &target->selector;

	if (target->chosen_by == NULL || ref_is_main(selector->ref))
		return false;
	return (selector->has_as_of && selector->as_of > known_until) ||
		   snapshot_find(metadata, selector) == NULL;
}

bool
time_travel_needs_newer(const TimeTravel *travel, const TableMetadata *metadata,
						TimestampTz known_until)
{
	return target_needs_newer(&travel->target, metadata, known_until) ||
		   target_needs_newer(&travel->pin, metadata, known_until);
}

static const char *
snapshots_available(const TableMetadata *metadata)
{
	const IceSnapshot *snapshots;
	int count = table_metadata_snapshots(metadata, &snapshots);
	const IceSnapshot *oldest = snapshots;
	const IceSnapshot *newest = snapshots;

	if (count == 0)
		return "The table has no snapshots.";
	if (count == 1)
		return psprintf("Its only snapshot is " INT64_FORMAT " of %s.", oldest->id,
						timestamp_text(timestamp_of_ms(oldest->timestamp_ms)));
	for (int i = 1; i < count; i++)
	{
		if (snapshots[i].timestamp_ms < oldest->timestamp_ms)
			oldest = &snapshots[i];
		if (snapshots[i].timestamp_ms >= newest->timestamp_ms)
			newest = &snapshots[i];
	}
	return psprintf("It has %d snapshots, from " INT64_FORMAT " of %s to " INT64_FORMAT " of %s.",
					count, oldest->id, timestamp_text(timestamp_of_ms(oldest->timestamp_ms)),
					newest->id, timestamp_text(timestamp_of_ms(newest->timestamp_ms)));
}

static const char *
refs_available(const TableMetadata *metadata)
{
	const SnapshotRef *refs;
	int count = table_metadata_refs(metadata, &refs);
	StringInfoData text;

	if (count == 0)
		return "The table has no branches or tags.";
	initStringInfo(&text);
	appendStringInfoString(&text, "Its branches and tags are ");
	for (int i = 0; i < Min(count, MAX_REFS_LISTED); i++)
		appendStringInfo(&text, "%s\"%s\"", i > 0 ? ", " : "",
						 ref_printable(flat_target(&refs[i].name)));
	if (count > MAX_REFS_LISTED)
		appendStringInfo(&text, " and %d more", count - MAX_REFS_LISTED);
	appendStringInfoChar(&text, '.');
	return text.data;
}

static const char *
times_available(const TableMetadata *metadata, TimestampTz asked)
{
	const SnapshotLogEntry *entry = log_entry_at(metadata, asked);
	const char *expired =
		entry != NULL ? psprintf("Snapshot " INT64_FORMAT " was current then, but has expired. ",
								 entry->snapshot_id)
					  : "";
	const SnapshotLogEntry *log;
	int count = table_metadata_snapshot_log(metadata, &log);

	if (entry != NULL && log_has_gap(metadata, entry, asked))
		return psprintf("Snapshots between %s and %s have expired. Those two times can be read.",
						timestamp_text(timestamp_of_ms(entry[0].timestamp_ms)),
						timestamp_text(timestamp_of_ms(entry[1].timestamp_ms)));
	for (int i = 0; i < count; i++)
		if (table_metadata_snapshot(metadata, log[i].snapshot_id) != NULL)
			return psprintf("%sThe earliest time that can be read is %s.", expired,
							timestamp_text(timestamp_of_ms(log[i].timestamp_ms)));
	return psprintf("%sIts snapshot log leads to no snapshot. %s", expired,
					snapshots_available(metadata));
}

static const char *
missing_snapshot_hint(const TravelTarget *target, const IceTable *table)
{
	const SnapshotSelector *selector = &target->selector;

	if (target->for_all_tables && !selector->has_as_of)
		return psprintf("A bare value applies to every Iceberg table. To apply it to one, use the "
						"list form: SET %s = 'schema.table=%s'.",
						target->chosen_by,
						selector->ref != NULL ? ref_printable(selector->ref)
											  : psprintf(INT64_FORMAT, selector->snapshot_id));
	return psprintf("See %s(%s).",
					selector->ref != NULL ? "iceberg_refs"
					: selector->has_as_of ? "iceberg_history"
										  : "iceberg_snapshots",
					ice_table_literal(table));
}

static const IceSnapshot *
snapshot_require(const TravelTarget *target, const IceTable *table, const TableState *state)
{
	const SnapshotSelector *selector = &target->selector;
	const IceSnapshot *snapshot;
	const char *wanted;
	const char *available;

	/* The main branch of an empty table is empty, rather than unknown. */
	if (target->chosen_by == NULL || ref_is_main(selector->ref))
		return table_metadata_current_snapshot(state->metadata);
	snapshot = snapshot_find(state->metadata, selector);
	if (snapshot != NULL)
		return snapshot;

	if (selector->has_snapshot_id)
	{
		wanted = psprintf("snapshot " INT64_FORMAT, selector->snapshot_id);
		available = snapshots_available(state->metadata);
	}
	else if (selector->has_as_of)
	{
		wanted = psprintf("snapshot as of %s", timestamp_text(selector->as_of));
		available = times_available(state->metadata, selector->as_of);
	}
	else
	{
		wanted = psprintf("branch or tag \"%s\"", ref_printable(selector->ref));
		available = refs_available(state->metadata);
	}
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("foreign table \"%s\" has no %s", table->name, wanted),
			errdetail("%s The choice was made by %s.", available, target->chosen_by),
			errhint("%s%s", missing_snapshot_hint(target, table),
					strcmp(state->evidence.source, "transaction") == 0
						? " This transaction keeps the state in which it first read the table. A "
						  "new transaction sees later commits."
						: ""));
}

/* A writer's clock may be ahead of ours, so a time that the log has reached is no future. */
void
time_travel_warn_if_future(const TimeTravel *travel, const IceTable *table,
						   const TableMetadata *metadata)
{
	const SnapshotSelector *selector = &travel->target.selector;
	const SnapshotLogEntry *log;
	int count = table_metadata_snapshot_log(metadata, &log);

	if (selector->has_as_of && selector->as_of > GetCurrentTimestamp() && count > 0 &&
		selector->as_of > timestamp_of_ms(log[count - 1].timestamp_ms))
		ereport(WARNING, errcode(ERRCODE_WARNING),
				errmsg("foreign table \"%s\" is read at its current snapshot, since %s is in the "
					   "future",
					   table->name, timestamp_text(selector->as_of)),
				errdetail("The choice was made by %s.", travel->target.chosen_by),
				errhint("Check the time and its time zone."));
}

const IceSnapshot *
time_travel_snapshot(const TimeTravel *travel, const IceTable *table, const TableState *state)
{
	const IceSnapshot *snapshot = snapshot_require(&travel->target, table, state);

	if (travel->pin.chosen_by != NULL && snapshot_require(&travel->pin, table, state) != snapshot)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s conflicts with pinned foreign table \"%s\"", travel->target.chosen_by,
					   table->name),
				errdetail("The table's %s chooses another snapshot.", travel->pin.chosen_by),
				errhint("RESET %s, or read a foreign table that is not pinned.",
						travel->target.chosen_by));
	return snapshot;
}
