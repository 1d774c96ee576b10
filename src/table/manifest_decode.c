/*
 * manifest_decode.c
 *		From a manifest to its blob.
 */
#include "postgres.h"

#include "common/int.h"

#include "base/json.h"
#include "format/avro/avro.h"
#include "table/manifest_blob.h"
#include "table/records.h"

#define MAP_PARTS(key_id, value_kind)                                                              \
	{                                                                                              \
		SCALAR_FIELD(key_id, "key", ICE_LONG), SCALAR_FIELD((key_id) + 1, "value", value_kind)     \
	}

static const IceField size_parts[] = MAP_PARTS(117, ICE_LONG);
static const IceField value_parts[] = MAP_PARTS(119, ICE_LONG);
static const IceField null_parts[] = MAP_PARTS(121, ICE_LONG);
static const IceField nan_parts[] = MAP_PARTS(138, ICE_LONG);
static const IceField lower_parts[] = MAP_PARTS(126, ICE_BINARY);
static const IceField upper_parts[] = MAP_PARTS(129, ICE_BINARY);
static const IceField split_element[] = {SCALAR_FIELD(133, "element", ICE_LONG)};
static const IceField equality_element[] = {SCALAR_FIELD(136, "element", ICE_LONG)};

/* The maps of metrics come first, numbered by MetricKind. */
enum DataFileField
{
	CONTENT = METRIC_KIND_COUNT,
	PATH,
	FORMAT,
	PARTITION,
	RECORD_COUNT,
	FILE_SIZE,
	KEY_METADATA,
	SPLIT_OFFSETS,
	EQUALITY_IDS,
	SORT_ORDER_ID,
	FIRST_ROW_ID,
	REFERENCED_DATA_FILE,
	CONTENT_OFFSET,
	CONTENT_SIZE
};

/* Every integer is read as a long, since writers do not agree on the widths. */
static const IceField file_fields[] = {
	[METRIC_SIZES] = NESTED_FIELD(108, "column_sizes", ICE_MAP, size_parts),
	[METRIC_VALUES] = NESTED_FIELD(109, "value_counts", ICE_MAP, value_parts),
	[METRIC_NULLS] = NESTED_FIELD(110, "null_value_counts", ICE_MAP, null_parts),
	[METRIC_NANS] = NESTED_FIELD(137, "nan_value_counts", ICE_MAP, nan_parts),
	[METRIC_LOWER_BOUNDS] = NESTED_FIELD(125, "lower_bounds", ICE_MAP, lower_parts),
	[METRIC_UPPER_BOUNDS] = NESTED_FIELD(128, "upper_bounds", ICE_MAP, upper_parts),
	[CONTENT] = SCALAR_FIELD(134, "content", ICE_LONG),
	[PATH] = SCALAR_FIELD(100, "file_path", ICE_STRING),
	[FORMAT] = SCALAR_FIELD(101, "file_format", ICE_STRING),
	[PARTITION] = SCALAR_FIELD(102, "partition", ICE_UNKNOWN), /* see describe_partition() */
	[RECORD_COUNT] = SCALAR_FIELD(103, "record_count", ICE_LONG),
	[FILE_SIZE] = SCALAR_FIELD(104, "file_size_in_bytes", ICE_LONG),
	[KEY_METADATA] = SCALAR_FIELD(131, "key_metadata", ICE_BINARY),
	[SPLIT_OFFSETS] = NESTED_FIELD(132, "split_offsets", ICE_LIST, split_element),
	[EQUALITY_IDS] = NESTED_FIELD(135, "equality_ids", ICE_LIST, equality_element),
	[SORT_ORDER_ID] = SCALAR_FIELD(140, "sort_order_id", ICE_LONG),
	[FIRST_ROW_ID] = SCALAR_FIELD(142, "first_row_id", ICE_LONG),
	[REFERENCED_DATA_FILE] = SCALAR_FIELD(143, "referenced_data_file", ICE_STRING),
	[CONTENT_OFFSET] = SCALAR_FIELD(144, "content_offset", ICE_LONG),
	[CONTENT_SIZE] = SCALAR_FIELD(145, "content_size_in_bytes", ICE_LONG),
};

enum EntryField
{
	STATUS,
	SNAPSHOT_ID,
	SEQUENCE_NUMBER,
	FILE_SEQUENCE_NUMBER,
	DATA_FILE
};

