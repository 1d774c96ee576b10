/*
 * metadata_common.c
 *		What several `$` views share: walking a snapshot's files, and showing their metrics.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "base/value_text.h"
#include "functions/metadata_view_kind.h"

/* For a manifest whose list does not count its files. */
#define ASSUMED_FILES_PER_MANIFEST 100

void
json_begin_member(StringInfo out, const char *key)
{
	if (out->data[out->len - 1] != '{')
		appendStringInfoChar(out, ',');
	json_append_string(out, bytes_of_string(key));
	appendStringInfoChar(out, ':');
}

void
json_add_count(StringInfo out, const char *key, int64 count)
{
	json_begin_member(out, key);
	if (count >= 0)
		appendStringInfo(out, INT64_FORMAT, count);
	else
		appendStringInfoString(out, "null");
}

IceValue
bound_value(IceType type, Bytes bound)
{
	IceValue value;

	if (bound.data == NULL || !ice_value_decode(type, bound, &value))
		return ICE_NULL;

	/* A bound need not be a value: a string may have been cut within a character. */
	if (type.kind == ICE_STRING && !bytes_are_text(value.bytes))
		return ICE_NULL;
	if (type.kind == ICE_TIME && (value.integer < 0 || value.integer > ICE_MICROS_PER_DAY))
		return ICE_NULL;
	return value;
}

void
json_append_as_string(StringInfo out, IceType type, const IceValue *value)
{
	StringInfoData text;

	if (value->is_null)
	{
		appendStringInfoString(out, "null");
		return;
	}
	initStringInfo(&text);
	ice_value_append_text(&text, type, value);
	json_append_string(out, bytes_make(text.data, text.len));
	pfree(text.data);
}

void
file_walk_begin(FileWalk *walk, const ViewState *state, bool with_deletes)
{
	const ManifestFile *files;
	const ManifestFile **chosen;
	int count;
	int chosen_count = 0;

	*walk = (FileWalk){.metadata = state->table->metadata};
	if (state->snapshot == NULL)
		return;
	count = manifest_list_files(manifest_list_load(state->table, state->snapshot), &files);
	chosen = palloc(sizeof(ManifestFile *) * count);
	for (int i = 0; i < count; i++)
	{
		if ((with_deletes || !files[i].holds_deletes) &&
			(files[i].added_files != 0 || files[i].existing_files != 0))
			chosen[chosen_count++] = &files[i];
	}
	walk->stream = manifest_stream_open(state->table, chosen, chosen_count);
	walk->manifest_context = AllocSetContextCreate(CurrentMemoryContext, "iceberg walked manifest",
												   ALLOCSET_SMALL_SIZES);
}

static bool
walk_next_manifest(FileWalk *walk)
{
	MemoryContext outer;

	walk->manifest =
		walk->stream != NULL ? manifest_stream_next(walk->stream, &walk->listed) : NULL;
	walk->next_index = 0;
	if (walk->manifest == NULL)
	{
		walk->stream = NULL;
		return false;
	}
	MemoryContextReset(walk->manifest_context);
	outer = MemoryContextSwitchTo(walk->manifest_context);
	walk->spec =
		table_metadata_spec(walk->metadata, manifest_spec_id(walk->manifest, walk->listed));
	MemoryContextSwitchTo(outer);
	return true;
}

bool
file_walk_next(FileWalk *walk)
{
	CHECK_FOR_INTERRUPTS();
	while (walk->manifest == NULL || walk->next_index == manifest_file_count(walk->manifest))
	{
		if (!walk_next_manifest(walk))
			return false;
	}
	manifest_get_file(walk->manifest, walk->listed, walk->next_index++, &walk->file);
	return true;
}

double
file_count_estimate(const TableState *table, const IceSnapshot *snapshot)
{
	const ManifestFile *files;
	int count =
		snapshot != NULL ? manifest_list_files(manifest_list_load(table, snapshot), &files) : 0;
	double total = 0;

	for (int i = 0; i < count; i++)
	{
		if (files[i].added_files >= 0 && files[i].existing_files >= 0)
			total += (double) (files[i].added_files + files[i].existing_files);
		else
			total += ASSUMED_FILES_PER_MANIFEST;
	}
	return total;
}
