/*
 * update_apply.c
 *		From a metadata file and an update to the next metadata file.
 *
 * The file is sliced, never parsed into a tree: it may be large, and what we do not know of it
 * must stay exactly as it is.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/value_text.h"
#include "table/slices.h"
#include "table/update.h"

#define DEFAULT_PREVIOUS_VERSIONS 100

enum EditedMember
{
	LAST_UPDATED,
	LAST_SEQUENCE_NUMBER,
	NEXT_ROW_ID,
	CURRENT_SNAPSHOT_ID,
	REFS,
	SNAPSHOTS,
	SNAPSHOT_LOG,
	METADATA_LOG,
	STATISTICS,
	PARTITION_STATISTICS,
	EDITED_MEMBER_COUNT
};

static const Member edited_members[EDITED_MEMBER_COUNT] = {
	[LAST_UPDATED] = MEMBER("last-updated-ms"),
	[LAST_SEQUENCE_NUMBER] = MEMBER("last-sequence-number"),
	[NEXT_ROW_ID] = MEMBER("next-row-id"),
	[CURRENT_SNAPSHOT_ID] = MEMBER("current-snapshot-id"),
	[REFS] = MEMBER("refs"),
	[SNAPSHOTS] = MEMBER("snapshots"),
	[SNAPSHOT_LOG] = MEMBER("snapshot-log"),
	[METADATA_LOG] = MEMBER("metadata-log"),
	[STATISTICS] = MEMBER("statistics"),
	[PARTITION_STATISTICS] = MEMBER("partition-statistics"),
};

typedef struct Editor
{
	const MetadataUpdate *update;
	const UpdateBase *base;
	int64 time_ms;
	int64 *removed; /* the update's snapshots, sorted */
	Member members[EDITED_MEMBER_COUNT];
} Editor;

static Bytes
number_text(int64 number)
{
	return bytes_of_string(psprintf(INT64_FORMAT, number));
}

/* Appends an element, or the key of a member, to the array or object that is open. */
static void
append_item(StringInfo out, Bytes text)
{
	if (out->len > 1)
		appendStringInfoChar(out, ',');
	appendBinaryStringInfo(out, (const char *) text.data, (int) text.length);
}

/* `key` is escaped already. */
static void
append_member(StringInfo out, Bytes key, Bytes value)
{
	append_item(out, bytes_of_string("\""));
	appendBinaryStringInfo(out, (const char *) key.data, (int) key.length);
	appendStringInfoString(out, "\":");
	appendBinaryStringInfo(out, (const char *) value.data, (int) value.length);
}

static StringInfo
open_with(char bracket)
{
	StringInfo out = makeStringInfo();

	appendStringInfoChar(out, bracket);
	return out;
}

static Bytes
close_with(StringInfo out, char bracket)
{
	appendStringInfoChar(out, bracket);
	return bytes_make(out->data, out->len);
}

/*
 * An object (which may be absent) with these members in place of its own.  An empty one is removed.
 */
static Bytes
object_edit(Bytes object, const Member *members, int count)
{
	JsonSlicer slicer =
		member_slicer(&(Member){bytes_of_string("table metadata"), object}, JSON_KIND_OBJECT);
	StringInfo out = open_with('{');

	while (json_slicer_next(&slicer))
	{
		Bytes key = slicer_key(&slicer);
		bool is_edited = false;

		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < count; i++)
			is_edited |= bytes_equal(key, members[i].name);
		if (!is_edited)
			append_member(out, slicer.key, slicer.value);
	}
	for (int i = 0; i < count; i++)
	{
		const char *quoted = json_quote((const char *) members[i].name.data);

		if (members[i].text.length > 0)
			append_member(out, bytes_make(quoted + 1, strlen(quoted) - 2), members[i].text);
	}
	return close_with(out, '}');
}

static int
compare_ids(const void *a, const void *b)
{
	return (*(const int64 *) a > *(const int64 *) b) - (*(const int64 *) a < *(const int64 *) b);
}

void
snapshot_ids_sort(int64 *ids, int count)
{
	qsort(ids, count, sizeof(int64), compare_ids);
}

bool
snapshot_ids_have(const int64 *ids, int count, int64 id)
{
	return count > 0 && bsearch(&id, ids, count, sizeof(int64), compare_ids) != NULL;
}

static bool
is_removed(const Editor *editor, int64 snapshot_id)
{
	return snapshot_ids_have(editor->removed, editor->update->removed_snapshot_count, snapshot_id);
}

static bool
is_of_removed_snapshot(const Editor *editor, Bytes element)
{
	Member id = MEMBER("snapshot-id");

	if (editor->update->removed_snapshot_count == 0)
		return false;
	members_find(element, "table metadata", &id, 1);
	return is_removed(editor, member_snapshot_id(&id, false));
}