static const IceField entry_fields[] = {
	[STATUS] = SCALAR_FIELD(0, "status", ICE_LONG),
	[SNAPSHOT_ID] = SCALAR_FIELD(1, "snapshot_id", ICE_LONG),
	[SEQUENCE_NUMBER] = SCALAR_FIELD(3, "sequence_number", ICE_LONG),
	[FILE_SEQUENCE_NUMBER] = SCALAR_FIELD(4, "file_sequence_number", ICE_LONG),
	[DATA_FILE] = NESTED_FIELD(2, "data_file", ICE_STRUCT, file_fields),
};

typedef struct ManifestDecoder
{
	StringInfo blob;
	IceField entry_fields[lengthof(entry_fields)];
	IceField file_fields[lengthof(file_fields)];
	bool has_sequence_numbers; /* as manifests have from version 2 on */
	StringInfoData entries;
	StringInfoData tuple_values;
	MetricsBuilder *metrics;
} ManifestDecoder;

/* Valid until the blob grows. */
static Manifest *
header(const ManifestDecoder *decoder)
{
	return FLAT_AT(decoder->blob, Manifest, 0);
}

/* Asks for the partition tuple as it is stored, since the blob must not depend on the table. */
static void
describe_partition(ManifestDecoder *decoder, const FileField *stored)
{
	IceField *tuple = &decoder->file_fields[PARTITION];
	int count = stored != NULL && stored->type.kind == ICE_STRUCT ? stored->child_count : 0;
	int position =
		flat_add_array(decoder->blob, MANIFEST_REF(tuple_fields), count, sizeof(TupleField));

	if (count == 0)
		return;
	tuple->type = ICE_TYPE(ICE_STRUCT);
	tuple->child_count = count;
	tuple->children = palloc(sizeof(IceField) * count);
	for (int i = 0; i < count; i++)
	{
		const FileField *field = &stored->children[i];

		ice_check(!ice_type_is_nested(field->type), "partition tuple has a nested field");
		FLAT_AT(decoder->blob, TupleField, position)[i] = (TupleField){field->id, field->type};
		tuple->children[i] = (IceField){
			.id = field->id != ICE_NO_FIELD_ID ? field->id : PG_INT32_MAX - i,
			.name = field->name,
			.type = field->type,
		};
	}
}

/* BigQuery's maps have entries that may be null, and so come as lists of pairs. */
static void
describe_map(IceField *map, const FileField *stored)
{
	IceField *pair;

	if (stored == NULL || stored->type.kind != ICE_LIST)
		return;
	pair = palloc(sizeof(IceField));
	*pair = *map;
	pair->name = "element";
	pair->type = ICE_TYPE(ICE_STRUCT);
	map->type = ICE_TYPE(ICE_LIST);
	map->child_count = 1;
	map->children = pair;
}

static void
start_reading(ManifestDecoder *decoder, RecordReader *reader)
{
	const FormatReader *info = file_reader_info(reader->file);
	const FileField *data_file = stored_member(&info->schema, &entry_fields[DATA_FILE]);
	Bytes spec_id = avro_header_value(info, "partition-spec-id");
	int64 number = spec_id.data != NULL ? json_slice_int64(spec_id, "partition-spec-id") : 0;

	ice_check(data_file != NULL, "file is not a manifest");
	ice_check(number == (int32) number, "manifest's partition spec id is out of range");
	header(decoder)->spec_id = (int32) number;
	decoder->has_sequence_numbers =
		stored_member(&info->schema, &entry_fields[SEQUENCE_NUMBER]) != NULL;
	memcpy(decoder->entry_fields, entry_fields, sizeof(entry_fields));
	memcpy(decoder->file_fields, file_fields, sizeof(file_fields));
	decoder->entry_fields[DATA_FILE].children = decoder->file_fields;
	describe_partition(decoder, stored_member(data_file, &file_fields[PARTITION]));
	for (MetricKind kind = METRIC_SIZES; kind < METRIC_KIND_COUNT; kind++)
		describe_map(&decoder->file_fields[kind], stored_member(data_file, &file_fields[kind]));
	records_start(reader, decoder->entry_fields, lengthof(entry_fields));
}

/* Appends a terminated copy, and returns its position. */
static uint32
add_bytes(StringInfo blob, Bytes bytes)
{
	uint32 position = blob->len;

	if (bytes.length > 0)
		appendBinaryStringInfo(blob, (const char *) bytes.data, (int) bytes.length);
	appendStringInfoChar(blob, '\0');
	return position;
}

