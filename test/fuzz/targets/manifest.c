/*
 * manifest.c
 *		Fuzzes manifests and manifest lists, and pruning by what they hold.
 *
 * The table's fields have the ids from 1 and the types of `columns`, and each is a partition field.
 */
#include "postgres.h"

#include "fuzz/data_file.h"
#include "table/manifest_writer.h"
#include "table/prune.h"
#include "table/transform.h"

static const struct
{
	const char *type;
	const char *transform;
} columns[] = {
	{"long", "identity"},	{"string", "truncate[3]"},	   {"timestamp", "day"},
	{"double", "identity"}, {"decimal(20,2)", "identity"}, {"uuid", "identity"},
	{"int", "bucket[4]"},	{"boolean", "identity"},	   {"date", "void"},
};

static PartitionField fields[lengthof(columns)];
static const IcePartitionSpec spec = {0, lengthof(columns), fields};

static void
describe_spec(void)
{
	for (int i = 0; i < spec.field_count; i++)
	{
		PartitionField *field = &fields[i];

		*field = (PartitionField){FIRST_PARTITION_FIELD_ID + i, columns[i].type, i + 1};
		ice_type_parse(columns[i].type, &field->source_type);
		field->transform = transform_parse(columns[i].transform, &field->argument);
		field->result_type = transform_result_type(field->transform, field->source_type);
	}
}

/* One of two predicates, which between them have each kind of leaf on many types. */
static const Predicate *
make_predicate(PredicateOp join)
{
	static const PredicateOp ops[] = {PRED_IN,	   PRED_GT,		 PRED_LE,
									  PRED_NOT_IN, PRED_IS_NULL, PRED_NOT_NULL};
	const Predicate *leaves[lengthof(columns)];

	for (int i = 0; i < spec.field_count; i++)
	{
		IceType type = fields[i].source_type;
		PredicateOp op = ops[(i + join) % lengthof(ops)];
		IceValue value = ice_type_layout(type) == LAYOUT_BYTES
							 ? ICE_BYTES(bytes_of_string("0123456789abcdef"))
							 : ICE_INTEGER(1);

		leaves[i] = predicate_leaf(op, i + 1, type, &value, op > PRED_NOT_NULL);
	}
	return predicate_join(join, leaves, spec.field_count);
}

static void
use_file(const ContentFile *file)
{
	FileLayout layout = content_file_layout(file);
	ColumnMetrics metrics;
	IceValue value;

	fuzz_use_string(file->path);
	fuzz_use_string(file->format_name);
	fuzz_use_string(file->referenced_data_file);
	fuzz_use_bytes(bytes_make(file->equality_ids, sizeof(int32) * file->equality_id_count));
	fuzz_use_bytes(bytes_make(layout.split_offsets, sizeof(int64) * layout.split_offset_count));
	fuzz_use_bytes(layout.key_metadata);
	for (int i = 0; i < manifest_metrics_count(file->manifest); i++)
	{
		if (!content_file_metrics(file, manifest_metrics_field_id(file->manifest, i), &metrics))
			continue;
		fuzz_use_bytes(metrics.lower);
		fuzz_use_bytes(metrics.upper);
	}
	for (int i = 0; i < spec.field_count; i++)
	{
		FieldStats stats = {0};

		content_file_stats(file, i + 1, fields[i].source_type, &stats);
		content_file_try_partition_value(file, &spec, i, &value);
	}
}

static void
read_manifest(void *input)
{
	const Manifest *manifest = manifest_of(bytes_copy(manifest_decode(*(Bytes *) input, "input")));
	const ManifestFile listed = {.spec_id = -1, .added_files = -1, .existing_files = -1};
	int count = manifest_file_count(manifest);
	bool *candidates = palloc(count);
	StringInfoData text;

	for (PredicateOp join = PRED_AND; join <= PRED_OR; join++)
	{
		const Predicate *rows = make_predicate(join);

		memset(candidates, true, count);
		manifest_prune_by_partition(manifest, &spec, partition_spec_project(&spec, rows),
									candidates);
		memset(candidates, true, count);
		manifest_prune_by_metrics(manifest, rows, NULL, candidates);
	}
	initStringInfo(&text);
	for (int i = 0; i < Min(count, 100); i++)
	{
		ContentFile file;

		manifest_get_file(manifest, &listed, count - 1 - i, &file);
		use_file(&file);
		if (content_file_can_be_copied(&file, &spec))
			manifest_record_of_existing(&file, &spec, STATUS_EXISTING);
		content_file_append_partition_key(&text, &file, &spec);
		content_file_append_partition_json(&text, &file, &spec);
	}
	manifest_check(manifest, &listed);
}

static void
read_list(void *input)
{
	const ManifestList *list =
		manifest_list_of(bytes_copy(manifest_list_decode(*(Bytes *) input, "input")));
	const ManifestFile *files;
	int count = manifest_list_files(list, &files);

	for (PredicateOp join = PRED_AND; join <= PRED_OR; join++)
	{
		const Predicate *projected = partition_spec_project(&spec, make_predicate(join));

		for (int i = 0; i < count; i++)
		{
			fuzz_use_bytes(flat_bytes(&files[i].path));
			manifest_might_match(&files[i], &spec, projected);
		}
	}
}

void
fuzz_target(Bytes input)
{
	describe_spec();
	fuzz_step(read_manifest, &input);
	fuzz_step(read_list, &input);
}

size_t
fuzz_mutate(uint8 *data, size_t length, size_t capacity)
{
	return fuzz_mutate_avro(data, length, capacity);
}
