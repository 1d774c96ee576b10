/*
 * statistics.c
 *		The distinct counts that table metadata repeats from its Puffin files.
 *
 * They only serve estimates, so whatever is not understood is left out without an error.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/json.h"
#include "table/metadata_blob.h"

#define THETA_SKETCH "\"apache-datasketches-theta-v1\""
#define MAX_DIGITS 19

static bool
slice_starts_with(Bytes slice, uint8 first)
{
	return slice.length > 0 && slice.data[0] == first;
}

/* Empty if there is none. */
static Bytes
slice_member(Bytes object, const char *key)
{
	JsonSlicer slicer = json_slicer(slice_starts_with(object, '{') ? object : bytes_of_string("{}"),
									JSON_KIND_OBJECT, "statistics");

	while (json_slicer_next(&slicer))
	{
		if (json_slicer_at(&slicer, key))
			return slicer.value;
	}
	return bytes_of_string("");
}

static JsonSlicer
slice_elements(Bytes array)
{
	return json_slicer(slice_starts_with(array, '[') ? array : bytes_of_string("[]"),
					   JSON_KIND_ARRAY, "statistics");
}

/* Digits, in quotes or not; -1 for anything else. */
static int64
slice_count(Bytes slice)
{
	uint64 count = 0;

	if (slice.length >= 2 && slice_starts_with(slice, '"'))
		slice = bytes_make(slice.data + 1, slice.length - 2);
	if (slice.length == 0 || slice.length > MAX_DIGITS)
		return -1;
	for (size_t i = 0; i < slice.length; i++)
	{
		if (slice.data[i] < '0' || slice.data[i] > '9')
			return -1;
		count = count * 10 + (slice.data[i] - '0');
	}
	return count <= PG_INT64_MAX ? (int64) count : -1;
}

/* The blobs of the newest snapshot that is not younger than the current one. */
static Bytes
newest_blobs(TableMetadata *metadata, Bytes files)
{
	const IceSnapshot *current = table_metadata_current_snapshot(metadata);
	const IceSnapshot *newest = NULL;
	JsonSlicer slicer = slice_elements(files);
	Bytes blobs = bytes_of_string("");

	while (current != NULL && newest != current && json_slicer_next(&slicer))
	{
		const IceSnapshot *snapshot = table_metadata_snapshot(
			metadata, slice_count(slice_member(slicer.value, "snapshot-id")));

		CHECK_FOR_INTERRUPTS();
		if (snapshot == NULL || snapshot->timestamp_ms > current->timestamp_ms ||
			(newest != NULL && snapshot->timestamp_ms < newest->timestamp_ms))
			continue;
		newest = snapshot;
		blobs = slice_member(slicer.value, "blob-metadata");
	}
	metadata->statistics_snapshot_id = newest != NULL ? newest->id : ICE_NO_SNAPSHOT;
	return blobs;
}

static bool
parse_blob(Bytes blob, DistinctCount *distinct)
{
	JsonSlicer fields = slice_elements(slice_member(blob, "fields"));

	if (!bytes_equal(slice_member(blob, "type"), bytes_of_string(THETA_SKETCH)) ||
		!json_slicer_next(&fields))
		return false;
	distinct->field_id = slice_count(fields.value);
	distinct->count = slice_count(slice_member(slice_member(blob, "properties"), "ndv"));
	return distinct->count > 0 && !json_slicer_next(&fields);
}

void
statistics_decode(StringInfo blob, Bytes files)
{
	Bytes blobs = newest_blobs(FLAT_AT(blob, TableMetadata, 0), files);
	JsonSlicer slicer = slice_elements(blobs);
	DistinctCount distinct;
	DistinctCount *next;
	size_t count = 0;
	int position;

	while (json_slicer_next(&slicer))
		count += parse_blob(slicer.value, &distinct);
	position = flat_add_array(blob, METADATA_REF(distinct_counts), count, sizeof(DistinctCount));
	next = FLAT_AT(blob, DistinctCount, position);
	slicer = slice_elements(blobs);
	while (json_slicer_next(&slicer))
	{
		if (parse_blob(slicer.value, &distinct))
			*next++ = distinct;
	}
}

int64
table_metadata_distinct_count(const TableMetadata *metadata, int32 field_id,
							  const IceSnapshot **counted)
{
	const DistinctCount *counts = flat_array(&metadata->distinct_counts);

	for (uint32 i = 0; i < metadata->distinct_counts.count; i++)
	{
		if (counts[i].field_id == field_id)
		{
			*counted = table_metadata_snapshot(metadata, metadata->statistics_snapshot_id);
			return counts[i].count;
		}
	}
	return 0;
}
