/*
 * manifest_list.c
 *		From a manifest list to its blob.
 */
#include "postgres.h"

#include "table/manifest.h"
#include "table/metadata_blob.h"
#include "table/records.h"

struct ManifestList
{
	FlatRef files;
};

enum SummaryField
{
	CONTAINS_NULL,
	CONTAINS_NAN,
	LOWER_BOUND,
	UPPER_BOUND
};

static const IceField summary_fields[] = {
	[CONTAINS_NULL] = SCALAR_FIELD(509, "contains_null", ICE_BOOLEAN),
	[CONTAINS_NAN] = SCALAR_FIELD(518, "contains_nan", ICE_BOOLEAN),
	[LOWER_BOUND] = SCALAR_FIELD(510, "lower_bound", ICE_BINARY),
	[UPPER_BOUND] = SCALAR_FIELD(511, "upper_bound", ICE_BINARY),
};

static const IceField summary_element[] = {
	NESTED_FIELD(508, "element", ICE_STRUCT, summary_fields),
};

enum ListField
{
	PATH,
	LENGTH,
	SPEC_ID,
	CONTENT,
	SEQUENCE_NUMBER,
	MIN_SEQUENCE_NUMBER,
	ADDED_SNAPSHOT_ID,
	ADDED_FILES,
	EXISTING_FILES,
	DELETED_FILES,
	ADDED_ROWS,
	EXISTING_ROWS,
	DELETED_ROWS,
	PARTITIONS,
	KEY_METADATA,
	FIRST_ROW_ID
};

/* Every integer is read as a long, since writers do not agree on the widths. */
static const IceField list_fields[] = {
	[PATH] = SCALAR_FIELD(500, "manifest_path", ICE_STRING),
	[LENGTH] = SCALAR_FIELD(501, "manifest_length", ICE_LONG),
	[SPEC_ID] = SCALAR_FIELD(502, "partition_spec_id", ICE_LONG),
	[CONTENT] = SCALAR_FIELD(517, "content", ICE_LONG),
	[SEQUENCE_NUMBER] = SCALAR_FIELD(515, "sequence_number", ICE_LONG),
	[MIN_SEQUENCE_NUMBER] = SCALAR_FIELD(516, "min_sequence_number", ICE_LONG),
	[ADDED_SNAPSHOT_ID] = SCALAR_FIELD(503, "added_snapshot_id", ICE_LONG),
	[ADDED_FILES] = SCALAR_FIELD(504, "added_files_count", ICE_LONG),
	[EXISTING_FILES] = SCALAR_FIELD(505, "existing_files_count", ICE_LONG),
	[DELETED_FILES] = SCALAR_FIELD(506, "deleted_files_count", ICE_LONG),
	[ADDED_ROWS] = SCALAR_FIELD(512, "added_rows_count", ICE_LONG),
	[EXISTING_ROWS] = SCALAR_FIELD(513, "existing_rows_count", ICE_LONG),
	[DELETED_ROWS] = SCALAR_FIELD(514, "deleted_rows_count", ICE_LONG),
	[PARTITIONS] = NESTED_FIELD(507, "partitions", ICE_LIST, summary_element),
	[KEY_METADATA] = SCALAR_FIELD(519, "key_metadata", ICE_BINARY),
	[FIRST_ROW_ID] = SCALAR_FIELD(520, "first_row_id", ICE_LONG),
};

#define FILE_REF(position, member) ((position) + (int) offsetof(ManifestFile, member))

static void
add_bound(StringInfo blob, int ref, Bytes bound)
{
	if (bound.data != NULL)
		flat_add_bytes(blob, ref, bound);
}

