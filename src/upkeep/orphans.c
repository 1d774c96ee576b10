/*
 * orphans.c
 *		Deleting the old files in a table's folders that its metadata does not lead to.
 *
 * The table is loaded before the listing, so that only orphans are kept in memory, and again after
 * it, for what was committed meanwhile.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "catalog/catalog.h"
#include "commit/names.h"
#include "evidence/progress.h"
#include "storage/path.h"
#include "upkeep/removal.h"
#include "upkeep/upkeep.h"

/* How many of the newest, and of the oldest, unknown metadata files are looked into. */
#define METADATA_FILES_CHECKED 16

typedef struct StrayMetadata
{
	int64 modified;
	char *path;
} StrayMetadata;

typedef struct Search
{
	MemoryContext context;
	MemoryContext scratch;
	const References *references;
	int64 cutoff_ms;
	bool keeps_metadata_files;
	const char *folder; /* that is being listed */
	List *orphans;
	List *strays; /* of any age */
	int64 seen_count;
	int64 young_count;
	TimestampTz reported_at;
} Search;

/*
 * Checksums, markers, the hint and other formats' logs belong to no snapshot.  A partition's folder
 * is not hidden, whatever its field is called.
 */
static bool
is_bookkeeping(const Search *search, const char *path)
{
	const char *name = path_last_name(path);
	const char *part = path_below(path_normalize(path), path_normalize(search->folder));

	for (; part != NULL && *part == '/'; part = strchr(part + 1, '/'))
	{
		if ((part[1] == '.' || part[1] == '_') && part[1 + strcspn(part + 1, "/=")] == '/')
			return true;
	}
	return name[0] == '\0' || name[0] == '.' || name[0] == '_' ||
		   strcmp(name, "version-hint.text") == 0;
}

static void
note_unknown_file(Search *search, const StorageFile *file)
{
	bool is_metadata = strstr(path_last_name(file->path), ".metadata.json") != NULL;

	if (is_metadata)
	{
		StrayMetadata *stray = palloc(sizeof(StrayMetadata));

		*stray = (StrayMetadata){file->modified, pstrdup(file->path)};
		search->strays = lappend(search->strays, stray);
	}
	if (is_metadata && search->keeps_metadata_files)
		return;
	if (file->modified <= 0 || file->modified / 1000 >= search->cutoff_ms)
		search->young_count++;
	else
		search->orphans = lappend(search->orphans, pstrdup(file->path));
}

static void
visit_file(const StorageFile *file, void *arg)
{
	Search *search = arg;
	MemoryContext caller = MemoryContextSwitchTo(search->scratch);

	search->seen_count++;
	if (progress_is_due(&search->reported_at))
		ereport(NOTICE, errmsg("listed " INT64_FORMAT " files", search->seen_count));
	if (!is_bookkeeping(search, file->path) && !path_has_dots(file->path) &&
		!references_have(search->references, file->path))
	{
		MemoryContextSwitchTo(search->context);
		note_unknown_file(search, file);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(search->scratch);
}

static int
compare_times(const ListCell *one, const ListCell *other)
{
	int64 first = ((const StrayMetadata *) lfirst(one))->modified;
	int64 second = ((const StrayMetadata *) lfirst(other))->modified;

	return (first > second) - (first < second);
}

/* A table that was renamed leaves its folder to the next one of its old name, and lives on. */
static void
refuse_shared_folder(const Search *search, const IceTable *table, const TableState *state)
{
	MemoryContext caller = MemoryContextSwitchTo(search->scratch);
	int count = list_length(search->strays);

	list_sort(search->strays, compare_times);
	for (int i = 0; i < count; i++)
	{
		const char *path = ((StrayMetadata *) list_nth(search->strays, i))->path;
		const char *uuid = NULL;
		Bytes content;

		if (Min(i, count - 1 - i) < METADATA_FILES_CHECKED &&
			storage_try_read_file(state->storage, path, &content))
			uuid = metadata_find_uuid(content);
		if (uuid != NULL && pg_strcasecmp(uuid, table_metadata_uuid(state->metadata)) != 0)
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("foreign table \"%s\" shares its folder with another table", table->name),
				errdetail("File \"%s\" has another table UUID. Nothing was deleted.",
						  string_for_message(path)),
				errhint("If that table was dropped, delete its metadata files first."));
		MemoryContextReset(search->scratch);
	}
	MemoryContextSwitchTo(caller);
}

/* A change of the catalog that may still be rolled back must not decide what is deleted. */
static void
refuse_uncommitted_catalog(const IceTable *table)
{
	if (catalog_is_transactional(table->server) && TransactionIdIsValid(GetTopTransactionIdIfAny()))
		ereport(
			ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
			errmsg(
				"cannot remove orphan files of a jdbc catalog in a transaction that has written"),
			errhint("Commit first."));
}

void
upkeep_remove_orphans(const IceTable *table, Retention retention)
{
	static const char *const folders[] = {"metadata", "data"};
	const TableState *state = removal_load_state(table);
	CommitTarget target = removal_target(table, state, retention);
	References *references = references_create();

	/* Readers of a folder take a version without a successor for the newest, so it gets no gaps. */
	Search search = {.context = CurrentMemoryContext,
					 .references = references,
					 .cutoff_ms = removal_cutoff(retention.age_ms),
					 .keeps_metadata_files = table->server->catalog == CATALOG_FILESYSTEM};
	List *orphans;

	refuse_uncommitted_catalog(table);
	references_add_kept(references, state, NULL, 0);
	search.scratch =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw orphans", ALLOCSET_DEFAULT_SIZES);
	for (size_t i = 0; i < lengthof(folders); i++)
	{
		search.folder = path_join(table_metadata_location(state->metadata), folders[i]);
		storage_walk(target.storage, search.folder, visit_file, &search);
	}
	refuse_shared_folder(&search, table, state);
	references_add_kept(references, commit_load_state(target, table_metadata_uuid(state->metadata)),
						NULL, 0);
	orphans = removal_filter(search.orphans, references);
	if (retention.is_dry_run)
		removal_show(orphans);
	else
		removal_run(target.storage, orphans);
	ereport(NOTICE,
			retention.is_dry_run ? errmsg("would delete %d orphan files of foreign table \"%s\"",
										  list_length(orphans), table->name)
								 : errmsg("deleted %d orphan files of foreign table \"%s\"",
										  list_length(orphans), table->name),
			errdetail("Files listed: " INT64_FORMAT ". Unknown, but too young: " INT64_FORMAT ".",
					  search.seen_count, search.young_count));
}
