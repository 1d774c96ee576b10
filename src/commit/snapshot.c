/*
 * snapshot.c
 *		Building the manifests and the list of a snapshot.
 *
 * Of the parent's manifests, those that lose a file or are due for merging are copied, entry by
 * entry, into new ones.  The others are only named again.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "commit/conflict.h"
#include "commit/file_walk.h"
#include "commit/names.h"
#include "commit/snapshot.h"
#include "table/summary_writer.h"

/* The defaults of Iceberg's table properties. */
#define MANIFEST_TARGET_SIZE (8 * 1024 * 1024)
#define MIN_COUNT_TO_MERGE 100

/* A manifest is held in memory while it is written. */
#define MAX_MANIFEST_TARGET_SIZE (128 * 1024 * 1024)

/* The manifests of one spec and content. */
typedef struct ManifestGroup
{
	const IcePartitionSpec *spec;
	bool holds_deletes;
	int small_count; /* of the parent's, and one that has added files if they are merged too */

	ManifestWriter *writer; /* or NULL */
	MemoryContext context;	/* the writer's */
	const char *path;
} ManifestGroup;

typedef struct Builder
{
	SnapshotPlan *plan;
	const TableMetadata *metadata;
	SnapshotTarget target;
	MemoryContext context;
	const char *uuid; /* in the names of its files */
	int64 target_size;
	int64 count_to_merge;

	FileSet *removed;
	FileSet *cleared;
	BytesMap *found; /* the keys of the removed files that were met */

	List *groups;
	CommitFileKind kind; /* of the manifests that are being written */
	int file_count;
	List *created; /* of ManifestFile, as is the next */
	List *kept;
	int replaced_count;
	SummaryWriter *summary;
} Builder;

static ManifestGroup *
group_of(Builder *builder, int32 spec_id, bool holds_deletes)
{
	MemoryContext caller;
	ManifestGroup *group;
	ListCell *cell;

	foreach (cell, builder->groups)
	{
		group = lfirst(cell);
		if (group->spec->id == spec_id && group->holds_deletes == holds_deletes)
			return group;
	}
	caller = MemoryContextSwitchTo(builder->context);
	group = palloc(sizeof(ManifestGroup));
	*group = (ManifestGroup){table_metadata_spec(builder->metadata, spec_id), holds_deletes};
	group->context =
		AllocSetContextCreate(builder->context, "iceberg_fdw new manifest", ALLOCSET_DEFAULT_SIZES);
	builder->groups = lappend(builder->groups, group);
	MemoryContextSwitchTo(caller);
	return group;
}

static void
group_flush(Builder *builder, ManifestGroup *group)
{
	SnapshotPlan *plan = builder->plan;
	bool lasts = builder->kind == COMMIT_LASTING_MANIFEST;
	List **manifests = lasts ? &plan->added_manifests : &builder->created;
	const ManifestFile *listed;
	MemoryContext caller;
	Bytes content;

	if (group->writer == NULL)
		return;
	caller = MemoryContextSwitchTo(lasts ? plan->context : builder->context);
	content = manifest_writer_finish(group->writer, &listed);
	*manifests = lappend(*manifests, (void *) listed);
	MemoryContextSwitchTo(group->context);
	plan->store(plan->arg, group->path, content, builder->kind);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(group->context);
	group->writer = NULL;
}

static void
groups_flush(Builder *builder)
{
	ListCell *cell;

	foreach (cell, builder->groups)
		group_flush(builder, lfirst(cell));
}

static void
group_add(Builder *builder, ManifestGroup *group, const ManifestRecord *record)
{
	CHECK_FOR_INTERRUPTS();
	if (group->writer == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(group->context);

		group->path = metadata_file_path(
			builder->metadata, psprintf("%s-m%d.avro", builder->uuid, builder->file_count++));
		group->writer = manifest_writer_create(&builder->target, group->path, group->spec,
											   group->holds_deletes);
		MemoryContextSwitchTo(caller);
	}
	manifest_writer_add(group->writer, record);
	if (manifest_writer_size(group->writer) >= builder->target_size)
		group_flush(builder, group);
}

