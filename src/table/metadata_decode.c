/*
 * metadata_decode.c
 *		From a table's metadata file to its blob.
 *
 * The file is sliced, and only one schema or partition spec at a time becomes a tree.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "base/limits.h"
#include "format/codec.h"
#include "table/definition.h"
#include "table/mapping_repair.h"
#include "table/metadata_blob.h"
#include "table/slices.h"
#include "table/transform.h"

#define MAX_FORMAT_VERSION 3
#define MAX_PARTITION_FIELDS 1000

enum TableMember
{
	FORMAT_VERSION,
	TABLE_UUID,
	VIEW_UUID,
	LOCATION,
	LAST_UPDATED,
	SCHEMA,
	SCHEMAS,
	CURRENT_SCHEMA_ID,
	SPEC,
	SPECS,
	DEFAULT_SPEC_ID,
	PROPERTIES,
	CURRENT_SNAPSHOT_ID,
	SNAPSHOTS,
	SNAPSHOT_LOG,
	METADATA_LOG,
	REFS,
	STATISTICS,
	SORT_ORDERS,
	DEFAULT_SORT_ORDER_ID,
	LAST_SEQUENCE_NUMBER,
	NEXT_ROW_ID,
	TABLE_MEMBER_COUNT
};

typedef struct MetadataDecoder
{
	StringInfo blob;
	Member members[TABLE_MEMBER_COUNT];
	MemoryContext scratch; /* current, and reset after each element of an array */
} MetadataDecoder;

static const Member table_members[TABLE_MEMBER_COUNT] = {
	[FORMAT_VERSION] = MEMBER("format-version"),
	[TABLE_UUID] = MEMBER("table-uuid"),
	[VIEW_UUID] = MEMBER("view-uuid"),
	[LOCATION] = MEMBER("location"),
	[LAST_UPDATED] = MEMBER("last-updated-ms"),
	[SCHEMA] = MEMBER("schema"),
	[SCHEMAS] = MEMBER("schemas"),
	[CURRENT_SCHEMA_ID] = MEMBER("current-schema-id"),
	[SPEC] = MEMBER("partition-spec"),
	[SPECS] = MEMBER("partition-specs"),
	[DEFAULT_SPEC_ID] = MEMBER("default-spec-id"),
	[PROPERTIES] = MEMBER("properties"),
	[CURRENT_SNAPSHOT_ID] = MEMBER("current-snapshot-id"),
	[SNAPSHOTS] = MEMBER("snapshots"),
	[SNAPSHOT_LOG] = MEMBER("snapshot-log"),
	[METADATA_LOG] = MEMBER("metadata-log"),
	[REFS] = MEMBER("refs"),
	[STATISTICS] = MEMBER("statistics"),
	[SORT_ORDERS] = MEMBER("sort-orders"),
	[DEFAULT_SORT_ORDER_ID] = MEMBER("default-sort-order-id"),
	[LAST_SEQUENCE_NUMBER] = MEMBER("last-sequence-number"),
	[NEXT_ROW_ID] = MEMBER("next-row-id"),
};

/* Valid until the blob grows. */
static TableMetadata *
header(const MetadataDecoder *decoder)
{
	return FLAT_AT(decoder->blob, TableMetadata, 0);
}

static void
decode_header(MetadataDecoder *decoder)
{
	const Member *members = decoder->members;
	int64 version = member_int64(&members[FORMAT_VERSION]);

	if (member_exists(&members[VIEW_UUID]))
		ice_unsupported("metadata describes an Iceberg view, and views are not supported");
	ice_check(version >= 1, "table metadata has the format version " INT64_FORMAT, version);
	if (version > MAX_FORMAT_VERSION)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("Iceberg format version " INT64_FORMAT " is not supported", version),
				errdetail("Versions 1 to %d are supported.", MAX_FORMAT_VERSION));
	header(decoder)->format_version = (int32) version;
	header(decoder)->last_updated_ms = member_int64_or(&members[LAST_UPDATED], 0);
	header(decoder)->current_snapshot_id = member_snapshot_id(&members[CURRENT_SNAPSHOT_ID], false);
	flat_add_bytes(decoder->blob, METADATA_REF(uuid),
				   member_exists(&members[TABLE_UUID]) ? member_string(&members[TABLE_UUID])
													   : bytes_of_string(""));
	flat_add_bytes(decoder->blob, METADATA_REF(location), member_string(&members[LOCATION]));
}

