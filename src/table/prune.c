/*
 * prune.c
 *		Judging predicates by what manifest lists and manifests say.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"

#include "table/manifest_blob.h"
#include "table/prune.h"

typedef struct PruneSubject
{
	const IcePartitionSpec *spec;
	const ManifestFile *listed;
	const NameMapping *mapping;
	ContentFile file; /* only its place in its manifest */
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
	if (listed->summaries.count != (uint32) spec->field_count)
		return projected->op != PRED_FALSE;
	return predicate_might_match(projected, summary_stats, &subject);
}

static void
partition_stats(const Predicate *leaf, void *arg, FieldStats *stats)
{
	const PruneSubject *subject = arg;
	IceValue value;

	if (content_file_try_partition_value(&subject->file, subject->spec,
										 spec_field_index(subject->spec, leaf->field_id), &value))
		*stats = field_stats_of_value(leaf->type, value);
}

bool
field_is_hidden(const NameMapping *mapping, int32 id)
{
	for (int i = 0; mapping != NULL && i < mapping->child_count; i++)
	{
		if (mapping->children[i].id == id && mapping->children[i].name_count > 0)
			return false;
	}
	return mapping != NULL;
}

static void
metrics_stats(const Predicate *leaf, void *arg, FieldStats *stats)
{
	const PruneSubject *subject = arg;

	content_file_stats(&subject->file, leaf->field_id, leaf->type, stats);

	if (leaf->op == PRED_IS_NULL && field_is_hidden(subject->mapping, leaf->field_id))
		stats->no_nulls = false;
}

/* False if the leaf is not on such integers, or holds outside of any range. */
static bool
leaf_integer_range(const Predicate *leaf, IntegerRange *range)
{
	IceLayout layout = ice_type_layout(leaf->type);

	*range = (IntegerRange){PG_INT64_MIN, PG_INT64_MAX};
	if (layout != LAYOUT_INT32 && layout != LAYOUT_INT64)
		return false;
	if (leaf->op == PRED_IN || leaf->op == PRED_GT || leaf->op == PRED_GE)
		range->least = (int64) leaf->values[0].integer;
	if (leaf->op == PRED_IN || leaf->op == PRED_LT || leaf->op == PRED_LE)
		range->greatest = (int64) leaf->values[leaf->value_count - 1].integer;
	return range->least != PG_INT64_MIN || range->greatest != PG_INT64_MAX;
}

/* Here and below, files are judged by their partitions in the spec or, without one, by metrics. */
static void
prune_by_leaf(PruneSubject *subject, const Predicate *leaf, bool *candidates)
{
	const Manifest *manifest = subject->file.manifest;
	const IcePartitionSpec *spec = subject->spec;
	FieldStatsLookup lookup = spec != NULL ? partition_stats : metrics_stats;
	int count = manifest_file_count(manifest);
	IntegerRange range;

	if (leaf_integer_range(leaf, &range))
	{
		if (spec != NULL)
			partitions_sift(manifest, spec, spec_field_index(spec, leaf->field_id), range,
							candidates);
		else
			metrics_sift(manifest, leaf->field_id, leaf->type, range, candidates);
	}
	for (int i = 0; i < count; i++)
	{
		if (!candidates[i])
			continue;
		subject->file.index = i;
		candidates[i] = predicate_might_match(leaf, lookup, subject);
	}
}

static void prune_files(PruneSubject *subject, const Predicate *predicate, bool *candidates);

/* Each alternative judges the files that those before it have not kept. */
static void
prune_by_alternatives(PruneSubject *subject, const Predicate *predicate, bool *candidates)
{
	int count = manifest_file_count(subject->file.manifest);
	bool *undecided = palloc((size_t) 2 * count);
	bool *kept = undecided + count;

	memcpy(undecided, candidates, count);
	for (int child = 0; child < predicate->child_count; child++)
	{
		memcpy(kept, undecided, count);
		prune_files(subject, predicate->children[child], kept);
		for (int i = 0; i < count; i++)
			undecided[i] &= !kept[i];
	}
	for (int i = 0; i < count; i++)
		candidates[i] &= !undecided[i];
	pfree(undecided);
}

static void
prune_files(PruneSubject *subject, const Predicate *predicate, bool *candidates)
{
	int count = manifest_file_count(subject->file.manifest);

	CHECK_FOR_INTERRUPTS();
	if (predicate->op == PRED_TRUE || memchr(candidates, true, count) == NULL)
		return;
	if (predicate->op == PRED_FALSE)
		memset(candidates, false, count);
	else if (predicate->op == PRED_OR)
		prune_by_alternatives(subject, predicate, candidates);
	else if (predicate->op != PRED_AND)
		prune_by_leaf(subject, predicate, candidates);
	else
	{
		for (int i = 0; i < predicate->child_count; i++)
			prune_files(subject, predicate->children[i], candidates);
	}
}

static int
count_candidates(const Manifest *manifest, const bool *candidates)
{
	return (int) pg_popcount((const char *) candidates, manifest_file_count(manifest));
}

int
manifest_prune_by_partition(const Manifest *manifest, const IcePartitionSpec *spec,
							const Predicate *projected, bool *candidates)
{
	int before = count_candidates(manifest, candidates);
	PruneSubject subject = {.spec = spec, .file = {.manifest = manifest}};

	prune_files(&subject, projected, candidates);
	return before - count_candidates(manifest, candidates);
}

int
manifest_prune_by_metrics(const Manifest *manifest, const Predicate *rows,
						  const NameMapping *mapping, bool *candidates)
{
	const ManifestEntry *entries = flat_array(&manifest->entries);
	int before = count_candidates(manifest, candidates);
	PruneSubject subject = {.mapping = mapping, .file = {.manifest = manifest}};

	prune_files(&subject, rows, candidates);
	for (uint32 i = 0; manifest->has_empty_files && i < manifest->entries.count; i++)
		candidates[i] &= entries[i].record_count != 0;
	return before - count_candidates(manifest, candidates);
}

/* An equality delete's other columns need not be those of the row that it deletes. */
static void
equality_key_stats(const Predicate *leaf, void *arg, FieldStats *stats)
{
	const ContentFile *file = arg;

	for (int i = 0; i < file->equality_id_count; i++)
	{
		if (file->equality_ids[i] == leaf->field_id)
			content_file_stats(file, leaf->field_id, leaf->type, stats);
	}
}

bool
equality_deletes_might_match(const ContentFile *file, const Predicate *rows)
{
	return predicate_might_match(rows, equality_key_stats, (void *) file);
}