/* Their entries inherit all that a retry changes, so their manifests are written only once. */
static void
add_files(Builder *builder)
{
	SnapshotPlan *plan = builder->plan;
	bool are_written = plan->added_format_version == builder->target.format_version;
	ListCell *cell;

	if (!are_written)
		plan->added_manifests = NIL;
	if (plan->merging != MERGE_NOW)
		builder->kind = COMMIT_LASTING_MANIFEST;
	foreach (cell, plan->changes.added)
	{
		const NewFile *file = lfirst(cell);
		ManifestRecord record = manifest_record_of_new(file, plan->data_sequence_number);
		ManifestGroup *group = group_of(builder, file->spec_id, file->content != CONTENT_DATA);

		summary_count_file(builder->summary, &record, group->spec);
		if (!are_written)
			group_add(builder, group, &record);
	}
	if (builder->kind == COMMIT_LASTING_MANIFEST)
	{
		groups_flush(builder);
		plan->added_format_version = builder->target.format_version;
	}
	foreach (cell, builder->groups)
		((ManifestGroup *) lfirst(cell))->small_count =
			((ManifestGroup *) lfirst(cell))->writer != NULL;
	builder->kind = COMMIT_MANIFEST;
}

static bool
manifest_is_dead(const ManifestFile *listed)
{
	return listed->added_files == 0 && listed->existing_files == 0;
}

static bool
manifest_is_small(const Builder *builder, const ManifestFile *listed)
{
	return manifest_can_be_listed(listed) && !manifest_is_dead(listed) &&
		   listed->length < builder->target_size / 2;
}

static void
count_small_manifests(Builder *builder, const ManifestList *list)
{
	const ManifestFile *listed;
	int count = manifest_list_files(list, &listed);

	for (int i = 0; i < count; i++)
		if (manifest_is_small(builder, &listed[i]))
			group_of(builder, listed[i].spec_id, listed[i].holds_deletes)->small_count++;
}

static bool
manifest_is_due(Builder *builder, const ManifestFile *listed)
{
	const ManifestGroup *group;

	if (builder->plan->merging == MERGE_NEVER || !manifest_is_small(builder, listed))
		return false;
	group = group_of(builder, listed->spec_id, listed->holds_deletes);
	for (int i = 0; i < group->spec->field_count; i++)
		if (group->spec->fields[i].transform == TRANSFORM_UNKNOWN)
			return false;
	return group->small_count >= builder->count_to_merge;
}

static void
manifest_keep(Builder *builder, const ManifestFile *listed)
{
	MemoryContext caller = MemoryContextSwitchTo(builder->context);

	builder->kept = lappend(builder->kept, (void *) listed);
	MemoryContextSwitchTo(caller);
}

static bool
manifest_may_change(const ManifestFile *listed, void *arg)
{
	Builder *builder = arg;

	if (manifest_is_dead(listed))
		return false;
	if (!manifest_can_be_listed(listed) || manifest_is_due(builder, listed) ||
		file_set_might_meet(builder->removed, listed, builder->metadata) ||
		(listed->holds_deletes && file_set_might_meet(builder->cleared, listed, builder->metadata)))
		return true;
	manifest_keep(builder, listed);
	return false;
}

static bool
file_is_removed(const Builder *builder, const ContentFile *file)
{
	return file_set_find(builder->removed, file) != NULL ||
		   file_set_get(builder->cleared, delete_file_target(file)) != NULL;
}

static bool
manifest_must_be_copied(Builder *builder, const OpenManifest *manifest)
{
	bool merges = manifest_is_due(builder, manifest->listed);

	if (!manifest_can_be_listed(manifest->listed))
		return true;
	for (int i = 0; i < manifest->file_count; i++)
	{
		ContentFile file = open_manifest_file(manifest, i);

		if (file_is_removed(builder, &file))
			return true;
		merges = merges && content_file_can_be_copied(&file, manifest->spec);
	}
	return merges;
}

