/*
 * conflict.c
 *		Whether a write still holds after what others have committed.
 *
 * The branch's newest snapshot is compared with the write's by sequence numbers.  That needs none
 * of the snapshots between them, and no trust in what their summaries say.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "commit/conflict.h"
#include "commit/file_walk.h"
#include "table/prune.h"
#include "table/update.h"

typedef struct Checker
{
	const WriteBasis *basis;
	const TableMetadata *metadata;
	FileSet *touched;		/* committed data files */
	BytesMap *by_partition; /* a partition's key to a List of those */
	BytesMap *found;
	int32 added_spec_id;  /* of the write's data files, or -1 */
	const FileRef *moved; /* a touched file of another spec, or NULL */
} Checker;

void
conflict_raise(const char *table_name, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("could not serialize access to foreign table \"%s\" due to a concurrent commit",
				   table_name),
			errdetail_internal("%s", detail), errhint("Run the transaction again."));
}

void
conflict_raise_removed(const char *table_name, const FileRef *file)
{
	conflict_raise(table_name, psprintf("File \"%s\" was removed or rewritten.",
										string_for_message(file->path)));
}

/*
 * A field that rows written with the old fields may lack a value for, although they must have one.
 */
static const IceField *
newly_required_field(const IceField *parent, const IceField *old_parent)
{
	for (int i = 0; i < parent->child_count; i++)
	{
		const IceField *field = &parent->children[i];
		const IceField *old = ice_field_child(old_parent, field->id);
		const IceField *inner = old != NULL ? newly_required_field(field, old) : NULL;

		if (field->required && (old != NULL ? !old->required : field->initial_default == NULL))
			return field;
		if (inner != NULL)
			return inner;
	}
	return NULL;
}

static void
check_schema(const WriteBasis *basis, const TableMetadata *metadata)
{
	const IceField *old = table_metadata_schema(metadata, basis->schema_id);
	const IceField *field;

	if (old == NULL)
		conflict_raise(basis->table_name,
					   "The schema that the rows were written with was removed.");
	field = newly_required_field(table_metadata_current_schema(metadata), old);
	if (field != NULL)
		conflict_raise(basis->table_name, psprintf("Field \"%s\" has become required.",
												   string_for_message(field->name)));
}

static void
check_added_files(const WriteBasis *basis, const List *files, const TableMetadata *metadata,
				  const TableDefinition *definition)
{
	bool adds_rows = false;
	ListCell *cell;

	foreach (cell, files)
	{
		const NewFile *file = lfirst(cell);

		adds_rows |= file->content == CONTENT_DATA;
		if (table_definition_spec_fields(definition, file->spec_id) == NULL)
			conflict_raise(basis->table_name,
						   psprintf("Partition spec %d was removed.", file->spec_id));
		if (file->content != CONTENT_DATA && file->format != FORMAT_PUFFIN &&
			table_metadata_format_version(metadata) >= 3)
			conflict_raise(basis->table_name, "The table was upgraded to format version 3.");
	}
	if (adds_rows && definition->schema_id != basis->schema_id)
		check_schema(basis, metadata);
}

/* After a rollback, rows that the write saw as deleted may be back, and others gone. */
static void
check_ancestry(const WriteBasis *basis, const TableMetadata *metadata, int64 head)
{
	const IceSnapshot *snapshots;
	int steps_left = table_metadata_snapshots(metadata, &snapshots);

	while (head != basis->snapshot_id)
	{
		const IceSnapshot *snapshot = table_metadata_snapshot(metadata, head);

		if (snapshot == NULL || steps_left-- == 0)
			conflict_raise(basis->table_name,
						   psprintf("The table no longer descends from snapshot " INT64_FORMAT
									": it was rolled back, or later snapshots have expired.",
									basis->snapshot_id));
		head = snapshot->parent_id;
	}
}

static const List *
touched_in_partition(const Checker *checker, const ContentFile *file, const IcePartitionSpec *spec)
{
	StringInfoData key;

	initStringInfo(&key);
	content_file_append_partition_key(&key, file, spec);
	return bytes_map_get(checker->by_partition, bytes_make(key.data, key.len));
}

/*
 * Hive qualifies a path that its manifest gives without a scheme, so such paths are not compared.
 */
static const FileRef *
position_delete_victim(const Checker *checker, const ContentFile *file,
					   const IcePartitionSpec *spec)
{
	Bytes target = delete_file_target(file);
	const FileRef *named = file_set_get(checker->touched, target);
	ColumnMetrics paths = NO_COLUMN_METRICS;
	ListCell *cell;

	if (named != NULL || (target.data != NULL && file->format == FORMAT_PUFFIN))
		return named;
	if (target.data != NULL)
		paths.lower = paths.upper = target;
	else
		content_file_metrics(file, ICE_FIELD_DELETE_FILE_PATH, &paths);
	foreach (cell, touched_in_partition(checker, file, spec))
	{
		const FileRef *data = lfirst(cell);

		if (paths.lower.length == 0 || paths.upper.length == 0 ||
			(data->path[0] == '/' && paths.upper.data[0] != '/') ||
			(bytes_compare(paths.lower, data->key) <= 0 &&
			 bytes_compare(data->key, paths.upper) <= 0))
			return data;
	}
	return NULL;
}

static const FileRef *
equality_delete_victim(const Checker *checker, const ContentFile *file,
					   const IcePartitionSpec *spec)
{
	const List *files = partition_spec_is_unpartitioned(spec)
							? checker->touched->files
							: touched_in_partition(checker, file, spec);

	/* It applies to rewritten rows as before, unless they have moved into or out of its spec. */
	if (checker->basis->keeps_sequence_number && partition_spec_is_unpartitioned(spec))
		return NULL;
	if (checker->basis->keeps_sequence_number && spec->id == checker->added_spec_id)
		return checker->moved;
	if (files == NIL || !equality_deletes_might_match(file, checker->basis->filter))
		return NULL;
	return linitial(files);
}

