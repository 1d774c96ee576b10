/*
 * metadata_history.c
 *		The views that need only the metadata file: $snapshots, $history, $refs, $properties and
 *		$metadata_log_entries.
 */
#include "postgres.h"

#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/jsonb.h"

#include "functions/metadata_view_kind.h"

/* Starts a summary's key that goes on with a partition's path. */
#define PARTITION_SUMMARY_PREFIX "partitions."

enum
{
	SNAPSHOTS_COMMITTED_AT,
	SNAPSHOTS_SNAPSHOT_ID,
	SNAPSHOTS_PARENT_ID,
	SNAPSHOTS_OPERATION,
	SNAPSHOTS_MANIFEST_LIST,
	SNAPSHOTS_SUMMARY,
	SNAPSHOTS_SEQUENCE_NUMBER
};

static const ViewColumn snapshots_columns[] = {
	[SNAPSHOTS_COMMITTED_AT] = {"committed_at", TIMESTAMPTZOID},
	[SNAPSHOTS_SNAPSHOT_ID] = {"snapshot_id", INT8OID},
	[SNAPSHOTS_PARENT_ID] = {"parent_id", INT8OID},
	[SNAPSHOTS_OPERATION] = {"operation", TEXTOID},
	[SNAPSHOTS_MANIFEST_LIST] = {"manifest_list", TEXTOID},
	[SNAPSHOTS_SUMMARY] = {"summary", JSONBOID},
	[SNAPSHOTS_SEQUENCE_NUMBER] = {"sequence_number", INT8OID},
};

typedef struct SnapshotsState
{
	ViewState view;
	bool shows_partitions;
} SnapshotsState;

static void
snapshots_begin(ViewState *state)
{
	if (state->needed & 1U << SNAPSHOTS_SUMMARY)
		((SnapshotsState *) state)->shows_partitions = readable_of(state->table).is_all;
}

/* A summary does not say which spec, and so which fields, its partitions are of. */
static NullableDatum
summary_without_partitions(NullableDatum summary)
{
	ArrayBuildState *keys = initArrayResult(TEXTOID, CurrentMemoryContext, false);
	JsonbIterator *members;
	JsonbIteratorToken token;
	JsonbValue part;

	if (summary.isnull)
		return summary;
	members = JsonbIteratorInit(&DatumGetJsonbP(summary.value)->root);
	while ((token = JsonbIteratorNext(&members, &part, true)) != WJB_DONE)
	{
		if (token == WJB_KEY &&
			bytes_start_with(bytes_make(part.val.string.val, part.val.string.len),
							 bytes_of_string(PARTITION_SUMMARY_PREFIX)))
			accumArrayResult(
				keys,
				PointerGetDatum(cstring_to_text_with_len(part.val.string.val, part.val.string.len)),
				false, TEXTOID, CurrentMemoryContext);
	}
	return cell(DirectFunctionCall2(jsonb_delete_array, summary.value,
									makeArrayResult(keys, CurrentMemoryContext)));
}

static NullableDatum
summary_cell(const SnapshotsState *snapshots, const IceSnapshot *snapshot)
{
	NullableDatum summary = jsonb_cell(snapshot_summary_json(snapshot));

	return snapshots->shows_partitions ? summary : summary_without_partitions(summary);
}

static double
snapshots_count(const TableState *table, const IceSnapshot *snapshot)
{
	const IceSnapshot *snapshots;

	return table_metadata_snapshots(table->metadata, &snapshots);
}

static NullableDatum
snapshots_value(ViewState *state, int column)
{
	const IceSnapshot *snapshot;

	table_metadata_snapshots(state->table->metadata, &snapshot);
	snapshot += state->row;
	switch (column)
	{
		case SNAPSHOTS_COMMITTED_AT:
			return cell(timestamptz_datum_from_unix_ms(snapshot->timestamp_ms));
		case SNAPSHOTS_SNAPSHOT_ID:
			return cell(Int64GetDatum(snapshot->id));
		case SNAPSHOTS_PARENT_ID:
			return int64_cell(snapshot->parent_id);
		case SNAPSHOTS_OPERATION:
			return text_cell(flat_target(&snapshot->operation));
		case SNAPSHOTS_MANIFEST_LIST:
			return text_cell(flat_target(&snapshot->manifest_list));
		case SNAPSHOTS_SUMMARY:
			return summary_cell((SnapshotsState *) state, snapshot);
		default:
			return int64_cell(snapshot->sequence_number);
	}
}

const ViewKind snapshots_view = {
	.columns = snapshots_columns,
	.column_count = lengthof(snapshots_columns),
	.state_size = sizeof(SnapshotsState),
	.count = snapshots_count,
	.begin = snapshots_begin,
	.value = snapshots_value,
};

