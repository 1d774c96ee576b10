/*
 * prune.c
 *		Judging predicates by what manifest lists and manifests say.
 */
#include "postgres.h"

#include "table/prune.h"

typedef struct PruneSubject
{
	const IcePartitionSpec *spec;
	const ManifestFile *listed;
	const ContentFile *file;
	const NameMapping *mapping;
} PruneSubject;

/* A projected leaf is always on a field of the spec. */
static int
spec_field_index(const IcePartitionSpec *spec, int32 id)
{
	int index = 0;

	while (index < spec->field_count - 1 && spec->fields[index].id != id)
		index++;
	return index;
}

static void
summary_stats(const Predicate *leaf, void *arg, FieldStats *stats)
{
	const PruneSubject *subject = arg;
	const PartitionSummary *summary = flat_array(&subject->listed->summaries);

	summary += spec_field_index(subject->spec, leaf->field_id);

	/* No bounds should mean only NULLs and NaNs, but some writers never fill them in. */
	if (flat_target(&summary->lower) == NULL || flat_target(&summary->upper) == NULL ||
		!ice_value_decode(leaf->type, flat_bytes(&summary->lower), &stats->lower) ||
		!ice_value_decode(leaf->type, flat_bytes(&summary->upper), &stats->upper))
		return;
	stats->has_lower = stats->has_upper = true;
	stats->no_nulls = summary->contains_null == 0;
	stats->no_nans = summary->contains_nan == 0;
}

bool
manifest_might_match(const ManifestFile *listed, const IcePartitionSpec *spec,
					 const Predicate *projected)
{
	PruneSubject subject = {.spec = spec, .listed = listed};

	if (listed->added_files == 0 && listed->existing_files == 0)
		return false;
	if (spec == NULL || listed->summaries.count != (uint32) spec->field_count)
		return projected->op != PRED_FALSE;
	return predicate_might_match(projected, summary_stats, &subject);
}

static void
partition_stats(const Predicate *leaf, void *arg, FieldStats *stats)
{
	const PruneSubject *subject = arg;
	IceValue value;

	if (content_file_try_partition_value(subject->file, subject->spec,
										 spec_field_index(subject->spec, leaf->field_id), &value))
		*stats = field_stats_of_value(leaf->type, value);
}

bool
partition_might_match(const ContentFile *file, const IcePartitionSpec *spec,
					  const Predicate *projected)
{
	PruneSubject subject = {.spec = spec, .file = file};

	return predicate_might_match(projected, partition_stats, &subject);
}

static bool
is_mapped(const NameMapping *mapping, int32 id)
{
	for (int i = 0; i < mapping->child_count; i++)
	{
		if (mapping->children[i].id == id)
			return true;
	}
	return false;
}

static void
metrics_stats(const Predicate *leaf, void *arg, FieldStats *stats)
{
	const PruneSubject *subject = arg;

	content_file_stats(subject->file, leaf->field_id, leaf->type, stats);

	/* A file without ids may have been measured with a column that the mapping now hides. */
	if (leaf->op == PRED_IS_NULL && subject->mapping != NULL &&
		!is_mapped(subject->mapping, leaf->field_id))
		stats->no_nulls = false;
}

bool
metrics_might_match(const ContentFile *file, const Predicate *rows, const NameMapping *mapping)
{
	PruneSubject subject = {.file = file, .mapping = mapping};

	return file->record_count != 0 && predicate_might_match(rows, metrics_stats, &subject);
}