/* Decodes the value at which `slicer` stands into the zeroed struct at `position`. */
typedef void (*ElementDecoder)(MetadataDecoder *decoder, const JsonSlicer *slicer, int position);

/* Decodes each element of an array or object into an array at the header's FlatRef `ref`. */
static void
decode_each(MetadataDecoder *decoder, const Member *member, JsonKind kind, int ref, size_t size,
			ElementDecoder decode)
{
	JsonSlicer slicer = member_slicer(member, kind);
	int position = flat_add_array(decoder->blob, ref, member_length(member, kind), size);

	for (; json_slicer_next(&slicer); position += (int) size)
	{
		CHECK_FOR_INTERRUPTS();
		decode(decoder, &slicer, position);
		MemoryContextReset(decoder->scratch);
	}
}

static void
decode_property(MetadataDecoder *decoder, const JsonSlicer *slicer, int position)
{
	int value_ref = position + (int) offsetof(TableProperty, value);
	Bytes value = slicer->value;

	flat_add_bytes(decoder->blob, position + (int) offsetof(TableProperty, key),
				   slicer_key(slicer));
	if (value.data[0] == '"')
		flat_add_bytes(decoder->blob, value_ref, slice_string(value, "properties"));
	else if (!json_slice_is_null(value))
		flat_add_string(decoder->blob, value_ref,
						json_node_text(json_tree_parse(value, "table property")));
}

static void
decode_properties(MetadataDecoder *decoder)
{
	const char *text;
	const JsonNode *mapping;

	decode_each(decoder, &decoder->members[PROPERTIES], JSON_KIND_OBJECT, METADATA_REF(properties),
				sizeof(TableProperty), decode_property);
	if (table_metadata_property(header(decoder), "encryption.key-id") != NULL)
		refuse_encrypted_table();
	text = table_metadata_property(header(decoder), "schema.name-mapping.default");
	if (text == NULL || *text == '\0')
		return;
	mapping = json_tree_parse(bytes_of_string(text), "name mapping");
	name_mapping_flatten(
		decoder->blob,
		flat_add_array(decoder->blob, METADATA_REF(name_mapping), 1, sizeof(FlatMapping)), mapping);
}

static void
decode_schema(MetadataDecoder *decoder, Bytes text, int position)
{
	const JsonNode *schema = json_tree_parse(text, "schema");

	FLAT_AT(decoder->blob, FlatSchema, position)->id = json_get_int32_or(schema, "schema-id", 0);
	schema_flatten(decoder->blob, position + (int) offsetof(FlatSchema, root), schema);
}

static void
decode_listed_schema(MetadataDecoder *decoder, const JsonSlicer *slicer, int position)
{
	decode_schema(decoder, slicer->value, position);
}

/* Version 1 may have just its one "schema". */
static void
decode_schemas(MetadataDecoder *decoder)
{
	const Member *members = decoder->members;
	bool has_list = member_exists(&members[SCHEMAS]) && member_exists(&members[CURRENT_SCHEMA_ID]);
	const FlatSchema *schemas;
	int64 current_id;

	if (!has_list && member_exists(&members[SCHEMA]))
	{
		decode_schema(decoder, members[SCHEMA].text,
					  flat_add_array(decoder->blob, METADATA_REF(schemas), 1, sizeof(FlatSchema)));
		return;
	}
	decode_each(decoder, &members[SCHEMAS], JSON_KIND_ARRAY, METADATA_REF(schemas),
				sizeof(FlatSchema), decode_listed_schema);
	current_id = member_int64(&members[CURRENT_SCHEMA_ID]);
	schemas = flat_array(&header(decoder)->schemas);
	for (uint32 i = 0; i < header(decoder)->schemas.count; i++)
	{
		if (schemas[i].id == current_id)
		{
			header(decoder)->current_schema = (int32) i;
			return;
		}
	}
	ice_corrupt("table metadata lacks its current schema " INT64_FORMAT, current_id);
}