enum
{
	HISTORY_MADE_CURRENT_AT,
	HISTORY_SNAPSHOT_ID,
	HISTORY_PARENT_ID,
	HISTORY_IS_CURRENT_ANCESTOR
};

static const ViewColumn history_columns[] = {
	[HISTORY_MADE_CURRENT_AT] = {"made_current_at", TIMESTAMPTZOID},
	[HISTORY_SNAPSHOT_ID] = {"snapshot_id", INT8OID},
	[HISTORY_PARENT_ID] = {"parent_id", INT8OID},
	[HISTORY_IS_CURRENT_ANCESTOR] = {"is_current_ancestor", BOOLOID},
};

typedef struct HistoryState
{
	ViewState view;
	const IceSnapshot *snapshots;
	bool *is_ancestor; /* for each of them */
} HistoryState;

static double
history_count(const TableState *table, const IceSnapshot *snapshot)
{
	const SnapshotLogEntry *log;

	return table_metadata_snapshot_log(table->metadata, &log);
}

/* The walk also ends if damaged metadata leads it in a circle. */
static void
history_begin(ViewState *state)
{
	HistoryState *history = (HistoryState *) state;
	const TableMetadata *metadata = state->table->metadata;
	const IceSnapshot *ancestor = table_metadata_current_snapshot(metadata);

	history->is_ancestor = palloc0(table_metadata_snapshots(metadata, &history->snapshots));
	while (ancestor != NULL && !history->is_ancestor[ancestor - history->snapshots])
	{
		history->is_ancestor[ancestor - history->snapshots] = true;
		ancestor = table_metadata_snapshot(metadata, ancestor->parent_id);
	}
}

static NullableDatum
history_value(ViewState *state, int column)
{
	const HistoryState *history = (HistoryState *) state;
	const SnapshotLogEntry *entry;
	const IceSnapshot *snapshot;

	table_metadata_snapshot_log(state->table->metadata, &entry);
	entry += state->row;
	if (column == HISTORY_MADE_CURRENT_AT)
		return cell(timestamptz_datum_from_unix_ms(entry->timestamp_ms));
	if (column == HISTORY_SNAPSHOT_ID)
		return cell(Int64GetDatum(entry->snapshot_id));
	snapshot = table_metadata_snapshot(state->table->metadata, entry->snapshot_id);
	if (column == HISTORY_PARENT_ID)
		return snapshot != NULL ? int64_cell(snapshot->parent_id) : NULL_CELL;
	return cell(
		BoolGetDatum(snapshot != NULL && history->is_ancestor[snapshot - history->snapshots]));
}

const ViewKind history_view = {
	.columns = history_columns,
	.column_count = lengthof(history_columns),
	.state_size = sizeof(HistoryState),
	.count = history_count,
	.begin = history_begin,
	.value = history_value,
};

enum
{
	REFS_NAME,
	REFS_TYPE,
	REFS_SNAPSHOT_ID,
	REFS_MAX_REFERENCE_AGE_IN_MS,
	REFS_MIN_SNAPSHOTS_TO_KEEP,
	REFS_MAX_SNAPSHOT_AGE_IN_MS
};

static const ViewColumn refs_columns[] = {
	[REFS_NAME] = {"name", TEXTOID},
	[REFS_TYPE] = {"type", TEXTOID},
	[REFS_SNAPSHOT_ID] = {"snapshot_id", INT8OID},
	[REFS_MAX_REFERENCE_AGE_IN_MS] = {"max_reference_age_in_ms", INT8OID},
	[REFS_MIN_SNAPSHOTS_TO_KEEP] = {"min_snapshots_to_keep", INT4OID},
	[REFS_MAX_SNAPSHOT_AGE_IN_MS] = {"max_snapshot_age_in_ms", INT8OID},
};

static double
refs_count(const TableState *table, const IceSnapshot *snapshot)
{
	const SnapshotRef *refs;

	return table_metadata_refs(table->metadata, &refs);
}

static NullableDatum
refs_value(ViewState *state, int column)
{
	const SnapshotRef *ref;

	table_metadata_refs(state->table->metadata, &ref);
	ref += state->row;
	switch (column)
	{
		case REFS_NAME:
			return text_cell(flat_target(&ref->name));
		case REFS_TYPE:
			return text_cell(ref->is_branch ? "BRANCH" : "TAG");
		case REFS_SNAPSHOT_ID:
			return int64_cell(ref->snapshot_id);
		case REFS_MAX_REFERENCE_AGE_IN_MS:
			return int64_cell(ref->max_ref_age_ms);
		case REFS_MIN_SNAPSHOTS_TO_KEEP:
			return int32_cell(ref->min_snapshots_to_keep);
		default:
			return int64_cell(ref->max_snapshot_age_ms);
	}
}

