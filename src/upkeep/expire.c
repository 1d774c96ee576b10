/*
 * expire.c
 *		Removing old snapshots, and then the files that only they used.
 *
 * All metadata is read before the commit, so that a failure changes nothing and the commit itself
 * is quick enough to get in between other writers'.  What is deleted is judged by the table as it
 * is afterwards.
 */
#include "postgres.h"

#include "access/xact.h"

#include "catalog/catalog.h"
#include "options/settings.h"
#include "storage/path.h"
#include "upkeep/removal.h"
#include "upkeep/retention.h"
#include "upkeep/upkeep.h"

typedef struct Expiry
{
	MemoryContext context;
	const TableMetadata *metadata; /* that was walked */
	RetentionPolicy policy;
	MetadataUpdate walked;
	List *files[ROLE_METADATA]; /* that only its snapshots use, by role */
	int foreign_count;			/* of such files that lie elsewhere */

	/* What is removed: */
	int snapshot_count;
	int ref_count;
} Expiry;

static bool
lies_in_table(const TableMetadata *metadata, const char *path)
{
	const char *folders[] = {table_metadata_location(metadata),
							 table_metadata_property(metadata, "write.data.path"),
							 table_metadata_property(metadata, "write.metadata.path")};

	for (size_t i = 0; i < lengthof(folders) && !path_has_dots(path); i++)
	{
		if (folders[i] != NULL && folders[i][0] != '\0' &&
			path_below(path_normalize(path), path_normalize(folders[i])) != NULL)
			return true;
	}
	return false;
}

static void
note_file(const char *path, FileRole role, void *arg)
{
	Expiry *expiry = arg;
	MemoryContext caller;

	if (!lies_in_table(expiry->metadata, path))
	{
		expiry->foreign_count++;
		return;
	}
	caller = MemoryContextSwitchTo(expiry->context);
	expiry->files[role] = lappend(expiry->files[role], pstrdup(path));
	MemoryContextSwitchTo(caller);
}

/* Others may have tagged a snapshot since the walk, or made further ones expire. */
static bool
plan_expiry(Commit *commit, const TableState *state, MetadataUpdate *update, void *arg)
{
	Expiry *expiry = arg;
	MetadataUpdate due = retention_plan(state->metadata, expiry->policy);
	int64 *ids = palloc(sizeof(int64) * due.removed_snapshot_count);

	*update = due;
	update->removed_snapshots = ids;
	update->removed_snapshot_count = 0;
	for (int i = 0; i < due.removed_snapshot_count; i++)
	{
		if (snapshot_ids_have(expiry->walked.removed_snapshots,
							  expiry->walked.removed_snapshot_count, due.removed_snapshots[i]))
			ids[update->removed_snapshot_count++] = due.removed_snapshots[i];
	}
	expiry->snapshot_count = update->removed_snapshot_count;
	expiry->ref_count = update->removed_ref_count;
	return expiry->snapshot_count + expiry->ref_count > 0;
}

static RetentionPolicy
policy_of(const TableMetadata *metadata, Retention retention)
{
	int64 own_age = table_property_int64(metadata, "history.expire.max-snapshot-age-ms", 0);

	if (own_age > retention.age_ms)
		ereport(NOTICE,
				errmsg("the table asks for a longer retention, of " INT64_FORMAT " ms", own_age),
				errdetail("That is its property \"history.expire.max-snapshot-age-ms\"."));
	return (RetentionPolicy){removal_cutoff(0), Max(retention.age_ms, own_age),
							 (int64) ice_settings.min_retention * 1000};
}

static List *
unused_files(Expiry *expiry, const References *kept)
{
	List *all = NIL;

	for (size_t role = 0; role < lengthof(expiry->files); role++)
	{
		expiry->files[role] = removal_filter(expiry->files[role], kept);
		all = list_concat(all, expiry->files[role]);
	}
	return all;
}

/* On jdbc the snapshots are gone only once the transaction commits. */
static void
delete_files(CommitTarget target, const List *paths)
{
	ListCell *cell;

	if (!catalog_is_transactional(target.table->server))
		removal_run(target.storage, paths);
	else
		foreach (cell, paths)
			cleanup_track(target.storage, lfirst(cell), GetCurrentSubTransactionId())->fate =
				FATE_REMOVE_IF_COMMITTED;
}

static void
report(const Expiry *expiry, const IceTable *table, int file_count, bool is_dry_run)
{
	ereport(
		NOTICE,
		is_dry_run
			? errmsg(
				  "would expire %d snapshots and %d refs of foreign table \"%s\", and delete %d files",
				  expiry->snapshot_count, expiry->ref_count, table->name, file_count)
			: errmsg(
				  "expired %d snapshots and %d refs of foreign table \"%s\", and deleted %d files",
				  expiry->snapshot_count, expiry->ref_count, table->name, file_count),
		errdetail("Data and delete files: %d. Manifests: %d. Manifest lists: %d. Statistics: %d.",
				  list_length(expiry->files[ROLE_CONTENT]),
				  list_length(expiry->files[ROLE_MANIFEST]),
				  list_length(expiry->files[ROLE_MANIFEST_LIST]),
				  list_length(expiry->files[ROLE_STATISTICS])));
	if (expiry->foreign_count > 0)
		ereport(NOTICE,
				errmsg("left alone %d files outside the table's folders", expiry->foreign_count));
}

void
upkeep_expire_snapshots(const IceTable *table, Retention retention)
{
	const TableState *state = removal_load_state(table);
	CommitTarget target = removal_target(table, state, retention);
	Expiry expiry = {CurrentMemoryContext, state->metadata, policy_of(state->metadata, retention)};
	const MetadataUpdate *due = &expiry.walked;
	References *kept = references_create();
	List *files;

	expiry.walked = retention_plan(state->metadata, expiry.policy);
	expiry.snapshot_count = due->removed_snapshot_count;
	expiry.ref_count = due->removed_ref_count;
	if (due->removed_snapshot_count > 0)
	{
		references_add_kept(kept, state, due->removed_snapshots, due->removed_snapshot_count);
		references_visit_others(kept, state, due->removed_snapshots, due->removed_snapshot_count,
								note_file, &expiry);
	}
	if (!retention.is_dry_run)
		(void) commit_run(target, state, NIL, plan_expiry, &expiry);
	if (!retention.is_dry_run && due->removed_snapshot_count > 0)
		references_add_kept(kept, commit_load_state(target, table_metadata_uuid(state->metadata)),
							NULL, 0);
	files = unused_files(&expiry, kept);
	if (retention.is_dry_run)
		removal_show(files);
	else
		delete_files(target, files);
	report(&expiry, table, list_length(files), retention.is_dry_run);
}
