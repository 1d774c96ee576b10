/*
 * write.c
 *		One statement's write to a table.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "catalog/catalog.h"
#include "commit/file_walk.h"
#include "commit/pending.h"
#include "commit/running.h"
#include "resolve/preview.h"

static Write *
write_of(TableWrite *write)
{
	return (Write *) write;
}

bool
table_is_updatable(const IceTable *table)
{
	return table->server->updatable && table->options->updatable;
}

static const char *
pinning_option(const TableOptions *options)
{
	if (options->has_snapshot_id)
		return "snapshot_id";
	if (options->has_as_of)
		return "as_of";
	if (options->metadata_location != NULL)
		return "metadata_location";
	return options->original_location != NULL ? "original_location" : NULL;
}

void
table_require_updatable(const IceTable *table)
{
	const char *pin = pinning_option(table->options);

	if (!table_is_updatable(table))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("foreign table \"%s\" is not updatable", table->name),
			table->server->updatable
				? errhint("The table has the option \"updatable\" set to false.")
				: errhint(
					  "Writing is off until server \"%s\" has the option \"updatable\" set to true.",
					  table->server->name));
	if (pin != NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot write to foreign table \"%s\", which has the option \"%s\"",
					   table->name, pin),
				errhint("Write through a foreign table without that option."));
}

static const char *
branch_of(const IceTable *table)
{
	return table->options->ref != NULL ? table->options->ref : MAIN_BRANCH;
}

static void
refuse_tag(const IceTable *table, const TableMetadata *metadata)
{
	const SnapshotRef *ref = table_metadata_ref(metadata, branch_of(table));

	if (ref != NULL && !ref->is_branch)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot write to foreign table \"%s\", which follows tag \"%s\"",
					   table->name, string_for_message(branch_of(table))),
				errhint("Only a branch can be written to."));
}

/* Other engines default to serializable, but in PostgreSQL an INSERT disturbs no UPDATE. */
static bool
is_serializable(const TableMetadata *metadata, WriteKind kind)
{
	const char *level =
		table_metadata_property(metadata, kind == WRITE_UPDATE ? "write.update.isolation-level"
															   : "write.delete.isolation-level");

	return kind != WRITE_REPLACE && (IsolationIsSerializable() ||
									 (level != NULL && pg_strcasecmp(level, "serializable") == 0));
}

static WriteBasis
basis_of(const Write *write, WriteKind kind)
{
	const PendingTable *pending = write->pending;
	const TableMetadata *metadata = write->visible.version.state->metadata;
	int64 head = ref_snapshot_id(metadata, pending->branch);
	const IceSnapshot *snapshot = table_metadata_snapshot(metadata, head);

	return (WriteBasis){.table_name = pending->target.table->name,
						.branch = pending->branch,
						.schema_id = write->visible.definition->schema_id,
						.own_snapshot_id = pending->snapshot_id,
						.snapshot_id = head,
						.sequence_number = snapshot != NULL ? snapshot->sequence_number : 0,
						.filter = predicate_constant(true),
						.is_serializable = is_serializable(metadata, kind),
						.keeps_sequence_number = kind == WRITE_REPLACE,
						.checked_snapshot_id = head};
}

