/*
 * metadata.c
 *		Fuzzes table metadata, with the defaults, name mappings and partition specs in it.
 */
#include "postgres.h"

#include "fuzz/data_file.h"
#include "table/manifest.h"
#include "table/update.h"

#define MAX_SPEC_ID 2

/* An Avro file of two rows, whose one column "a" has no field id. */
static const char old_file[] =
	"Obj\x01\x02\x16"
	"avro.schema\x84\x01"
	"{\"type\":\"record\",\"name\":\"r\",\"fields\":[{\"name\":\"a\",\"type\":\"long\"}]}\x00"
	"0123456789abcdef\x04\x04\x02\x04"
	"0123456789abcdef";

static void
use_field(const IceField *field)
{
	fuzz_use_string(field->name);
	fuzz_use_string(field->doc);
	fuzz_use_string(field->initial_default);
	fuzz_use_string(field->unsupported_type);
	fuzz_use_string(ice_type_name(field->type));
	for (int i = 0; i < field->child_count; i++)
		use_field(&field->children[i]);
}

static void
use_snapshots(const TableMetadata *metadata)
{
	const IceSnapshot *snapshots;
	int count = table_metadata_snapshots(metadata, &snapshots);

	for (int i = 0; i < count; i++)
	{
		fuzz_use_bytes(flat_bytes(&snapshots[i].manifest_list));
		fuzz_use_bytes(flat_bytes(&snapshots[i].operation));
		fuzz_use_bytes(manifest_list_of_snapshot(&snapshots[i]));
		fuzz_use_string(snapshot_summary_json(&snapshots[i]));
		snapshot_summary_count(&snapshots[i], "total-records");
		if (table_metadata_snapshot(metadata, snapshots[i].id) != &snapshots[i])
			elog(ERROR, "snapshot %d is not found by its id", i);
	}
}

static void
use_lists(const TableMetadata *metadata)
{
	const SnapshotRef *refs;
	const MetadataLogEntry *files;
	const SnapshotLogEntry *log;
	const TableProperty *properties;
	int count = table_metadata_snapshot_log(metadata, &log);

	fuzz_use_bytes(bytes_make(log, sizeof(SnapshotLogEntry) * count));
	for (int i = table_metadata_refs(metadata, &refs); i-- > 0;)
		table_metadata_ref(metadata, flat_target(&refs[i].name));
	for (int i = table_metadata_log(metadata, &files); i-- > 0;)
		fuzz_use_string(flat_target(&files[i].file));
	for (int i = table_metadata_properties(metadata, &properties); i-- > 0;)
		fuzz_use_string(table_metadata_property(metadata, flat_target(&properties[i].key)));
}

/* Reads a file from before the columns were added. */
static void
use_defaults(void *metadata)
{
	const IceField *schema = table_metadata_current_schema(metadata);
	const IceField **columns = palloc(sizeof(IceField *) * schema->child_count);
	const NameMapping *mapping = table_metadata_name_mapping(metadata);
	const NameMapping no_names = {0};
	ReadRequest request = {schema->child_count, columns, mapping != NULL ? mapping : &no_names};
	FileReader *reader = file_reader_open(
		FORMAT_AVRO, byte_source_in_memory(bytes_make(old_file, sizeof(old_file) - 1), "old"));
	static const Selection rows = {2, {0, 1}};
	RowSpan span;

	for (int i = 0; i < schema->child_count; i++)
		columns[i] = &schema->children[i];
	file_reader_start(reader, &request);
	if (!file_reader_next(reader, &span) || span.count != rows.count)
		elog(ERROR, "old file lacks its rows");
	for (int i = 0; i < schema->child_count; i++)
		fuzz_use_column(columns[i], file_reader_column(reader, i, NULL), &rows);
}

static void
project_source(const IcePartitionSpec *spec, const PartitionField *field)
{
	IceLayout layout = ice_type_layout(field->source_type);
	IceValue value = layout == LAYOUT_BYTES ? ICE_BYTES(bytes_of_string("0123456789abcdef"))
											: ICE_INTEGER(layout == LAYOUT_BOOL ? 1 : -1001);
	PredicateOp last = field->source_type.kind == ICE_STRING ? PRED_STARTS_WITH : PRED_NOT_IN;

	for (PredicateOp op = PRED_IS_NULL; layout != LAYOUT_NONE && op <= last; op++)
		partition_spec_project(spec, predicate_leaf(op, field->source_id, field->source_type,
													&value, op > PRED_NOT_NULL));
}

static void
use_specs(const TableMetadata *metadata)
{
	for (int32 id = 0; id <= MAX_SPEC_ID; id++)
	{
		const IcePartitionSpec *spec = table_metadata_spec(metadata, id);

		partition_spec_is_unpartitioned(spec);
		for (int i = 0; i < spec->field_count; i++)
		{
			fuzz_use_string(spec->fields[i].name);
			table_metadata_schema_with_field(metadata, spec->fields[i].source_id);
			project_source(spec, &spec->fields[i]);
		}
	}
}

/* A commit goes over the file's text again, and parses what readers leave alone. */
static void
commit_to(void *arg)
{
	const UpdateBase *base = arg;
	const TableDefinition *definition = table_definition(base->metadata);
	const NewSnapshot snapshot = {
		9, 2, 9, 9, definition->schema_id, "l9", "{}", definition->next_row_id};
	const MetadataUpdate update = {&snapshot, MAIN_BRANCH, 9, 1, (const char *[]){"t"},
								   1,		  (int64[]){1}};
	StringInfoData request;

	table_definition_spec_fields(definition, definition->default_spec_id);
	initStringInfo(&request);
	update_append_request(&request, &update, base->metadata);
	update_is_applied(
		&update, base->metadata,
		table_metadata_of(table_metadata_decode(update_apply(&update, base, 9), "next")));
	table_property_int64(base->metadata, "n", 0);
	table_property_bool(base->metadata, "a", false);
}

void
fuzz_target(Bytes input)
{
	const TableMetadata *metadata =
		table_metadata_of(bytes_copy(table_metadata_decode(input, "input")));
	const IceSnapshot *counted;

	fuzz_use_string(table_metadata_uuid(metadata));
	fuzz_use_string(table_metadata_location(metadata));
	table_metadata_distinct_count(metadata, 1, &counted);
	for (int i = 0; i < table_metadata_schema_count(metadata); i++)
		use_field(table_metadata_schema_at(metadata, i));
	use_snapshots(metadata);
	use_lists(metadata);
	fuzz_step(use_defaults, (void *) metadata);
	fuzz_step(commit_to, &(UpdateBase){input, "input", metadata});
	use_specs(metadata);
}

size_t
fuzz_mutate(uint8 *data, size_t length, size_t capacity)
{
	return fuzz_mutate_json(data, length, capacity);
}