static TupleValue
encode_tuple_value(StringInfo blob, IceType type, IceValue value)
{
	TupleValue stored = {.is_null = value.is_null};

	if (value.is_null)
		return stored;
	if (ice_type_layout(type) == LAYOUT_BYTES)
	{
		stored.position = add_bytes(blob, value.bytes);
		stored.length = (uint32) value.bytes.length;
	}
	else if (ice_type_layout(type) == LAYOUT_INT128)
		stored.position = add_bytes(blob, bytes_make(&value.integer, sizeof(int128)));
	else if (ice_type_is_floating(type))
		stored.real = value.real;
	else
		stored.integer = (int64) value.integer;
	return stored;
}

static void
decode_partition(ManifestDecoder *decoder, const Vector *tuple, int row, ManifestEntry *entry)
{
	const IceField *field = &decoder->file_fields[PARTITION];

	entry->has_partition = !vector_is_null(tuple, row);
	for (int i = 0; i < field->child_count; i++)
	{
		TupleValue stored = encode_tuple_value(
			decoder->blob, field->children[i].type,
			entry->has_partition ? vector_value(tuple->children[i], row) : ICE_NULL);

		appendBinaryStringInfo(&decoder->tuple_values, (const char *) &stored, sizeof(stored));
	}
}

static uint32
decode_split_offsets(StringInfo blob, const Vector *list, int row)
{
	int first;
	int count = record_elements(list, row, &first);
	int position;

	if (vector_is_null(list, row))
		return 0;
	position = flat_reserve(blob, sizeof(int64) * ((size_t) count + 1));
	*FLAT_AT(blob, int64, position) = count;
	for (int i = 0; i < count; i++)
		FLAT_AT(blob, int64, position)[i + 1] = record_integer(list->children[0], first + i, -1);
	return position;
}

static void
decode_equality_ids(StringInfo blob, int ref, const Vector *list, int row)
{
	int first;
	int count = record_elements(list, row, &first);
	int position = flat_add_array(blob, ref, count, sizeof(int32));
	int32 *ids = FLAT_AT(blob, int32, position);

	ice_check(count > 0, "equality delete file has no equality ids");
	for (int i = 0; i < count; i++)
		ids[i] = record_int32(list->children[0], first + i, &file_fields[EQUALITY_IDS]);
}

#define DETAIL_REF(position, member) ((position) + (int) offsetof(EntryDetails, member))

static uint32
decode_details(StringInfo blob, Vector *const *file, int row, const ManifestEntry *entry)
{
	Bytes key = record_bytes(file[KEY_METADATA], row);
	int position;

	if (entry->content == CONTENT_DATA && entry->format != FORMAT_OTHER && key.length == 0)
		return 0;
	position = flat_reserve(blob, sizeof(EntryDetails));
	FLAT_AT(blob, EntryDetails, position)->content_offset = record_count(file[CONTENT_OFFSET], row);
	FLAT_AT(blob, EntryDetails, position)->content_size = record_count(file[CONTENT_SIZE], row);
	if (entry->format == FORMAT_OTHER)
		flat_add_bytes(blob, DETAIL_REF(position, format_name), record_bytes(file[FORMAT], row));
	if (record_bytes(file[REFERENCED_DATA_FILE], row).length > 0)
		flat_add_bytes(
			blob, DETAIL_REF(position, referenced_data_file),
			record_text(file[REFERENCED_DATA_FILE], row, &file_fields[REFERENCED_DATA_FILE]));
	if (entry->content == CONTENT_EQUALITY_DELETES)
		decode_equality_ids(blob, DETAIL_REF(position, equality_ids), file[EQUALITY_IDS], row);
	if (key.length > 0)
		flat_add_bytes(blob, DETAIL_REF(position, key_metadata), key);
	return position;
}

static FileFormat
parse_format(Bytes name)
{
	FileFormat format = FORMAT_PARQUET;

	while (format != FORMAT_OTHER &&
		   (name.length != strlen(file_format_name(format)) ||
			pg_strncasecmp((const char *) name.data, file_format_name(format), name.length) != 0))
		format++;
	return format;
}

/* Data files without a first row id take theirs in turn from the manifest's. */
static void
decode_first_row_id(Manifest *manifest, const Vector *ids, int row, ManifestEntry *entry)
{
	entry->first_row_id = entry->content == CONTENT_DATA ? record_count(ids, row) : -1;
	if (entry->content != CONTENT_DATA || entry->first_row_id >= 0)
		return;
	entry->inherits_first_row_id = true;
	entry->first_row_id = manifest->inheriting_rows;
	ice_check(!pg_add_s64_overflow(manifest->inheriting_rows, Max(entry->record_count, 0),
								   &manifest->inheriting_rows),
			  "manifest's record counts are out of range");
}

