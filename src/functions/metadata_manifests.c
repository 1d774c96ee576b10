/*
 * metadata_manifests.c
 *		The $manifests view: the entries of a snapshot's manifest list.
 */
#include "postgres.h"

#include "base/value_text.h"
#include "functions/metadata_view_kind.h"

#define EPOCH_YEAR 1970

enum
{
	MANIFESTS_CONTENT,
	MANIFESTS_PATH,
	MANIFESTS_LENGTH,
	MANIFESTS_PARTITION_SPEC_ID,
	MANIFESTS_ADDED_SNAPSHOT_ID,
	MANIFESTS_ADDED_DATA_FILES_COUNT,
	MANIFESTS_ADDED_ROWS_COUNT,
	MANIFESTS_EXISTING_DATA_FILES_COUNT,
	MANIFESTS_EXISTING_ROWS_COUNT,
	MANIFESTS_DELETED_DATA_FILES_COUNT,
	MANIFESTS_DELETED_ROWS_COUNT,
	MANIFESTS_PARTITION_SUMMARIES
};

static const ViewColumn manifests_columns[] = {
	[MANIFESTS_CONTENT] = {"content", INT4OID},
	[MANIFESTS_PATH] = {"path", TEXTOID},
	[MANIFESTS_LENGTH] = {"length", INT8OID},
	[MANIFESTS_PARTITION_SPEC_ID] = {"partition_spec_id", INT4OID},
	[MANIFESTS_ADDED_SNAPSHOT_ID] = {"added_snapshot_id", INT8OID},
	[MANIFESTS_ADDED_DATA_FILES_COUNT] = {"added_data_files_count", INT4OID},
	[MANIFESTS_ADDED_ROWS_COUNT] = {"added_rows_count", INT8OID},
	[MANIFESTS_EXISTING_DATA_FILES_COUNT] = {"existing_data_files_count", INT4OID},
	[MANIFESTS_EXISTING_ROWS_COUNT] = {"existing_rows_count", INT8OID},
	[MANIFESTS_DELETED_DATA_FILES_COUNT] = {"deleted_data_files_count", INT4OID},
	[MANIFESTS_DELETED_ROWS_COUNT] = {"deleted_rows_count", INT8OID},
	[MANIFESTS_PARTITION_SUMMARIES] = {"partition_summaries", JSONBOID},
};

typedef struct ManifestsState
{
	ViewState view;
	Readable readable;
	const ManifestFile *files;
	int count;
} ManifestsState;

static int
load_files(const TableState *table, const IceSnapshot *snapshot, const ManifestFile **files)
{
	return snapshot != NULL ? manifest_list_files(manifest_list_load(table, snapshot), files) : 0;
}

static double
manifests_count(const TableState *table, const IceSnapshot *snapshot)
{
	const ManifestFile *files;

	return load_files(table, snapshot, &files);
}

static void
manifests_begin(ViewState *state)
{
	ManifestsState *manifests = (ManifestsState *) state;

	manifests->readable = readable_of(state->table);
	manifests->count = load_files(state->table, state->snapshot, &manifests->files);
}

static bool
manifests_next(ViewState *state)
{
	return ++state->row < ((ManifestsState *) state)->count;
}

/* Years, months and hours as in the names of partition folders, such as "2024-03". */
static void
append_period(StringInfo out, TransformKind transform, int64 period)
{
	int64 years = floor_divide(period, 12);
	int64 days = floor_divide(period, 24);
	CivilDate date = civil_from_days(days);

	if (transform == TRANSFORM_YEAR)
		appendStringInfo(out, "\"%04lld\"", (long long) period + EPOCH_YEAR);
	else if (transform == TRANSFORM_MONTH)
		appendStringInfo(out, "\"%04lld-%02d\"", (long long) years + EPOCH_YEAR,
						 (int) (period - years * 12) + 1);
	else
		appendStringInfo(out, "\"%04lld-%02d-%02d-%02d\"", (long long) date.year, date.month,
						 date.day, (int) (period - days * 24));
}

static void
add_bound(StringInfo out, const char *key, const PartitionField *field, const FlatRef *bound)
{
	IceValue value = bound_value(field->result_type, flat_bytes(bound));

	json_begin_member(out, key);
	if (!value.is_null &&
		(field->transform == TRANSFORM_YEAR || field->transform == TRANSFORM_MONTH ||
		 field->transform == TRANSFORM_HOUR))
		append_period(out, field->transform, (int64) value.integer);
	else
		json_append_as_string(out, field->result_type, &value);
}

static void
add_flag(StringInfo out, const char *key, int8 flag)
{
	json_begin_member(out, key);
	appendStringInfoString(out, flag < 0 ? "null" : flag ? "true" : "false");
}

static char *
summaries_json(const ManifestsState *manifests, const ManifestFile *file)
{
	const PartitionSummary *summaries = flat_array(&file->summaries);
	const IcePartitionSpec *spec;
	StringInfoData out;

	if (file->spec_id < 0)
		return NULL;
	spec = table_metadata_spec(manifests->view.table->metadata, file->spec_id);
	if (file->summaries.count != (uint32) spec->field_count ||
		!readable_has_partitions(&manifests->readable, spec))
		return NULL;
	initStringInfo(&out);
	appendStringInfoChar(&out, '[');
	for (int i = 0; i < spec->field_count; i++)
	{
		appendStringInfoString(&out, i > 0 ? ",{" : "{");
		add_flag(&out, "contains_null", summaries[i].contains_null);
		add_flag(&out, "contains_nan", summaries[i].contains_nan);
		add_bound(&out, "lower_bound", &spec->fields[i], &summaries[i].lower);
		add_bound(&out, "upper_bound", &spec->fields[i], &summaries[i].upper);
		appendStringInfoChar(&out, '}');
	}
	appendStringInfoChar(&out, ']');
	return out.data;
}

static NullableDatum
manifests_value(ViewState *state, int column)
{
	const ManifestFile *file = &((ManifestsState *) state)->files[state->row];

	switch (column)
	{
		case MANIFESTS_CONTENT:
			return int32_cell(file->holds_deletes);
		case MANIFESTS_PATH:
			return text_cell(flat_target(&file->path));
		case MANIFESTS_LENGTH:
			return int64_cell(file->length);
		case MANIFESTS_PARTITION_SPEC_ID:
			return int32_cell(file->spec_id);
		case MANIFESTS_ADDED_SNAPSHOT_ID:
			return int64_cell(file->added_snapshot_id);
		case MANIFESTS_ADDED_DATA_FILES_COUNT:
			return int32_cell(file->added_files);
		case MANIFESTS_ADDED_ROWS_COUNT:
			return int64_cell(file->added_rows);
		case MANIFESTS_EXISTING_DATA_FILES_COUNT:
			return int32_cell(file->existing_files);
		case MANIFESTS_EXISTING_ROWS_COUNT:
			return int64_cell(file->existing_rows);
		case MANIFESTS_DELETED_DATA_FILES_COUNT:
			return int32_cell(file->deleted_files);
		case MANIFESTS_DELETED_ROWS_COUNT:
			return int64_cell(file->deleted_rows);
		default:
			return jsonb_cell(summaries_json((ManifestsState *) state, file));
	}
}

const ViewKind manifests_view = {
	.columns = manifests_columns,
	.column_count = lengthof(manifests_columns),
	.state_size = sizeof(ManifestsState),
	.follows_time_travel = true,
	.count = manifests_count,
	.begin = manifests_begin,
	.next = manifests_next,
	.value = manifests_value,
};
