/*
 * snapshot.c
 *		Decoding a table's snapshots, of which there may be a hundred thousand.
 *
 * Summaries are most of such a file, and their keys most of a summary.  So a summary is packed
 * as pairs of a key's number in common_keys (or 0 and the key) and the value's JSON text.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "table/metadata_blob.h"
#include "table/packed.h"
#include "table/slices.h"

#define KEY(literal)                                                                               \
	{                                                                                              \
		(const uint8 *) (literal), sizeof(literal) - 1                                             \
	}
#define OPERATION_KEY 1

static const Bytes common_keys[] = {
	[OPERATION_KEY] = KEY("operation"),
	KEY("added-data-files"),
	KEY("added-records"),
	KEY("added-files-size"),
	KEY("changed-partition-count"),
	KEY("total-records"),
	KEY("total-files-size"),
	KEY("total-data-files"),
	KEY("total-delete-files"),
	KEY("total-position-deletes"),
	KEY("total-equality-deletes"),
	KEY("engine-name"),
	KEY("engine-version"),
	KEY("iceberg-version"),
	KEY("app-id"),
	KEY("spark.app.id"),
	KEY("flink.job-id"),
	KEY("flink.operator-id"),
	KEY("flink.max-committed-checkpoint-id"),
	KEY("manifests-created"),
	KEY("manifests-kept"),
	KEY("manifests-replaced"),
	KEY("added-delete-files"),
	KEY("added-dvs"),
	KEY("added-position-delete-files"),
	KEY("added-position-deletes"),
	KEY("added-equality-delete-files"),
	KEY("added-equality-deletes"),
	KEY("deleted-data-files"),
	KEY("deleted-records"),
	KEY("removed-files-size"),
};

typedef struct SnapshotDecoder
{
	StringInfo blob;
	int last_ref;			/* the position of a FlatRef through which everything is added */
	StringInfoData decoded; /* IceSnapshots, whose FlatRefs count from the start of the blob */
	StringInfoData summary;
} SnapshotDecoder;

/* What was last added, counted from the start of the blob. */
static FlatRef
last_added(const SnapshotDecoder *decoder)
{
	FlatRef ref = *FLAT_AT(decoder->blob, FlatRef, decoder->last_ref);

	ref.distance += decoder->last_ref;
	return ref;
}

static FlatRef
add_bytes(SnapshotDecoder *decoder, Bytes bytes)
{
	flat_add_bytes(decoder->blob, decoder->last_ref, bytes);
	return last_added(decoder);
}

static int
common_key_number(Bytes key)
{
	for (int i = 1; i < lengthof(common_keys); i++)
	{
		if (bytes_equal(key, common_keys[i]))
			return i;
	}
	return 0;
}

static void
decode_summary(SnapshotDecoder *decoder, const Member *summary, IceSnapshot *snapshot)
{
	JsonSlicer slicer = member_slicer(summary, JSON_KIND_OBJECT);
	StringInfo packed = &decoder->summary;

	resetStringInfo(packed);
	while (json_slicer_next(&slicer))
	{
		int number = common_key_number(slicer.key);

		CHECK_FOR_INTERRUPTS();
		pack_number(packed, number);
		if (number == 0)
			pack_bytes(packed, slicer.key);
		pack_bytes(packed, slicer.value);
		if (number == OPERATION_KEY && !json_slice_is_null(slicer.value))
			snapshot->operation = add_bytes(decoder, slice_string(slicer.value, "operation"));
	}
	snapshot->packed_summary = add_bytes(decoder, bytes_make(packed->data, packed->len));
}

static FlatRef
decode_manifest_paths(SnapshotDecoder *decoder, const Member *paths)
{
	JsonSlicer slicer = member_slicer(paths, JSON_KIND_ARRAY);
	int ref = flat_add_array(decoder->blob, decoder->last_ref,
							 member_length(paths, JSON_KIND_ARRAY), sizeof(FlatRef));

	for (; json_slicer_next(&slicer); ref += sizeof(FlatRef))
		flat_add_bytes(decoder->blob, ref, slice_string(slicer.value, "manifests"));
	return last_added(decoder);
}

static void
decode_snapshot(SnapshotDecoder *decoder, Bytes text)
{
	enum
	{
		ID,
		PARENT,
		SEQUENCE,
		TIME,
		SUMMARY,
		LIST,
		SCHEMA,
		MANIFESTS,
		KEY_ID
	};
	Member members[] = {
		[ID] = MEMBER("snapshot-id"),
		[PARENT] = MEMBER("parent-snapshot-id"),
		[SEQUENCE] = MEMBER("sequence-number"),
		[TIME] = MEMBER("timestamp-ms"),
		[SUMMARY] = MEMBER("summary"),
		[LIST] = MEMBER("manifest-list"),
		[SCHEMA] = MEMBER("schema-id"),
		[MANIFESTS] = MEMBER("manifests"),
		[KEY_ID] = MEMBER("key-id"),
	};
	IceSnapshot snapshot;

	members_find(text, "snapshot", members, lengthof(members));
	if (member_exists(&members[KEY_ID]))
		refuse_encrypted_table();
	memset(&snapshot, 0, sizeof(snapshot));
	snapshot.id = member_snapshot_id(&members[ID], true);
	snapshot.parent_id = member_snapshot_id(&members[PARENT], false);
	snapshot.sequence_number = member_int64_or(&members[SEQUENCE], 0);
	snapshot.timestamp_ms = member_int64(&members[TIME]);
	snapshot.schema_id = member_int32_or(&members[SCHEMA], -1);
	if (member_exists(&members[LIST]) || !member_exists(&members[MANIFESTS]))
		snapshot.manifest_list = add_bytes(decoder, member_string(&members[LIST]));
	else
		snapshot.manifests = decode_manifest_paths(decoder, &members[MANIFESTS]);
	if (member_exists(&members[SUMMARY]))
		decode_summary(decoder, &members[SUMMARY], &snapshot);
	appendBinaryStringInfo(&decoder->decoded, (const char *) &snapshot, sizeof(snapshot));
}

