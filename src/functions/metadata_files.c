/*
 * metadata_files.c
 *		The $files view: a snapshot's live data and delete files.
 */
#include "postgres.h"

#include "utils/array.h"
#include "utils/memutils.h"

#include "base/value_text.h"
#include "functions/metadata_view_kind.h"

enum
{
	FILES_CONTENT,
	FILES_FILE_PATH,
	FILES_FILE_FORMAT,
	FILES_SPEC_ID,
	FILES_PARTITION,
	FILES_RECORD_COUNT,
	FILES_FILE_SIZE_IN_BYTES,
	FILES_COLUMN_SIZES,
	FILES_VALUE_COUNTS,
	FILES_NULL_VALUE_COUNTS,
	FILES_NAN_VALUE_COUNTS,
	FILES_LOWER_BOUNDS,
	FILES_UPPER_BOUNDS,
	FILES_KEY_METADATA,
	FILES_SPLIT_OFFSETS,
	FILES_EQUALITY_IDS,
	FILES_SORT_ORDER_ID,
	FILES_READABLE_METRICS,
	FILES_ADDED_SNAPSHOT_ID,
	FILES_DATA_SEQUENCE_NUMBER,
	FILES_REFERENCED_DATA_FILE
};

static const ViewColumn files_columns[] = {
	[FILES_CONTENT] = {"content", INT4OID},
	[FILES_FILE_PATH] = {"file_path", TEXTOID},
	[FILES_FILE_FORMAT] = {"file_format", TEXTOID},
	[FILES_SPEC_ID] = {"spec_id", INT4OID},
	[FILES_PARTITION] = {"partition", JSONBOID},
	[FILES_RECORD_COUNT] = {"record_count", INT8OID},
	[FILES_FILE_SIZE_IN_BYTES] = {"file_size_in_bytes", INT8OID},
	[FILES_COLUMN_SIZES] = {"column_sizes", JSONBOID},
	[FILES_VALUE_COUNTS] = {"value_counts", JSONBOID},
	[FILES_NULL_VALUE_COUNTS] = {"null_value_counts", JSONBOID},
	[FILES_NAN_VALUE_COUNTS] = {"nan_value_counts", JSONBOID},
	[FILES_LOWER_BOUNDS] = {"lower_bounds", JSONBOID},
	[FILES_UPPER_BOUNDS] = {"upper_bounds", JSONBOID},
	[FILES_KEY_METADATA] = {"key_metadata", BYTEAOID},
	[FILES_SPLIT_OFFSETS] = {"split_offsets", INT8ARRAYOID},
	[FILES_EQUALITY_IDS] = {"equality_ids", INT4ARRAYOID},
	[FILES_SORT_ORDER_ID] = {"sort_order_id", INT4OID},
	[FILES_READABLE_METRICS] = {"readable_metrics", JSONBOID},
	[FILES_ADDED_SNAPSHOT_ID] = {"added_snapshot_id", INT8OID},
	[FILES_DATA_SEQUENCE_NUMBER] = {"data_sequence_number", INT8OID},
	[FILES_REFERENCED_DATA_FILE] = {"referenced_data_file", TEXTOID},
};

typedef struct FilesState
{
	ViewState view;
	FileWalk walk;
	Readable readable;

	/* Of the current manifest: */
	bool shows_partitions;
	bool *shows_metric;
	IceType *metric_types; /* if bounds are needed */
} FilesState;

static void
files_begin(ViewState *state)
{
	FilesState *files = (FilesState *) state;

	files->readable = readable_of(state->table);
	file_walk_begin(&files->walk, state, true);
}

/* Metrics outlive their fields, and position delete files have fields of their own. */
static IceType
metric_type(const TableMetadata *metadata, int32 field_id)
{
	if (field_id == ICE_FIELD_DELETE_FILE_PATH)
		return ICE_TYPE(ICE_STRING);
	if (field_id == ICE_FIELD_DELETE_POS || field_id == ICE_FIELD_ROW_ID ||
		field_id == ICE_FIELD_LAST_UPDATED_SEQUENCE_NUMBER)
		return ICE_TYPE(ICE_LONG);
	return table_metadata_field_type(metadata, field_id);
}

