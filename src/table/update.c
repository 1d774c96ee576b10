/*
 * update.c
 *		A metadata update in the REST protocol's terms, and finding out whether it was made.
 */
#include "postgres.h"

#include "base/value_text.h"
#include "table/update.h"

int64
ref_snapshot_id(const TableMetadata *metadata, const char *name)
{
	const SnapshotRef *ref = table_metadata_ref(metadata, name);

	return ref != NULL ? ref->snapshot_id : ICE_NO_SNAPSHOT;
}

static void
append_member_unless_absent(StringInfo out, const char *key, int64 value)
{
	if (value != -1)
		appendStringInfo(out, ",\"%s\":" INT64_FORMAT, key, value);
}

void
new_snapshot_append_json(StringInfo out, const NewSnapshot *snapshot)
{
	appendStringInfo(out, "{\"snapshot-id\":" INT64_FORMAT, snapshot->id);
	append_member_unless_absent(out, "parent-snapshot-id", snapshot->parent_id);
	appendStringInfo(out,
					 ",\"sequence-number\":" INT64_FORMAT ",\"timestamp-ms\":" INT64_FORMAT
					 ",\"summary\":%s,\"manifest-list\":%s,\"schema-id\":%d",
					 snapshot->sequence_number, snapshot->timestamp_ms, snapshot->summary,
					 json_quote(snapshot->manifest_list), snapshot->schema_id);
	if (snapshot->first_row_id >= 0)
		appendStringInfo(out, ",\"first-row-id\":" INT64_FORMAT ",\"added-rows\":" INT64_FORMAT,
						 snapshot->first_row_id, snapshot->added_rows);
	appendStringInfoChar(out, '}');
}

/*
 * The refs that must not have moved.  What may be removed is decided by all of them, and a catalog
 * removes a ref together with its snapshot.
 */
static int
asserted_refs(const MetadataUpdate *update, const TableMetadata *base, const char ***names)
{
	const SnapshotRef *refs;
	int ref_count = table_metadata_refs(base, &refs);
	int count = 0;

	*names = palloc(sizeof(char *) * (ref_count + 1));
	if (update->branch != NULL)
		(*names)[count++] = update->branch;
	if (update->removed_ref_count == 0 && update->removed_snapshot_count == 0)
		return count;
	for (int i = 0; i < ref_count; i++)
	{
		const char *name = flat_target(&refs[i].name);

		if (update->branch == NULL || strcmp(name, update->branch) != 0)
			(*names)[count++] = name;
	}
	return count;
}

static void
append_requirements(StringInfo out, const MetadataUpdate *update, const TableMetadata *base)
{
	const char **names;
	int count = asserted_refs(update, base, &names);

	appendStringInfo(out, "{\"type\":\"assert-table-uuid\",\"uuid\":%s}",
					 json_quote(table_metadata_uuid(base)));
	if (update->snapshot != NULL)
		appendStringInfo(out, ",{\"type\":\"assert-current-schema-id\",\"current-schema-id\":%d}",
						 update->snapshot->schema_id);
	for (int i = 0; i < count; i++)
	{
		int64 id = ref_snapshot_id(base, names[i]);

		appendStringInfo(
			out, ",{\"type\":\"assert-ref-snapshot-id\",\"ref\":%s,\"snapshot-id\":%s}",
			json_quote(names[i]), id != ICE_NO_SNAPSHOT ? psprintf(INT64_FORMAT, id) : "null");
	}
}

/* Opens the next object of an array. */
static void
begin_action(StringInfo out, const char *action)
{
	appendStringInfo(out, "%s{\"action\":\"%s\"", out->data[out->len - 1] == '[' ? "" : ",",
					 action);
}

static void
append_branch_move(StringInfo out, const MetadataUpdate *update, const TableMetadata *base)
{
	const SnapshotRef *ref = table_metadata_ref(base, update->branch);

	begin_action(out, "set-snapshot-ref");
	appendStringInfo(out, ",\"ref-name\":%s,\"type\":\"branch\",\"snapshot-id\":" INT64_FORMAT,
					 json_quote(update->branch), update->branch_snapshot_id);
	if (ref != NULL)
	{
		append_member_unless_absent(out, "max-ref-age-ms", ref->max_ref_age_ms);
		append_member_unless_absent(out, "max-snapshot-age-ms", ref->max_snapshot_age_ms);
		append_member_unless_absent(out, "min-snapshots-to-keep", ref->min_snapshots_to_keep);
	}
	appendStringInfoChar(out, '}');
}