static bool
field_was_date(const TableMetadata *metadata, int32 id)
{
	const FlatSchema *schemas = flat_array(&metadata->schemas);

	for (uint32 i = 0; i < metadata->schemas.count; i++)
	{
		const FlatField *field = flat_field_find(&schemas[i].root, id);

		if (field != NULL && field->type.kind == ICE_DATE)
			return true;
	}
	return false;
}

static void
bind_partition_field(const TableMetadata *metadata, PartitionField *field)
{
	field->source_type = table_metadata_field_type(metadata, field->source_id);

	/* A date and its midnight have different hashes, and a file does not say which it used. */
	if (field->transform == TRANSFORM_BUCKET && ice_type_is_timestamp(field->source_type) &&
		field_was_date(metadata, field->source_id))
		field->transform = TRANSFORM_UNKNOWN;
	field->result_type = transform_result_type(field->transform, field->source_type);
	if (field->result_type.kind == ICE_UNKNOWN && field->transform != TRANSFORM_VOID)
		field->transform = TRANSFORM_UNKNOWN;
}

static void
decode_spec_fields(MetadataDecoder *decoder, const JsonNode *fields, int32 spec_id, int spec)
{
	StringInfo blob = decoder->blob;
	int count = json_node_length(fields, "partition fields");
	int position = flat_add_array(blob, spec + (int) offsetof(FlatSpec, fields), count,
								  sizeof(FlatPartitionField));

	ice_check(fields != NULL, "partition spec %d has no list of fields", spec_id);
	if (count > MAX_PARTITION_FIELDS)
		ice_too_large("partition spec passes the limit of %d fields", MAX_PARTITION_FIELDS);
	FLAT_AT(blob, FlatSpec, spec)->id = spec_id;
	for (int i = 0; i < count; i++, position += sizeof(FlatPartitionField))
	{
		const JsonNode *node = json_node_at(fields, i);
		PartitionField *field = &FLAT_AT(blob, FlatPartitionField, position)->field;

		CHECK_FOR_INTERRUPTS();
		field->id = json_get_int32_or(node, "field-id", FIRST_PARTITION_FIELD_ID + i);
		for (int before = 1; before <= i; before++)
			ice_check(FLAT_AT(blob, FlatPartitionField, position)[-before].field.id != field->id,
					  "partition spec %d has two fields with the id %d", spec_id, field->id);
		field->source_id = transform_source_id(node);
		field->transform = transform_parse(json_get_string(node, "transform"), &field->argument);
		bind_partition_field(header(decoder), field);
		flat_add_string(blob, position + (int) offsetof(FlatPartitionField, name),
						json_get_string(node, "name"));
	}
}

static void
decode_listed_spec(MetadataDecoder *decoder, const JsonSlicer *slicer, int position)
{
	const JsonNode *spec = json_tree_parse(slicer->value, "partition spec");

	decode_spec_fields(decoder, json_node_get(spec, "fields"), json_get_int32(spec, "spec-id"),
					   position);
}

/* Version 1 may have just the fields of its one "partition-spec". */
static void
decode_specs(MetadataDecoder *decoder)
{
	const Member *members = decoder->members;

	if (!member_exists(&members[SPECS]) && member_exists(&members[SPEC]))
		decode_spec_fields(decoder, json_tree_parse(members[SPEC].text, "partition spec"),
						   member_int32_or(&members[DEFAULT_SPEC_ID], 0),
						   flat_add_array(decoder->blob, METADATA_REF(specs), 1, sizeof(FlatSpec)));
	else
		decode_each(decoder, &members[SPECS], JSON_KIND_ARRAY, METADATA_REF(specs),
					sizeof(FlatSpec), decode_listed_spec);
}