/* Makes a FlatRef that counts from the start of the blob count from itself. */
static void
anchor(StringInfo blob, FlatRef *ref)
{
	if (ref->distance != 0)
		ref->distance -= (int32) ((char *) ref - blob->data);
}

static int
compare_keys(const void *a, const void *b)
{
	int64 first = ((const SnapshotKey *) a)->id;
	int64 second = ((const SnapshotKey *) b)->id;

	return (first > second) - (first < second);
}

static void
store_snapshots(StringInfo blob, const IceSnapshot *decoded, int count)
{
	int stored_at = flat_add_array(blob, METADATA_REF(snapshots), count, sizeof(IceSnapshot));
	int keys_at = flat_add_array(blob, METADATA_REF(snapshot_keys), count, sizeof(SnapshotKey));
	IceSnapshot *stored = FLAT_AT(blob, IceSnapshot, stored_at);
	SnapshotKey *keys = FLAT_AT(blob, SnapshotKey, keys_at);

	memcpy(stored, decoded, sizeof(IceSnapshot) * count);
	for (int i = 0; i < count; i++)
	{
		anchor(blob, &stored[i].manifest_list);
		anchor(blob, &stored[i].manifests);
		anchor(blob, &stored[i].operation);
		anchor(blob, &stored[i].packed_summary);
		keys[i].id = stored[i].id;
		keys[i].index = i;
	}
	qsort(keys, count, sizeof(SnapshotKey), compare_keys);
	for (int i = 1; i < count; i++)
		ice_check(keys[i].id != keys[i - 1].id,
				  "table metadata has two snapshots with the id " INT64_FORMAT, keys[i].id);
}

/* The array is placed last, since counting the snapshots first would cost a pass over them. */
void
snapshots_decode(StringInfo blob, Bytes array)
{
	SnapshotDecoder decoder = {.blob = blob, .last_ref = flat_reserve(blob, sizeof(FlatRef))};
	JsonSlicer slicer = json_slicer(array, JSON_KIND_ARRAY, "snapshots");
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg snapshot", ALLOCSET_SMALL_SIZES);
	MemoryContext outer;

	initStringInfo(&decoder.decoded);
	initStringInfo(&decoder.summary);
	outer = MemoryContextSwitchTo(scratch);
	while (json_slicer_next(&slicer))
	{
		decode_snapshot(&decoder, slicer.value);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(outer);
	MemoryContextDelete(scratch);
	store_snapshots(blob, (const IceSnapshot *) decoder.decoded.data,
					(int) (decoder.decoded.len / sizeof(IceSnapshot)));
}

/* Reads a summary's next key and value, both as they were written.  False at the end. */
static bool
summary_next(ByteReader *summary, Bytes *key, Bytes *value)
{
	uint64 number;

	if (summary->next == summary->end)
		return false;
	number = unpack_number(&summary->next);
	*key = number != 0 ? common_keys[number] : unpack_bytes(&summary->next);
	*value = unpack_bytes(&summary->next);
	return true;
}

char *
snapshot_summary_json(const IceSnapshot *snapshot)
{
	ByteReader summary = byte_reader(flat_bytes(&snapshot->packed_summary), "summary");
	StringInfoData out;
	Bytes key;
	Bytes value;

	if (summary.next == NULL)
		return NULL;
	initStringInfo(&out);
	appendStringInfoChar(&out, '{');
	while (summary_next(&summary, &key, &value))
	{
		if (bytes_equal(key, common_keys[OPERATION_KEY]))
			continue;
		appendStringInfoString(&out, out.len > 1 ? ",\"" : "\"");
		appendBinaryStringInfo(&out, (const char *) key.data, (int) key.length);
		appendStringInfoString(&out, "\":");
		appendBinaryStringInfo(&out, (const char *) value.data, (int) value.length);
	}
	appendStringInfoChar(&out, '}');
	ice_check(bytes_are_text(bytes_make(out.data, out.len)),
			  "summary of snapshot " INT64_FORMAT " is not UTF-8 text", snapshot->id);
	return out.data;
}

/* A count, in quotes or not, or else -1. */
static int64
parse_count(Bytes text)
{
	int64 count = 0;

	if (text.data[0] == '"')
		text = bytes_make(text.data + 1, text.length - 2);
	if (text.length == 0 || text.length > 18)
		return -1;
	for (size_t i = 0; i < text.length; i++)
	{
		if (text.data[i] < '0' || text.data[i] > '9')
			return -1;
		count = count * 10 + (text.data[i] - '0');
	}
	return count;
}

int64
snapshot_summary_count(const IceSnapshot *snapshot, const char *name)
{
	ByteReader summary = byte_reader(flat_bytes(&snapshot->packed_summary), "summary");
	Bytes key;
	Bytes value;

	while (summary_next(&summary, &key, &value))
	{
		if (bytes_equal(key, bytes_of_string(name)))
			return parse_count(value);
	}
	return -1;
}