static bool
metric_is_readable(const FilesState *files, int32 field_id)
{
	if (field_id == ICE_FIELD_DELETE_FILE_PATH)
		return files->shows_partitions;
	return field_id == ICE_FIELD_DELETE_POS || field_id == ICE_FIELD_ROW_ID ||
		   field_id == ICE_FIELD_LAST_UPDATED_SEQUENCE_NUMBER ||
		   readable_has_field(&files->readable, field_id);
}

static bool
files_next(ViewState *state)
{
	FilesState *files = (FilesState *) state;
	const FileWalk *walk = &files->walk;
	uint32 bounds = 1U << FILES_LOWER_BOUNDS | 1U << FILES_UPPER_BOUNDS;
	int count;

	if (!file_walk_next(&files->walk))
		return false;
	if (walk->file.index > 0)
		return true;
	count = manifest_metrics_count(walk->manifest);
	files->shows_partitions = readable_has_partitions(&files->readable, walk->spec);
	files->shows_metric = MemoryContextAlloc(walk->manifest_context, sizeof(bool) * count);
	files->metric_types = MemoryContextAlloc(walk->manifest_context, sizeof(IceType) * count);
	for (int i = 0; i < count; i++)
	{
		int32 field_id = manifest_metrics_field_id(walk->manifest, i);

		files->shows_metric[i] = metric_is_readable(files, field_id);
		if (state->needed & bounds)
			files->metric_types[i] = metric_type(walk->metadata, field_id);
	}
	return true;
}

static int64
count_for_column(const ColumnMetrics *metrics, int column)
{
	if (column == FILES_COLUMN_SIZES)
		return metrics->size;
	if (column == FILES_VALUE_COUNTS)
		return metrics->values;
	return column == FILES_NULL_VALUE_COUNTS ? metrics->nulls : metrics->nans;
}

/* One of the maps that are keyed by field id. */
static char *
metrics_map_json(const FilesState *files, int column)
{
	const ContentFile *file = &files->walk.file;
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfoChar(&out, '{');
	for (int i = 0; i < manifest_metrics_count(file->manifest); i++)
	{
		ColumnMetrics metrics;
		char key[sizeof("-2147483648")];

		if (!files->shows_metric[i] || !content_file_metrics_at(file, i, &metrics))
			continue;
		snprintf(key, sizeof(key), "%d", metrics.field_id);
		if (column == FILES_LOWER_BOUNDS || column == FILES_UPPER_BOUNDS)
		{
			Bytes bound = column == FILES_LOWER_BOUNDS ? metrics.lower : metrics.upper;
			IceValue value = bound_value(files->metric_types[i], bound);

			if (bound.data == NULL)
				continue;
			json_begin_member(&out, key);
			json_append_as_string(&out, files->metric_types[i], &value);
		}
		else if (count_for_column(&metrics, column) >= 0)
			json_add_count(&out, key, count_for_column(&metrics, column));
	}
	appendStringInfoChar(&out, '}');
	return out.data;
}

static void
add_typed_bound(StringInfo out, const char *key, IceType type, Bytes bound)
{
	IceValue value = bound_value(type, bound);

	json_begin_member(out, key);
	ice_value_append_json(out, type, &value);
}

/* Adds a member for each primitive below `parent`, named by its dotted path. */
static void
add_readable_metrics(StringInfo out, const ContentFile *file, const IceField *parent,
					 const char *prefix)
{
	for (int i = 0; i < parent->child_count; i++)
	{
		const IceField *field = &parent->children[i];
		const char *name = prefix != NULL ? psprintf("%s.%s", prefix, field->name) : field->name;
		ColumnMetrics metrics = NO_COLUMN_METRICS;

		if (ice_type_is_nested(field->type))
		{
			add_readable_metrics(out, file, field, name);
			continue;
		}
		content_file_metrics(file, field->id, &metrics);
		json_begin_member(out, name);
		appendStringInfoChar(out, '{');
		json_add_count(out, "column_size", metrics.size);
		json_add_count(out, "value_count", metrics.values);
		json_add_count(out, "null_value_count", metrics.nulls);
		json_add_count(out, "nan_value_count", metrics.nans);
		add_typed_bound(out, "lower_bound", field->type, metrics.lower);
		add_typed_bound(out, "upper_bound", field->type, metrics.upper);
		appendStringInfoChar(out, '}');
	}
}