static void
decode_summaries(StringInfo blob, int file, const Vector *partitions, int row)
{
	int first;
	int count = record_elements(partitions, row, &first);
	int position = flat_add_array(blob, FILE_REF(file, summaries), count, sizeof(PartitionSummary));

	for (int i = first; i < first + count; i++, position += sizeof(PartitionSummary))
	{
		PartitionSummary *summary = FLAT_AT(blob, PartitionSummary, position);
		Vector *const *members = partitions->children[0]->children;

		summary->contains_null = summary->contains_nan = -1;
		if (vector_is_null(partitions->children[0], i))
			continue;
		summary->contains_null = (int8) record_integer(members[CONTAINS_NULL], i, -1);
		summary->contains_nan = (int8) record_integer(members[CONTAINS_NAN], i, -1);
		add_bound(blob, position + (int) offsetof(PartitionSummary, lower),
				  record_bytes(members[LOWER_BOUND], i));
		add_bound(blob, position + (int) offsetof(PartitionSummary, upper),
				  record_bytes(members[UPPER_BOUND], i));
	}
}

static void
decode_file(StringInfo blob, int position, const Vector **columns, int row)
{
	ManifestFile *file = FLAT_AT(blob, ManifestFile, position);
	Bytes path = record_text(columns[PATH], row, &list_fields[PATH]);
	int64 content = record_integer(columns[CONTENT], row, 0);

	if (record_bytes(columns[KEY_METADATA], row).length > 0)
		refuse_encrypted_table();
	ice_check(content == 0 || content == 1, "manifest has the unknown content " INT64_FORMAT,
			  content);
	file->length = record_count(columns[LENGTH], row);
	file->spec_id = vector_is_null(columns[SPEC_ID], row)
						? -1
						: record_int32(columns[SPEC_ID], row, &list_fields[SPEC_ID]);
	file->holds_deletes = content == 1;
	file->sequence_number = record_integer(columns[SEQUENCE_NUMBER], row, 0);
	file->min_sequence_number = record_integer(columns[MIN_SEQUENCE_NUMBER], row, 0);
	file->added_snapshot_id = record_integer(columns[ADDED_SNAPSHOT_ID], row, ICE_NO_SNAPSHOT);
	file->first_row_id = record_count(columns[FIRST_ROW_ID], row);
	file->added_files = record_count(columns[ADDED_FILES], row);
	file->existing_files = record_count(columns[EXISTING_FILES], row);
	file->deleted_files = record_count(columns[DELETED_FILES], row);
	file->added_rows = record_count(columns[ADDED_ROWS], row);
	file->existing_rows = record_count(columns[EXISTING_ROWS], row);
	file->deleted_rows = record_count(columns[DELETED_ROWS], row);
	ice_check(Max(file->added_files, Max(file->existing_files, file->deleted_files)) <=
				  PG_INT32_MAX,
			  "a manifest's count of files is out of range");
	flat_add_bytes(blob, FILE_REF(position, path), path);
	decode_summaries(blob, position, columns[PARTITIONS], row);
}

/* Stores ManifestFiles that were each decoded at the position `staged`. */
static void
store_files(StringInfo blob, int staged, const ManifestFile *decoded, int count)
{
	int target = flat_add_array(blob, offsetof(ManifestList, files), count, sizeof(ManifestFile));

	for (int i = 0; i < count; i++, target += sizeof(ManifestFile))
	{
		ManifestFile *file = FLAT_AT(blob, ManifestFile, target);

		*file = decoded[i];
		file->path.distance -= target - staged;
		file->summaries.distance -= target - staged;
	}
}

Bytes
manifest_list_decode(Bytes file, const char *path)
{
	StringInfoData blob;
	StringInfoData decoded;
	RecordReader reader;
	int staged;

	initStringInfo(&blob);
	flat_reserve(&blob, sizeof(ManifestList));
	staged = flat_reserve(&blob, sizeof(ManifestFile));
	records_open(&reader, &blob, file, "manifest list", path);
	ice_check(stored_member(&file_reader_info(reader.file)->schema, &list_fields[PATH]) != NULL,
			  "file is not a manifest list");
	records_start(&reader, list_fields, lengthof(list_fields));
	initStringInfo(&decoded);
	while (records_next_batch(&reader))
	{
		for (int row = 0; row < reader.row_count; row++)
		{
			decode_file(&blob, staged, reader.columns, row);
			appendBinaryStringInfo(&decoded, blob.data + staged, sizeof(ManifestFile));
		}
	}
	store_files(&blob, staged, (const ManifestFile *) decoded.data,
				(int) (decoded.len / sizeof(ManifestFile)));
	records_close(&reader);
	return bytes_make(blob.data, blob.len);
}