static Write *
write_create(PendingTable *pending, TableVersion version, WriteKind kind)
{
	MemoryContext context =
		AllocSetContextCreate(TopTransactionContext, "iceberg_fdw write", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Write *write = palloc(sizeof(Write));

	*write = (Write){.visible.version = version,
					 .pending = pending,
					 .context = context,
					 .savepoint = GetCurrentSubTransactionId(),
					 .command = GetCurrentCommandId(true),
					 .seen_number = pending_last_number()};
	write->visible.context =
		AllocSetContextCreate(context, "iceberg_fdw open write", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(write->visible.context);
	write->visible.definition = table_definition(version.state->metadata);
	MemoryContextSwitchTo(context);
	write->basis = basis_of(write, kind);
	MemoryContextSwitchTo(caller);
	return write;
}

void
table_refuse_own_writes(const IceTable *table, const TableState *state)
{
	if (pending_has_writes(table, state))
		ereport(
			ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
			errmsg("cannot maintain foreign table \"%s\" in a transaction that has written to it",
				   table->name),
			errhint("Commit first."));
}

/* With a savepoint around each INSERT, the rows of the last can only now join those before. */
static void
merge_last_deferred(PendingTable *pending)
{
	Write *last = pending->open != NIL ? llast(pending->open) : NULL;

	if (last != NULL && last->flush != NULL && table_write_join_deferred(&last->visible) != NULL)
		pending_flush_write(last);
}

TableWrite *
table_write_begin(const IceTable *table, Snapshot statement, WriteKind kind)
{
	PendingTable *pending =
		kind == WRITE_INSERT ? pending_find_by_key(table, branch_of(table)) : NULL;
	TableVersion version;
	Write *write;

	table_require_updatable(table);
	resolve_refuse_time_travel(table);
	if (pending != NULL)
	{
		catalog_check_access(catalog_open(table->server, table->mapping), table->options);
		version = (TableVersion){pending->state};
	}
	else
	{
		version = resolve_for_write(table, statement, kind != WRITE_INSERT);
		refuse_tag(table, version.state->metadata);
		pending = pending_open(table, version.state, branch_of(table));
	}
	if (kind == WRITE_REPLACE)
		table_refuse_own_writes(table, version.state);
	merge_last_deferred(pending);
	write = write_create(pending, version, kind);
	write->relid = table->relid;
	write->seen_before = statement != InvalidSnapshot ? statement->curcid : InvalidCommandId;
	pending_add_write(write);
	return &write->visible;
}

void
table_write_will_create(TableWrite *write, const char *path)
{
	Write *self = write_of(write);
	TrackedFile *file = cleanup_track(self->pending->target.storage, path, self->savepoint);
	MemoryContext caller = MemoryContextSwitchTo(self->context);

	self->files = lappend(self->files, file);
	MemoryContextSwitchTo(caller);
}

static const IcePartitionSpec *
write_spec(Write *write, int32 spec_id)
{
	MemoryContext caller = MemoryContextSwitchTo(write->visible.context);

	if (write->spec == NULL || write->spec->id != spec_id)
		write->spec = table_metadata_spec(write->visible.version.state->metadata, spec_id);
	MemoryContextSwitchTo(caller);
	return write->spec;
}

void
table_write_add_file(TableWrite *write, const NewFile *file)
{
	Write *self = write_of(write);
	MemoryContext caller = MemoryContextSwitchTo(self->context);

	self->changes.added =
		lappend(self->changes.added, new_file_copy(file, write_spec(self, file->spec_id)));
	MemoryContextSwitchTo(caller);
}

static void
write_note_file(Write *write, List **files, const ContentFile *file)
{
	MemoryContext caller = MemoryContextSwitchTo(write->context);

	*files = lappend(*files, file_ref_make(file, write_spec(write, file->spec_id)));
	MemoryContextSwitchTo(caller);
}

void
table_write_remove_file(TableWrite *write, const ContentFile *file)
{
	write_note_file(write_of(write), &write_of(write)->changes.removed, file);
}

void
table_write_deletes_from(TableWrite *write, const ContentFile *data_file)
{
	write_note_file(write_of(write), &write_of(write)->changes.deleted_from, data_file);
}

static void
remove_manifest(const OpenManifest *manifest, void *arg)
{
	for (int i = 0; i < manifest->file_count; i++)
	{
		ContentFile file = open_manifest_file(manifest, i);

		table_write_remove_file(arg, &file);
	}
}

void
table_write_remove_all(TableWrite *write)
{
	MemoryContext caller = MemoryContextSwitchTo(write->context);

	manifests_visit(write->version.state, write->version.snapshot, NULL, remove_manifest, write);
	MemoryContextSwitchTo(caller);
}

void
table_write_set_filter(TableWrite *write, const Predicate *filter)
{
	MemoryContext caller = MemoryContextSwitchTo(write_of(write)->context);

	write_of(write)->basis.filter = predicate_copy(filter);
	MemoryContextSwitchTo(caller);
}

TableVersion
table_write_catch_up(TableWrite *write)
{
	Write *self = write_of(write);
	const PendingTable *pending = self->pending;
	TableVersion version = write->version;
	const IceSnapshot *preview = preview_snapshot(
		&(PreviewRequest){pending->target.table, version.state, pending->branch, InvalidSnapshot});

	version.snapshot =
		preview != NULL ? preview
						: table_metadata_snapshot(version.state->metadata, self->basis.snapshot_id);
	self->seen_number = pending_last_number();
	self->seen_before = InvalidCommandId;
	return version;
}

/*
 * Each of two such writes has merged the file's deletes, or copied its rows, without the other's.
 */
static void
refuse_overlap(const Write *write)
{
	const FileSet *touched = file_changes_touched(&write->changes);
	ListCell *cell;
	ListCell *file;

	if (touched->files == NIL)
		return;
	foreach (cell, write->pending->finished)
	{
		const Write *other = lfirst(cell);

		if (other->number <= write->seen_number && other->command < write->seen_before)
			continue;
		foreach (file, file_changes_touched(&other->changes)->files)
			if (file_set_get(touched, ((FileRef *) lfirst(file))->key) != NULL)
				ereport(
					ERROR, errcode(ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION),
					errmsg(
						"one command changes rows of the same file of foreign table \"%s\" twice",
						write->basis.table_name),
					errdetail(
						"A trigger, a function or another part of the statement has updated or deleted some meanwhile."),
					errhint("Make the two changes in separate statements."));
	}
}

void
table_write_finish(TableWrite *write)
{
	MemoryContext caller = MemoryContextSwitchTo(write->context);

	refuse_overlap(write_of(write));
	MemoryContextSwitchTo(caller);
	pending_finish_write(write_of(write));
}

void
table_write_defer(TableWrite *write, void (*flush)(TableWrite *, void *arg), void *arg)
{
	Write *self = write_of(write);

	self->flush = flush;
	self->flush_arg = arg;
	self->added_before_flush = list_length(self->changes.added);
}

/* If no reader can tell, the rows of both may as well be the later command's. */
void *
table_write_join_deferred(TableWrite *write)
{
	const Write *self = write_of(write);

	for (int i = list_length(self->pending->open) - 1; i >= 0; i--)
	{
		Write *other = list_nth(self->pending->open, i);

		if (other != self && other->flush != NULL && other->relid == self->relid &&
			other->visible.version.state == write->version.state &&
			other->savepoint == self->savepoint &&
			!running_query_tells_apart(other->command, self->command))
		{
			other->command = Max(other->command, self->command);
			return other->flush_arg;
		}
	}
	return NULL;
}

void
table_write_follow(TableWrite *write, int64 snapshot_id)
{
	write_of(write)->basis.snapshot_id = snapshot_id;
	write_of(write)->basis.checked_snapshot_id = ICE_NO_SNAPSHOT;
}

int64
table_write_commit(TableWrite *write, bool merges_manifests)
{
	Write *self = write_of(write);
	MemoryContext caller = MemoryContextSwitchTo(write->context);
	List *writes = list_make1(self);
	SnapshotPlan plan = pending_plan(self->pending, writes);
	const TableState *state = write->version.state;
	bool is_committed;

	if (self->basis.snapshot_id != ref_snapshot_id(state->metadata, self->basis.branch))
		state = commit_load_state(self->pending->target, self->pending->uuid);
	plan.is_replace = true;
	plan.data_sequence_number = self->basis.sequence_number;
	plan.merging = merges_manifests ? MERGE_NOW : MERGE_WHEN_DUE;
	is_committed = writes_commit(writes, &plan, state);
	MemoryContextSwitchTo(caller);
	pending_drop_write(self);
	return is_committed ? plan.snapshot_id : ICE_NO_SNAPSHOT;
}