static char *
readable_metrics_json(const FilesState *files)
{
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfoChar(&out, '{');
	add_readable_metrics(&out, &files->walk.file, files->readable.schema, NULL);
	appendStringInfoChar(&out, '}');
	return out.data;
}

static char *
partition_json(const FileWalk *walk)
{
	StringInfoData out;

	initStringInfo(&out);
	content_file_append_partition_json(&out, &walk->file, walk->spec);
	return out.data;
}

static NullableDatum
split_offsets_cell(const FileLayout *layout)
{
	Datum *elements = palloc(sizeof(Datum) * layout->split_offset_count);

	if (layout->split_offsets == NULL)
		return NULL_CELL;
	for (int i = 0; i < layout->split_offset_count; i++)
		elements[i] = Int64GetDatum(layout->split_offsets[i]);
	return cell(PointerGetDatum(construct_array(elements, layout->split_offset_count, INT8OID,
												sizeof(int64), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE)));
}

static NullableDatum
equality_ids_cell(const ContentFile *file)
{
	Datum *elements = palloc(sizeof(Datum) * file->equality_id_count);

	if (file->equality_ids == NULL)
		return NULL_CELL;
	for (int i = 0; i < file->equality_id_count; i++)
		elements[i] = Int32GetDatum(file->equality_ids[i]);
	return cell(PointerGetDatum(construct_array(elements, file->equality_id_count, INT4OID,
												sizeof(int32), true, TYPALIGN_INT)));
}

static NullableDatum
layout_value(const ContentFile *file, int column)
{
	FileLayout layout = content_file_layout(file);

	if (column == FILES_SPLIT_OFFSETS)
		return split_offsets_cell(&layout);
	if (column == FILES_SORT_ORDER_ID)
		return int32_cell(layout.sort_order_id);
	return file->is_encrypted ? cell(bytea_datum_from_bytes(layout.key_metadata)) : NULL_CELL;
}

static NullableDatum
files_value(ViewState *state, int column)
{
	const FilesState *files = (FilesState *) state;
	const ContentFile *file = &files->walk.file;

	if (!files->shows_partitions && (column == FILES_PARTITION || column == FILES_FILE_PATH ||
									 column == FILES_REFERENCED_DATA_FILE))
		return NULL_CELL;
	switch (column)
	{
		case FILES_CONTENT:
			return int32_cell(file->content);
		case FILES_FILE_PATH:
			return text_cell(file->path);
		case FILES_FILE_FORMAT:
			return text_cell(file->format_name);
		case FILES_SPEC_ID:
			return int32_cell(file->spec_id);
		case FILES_PARTITION:
			return jsonb_cell(partition_json(&files->walk));
		case FILES_RECORD_COUNT:
			return int64_cell(file->record_count);
		case FILES_FILE_SIZE_IN_BYTES:
			return int64_cell(file->file_size);
		case FILES_KEY_METADATA:
		case FILES_SPLIT_OFFSETS:
		case FILES_SORT_ORDER_ID:
			return layout_value(file, column);
		case FILES_EQUALITY_IDS:
			return equality_ids_cell(file);
		case FILES_READABLE_METRICS:
			return jsonb_cell(readable_metrics_json(files));
		case FILES_ADDED_SNAPSHOT_ID:
			return int64_cell(file->snapshot_id);
		case FILES_DATA_SEQUENCE_NUMBER:
			return int64_cell(file->data_sequence_number);
		case FILES_REFERENCED_DATA_FILE:
			return text_cell(file->referenced_data_file);
		default:
			return jsonb_cell(metrics_map_json(files, column));
	}
}

const ViewKind files_view = {
	.columns = files_columns,
	.column_count = lengthof(files_columns),
	.state_size = sizeof(FilesState),
	.follows_time_travel = true,
	.count = file_count_estimate,
	.begin = files_begin,
	.next = files_next,
	.value = files_value,
};
