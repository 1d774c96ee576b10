/*
 * served.c
 *		Extracts from a table's metadata what must be known of it later without a request.
 */
#include "postgres.h"

#include "evidence/served.h"

#define EPOCH_OFFSET_MS ((int64) (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * SECS_PER_DAY * 1000)

/* The start of the year 10000. */
#define MAX_COMMIT_MS INT64CONST(253402300800000)

/* Followed by its name and its children. */
typedef struct PackedField
{
	int32 id;
	IceType type;
	int32 child_count;
} PackedField;

/* Whatever a writer recorded becomes a time that can be printed and subtracted. */
static TimestampTz
commit_time(int64 ms)
{
	return (Min(Max(ms, 0), MAX_COMMIT_MS) - EPOCH_OFFSET_MS) * 1000;
}

static bool
follows_main(const TableOptions *options)
{
	return !options->has_snapshot_id && !options->has_as_of &&
		   (options->ref == NULL || strcmp(options->ref, "main") == 0);
}

static const IceSnapshot *
snapshot_by_options(const TableOptions *options, const TableMetadata *metadata)
{
	const SnapshotLogEntry *log;
	const SnapshotRef *ref;

	if (follows_main(options))
		return table_metadata_current_snapshot(metadata);
	if (options->has_snapshot_id)
		return table_metadata_snapshot(metadata, options->snapshot_id);
	if (options->has_as_of)
	{
		for (int i = table_metadata_snapshot_log(metadata, &log) - 1; i >= 0; i--)
			if (commit_time(log[i].timestamp_ms) <= options->as_of)
				return table_metadata_snapshot(metadata, log[i].snapshot_id);
		return NULL;
	}
	ref = table_metadata_ref(metadata, options->ref);
	return ref != NULL ? table_metadata_snapshot(metadata, ref->snapshot_id) : NULL;
}

ServedSnapshot
served_snapshot(const TableOptions *options, const TableMetadata *metadata)
{
	const IceSnapshot *snapshot = snapshot_by_options(options, metadata);
	const SnapshotLogEntry *log;
	int count = table_metadata_snapshot_log(metadata, &log);

	if (snapshot == NULL)
		return (ServedSnapshot){ICE_NO_SNAPSHOT, 0};
	if (follows_main(options) && count > 0 && log[count - 1].snapshot_id == snapshot->id)
		return (ServedSnapshot){snapshot->id, commit_time(log[count - 1].timestamp_ms)};
	return (ServedSnapshot){snapshot->id, commit_time(snapshot->timestamp_ms)};
}

static bool
comes_after(int64 id, int64 timestamp_ms, ServedSnapshot earlier)
{
	return earlier.id == ICE_NO_SNAPSHOT ||
		   (id != earlier.id && commit_time(timestamp_ms) >= earlier.committed_at);
}

TimestampTz
served_superseded_at(const TableOptions *options, const TableMetadata *metadata,
					 ServedSnapshot earlier)
{
	int64 first_ms = table_metadata_last_updated_ms(metadata);
	const SnapshotLogEntry *log;
	int count = table_metadata_snapshot_log(metadata, &log);
	const IceSnapshot *snapshot;

	if (follows_main(options) && count > 0)
	{
		while (--count >= 0 &&
			   comes_after(log[count].snapshot_id, log[count].timestamp_ms, earlier))
			first_ms = log[count].timestamp_ms;
		return commit_time(first_ms);
	}

	/* A branch has no log, only parents.  The count ends a cycle among them. */
	count = table_metadata_snapshots(metadata, &snapshot);
	snapshot = snapshot_by_options(options, metadata);
	while (snapshot != NULL && --count >= 0 &&
		   comes_after(snapshot->id, snapshot->timestamp_ms, earlier))
	{
		first_ms = snapshot->timestamp_ms;
		snapshot = table_metadata_snapshot(metadata, snapshot->parent_id);
	}
	return commit_time(first_ms);
}

static void
text_pack(StringInfo out, const char *text)
{
	appendStringInfoString(out, text != NULL ? text : "");
	appendStringInfoChar(out, '\0');
}

static const char *
text_unpack(ByteReader *reader)
{
	return (const char *) byte_reader_take(reader, strlen((const char *) reader->next) + 1).data;
}

/* Below the top, only a list's element has a say in a column's type. */
static void
field_pack(StringInfo out, const IceField *field, bool is_root)
{
	PackedField packed = {field->id, field->type,
						  is_root || field->type.kind == ICE_LIST ? field->child_count : 0};

	appendBinaryStringInfo(out, (const char *) &packed, sizeof(packed));
	text_pack(out, field->name);
	for (int i = 0; i < packed.child_count; i++)
		field_pack(out, &field->children[i], false);
}

static void
field_unpack(ByteReader *reader, IceField *field)
{
	PackedField packed;

	memcpy(&packed, byte_reader_take(reader, sizeof(packed)).data, sizeof(packed));
	*field = (IceField){.id = packed.id, .type = packed.type, .child_count = packed.child_count};
	field->name = text_unpack(reader);
	field->children = palloc(packed.child_count * sizeof(IceField));
	for (int i = 0; i < packed.child_count; i++)
		field_unpack(reader, &field->children[i]);
}

Bytes
served_schema_pack(const TableMetadata *metadata)
{
	StringInfoData out;

	initStringInfo(&out);
	text_pack(&out, table_metadata_uuid(metadata));
	field_pack(&out, table_metadata_current_schema(metadata), true);
	return bytes_make(out.data, out.len);
}

const IceField *
served_schema_unpack(Bytes packed, const char **uuid)
{
	ByteReader reader = byte_reader(packed, "registered schema");
	IceField *schema = palloc(sizeof(IceField));

	*uuid = text_unpack(&reader);
	field_unpack(&reader, schema);
	return schema;
}