static void
decode_file(ManifestDecoder *decoder, Vector *const *file, int row, ManifestEntry *entry)
{
	int64 content = record_integer(file[CONTENT], row, CONTENT_DATA);
	int64 sort_order_id = record_count(file[SORT_ORDER_ID], row);

	ice_check(content >= CONTENT_DATA && content <= CONTENT_EQUALITY_DELETES,
			  "manifest entry has the unknown content " INT64_FORMAT, content);
	header(decoder)->has_data_files |= content == CONTENT_DATA;
	header(decoder)->has_delete_files |= content != CONTENT_DATA;
	entry->content = (uint8) content;
	entry->path = add_bytes(decoder->blob, record_text(file[PATH], row, &file_fields[PATH]));
	entry->format = parse_format(record_text(file[FORMAT], row, &file_fields[FORMAT]));
	entry->record_count = record_required(file[RECORD_COUNT], row, &file_fields[RECORD_COUNT]);
	ice_check(entry->record_count >= -1, "manifest entry has a negative record count");
	header(decoder)->has_empty_files |= entry->record_count == 0;
	entry->file_size = record_count(file[FILE_SIZE], row);
	entry->sort_order_id = sort_order_id <= PG_INT32_MAX ? (int32) sort_order_id : -1;
	entry->split_offsets = decode_split_offsets(decoder->blob, file[SPLIT_OFFSETS], row);
	entry->details = decode_details(decoder->blob, file, row, entry);
	decode_first_row_id(header(decoder), file[FIRST_ROW_ID], row, entry);
	decode_partition(decoder, file[PARTITION], row, entry);
	metrics_builder_add(decoder->metrics, file, row);
}

static void
decode_entry(ManifestDecoder *decoder, const Vector **columns, int row)
{
	int64 status = record_required(columns[STATUS], row, &entry_fields[STATUS]);
	ManifestEntry entry;

	ice_check(status >= STATUS_EXISTING && status <= STATUS_DELETED,
			  "manifest entry has the unknown status " INT64_FORMAT, status);
	if (status == STATUS_DELETED)
		return;
	ice_check(!vector_is_null(columns[DATA_FILE], row), "manifest entry has no file");
	memset(&entry, 0, sizeof(entry));
	entry.snapshot_id = record_integer(columns[SNAPSHOT_ID], row, ICE_NO_SNAPSHOT);
	entry.sequence_number = record_integer(columns[SEQUENCE_NUMBER], row, 0);
	if (vector_is_null(columns[SEQUENCE_NUMBER], row))
	{
		/* What version 1 kept from earlier commits stays at 0. */
		entry.inherits_sequence_number = status == STATUS_ADDED || decoder->has_sequence_numbers;
		if (status == STATUS_EXISTING && decoder->has_sequence_numbers)
			header(decoder)->lacks_sequence_numbers = true;
	}
	entry.file_sequence_number = record_count(columns[FILE_SEQUENCE_NUMBER], row);
	entry.inherits_file_sequence_number = entry.file_sequence_number < 0 && status == STATUS_ADDED;
	decode_file(decoder, columns[DATA_FILE]->children, row, &entry);
	appendBinaryStringInfo(&decoder->entries, (const char *) &entry, sizeof(entry));
}

static void
store_array(StringInfo blob, int ref, const StringInfoData *elements, size_t element_size)
{
	int position = flat_add_array(blob, ref, elements->len / element_size, element_size);

	memcpy(blob->data + position, elements->data, elements->len);
}

Bytes
manifest_decode(Bytes file, const char *path)
{
	StringInfoData blob;
	ManifestDecoder decoder = {.blob = &blob};
	RecordReader reader;

	initStringInfo(&blob);
	flat_reserve(&blob, sizeof(Manifest));
	records_open(&reader, &blob, file, "manifest", path);
	initStringInfo(&decoder.entries);
	initStringInfo(&decoder.tuple_values);
	decoder.metrics = metrics_builder_create();
	start_reading(&decoder, &reader);
	while (records_next_batch(&reader))
	{
		for (int row = 0; row < reader.row_count; row++)
			decode_entry(&decoder, reader.columns, row);
	}
	store_array(&blob, MANIFEST_REF(entries), &decoder.entries, sizeof(ManifestEntry));
	store_array(&blob, MANIFEST_REF(tuple_values), &decoder.tuple_values, sizeof(TupleValue));
	metrics_builder_store(decoder.metrics, &blob);
	records_close(&reader);
	return bytes_make(blob.data, blob.len);
}