static void
decode_snapshot_log_entry(MetadataDecoder *decoder, const JsonSlicer *slicer, int position)
{
	Member members[] = {MEMBER("timestamp-ms"), MEMBER("snapshot-id")};

	members_find(slicer->value, "snapshot-log", members, lengthof(members));
	*FLAT_AT(decoder->blob, SnapshotLogEntry, position) =
		(SnapshotLogEntry){member_int64(&members[0]), member_snapshot_id(&members[1], true)};
}

static void
decode_metadata_log_entry(MetadataDecoder *decoder, const JsonSlicer *slicer, int position)
{
	Member members[] = {MEMBER("timestamp-ms"), MEMBER("metadata-file")};

	members_find(slicer->value, "metadata-log", members, lengthof(members));
	FLAT_AT(decoder->blob, MetadataLogEntry, position)->timestamp_ms = member_int64(&members[0]);
	flat_add_bytes(decoder->blob, position + (int) offsetof(MetadataLogEntry, file),
				   member_string(&members[1]));
}

static void
decode_ref(MetadataDecoder *decoder, const JsonSlicer *slicer, int position)
{
	Member members[] = {MEMBER("type"), MEMBER("snapshot-id"), MEMBER("max-ref-age-ms"),
						MEMBER("min-snapshots-to-keep"), MEMBER("max-snapshot-age-ms")};
	SnapshotRef *ref = FLAT_AT(decoder->blob, SnapshotRef, position);
	const char *type;

	members_find(slicer->value, "snapshot reference", members, lengthof(members));
	type = bytes_to_string(member_string(&members[0]));
	ref->is_branch = pg_strcasecmp(type, "branch") == 0;
	ice_check(ref->is_branch || pg_strcasecmp(type, "tag") == 0,
			  "snapshot reference has the unknown type \"%s\"",
			  error_printable(type, strlen(type)));
	ref->snapshot_id = member_snapshot_id(&members[1], true);
	ref->max_ref_age_ms = member_int64_or(&members[2], -1);
	ref->min_snapshots_to_keep = member_int32_or(&members[3], -1);
	ref->max_snapshot_age_ms = member_int64_or(&members[4], -1);
	flat_add_bytes(decoder->blob, position + (int) offsetof(SnapshotRef, name), slicer_key(slicer));
}

/* Adds the main branch where it is only implied, in the room that decode_refs() left for it. */
static void
add_main_branch(MetadataDecoder *decoder, int position)
{
	*FLAT_AT(decoder->blob, SnapshotRef, position) =
		(SnapshotRef){.is_branch = true,
					  .snapshot_id = header(decoder)->current_snapshot_id,
					  .max_ref_age_ms = -1,
					  .min_snapshots_to_keep = -1,
					  .max_snapshot_age_ms = -1};
	flat_add_string(decoder->blob, position + (int) offsetof(SnapshotRef, name), MAIN_BRANCH);
	header(decoder)->refs.count++;
}

static void
decode_refs(MetadataDecoder *decoder)
{
	const Member *refs = &decoder->members[REFS];
	JsonSlicer slicer = member_slicer(refs, JSON_KIND_OBJECT);
	int position = flat_add_array(decoder->blob, METADATA_REF(refs),
								  member_length(refs, JSON_KIND_OBJECT) + 1, sizeof(SnapshotRef));
	int64 current_id = header(decoder)->current_snapshot_id;
	const SnapshotRef *main_branch;

	header(decoder)->refs.count--;
	for (; json_slicer_next(&slicer); position += sizeof(SnapshotRef))
	{
		decode_ref(decoder, &slicer, position);
		MemoryContextReset(decoder->scratch);
	}
	main_branch = table_metadata_ref(header(decoder), MAIN_BRANCH);
	if (main_branch != NULL)
		ice_check(main_branch->snapshot_id == current_id,
				  "main branch is at snapshot " INT64_FORMAT
				  ", but the current snapshot is " INT64_FORMAT,
				  main_branch->snapshot_id, current_id);
	else if (current_id != ICE_NO_SNAPSHOT)
		add_main_branch(decoder, position);
}

