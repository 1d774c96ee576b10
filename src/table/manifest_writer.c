/*
 * manifest_writer.c
 *		Encoding a manifest, and gathering what its list will say of it.
 */
#include "postgres.h"

#include <math.h>

#include "common/int.h"
#include "utils/memutils.h"

#include "base/value_encode.h"
#include "format/avro/avro_writer.h"
#include "table/avro_fields.h"
#include "table/manifest_blob.h"
#include "table/manifest_writer.h"

/* clang-format off */

/* The first %s takes the fields of the partition tuple, the second those of version 3. */
#define ENTRY_SCHEMA AVRO_RECORD("manifest_entry", \
	AVRO_REQUIRED(0, "status", AVRO_INT) "," \
	AVRO_OPTIONAL(1, "snapshot_id", AVRO_LONG) "," \
	AVRO_OPTIONAL(3, "sequence_number", AVRO_LONG) "," \
	AVRO_OPTIONAL(4, "file_sequence_number", AVRO_LONG) "," \
	AVRO_REQUIRED(2, "data_file", AVRO_RECORD("r2", \
		AVRO_REQUIRED(134, "content", AVRO_INT) "," \
		AVRO_REQUIRED(100, "file_path", AVRO_STRING) "," \
		AVRO_REQUIRED(101, "file_format", AVRO_STRING) "," \
		AVRO_REQUIRED(102, "partition", AVRO_RECORD("r102", "%s")) "," \
		AVRO_REQUIRED(103, "record_count", AVRO_LONG) "," \
		AVRO_REQUIRED(104, "file_size_in_bytes", AVRO_LONG) "," \
		AVRO_OPTIONAL(108, "column_sizes", AVRO_MAP(117, 118, AVRO_LONG)) "," \
		AVRO_OPTIONAL(109, "value_counts", AVRO_MAP(119, 120, AVRO_LONG)) "," \
		AVRO_OPTIONAL(110, "null_value_counts", AVRO_MAP(121, 122, AVRO_LONG)) "," \
		AVRO_OPTIONAL(137, "nan_value_counts", AVRO_MAP(138, 139, AVRO_LONG)) "," \
		AVRO_OPTIONAL(125, "lower_bounds", AVRO_MAP(126, 127, AVRO_BYTES)) "," \
		AVRO_OPTIONAL(128, "upper_bounds", AVRO_MAP(129, 130, AVRO_BYTES)) "," \
		AVRO_OPTIONAL(131, "key_metadata", AVRO_BYTES) "," \
		AVRO_OPTIONAL(132, "split_offsets", AVRO_LIST(133, AVRO_LONG)) "," \
		AVRO_OPTIONAL(135, "equality_ids", AVRO_LIST(136, AVRO_INT)) "," \
		AVRO_OPTIONAL(140, "sort_order_id", AVRO_INT) "," \
		AVRO_OPTIONAL(143, "referenced_data_file", AVRO_STRING) "%s")))

#define VERSION_3_FIELDS "," \
	AVRO_OPTIONAL(142, "first_row_id", AVRO_LONG) "," \
	AVRO_OPTIONAL(144, "content_offset", AVRO_LONG) "," \
	AVRO_OPTIONAL(145, "content_size_in_bytes", AVRO_LONG)

/* clang-format on */

/* The values of one partition field so far.  Bounds are NULL until there is one. */
typedef struct FieldRange
{
	bool has_null;
	bool has_nan;
	IceValue lower;
	IceValue upper;
} FieldRange;

struct ManifestWriter
{
	MemoryContext context;
	const SnapshotTarget *target;
	const char *path;
	const IcePartitionSpec *spec;
	AvroWriter avro;
	ManifestFile listed; /* but for its FlatRefs */
	FieldRange *ranges;
};

/* A void field is always null, and its source may be gone. */
static IceType
tuple_type(const PartitionField *field)
{
	return field->result_type.kind != ICE_UNKNOWN ? field->result_type : ICE_TYPE(ICE_INT);
}

static char *
entry_schema(const IcePartitionSpec *spec, int format_version)
{
	StringInfoData fields;

	initStringInfo(&fields);
	for (int i = 0; i < spec->field_count; i++)
	{
		const PartitionField *field = &spec->fields[i];

		appendStringInfo(&fields, "%s{\"name\":\"%s\",\"type\":[\"null\",", i > 0 ? "," : "",
						 avro_name_of(field->name));
		avro_append_type(&fields, tuple_type(field), psprintf("fixed_%u", (uint32) field->id));
		appendStringInfo(&fields, "],\"default\":null,\"field-id\":%d}", field->id);
	}
	return psprintf(ENTRY_SCHEMA, fields.data, format_version >= 3 ? VERSION_3_FIELDS : "");
}