Bytes
manifest_list_of_snapshot(const IceSnapshot *snapshot)
{
	const FlatRef *paths = flat_array(&snapshot->manifests);
	StringInfoData blob;
	int position;

	initStringInfo(&blob);
	flat_reserve(&blob, sizeof(ManifestList));
	position = flat_add_array(&blob, offsetof(ManifestList, files), snapshot->manifests.count,
							  sizeof(ManifestFile));
	for (uint32 i = 0; i < snapshot->manifests.count; i++, position += sizeof(ManifestFile))
	{
		ManifestFile *file = FLAT_AT(&blob, ManifestFile, position);

		file->length = file->first_row_id = file->spec_id = -1;
		file->added_snapshot_id = ICE_NO_SNAPSHOT;
		file->added_files = file->existing_files = file->deleted_files = -1;
		file->added_rows = file->existing_rows = file->deleted_rows = -1;
		flat_add_bytes(&blob, FILE_REF(position, path), flat_bytes(&paths[i]));
	}
	return bytes_make(blob.data, blob.len);
}

int
manifest_list_files(const ManifestList *list, const ManifestFile **files)
{
	*files = flat_array(&list->files);
	return (int) list->files.count;
}

/* An Avro file that is cut off behind its header looks like a valid, empty one. */
void
manifest_list_check(const ManifestList *list, const IceSnapshot *snapshot)
{
	ice_check(list->files.count > 0 || snapshot_summary_count(snapshot, "added-data-files") <= 0,
			  "manifest list of snapshot " INT64_FORMAT " is empty, but the snapshot added files",
			  snapshot->id);
}

/* Data and delete files together, since a cut loses some of either; -1 if they are not counted. */
static int64
count_live_files(const ManifestList *list)
{
	const ManifestFile *files;
	int count = manifest_list_files(list, &files);
	int64 total = 0;

	for (int i = 0; i < count; i++)
	{
		if (files[i].added_files < 0 || files[i].existing_files < 0)
			return -1;
		total += files[i].added_files + files[i].existing_files;
	}
	return total;
}

static int64
summary_sum(const IceSnapshot *snapshot, const char *of_data, const char *of_deletes)
{
	int64 data = snapshot_summary_count(snapshot, of_data);
	int64 deletes = snapshot_summary_count(snapshot, of_deletes);

	return Max(data, 0) + Max(deletes, 0);
}

bool
manifest_list_falls_short(const ManifestList *list, const IceSnapshot *snapshot)
{
	int64 live = count_live_files(list);

	return live >= 0 && live < summary_sum(snapshot, "total-data-files", "total-delete-files");
}

void
manifest_list_check_with_parent(const ManifestList *list, const IceSnapshot *snapshot,
								const ManifestList *parent)
{
	const char *operation = flat_target(&snapshot->operation);
	int64 inherited = count_live_files(parent);
	int64 live = count_live_files(list);
	int64 expected = inherited + summary_sum(snapshot, "added-data-files", "added-delete-files") -
					 summary_sum(snapshot, "deleted-data-files", "removed-delete-files");

	if (inherited < 0 || live >= expected)
		return;

	/* Other operations remove files, and a writer may fail to count them. */
	ereport(operation != NULL && strcmp(operation, "append") == 0 ? ERROR : WARNING,
			errcode(ERRCODE_DATA_CORRUPTED),
			errmsg("manifest list of snapshot " INT64_FORMAT " has " INT64_FORMAT
				   " files, but should have " INT64_FORMAT,
				   snapshot->id, live, expected),
			errdetail("The snapshot's summary and its parent's manifest list both call for more."),
			errhint("Check whether \"%s\" was cut short.",
					error_printable(flat_target(&snapshot->manifest_list),
									snapshot->manifest_list.count)));
}
