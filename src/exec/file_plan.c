/*
 * file_plan.c
 *		Walking a snapshot's manifests, and pruning on the way.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "exec/file_plan.h"
#include "resolve/manifests.h"
#include "table/prune.h"

typedef struct ProjectedSpec
{
	const IcePartitionSpec *spec;
	const Predicate *predicate;
} ProjectedSpec;

struct FilePlan
{
	MemoryContext context;
	const TableMetadata *metadata;
	const NameMapping *name_mapping;
	const Predicate *predicate;
	PruneCounters *counters;
	List *specs; /* of ProjectedSpec */

	ManifestStream *stream; /* NULL at the end */
	const Manifest *manifest;
	const ManifestFile *first_listed;
	const ManifestFile *listed;
	const ProjectedSpec *spec;
	int file_count;
	int next_file;
	bool *candidates; /* for each of the manifest's files */
};

static const ProjectedSpec *
projected_spec(FilePlan *plan, int32 spec_id)
{
	ProjectedSpec *entry;
	ListCell *cell;

	foreach (cell, plan->specs)
	{
		entry = lfirst(cell);
		if (entry->spec->id == spec_id)
			return entry;
	}
	entry = palloc(sizeof(ProjectedSpec));
	entry->spec = table_metadata_spec(plan->metadata, spec_id);
	entry->predicate = partition_spec_project(entry->spec, plan->predicate);
	plan->specs = lappend(plan->specs, entry);
	return entry;
}

static bool
manifest_is_needed(FilePlan *plan, const ManifestFile *listed)
{
	const ProjectedSpec *spec;
	int64 files = Max(listed->added_files, 0) + Max(listed->existing_files, 0);

	plan->counters->manifests++;
	if (plan->predicate->op != PRED_FALSE)
	{
		if (listed->spec_id < 0)
			return true;
		spec = projected_spec(plan, listed->spec_id);
		if (manifest_might_match(listed, spec->spec, spec->predicate))
			return true;
	}
	plan->counters->manifests_pruned++;
	plan->counters->files += files;
	plan->counters->files_pruned_by_partition += files;
	return false;
}

FilePlan *
file_plan_begin(const TableVersion *version, const Predicate *predicate, bool deletes,
				PruneCounters *counters)
{
	FilePlan *plan = palloc0(sizeof(FilePlan));
	const ManifestFile *listed;
	const ManifestFile **needed;
	int needed_count = 0;
	int count;

	plan->context = CurrentMemoryContext;
	plan->metadata = version->state->metadata;
	plan->name_mapping = table_metadata_name_mapping(plan->metadata);
	plan->predicate = predicate;
	plan->counters = counters;
	if (version->snapshot == NULL)
		return plan;

	count = manifest_list_files(manifest_list_load(version->state, version->snapshot), &listed);
	plan->first_listed = listed;
	needed = palloc(sizeof(ManifestFile *) * count);
	for (int i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (listed[i].holds_deletes == deletes && manifest_is_needed(plan, &listed[i]))
			needed[needed_count++] = &listed[i];
	}
	if (needed_count > 0)
		plan->stream = manifest_stream_open(version->state, needed, needed_count);
	return plan;
}

static void
prune_manifest(FilePlan *plan)
{
	PruneCounters *counters = plan->counters;

	if (plan->candidates != NULL)
		pfree(plan->candidates);
	plan->candidates = palloc(plan->file_count);
	memset(plan->candidates, true, plan->file_count);
	counters->files += plan->file_count;
	counters->files_pruned_by_partition += manifest_prune_by_partition(
		plan->manifest, plan->spec->spec, plan->spec->predicate, plan->candidates);
	if (!plan->listed->holds_deletes)
		counters->files_pruned_by_metrics += manifest_prune_by_metrics(
			plan->manifest, plan->predicate, plan->name_mapping, plan->candidates);
}

static bool
next_manifest(FilePlan *plan)
{
	MemoryContext caller;

	if (plan->stream == NULL)
		return false;
	caller = MemoryContextSwitchTo(plan->context);
	plan->manifest = manifest_stream_next(plan->stream, &plan->listed);
	plan->next_file = plan->file_count = 0;
	if (plan->manifest == NULL)
		plan->stream = NULL;
	else
	{
		plan->spec = projected_spec(plan, manifest_spec_id(plan->manifest, plan->listed));
		plan->file_count = manifest_file_count(plan->manifest);
		prune_manifest(plan);
	}
	MemoryContextSwitchTo(caller);
	return plan->stream != NULL;
}

static bool
next_candidate(FilePlan *plan, ContentFile *file)
{
	do
	{
		int left = plan->file_count - plan->next_file;
		const bool *found =
			left > 0 ? memchr(plan->candidates + plan->next_file, true, left) : NULL;

		CHECK_FOR_INTERRUPTS();
		if (found != NULL)
		{
			plan->next_file = (int) (found - plan->candidates);
			manifest_get_file(plan->manifest, plan->listed, plan->next_file++, file);
			return true;
		}
	} while (next_manifest(plan));
	return false;
}

bool
file_plan_next(FilePlan *plan, ContentFile *file, const IcePartitionSpec **spec)
{
	for (;;)
	{
		if (!next_candidate(plan, file))
			return false;
		if (file->content != CONTENT_EQUALITY_DELETES ||
			equality_deletes_might_match(file, plan->predicate))
			break;
		plan->counters->files_pruned_by_metrics++;
	}
	*spec = plan->spec->spec;
	return true;
}

/* A blob has at most 1 GB, so neither a list nor a manifest has 2^26 entries. */
uint64
file_plan_position(const FilePlan *plan)
{
	uint64 manifest = plan->listed - plan->first_listed;

	return (manifest << 26 | plan->next_file) << FILE_POSITION_SPARE_BITS;
}

int
file_group_count(const ContentFile *file)
{
	int groups = file->format != FORMAT_AVRO ? content_file_layout(file).split_offset_count : 1;

	return Min(Max(groups, 1), 1 << FILE_POSITION_SPARE_BITS);
}

void
file_plan_visit(const TableVersion *version, const Predicate *predicate, bool deletes,
				FileVisitor visit, void *arg)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw plan", ALLOCSET_DEFAULT_SIZES);
	MemoryContext scratch =
		AllocSetContextCreate(context, "iceberg_fdw visit", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	PruneCounters ignored = {0};
	FilePlan *plan = file_plan_begin(version, predicate, deletes, &ignored);
	const IcePartitionSpec *spec;
	ContentFile file;

	while (file_plan_next(plan, &file, &spec))
	{
		MemoryContextSwitchTo(scratch);
		visit(arg, &file, spec);
		MemoryContextSwitchTo(context);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}