ManifestWriter *
manifest_writer_create(const SnapshotTarget *target, const char *path, const IcePartitionSpec *spec,
					   bool holds_deletes)
{
	ManifestWriter *writer = palloc(sizeof(ManifestWriter));
	const TableDefinition *definition = target->definition;
	AvroProperty properties[] = {
		{"schema", json_node_text(definition->schema)},
		{"schema-id", psprintf("%d", definition->schema_id)},
		{"partition-spec", json_node_text(table_definition_spec_fields(definition, spec->id))},
		{"partition-spec-id", psprintf("%d", spec->id)},
		{"format-version", psprintf("%d", target->format_version)},
		{"content", holds_deletes ? "deletes" : "data"},
	};

	*writer = (ManifestWriter){CurrentMemoryContext, target, path, spec};
	writer->listed = (ManifestFile){.spec_id = spec->id,
									.holds_deletes = holds_deletes,
									.sequence_number = SEQUENCE_OF_COMMIT,
									.min_sequence_number = SEQUENCE_OF_COMMIT,
									.added_snapshot_id = target->snapshot_id,
									.first_row_id = -1};
	writer->ranges = palloc(sizeof(FieldRange) * spec->field_count);
	for (int i = 0; i < spec->field_count; i++)
		writer->ranges[i] = (FieldRange){.lower = ICE_NULL, .upper = ICE_NULL};
	avro_writer_begin(&writer->avro, path, entry_schema(spec, target->format_version), properties,
					  lengthof(properties), target->compresses);
	return writer;
}

/* In bounds, -0 comes before 0. */
static int
bound_compare(IceType type, const IceValue *a, const IceValue *b)
{
	int order = ice_value_compare(type, a, b);

	return order == 0 && ice_type_is_floating(type) ? !signbit(a->real) - !signbit(b->real) : order;
}

static void
range_extend(const ManifestWriter *writer, FieldRange *range, IceType type, const IceValue *value)
{
	MemoryContext caller = MemoryContextSwitchTo(writer->context);

	if (value->is_null)
		range->has_null = true;
	else if (ice_type_is_floating(type) && isnan(value->real))
		range->has_nan = true;
	else
	{
		if (range->lower.is_null || bound_compare(type, value, &range->lower) < 0)
			range->lower = ice_value_copy(type, *value);
		if (range->upper.is_null || bound_compare(type, value, &range->upper) > 0)
			range->upper = ice_value_copy(type, *value);
	}
	MemoryContextSwitchTo(caller);
}

static void
put_partition(ManifestWriter *writer, const NewFile *file)
{
	for (int i = 0; i < writer->spec->field_count; i++)
	{
		IceType type = tuple_type(&writer->spec->fields[i]);

		if (avro_put_presence(&writer->avro.block, !file->partition[i].is_null))
			avro_put_value(&writer->avro.block, type, &file->partition[i]);
		range_extend(writer, &writer->ranges[i], type, &file->partition[i]);
	}
}

/* One metric is either a count or a bound. */
typedef struct Metric
{
	int64 count;
	Bytes bound;
} Metric;

static Metric
metric_of(const ColumnMetrics *metrics, MetricKind kind)
{
	switch (kind)
	{
		case METRIC_SIZES:
			return (Metric){metrics->size};
		case METRIC_VALUES:
			return (Metric){metrics->values};
		case METRIC_NULLS:
			return (Metric){metrics->nulls};
		case METRIC_NANS:
			return (Metric){metrics->nans};
		default:
			return (Metric){-1, kind == METRIC_LOWER_BOUNDS ? metrics->lower : metrics->upper};
	}
}

static bool
metric_exists(Metric metric)
{
	return metric.count >= 0 || metric.bound.data != NULL;
}

static void
put_metrics(StringInfo out, const NewFile *file, MetricKind kind)
{
	int count = 0;

	for (int i = 0; i < file->metrics_count; i++)
		count += metric_exists(metric_of(&file->metrics[i], kind));
	if (!avro_put_presence(out, count > 0))
		return;
	avro_put_long(out, count);
	for (int i = 0; i < file->metrics_count; i++)
	{
		Metric metric = metric_of(&file->metrics[i], kind);

		if (!metric_exists(metric))
			continue;
		avro_put_long(out, file->metrics[i].field_id);
		if (metric.count >= 0)
			avro_put_long(out, metric.count);
		else
			avro_put_bytes(out, metric.bound);
	}
	avro_put_long(out, 0);
}

static void
put_lists(StringInfo out, const ManifestRecord *record)
{
	if (avro_put_presence(out, record->file.split_offset_count > 0))
	{
		avro_put_long(out, record->file.split_offset_count);
		for (int i = 0; i < record->file.split_offset_count; i++)
			avro_put_long(out, record->file.split_offsets[i]);
		avro_put_long(out, 0);
	}
	if (avro_put_presence(out, record->equality_id_count > 0))
	{
		avro_put_long(out, record->equality_id_count);
		for (int i = 0; i < record->equality_id_count; i++)
			avro_put_long(out, record->equality_ids[i]);
		avro_put_long(out, 0);
	}
}