/* Leaves out an array's first elements and those of removed snapshots, and adds one, or NULL. */
static void
array_edit(Editor *editor, int which, int skipped, const char *added)
{
	Member *member = &editor->members[which];
	JsonSlicer slicer = member_slicer(member, JSON_KIND_ARRAY);
	StringInfo out = open_with('[');

	for (int i = 0; json_slicer_next(&slicer); i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (i >= skipped && !is_of_removed_snapshot(editor, slicer.value))
			append_item(out, slicer.value);
	}
	if (added != NULL)
		append_item(out, bytes_of_string(added));
	if (added != NULL || member_exists(member))
		member->text = close_with(out, ']');
}

static void
edit_snapshots(Editor *editor)
{
	const NewSnapshot *snapshot = editor->update->snapshot;
	StringInfoData added = {0};

	if (snapshot != NULL)
	{
		initStringInfo(&added);
		new_snapshot_append_json(&added, snapshot);
		editor->members[LAST_SEQUENCE_NUMBER].text = number_text(snapshot->sequence_number);
		if (snapshot->first_row_id >= 0)
			editor->members[NEXT_ROW_ID].text =
				number_text(snapshot->first_row_id + snapshot->added_rows);
	}
	array_edit(editor, SNAPSHOTS, 0, added.data);
	array_edit(editor, STATISTICS, 0, NULL);
	array_edit(editor, PARTITION_STATISTICS, 0, NULL);
}

static void
edit_refs(Editor *editor)
{
	const MetadataUpdate *update = editor->update;
	Member *refs = palloc0(sizeof(Member) * (update->removed_ref_count + 1));
	int count = 0;

	for (; count < update->removed_ref_count; count++)
		refs[count].name = bytes_of_string(update->removed_refs[count]);
	if (update->branch != NULL)
	{
		Member *branch = &refs[count++];
		Member moved[] = {{bytes_of_string("snapshot-id"), number_text(update->branch_snapshot_id)},
						  {bytes_of_string("type"), bytes_of_string("\"branch\"")}};

		branch->name = bytes_of_string(update->branch);
		if (member_exists(&editor->members[REFS]))
			members_find(editor->members[REFS].text, "refs", branch, 1);
		branch->text = object_edit(branch->text, moved, lengthof(moved));
	}
	if (count > 0)
		editor->members[REFS].text = object_edit(editor->members[REFS].text, refs, count);
}

/* The log must have no gap, or a time within it would lead to the wrong snapshot. */
static void
edit_current_snapshot(Editor *editor)
{
	const MetadataUpdate *update = editor->update;
	const SnapshotLogEntry *log;
	int skipped = table_metadata_snapshot_log(editor->base->metadata, &log);
	const char *added = NULL;

	while (skipped > 0 && !is_removed(editor, log[skipped - 1].snapshot_id))
		skipped--;
	if (update->branch != NULL && strcmp(update->branch, MAIN_BRANCH) == 0)
	{
		editor->members[CURRENT_SNAPSHOT_ID].text = number_text(update->branch_snapshot_id);
		added = psprintf("{\"timestamp-ms\":" INT64_FORMAT ",\"snapshot-id\":" INT64_FORMAT "}",
						 editor->time_ms, update->branch_snapshot_id);
	}
	array_edit(editor, SNAPSHOT_LOG, skipped, added);
}

int
update_dropped_log_entries(const TableMetadata *base)
{
	const MetadataLogEntry *log;
	int count = table_metadata_log(base, &log);
	int64 most = table_property_int64(base, "write.metadata.previous-versions-max",
									  DEFAULT_PREVIOUS_VERSIONS);

	return (int) Max(count + 1 - Max(most, 1), 0);
}

Bytes
update_apply(const MetadataUpdate *update, const UpdateBase *base, int64 now_ms)
{
	int64 last_updated_ms = table_metadata_last_updated_ms(base->metadata);
	size_t removed_size = sizeof(int64) * update->removed_snapshot_count;
	Editor editor = {update, base, .removed = palloc(removed_size)};
	Bytes file = table_metadata_text(base->file);

	editor.time_ms =
		update->snapshot != NULL ? update->snapshot->timestamp_ms : Max(now_ms, last_updated_ms);
	if (removed_size > 0)
		memcpy(editor.removed, update->removed_snapshots, removed_size);
	snapshot_ids_sort(editor.removed, update->removed_snapshot_count);
	memcpy(editor.members, edited_members, sizeof(edited_members));
	members_find(file, "table metadata", editor.members, EDITED_MEMBER_COUNT);

	editor.members[LAST_UPDATED].text = number_text(editor.time_ms);
	edit_snapshots(&editor);
	edit_refs(&editor);
	edit_current_snapshot(&editor);
	array_edit(&editor, METADATA_LOG, update_dropped_log_entries(base->metadata),
			   psprintf("{\"timestamp-ms\":" INT64_FORMAT ",\"metadata-file\":%s}", last_updated_ms,
						json_quote(base->location)));
	return object_edit(file, editor.members, EDITED_MEMBER_COUNT);
}