static void
decode_history(MetadataDecoder *decoder)
{
	const Member *members = decoder->members;
	int64 current_id = header(decoder)->current_snapshot_id;

	if (member_exists(&members[SNAPSHOTS]))
		snapshots_decode(decoder->blob, members[SNAPSHOTS].text);
	ice_check(current_id == ICE_NO_SNAPSHOT ||
				  table_metadata_current_snapshot(header(decoder)) != NULL,
			  "table metadata lacks its current snapshot " INT64_FORMAT, current_id);
	decode_each(decoder, &members[SNAPSHOT_LOG], JSON_KIND_ARRAY, METADATA_REF(snapshot_log),
				sizeof(SnapshotLogEntry), decode_snapshot_log_entry);
	decode_each(decoder, &members[METADATA_LOG], JSON_KIND_ARRAY, METADATA_REF(metadata_log),
				sizeof(MetadataLogEntry), decode_metadata_log_entry);
	decode_refs(decoder);
}

static void
repair_name_mapping(const TableMetadata *metadata)
{
	const FlatSchema *schemas = flat_array(&metadata->schemas);
	FlatMapping *mapping = (FlatMapping *) flat_target(&metadata->name_mapping);

	if (mapping != NULL && metadata->schemas.count > 0)
		name_mapping_repair(mapping, &schemas[0].root);
}

/* Keeps as text what only writers need. */
static void
store_definition(MetadataDecoder *decoder)
{
	static const int kept[] = {
		SPECS,		DEFAULT_SPEC_ID, SORT_ORDERS, DEFAULT_SORT_ORDER_ID, LAST_SEQUENCE_NUMBER,
		NEXT_ROW_ID};
	JsonSlicer schemas;
	StringInfoData text;

	if (header(decoder)->format_version < 2)
		return;
	schemas = member_slicer(&decoder->members[SCHEMAS], JSON_KIND_ARRAY);
	for (int i = 0; json_slicer_next(&schemas); i++)
	{
		if (i == header(decoder)->current_schema)
			flat_add_bytes(decoder->blob, METADATA_REF(schema_text), schemas.value);
	}
	initStringInfo(&text);
	for (int i = 0; i < lengthof(kept); i++)
	{
		const Member *member = &decoder->members[kept[i]];
		Bytes value = member_exists(member) ? member->text : bytes_of_string("null");

		appendStringInfo(&text, "%c\"%s\":", i == 0 ? '{' : ',', (const char *) member->name.data);
		appendBinaryStringInfo(&text, (const char *) value.data, (int) value.length);
	}
	appendStringInfoChar(&text, '}');
	flat_add_bytes(decoder->blob, METADATA_REF(definition), bytes_make(text.data, text.len));
}

Bytes
table_metadata_text(Bytes file)
{
	limit_check_metadata(file.length, "table metadata");
	if (bytes_start_with(file, bytes_of_string("\x1F\x8B")))
		return codec_decompress_all(CODEC_GZIP, file, ICE_MAX_METADATA_BYTES);
	return file;
}

Bytes
table_metadata_decode(Bytes file, const char *path)
{
	StringInfoData blob;
	MetadataDecoder decoder = {.blob = &blob};
	MemoryContext work =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg table metadata", ALLOCSET_SMALL_SIZES);
	MemoryContext outer;
	ErrorScope scope;

	error_scope_push(&scope, "metadata file", error_printable(path, strlen(path)));
	initStringInfo(&blob);
	flat_reserve(&blob, sizeof(TableMetadata));
	outer = MemoryContextSwitchTo(work);
	file = table_metadata_text(file);
	decoder.scratch = AllocSetContextCreate(work, "iceberg metadata part", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(decoder.scratch);

	memcpy(decoder.members, table_members, sizeof(table_members));
	members_find(file, "table metadata", decoder.members, TABLE_MEMBER_COUNT);
	decode_header(&decoder);
	decode_properties(&decoder);
	decode_schemas(&decoder);
	repair_name_mapping(header(&decoder));
	decode_specs(&decoder);
	decode_history(&decoder);
	store_definition(&decoder);
	statistics_decode(&blob, decoder.members[STATISTICS].text);

	MemoryContextSwitchTo(outer);
	MemoryContextDelete(work);
	error_scope_pop(&scope);
	return bytes_make(blob.data, blob.len);
}
