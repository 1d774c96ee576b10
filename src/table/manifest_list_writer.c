/*
 * manifest_list_writer.c
 *		Encoding a manifest list, which gives new manifests their sequence numbers and row ids.
 */
#include "postgres.h"

#include "common/int.h"

#include "format/avro/avro_writer.h"
#include "table/avro_fields.h"
#include "table/manifest_writer.h"

/* clang-format off */

/* %s takes the fields of version 3. */
#define LIST_SCHEMA AVRO_RECORD("manifest_file", \
	AVRO_REQUIRED(500, "manifest_path", AVRO_STRING) "," \
	AVRO_REQUIRED(501, "manifest_length", AVRO_LONG) "," \
	AVRO_REQUIRED(502, "partition_spec_id", AVRO_INT) "," \
	AVRO_REQUIRED(517, "content", AVRO_INT) "," \
	AVRO_REQUIRED(515, "sequence_number", AVRO_LONG) "," \
	AVRO_REQUIRED(516, "min_sequence_number", AVRO_LONG) "," \
	AVRO_REQUIRED(503, "added_snapshot_id", AVRO_LONG) "," \
	AVRO_REQUIRED(504, "added_files_count", AVRO_INT) "," \
	AVRO_REQUIRED(505, "existing_files_count", AVRO_INT) "," \
	AVRO_REQUIRED(506, "deleted_files_count", AVRO_INT) "," \
	AVRO_REQUIRED(512, "added_rows_count", AVRO_LONG) "," \
	AVRO_REQUIRED(513, "existing_rows_count", AVRO_LONG) "," \
	AVRO_REQUIRED(514, "deleted_rows_count", AVRO_LONG) "," \
	AVRO_OPTIONAL(507, "partitions", AVRO_LIST(508, AVRO_RECORD("r508", \
		AVRO_REQUIRED(509, "contains_null", AVRO_BOOLEAN) "," \
		AVRO_OPTIONAL(518, "contains_nan", AVRO_BOOLEAN) "," \
		AVRO_OPTIONAL(510, "lower_bound", AVRO_BYTES) "," \
		AVRO_OPTIONAL(511, "upper_bound", AVRO_BYTES)))) "," \
	AVRO_OPTIONAL(519, "key_metadata", AVRO_BYTES) "%s")

#define VERSION_3_FIELDS "," AVRO_OPTIONAL(520, "first_row_id", AVRO_LONG)

/* clang-format on */

bool
manifest_can_be_listed(const ManifestFile *listed)
{
	return listed->length >= 0 && listed->spec_id >= 0 &&
		   listed->added_snapshot_id != ICE_NO_SNAPSHOT && listed->added_files >= 0 &&
		   listed->existing_files >= 0 && listed->deleted_files >= 0 && listed->added_rows >= 0 &&
		   listed->existing_rows >= 0 && listed->deleted_rows >= 0;
}

/* Without summaries, the manifest of an unpartitioned table has an empty list; another has null. */
static void
put_summaries(StringInfo out, const SnapshotTarget *target, const ManifestFile *listed)
{
	const PartitionSummary *summaries = flat_array(&listed->summaries);
	const JsonNode *fields = table_definition_spec_fields(target->definition, listed->spec_id);
	int count = (int) listed->summaries.count;

	if (!avro_put_presence(out, count > 0 || json_node_length(fields, "partition fields") == 0))
		return;
	if (count > 0)
		avro_put_long(out, count);
	for (int i = 0; i < count; i++)
	{
		appendStringInfoChar(out, (char) (summaries[i].contains_null != 0));
		if (avro_put_presence(out, summaries[i].contains_nan >= 0))
			appendStringInfoChar(out, (char) summaries[i].contains_nan);
		avro_put_bytes_or_null(out, flat_bytes(&summaries[i].lower));
		avro_put_bytes_or_null(out, flat_bytes(&summaries[i].upper));
	}
	avro_put_long(out, 0);
}

/* Existing files may lack row ids too, after an upgrade from version 2. */
static int64
assign_row_ids(const ManifestFile *listed, ListNumbers *numbers)
{
	int64 first = numbers->first_row_id + numbers->added_rows;
	int64 next;

	if (listed->holds_deletes)
		return -1;
	if (listed->first_row_id >= 0 || numbers->first_row_id < 0)
		return listed->first_row_id;
	ice_check(!pg_add_s64_overflow(first, listed->added_rows, &next) &&
				  !pg_add_s64_overflow(next, listed->existing_rows, &next),
			  "the table's row ids are out of range");
	numbers->added_rows = next - numbers->first_row_id;
	return first;
}

static void
put_sequence_number(StringInfo out, int64 number, const ListNumbers *numbers)
{
	avro_put_long(out, number != SEQUENCE_OF_COMMIT ? number : numbers->sequence_number);
}

static void
put_manifest(StringInfo out, const SnapshotTarget *target, const ManifestFile *listed,
			 ListNumbers *numbers)
{
	avro_put_bytes(out, flat_bytes(&listed->path));
	avro_put_long(out, listed->length);
	avro_put_long(out, listed->spec_id);
	avro_put_long(out, listed->holds_deletes);
	put_sequence_number(out, listed->sequence_number, numbers);
	put_sequence_number(out, listed->min_sequence_number, numbers);
	avro_put_long(out, listed->added_snapshot_id);
	avro_put_long(out, listed->added_files);
	avro_put_long(out, listed->existing_files);
	avro_put_long(out, listed->deleted_files);
	avro_put_long(out, listed->added_rows);
	avro_put_long(out, listed->existing_rows);
	avro_put_long(out, listed->deleted_rows);
	put_summaries(out, target, listed);
	avro_put_presence(out, false);
	if (target->format_version >= 3)
		avro_put_count_or_null(out, assign_row_ids(listed, numbers));
}

Bytes
manifest_list_encode(const SnapshotTarget *target, const char *path,
					 const ManifestFile *const *manifests, int count, ListNumbers *numbers)
{
	bool has_row_ids = target->format_version >= 3;
	AvroProperty properties[] = {
		{"snapshot-id", psprintf(INT64_FORMAT, target->snapshot_id)},
		{"parent-snapshot-id", numbers->parent_id != ICE_NO_SNAPSHOT
								   ? psprintf(INT64_FORMAT, numbers->parent_id)
								   : "null"},
		{"sequence-number", psprintf(INT64_FORMAT, numbers->sequence_number)},
		{"format-version", psprintf("%d", target->format_version)},
		{"first-row-id", psprintf(INT64_FORMAT, numbers->first_row_id)},
	};
	AvroWriter avro;

	numbers->added_rows = 0;
	avro_writer_begin(&avro, path, psprintf(LIST_SCHEMA, has_row_ids ? VERSION_3_FIELDS : ""),
					  properties, (int) lengthof(properties) - !has_row_ids, target->compresses);
	for (int i = 0; i < count; i++)
	{
		put_manifest(&avro.block, target, manifests[i], numbers);
		avro_writer_end_record(&avro);
	}
	return avro_writer_finish(&avro);
}