static void
append_actions(StringInfo out, const MetadataUpdate *update, const TableMetadata *base)
{
	if (update->snapshot != NULL)
	{
		begin_action(out, "add-snapshot");
		appendStringInfoString(out, ",\"snapshot\":");
		new_snapshot_append_json(out, update->snapshot);
		appendStringInfoChar(out, '}');
	}
	if (update->branch != NULL)
		append_branch_move(out, update, base);
	for (int i = 0; i < update->removed_ref_count; i++)
	{
		begin_action(out, "remove-snapshot-ref");
		appendStringInfo(out, ",\"ref-name\":%s}", json_quote(update->removed_refs[i]));
	}

	/* Servers built on older releases of Iceberg's library take only one id in an action. */
	for (int i = 0; i < update->removed_snapshot_count; i++)
	{
		begin_action(out, "remove-snapshots");
		appendStringInfo(out, ",\"snapshot-ids\":[" INT64_FORMAT "]}",
						 update->removed_snapshots[i]);
	}
}

void
update_append_request(StringInfo out, const MetadataUpdate *update, const TableMetadata *base)
{
	appendStringInfoString(out, "\"requirements\":[");
	append_requirements(out, update, base);
	appendStringInfoString(out, "],\"updates\":[");
	append_actions(out, update, base);
	appendStringInfoChar(out, ']');
}

bool
update_requirements_hold(const MetadataUpdate *update, const TableMetadata *base,
						 const TableMetadata *now)
{
	const char **names;
	int count = asserted_refs(update, base, &names);

	for (int i = 0; i < count; i++)
	{
		if (ref_snapshot_id(base, names[i]) != ref_snapshot_id(now, names[i]))
			return false;
	}
	return update->snapshot == NULL ||
		   update->snapshot->schema_id == table_definition(now)->schema_id;
}

static bool
snapshot_is_known(const TableMetadata *metadata, int64 id)
{
	const IceSnapshot *snapshots;
	int count = table_metadata_snapshots(metadata, &snapshots);

	for (int i = 0; i < count; i++)
	{
		if (snapshots[i].id == id || snapshots[i].parent_id == id)
			return true;
	}
	return false;
}

/* Whether the branch is at the update's snapshot, or has grown from there since `base`. */
static bool
branch_was_moved(const MetadataUpdate *update, const TableMetadata *base, const TableMetadata *now)
{
	int64 id = ref_snapshot_id(now, update->branch);
	const IceSnapshot *snapshots;
	int steps_left = table_metadata_snapshots(now, &snapshots);

	while (table_metadata_snapshot(base, id) == NULL && table_metadata_snapshot(now, id) != NULL &&
		   steps_left-- > 0)
		id = table_metadata_snapshot(now, id)->parent_id;
	return id == update->branch_snapshot_id;
}

bool
update_is_applied(const MetadataUpdate *update, const TableMetadata *base, const TableMetadata *now)
{
	if (update->snapshot != NULL)
		return snapshot_is_known(now, update->snapshot->id);
	for (int i = 0; i < update->removed_ref_count; i++)
	{
		if (table_metadata_ref(now, update->removed_refs[i]) != NULL)
			return false;
	}
	for (int i = 0; i < update->removed_snapshot_count; i++)
	{
		if (table_metadata_snapshot(now, update->removed_snapshots[i]) != NULL)
			return false;
	}
	return update->branch == NULL || branch_was_moved(update, base, now);
}

/* A sequence number is given out once: it must be unused, or be another snapshot's. */
bool
update_is_surely_absent(const MetadataUpdate *update, const TableMetadata *now)
{
	const IceSnapshot *snapshots;
	int count = table_metadata_snapshots(now, &snapshots);

	if (update->snapshot == NULL)
		return true;
	for (int i = 0; i < count; i++)
	{
		if (snapshots[i].sequence_number == update->snapshot->sequence_number)
			return true;
	}
	return table_definition(now)->last_sequence_number < update->snapshot->sequence_number;
}