static void
check_deletes(const Checker *checker, const OpenManifest *manifest)
{
	for (int i = 0; i < manifest->file_count; i++)
	{
		ContentFile file = open_manifest_file(manifest, i);
		const FileRef *victim;

		/* Delete files that were only rewritten keep their number. */
		if (file.data_sequence_number <= checker->basis->sequence_number)
			continue;
		victim = file.content == CONTENT_POSITION_DELETES
					 ? position_delete_victim(checker, &file, manifest->spec)
					 : equality_delete_victim(checker, &file, manifest->spec);
		if (victim != NULL)
			conflict_raise(checker->basis->table_name,
						   psprintf("Snapshot " INT64_FORMAT
									" may have changed rows of file \"%s\" too.",
									file.snapshot_id, string_for_message(victim->path)));
	}
}

static void
check_added_rows(const Checker *checker, const OpenManifest *manifest)
{
	const Predicate *filter = checker->basis->filter;
	bool *candidates = palloc(manifest->file_count);

	memset(candidates, true, manifest->file_count);
	manifest_prune_by_partition(manifest->manifest, manifest->spec,
								partition_spec_project(manifest->spec, filter), candidates);
	manifest_prune_by_metrics(manifest->manifest, filter,
							  table_metadata_name_mapping(checker->metadata), candidates);
	for (int i = 0; i < manifest->file_count; i++)
	{
		ContentFile file = open_manifest_file(manifest, i);

		if (candidates[i] && file.data_sequence_number > checker->basis->sequence_number)
			conflict_raise(checker->basis->table_name,
						   psprintf("Snapshot " INT64_FORMAT
									" added rows that the statement might have changed.",
									file.snapshot_id));
	}
}

static bool
manifest_is_newer(const Checker *checker, const ManifestFile *listed)
{
	return listed->sequence_number > checker->basis->sequence_number;
}

static bool
manifest_matters(const ManifestFile *listed, void *arg)
{
	Checker *checker = arg;

	if (manifest_is_newer(checker, listed) &&
		(listed->holds_deletes || checker->basis->is_serializable))
		return true;
	return !listed->holds_deletes &&
		   file_set_might_meet(checker->touched, listed, checker->metadata);
}

static void
check_manifest(const OpenManifest *manifest, void *arg)
{
	Checker *checker = arg;

	if (manifest->listed->holds_deletes)
	{
		check_deletes(checker, manifest);
		return;
	}
	if (checker->basis->is_serializable && manifest_is_newer(checker, manifest->listed))
		check_added_rows(checker, manifest);
	for (int i = 0; i < manifest->file_count; i++)
	{
		ContentFile file = open_manifest_file(manifest, i);
		const FileRef *touched = file_set_find(checker->touched, &file);

		if (touched != NULL)
			*bytes_map_slot(checker->found, touched->key) = checker;
	}
}

static int32
added_spec_id(const FileChanges *changes)
{
	ListCell *cell;

	foreach (cell, changes->added)
		if (((NewFile *) lfirst(cell))->content == CONTENT_DATA)
			return ((NewFile *) lfirst(cell))->spec_id;
	return -1;
}

static void
check_files(const WriteBasis *basis, const FileChanges *changes, const TableState *state,
			int64 head)
{
	Checker checker = {basis,
					   state->metadata,
					   file_set_create(),
					   bytes_map_create(),
					   bytes_map_create(),
					   added_spec_id(changes)};
	ListCell *cell;

	foreach (cell, file_changes_touched(changes)->files)
	{
		FileRef *file = lfirst(cell);
		void **files;

		if (file->snapshot_id == basis->own_snapshot_id)
			continue;
		file_set_add(checker.touched, file);
		if (file->spec_id != checker.added_spec_id)
			checker.moved = file;
		files = bytes_map_slot(checker.by_partition, file->partition_key);
		*files = lappend(*files, file);
		*bytes_map_slot(checker.found, file->key) = NULL;
	}

	/* Delete files that a replace finds unused may be needed again after a rollback. */
	if (checker.touched->files == NIL && !basis->is_serializable && !basis->keeps_sequence_number)
		return;
	check_ancestry(basis, state->metadata, head);
	manifests_visit(state, table_metadata_snapshot(state->metadata, head), manifest_matters,
					check_manifest, &checker);
	foreach (cell, checker.touched->files)
		if (bytes_map_get(checker.found, ((FileRef *) lfirst(cell))->key) == NULL)
			conflict_raise_removed(basis->table_name, lfirst(cell));
}

void
conflict_check(WriteBasis *basis, const FileChanges *changes, const TableState *state,
			   const TableDefinition *definition)
{
	const SnapshotRef *branch = table_metadata_ref(state->metadata, basis->branch);
	int64 head = ref_snapshot_id(state->metadata, basis->branch);
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw conflicts",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	if (branch != NULL ? !branch->is_branch : strcmp(basis->branch, MAIN_BRANCH) != 0)
		conflict_raise(basis->table_name,
					   psprintf("Branch \"%s\" was removed.", string_for_message(basis->branch)));
	check_added_files(basis, changes->added, state->metadata, definition);
	if (head != basis->checked_snapshot_id &&
		(changes->removed != NIL || changes->deleted_from != NIL))
	{
		check_files(basis, changes, state, head);
	}
	basis->checked_snapshot_id = head;
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}