const ViewKind refs_view = {
	.columns = refs_columns,
	.column_count = lengthof(refs_columns),
	.state_size = sizeof(ViewState),
	.count = refs_count,
	.value = refs_value,
};

enum
{
	PROPERTIES_KEY,
	PROPERTIES_VALUE
};

static const ViewColumn properties_columns[] = {
	[PROPERTIES_KEY] = {"key", TEXTOID},
	[PROPERTIES_VALUE] = {"value", TEXTOID},
};

static double
properties_count(const TableState *table, const IceSnapshot *snapshot)
{
	const TableProperty *properties;

	return table_metadata_properties(table->metadata, &properties);
}

/* Some engines save the options that a table was created with, credentials included. */
static bool
property_is_secret(const char *key)
{
	static const char *const words[] = {"secret",	  "password",	 "token",
										"credential", "account.key", "connection-string"};
	const char *lower = asc_tolower(key, strlen(key));

	/* Iceberg's own properties may end in any column's name. */
	if (strncmp(key, "write.", strlen("write.")) == 0)
		return false;
	for (size_t i = 0; i < lengthof(words); i++)
		if (strstr(lower, words[i]) != NULL)
			return true;
	return false;
}

static NullableDatum
properties_value(ViewState *state, int column)
{
	const TableProperty *property;

	table_metadata_properties(state->table->metadata, &property);
	property += state->row;
	if (column == PROPERTIES_KEY)
		return text_cell(flat_target(&property->key));
	return text_cell(
		property_is_secret(flat_target(&property->key)) ? "***" : flat_target(&property->value));
}

const ViewKind properties_view = {
	.columns = properties_columns,
	.column_count = lengthof(properties_columns),
	.state_size = sizeof(ViewState),
	.count = properties_count,
	.value = properties_value,
};

enum
{
	ENTRIES_TIMESTAMP,
	ENTRIES_FILE,
	ENTRIES_LATEST_SNAPSHOT_ID,
	ENTRIES_LATEST_SCHEMA_ID,
	ENTRIES_LATEST_SEQUENCE_NUMBER
};

static const ViewColumn metadata_log_columns[] = {
	[ENTRIES_TIMESTAMP] = {"timestamp", TIMESTAMPTZOID},
	[ENTRIES_FILE] = {"file", TEXTOID},
	[ENTRIES_LATEST_SNAPSHOT_ID] = {"latest_snapshot_id", INT8OID},
	[ENTRIES_LATEST_SCHEMA_ID] = {"latest_schema_id", INT4OID},
	[ENTRIES_LATEST_SEQUENCE_NUMBER] = {"latest_sequence_number", INT8OID},
};

/* The log names the earlier files; the current one is the last row. */
static double
metadata_log_count(const TableState *table, const IceSnapshot *snapshot)
{
	const MetadataLogEntry *log;

	return table_metadata_log(table->metadata, &log) + 1;
}

/* The snapshot that was current at a time, or NULL if there was none or it has expired. */
static const IceSnapshot *
snapshot_current_at(const TableMetadata *metadata, int64 timestamp_ms)
{
	const SnapshotLogEntry *log;

	for (int i = table_metadata_snapshot_log(metadata, &log) - 1; i >= 0; i--)
	{
		if (log[i].timestamp_ms <= timestamp_ms)
			return table_metadata_snapshot(metadata, log[i].snapshot_id);
	}
	return NULL;
}

static NullableDatum
metadata_log_value(ViewState *state, int column)
{
	const TableMetadata *metadata = state->table->metadata;
	const MetadataLogEntry *log;
	bool is_current = state->row == table_metadata_log(metadata, &log);
	int64 time =
		is_current ? table_metadata_last_updated_ms(metadata) : log[state->row].timestamp_ms;
	const IceSnapshot *latest;

	if (column == ENTRIES_TIMESTAMP)
		return cell(timestamptz_datum_from_unix_ms(time));
	if (column == ENTRIES_FILE)
		return text_cell(is_current ? state->table->metadata_location
									: flat_target(&log[state->row].file));
	latest = is_current ? state->snapshot : snapshot_current_at(metadata, time);
	if (latest == NULL)
		return NULL_CELL;
	if (column == ENTRIES_LATEST_SCHEMA_ID)
		return int32_cell(latest->schema_id);
	return int64_cell(column == ENTRIES_LATEST_SNAPSHOT_ID ? latest->id : latest->sequence_number);
}

const ViewKind metadata_log_view = {
	.columns = metadata_log_columns,
	.column_count = lengthof(metadata_log_columns),
	.state_size = sizeof(ViewState),
	.count = metadata_log_count,
	.value = metadata_log_value,
};