static void
put_file(ManifestWriter *writer, const ManifestRecord *record)
{
	StringInfo out = &writer->avro.block;
	const NewFile *file = &record->file;

	avro_put_long(out, file->content);
	avro_put_bytes(out, bytes_of_string(file->path));
	avro_put_bytes(out, bytes_of_string(record->format_name));
	put_partition(writer, file);
	avro_put_long(out, file->record_count);
	avro_put_long(out, file->file_size);
	for (MetricKind kind = METRIC_SIZES; kind < METRIC_KIND_COUNT; kind++)
		put_metrics(out, file, kind);
	avro_put_bytes_or_null(out, record->key_metadata);
	put_lists(out, record);
	avro_put_count_or_null(out, file->sort_order_id);
	if (avro_put_presence(out, file->referenced_data_file != NULL))
		avro_put_bytes(out, bytes_of_string(file->referenced_data_file));
	if (writer->target->format_version < 3)
		return;
	avro_put_count_or_null(out, record->first_row_id);
	avro_put_count_or_null(out, file->content_offset);
	avro_put_count_or_null(out, file->content_size);
}

static void
count_record(ManifestFile *listed, const ManifestRecord *record)
{
	int64 *files[] = {[STATUS_EXISTING] = &listed->existing_files,
					  [STATUS_ADDED] = &listed->added_files,
					  [STATUS_DELETED] = &listed->deleted_files};
	int64 *rows[] = {[STATUS_EXISTING] = &listed->existing_rows,
					 [STATUS_ADDED] = &listed->added_rows,
					 [STATUS_DELETED] = &listed->deleted_rows};
	int64 sequence_number = record->data_sequence_number;

	(*files[record->status])++;
	ice_check(!pg_add_s64_overflow(*rows[record->status], Max(record->file.record_count, 0),
								   rows[record->status]),
			  "manifest's record counts are out of range");
	if (record->status != STATUS_DELETED && sequence_number != SEQUENCE_OF_COMMIT &&
		(listed->min_sequence_number == SEQUENCE_OF_COMMIT ||
		 sequence_number < listed->min_sequence_number))
		listed->min_sequence_number = sequence_number;
}

void
manifest_writer_add(ManifestWriter *writer, const ManifestRecord *record)
{
	StringInfo out = &writer->avro.block;
	int64 snapshot_id =
		record->status == STATUS_EXISTING ? record->snapshot_id : writer->target->snapshot_id;

	ice_check(record->file.partition_count == writer->spec->field_count,
			  "partition spec %d has changed its fields", writer->spec->id);
	avro_put_long(out, record->status);
	if (avro_put_presence(out, snapshot_id != ICE_NO_SNAPSHOT))
		avro_put_long(out, snapshot_id);
	avro_put_count_or_null(out, record->data_sequence_number);
	avro_put_count_or_null(out, record->file_sequence_number);
	put_file(writer, record);
	avro_writer_end_record(&writer->avro);
	count_record(&writer->listed, record);
}

int64
manifest_writer_size(const ManifestWriter *writer)
{
	return writer->avro.file.len;
}

static void
store_bound(StringInfo blob, int ref, IceType type, const IceValue *bound)
{
	if (!bound->is_null)
		flat_add_bytes(blob, ref, ice_value_encode(type, bound));
}

Bytes
manifest_writer_finish(ManifestWriter *writer, const ManifestFile **listed)
{
	StringInfoData blob;
	MemoryContext caller;
	Bytes content;
	int position;

	initStringInfo(&blob);
	caller = MemoryContextSwitchTo(writer->context);
	content = avro_writer_finish(&writer->avro);
	writer->listed.length = (int64) content.length;
	flat_reserve(&blob, sizeof(ManifestFile));
	*FLAT_AT(&blob, ManifestFile, 0) = writer->listed;
	flat_add_string(&blob, offsetof(ManifestFile, path), writer->path);
	position = flat_add_array(&blob, offsetof(ManifestFile, summaries), writer->spec->field_count,
							  sizeof(PartitionSummary));
	for (int i = 0; i < writer->spec->field_count; i++, position += sizeof(PartitionSummary))
	{
		const FieldRange *range = &writer->ranges[i];
		IceType type = tuple_type(&writer->spec->fields[i]);

		FLAT_AT(&blob, PartitionSummary, position)->contains_null = (int8) range->has_null;
		FLAT_AT(&blob, PartitionSummary, position)->contains_nan = (int8) range->has_nan;
		store_bound(&blob, position + (int) offsetof(PartitionSummary, lower), type, &range->lower);
		store_bound(&blob, position + (int) offsetof(PartitionSummary, upper), type, &range->upper);
	}
	MemoryContextSwitchTo(caller);
	*listed = FLAT_AT(&blob, ManifestFile, 0);
	return content;
}