static void
manifest_filter(const OpenManifest *manifest, void *arg)
{
	Builder *builder = arg;
	ManifestGroup *group = group_of(builder, manifest->spec->id, manifest->listed->holds_deletes);
	MemoryContext scratch;
	MemoryContext caller;

	if (!manifest_must_be_copied(builder, manifest))
	{
		manifest_keep(builder, manifest->listed);
		return;
	}
	builder->replaced_count++;
	scratch =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw entry", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(scratch);
	for (int i = 0; i < manifest->file_count; i++)
	{
		ContentFile file = open_manifest_file(manifest, i);
		const FileRef *removed = file_set_find(builder->removed, &file);
		ManifestRecord record = manifest_record_of_existing(
			&file, manifest->spec,
			file_is_removed(builder, &file) ? STATUS_DELETED : STATUS_EXISTING);

		if (removed != NULL)
			*bytes_map_slot(builder->found, removed->key) = builder;
		if (record.status == STATUS_DELETED)
			summary_count_file(builder->summary, &record, manifest->spec);
		group_add(builder, group, &record);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
}

static FileSet *
file_set_of(const List *files)
{
	FileSet *set = file_set_create();
	ListCell *cell;

	foreach (cell, files)
		file_set_add(set, lfirst(cell));
	return set;
}

static void
carry_over(Builder *builder, const TableState *state, const IceSnapshot *parent)
{
	ListCell *cell;

	builder->removed = file_set_of(builder->plan->changes.removed);
	builder->cleared = file_set_of(builder->plan->changes.cleared);
	builder->found = bytes_map_create();
	if (parent != NULL && builder->plan->merging != MERGE_NEVER)
		count_small_manifests(builder, manifest_list_load(state, parent));
	manifests_visit(state, parent, manifest_may_change, manifest_filter, builder);
	foreach (cell, builder->removed->files)
		if (bytes_map_get(builder->found, ((FileRef *) lfirst(cell))->key) == NULL)
			conflict_raise_removed(builder->plan->table_name, lfirst(cell));
	groups_flush(builder);
}

static void
builder_configure(Builder *builder)
{
	const TableMetadata *metadata = builder->metadata;
	int64 size =
		table_property_int64(metadata, "commit.manifest.target-size-bytes", MANIFEST_TARGET_SIZE);
	int64 count =
		table_property_int64(metadata, "commit.manifest.min-count-to-merge", MIN_COUNT_TO_MERGE);

	builder->target_size = Min(Max(size, 1), MAX_MANIFEST_TARGET_SIZE);
	if (builder->plan->merging == MERGE_NOW)
		count = 2;
	else if (!table_property_bool(metadata, "commit.manifest-merge.enabled", true))
		count = PG_INT64_MAX;
	builder->count_to_merge = Max(count, 2);
}

/*
 * Some stores take a manifest list only under a name of the form that Iceberg's library gives it.
 */
static NewSnapshot *
write_list(Builder *builder, const IceSnapshot *parent)
{
	SnapshotPlan *plan = builder->plan;
	const TableDefinition *definition = builder->target.definition;
	List *created = list_concat_copy(plan->added_manifests, builder->created);
	List *all = list_concat_copy(created, builder->kept);
	const ManifestFile **manifests = palloc(sizeof(ManifestFile *) * list_length(all));
	ListNumbers numbers = {parent != NULL ? parent->id : ICE_NO_SNAPSHOT,
						   definition->last_sequence_number + 1,
						   plan->is_preview ? -1 : definition->next_row_id};
	ManifestTally tally = {list_length(created), list_length(builder->kept),
						   builder->replaced_count};
	const char *path =
		metadata_file_path(builder->metadata, psprintf("snap-" INT64_FORMAT "-1-%s.avro",
													   plan->snapshot_id, builder->uuid));
	NewSnapshot *snapshot = palloc(sizeof(NewSnapshot));

	for (int i = 0; i < list_length(all); i++)
		manifests[i] = list_nth(all, i);
	plan->store(plan->arg, path,
				manifest_list_encode(&builder->target, path, manifests, list_length(all), &numbers),
				COMMIT_MANIFEST_LIST);

	/* Readers refuse metadata whose times go backwards. */
	*snapshot = (NewSnapshot){
		.id = plan->snapshot_id,
		.parent_id = numbers.parent_id,
		.sequence_number = numbers.sequence_number,
		.timestamp_ms = Max(unix_time_ms(), table_metadata_last_updated_ms(builder->metadata)),
		.schema_id = definition->schema_id,
		.manifest_list = path,
		.summary = summary_writer_json(builder->summary, plan->is_replace, tally, parent),
		.first_row_id = numbers.first_row_id,
		.added_rows = numbers.added_rows};
	return snapshot;
}

const NewSnapshot *
snapshot_build(SnapshotPlan *plan, const TableState *state, const TableDefinition *definition)
{
	const TableMetadata *metadata = state->metadata;
	const IceSnapshot *parent =
		table_metadata_snapshot(metadata, ref_snapshot_id(metadata, plan->branch));
	Builder builder = {.plan = plan,
					   .metadata = metadata,
					   .target = {table_metadata_format_version(metadata), definition,
								  plan->snapshot_id, !plan->is_preview},
					   .context = CurrentMemoryContext,
					   .uuid = random_uuid(),
					   .kind = COMMIT_MANIFEST,
					   .summary = summary_writer_create()};

	ice_check(parent != NULL || table_metadata_ref(metadata, plan->branch) == NULL,
			  "table metadata lacks the snapshot of branch \"%s\"",
			  string_for_message(plan->branch));
	builder_configure(&builder);
	add_files(&builder);
	carry_over(&builder, state, parent);
	if (plan->added_manifests == NIL && builder.created == NIL)
		return NULL;
	return write_list(&builder, parent);
}
