/*
 * cleanup.c
 *		Removes the files that a transaction has created but not committed.
 *
 * This runs when the outcome is decided, so it raises no error and reads none of PostgreSQL's
 * catalogs.  What it leaves is only wasted space.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/ipc.h"
#include "utils/memutils.h"

#include "commit/cleanup.h"
#include "commit/guarded.h"

/* A store that removes none of this many files is not asked again. */
#define BATCH_SIZE 64

typedef struct Removal
{
	List *files; /* of TrackedFile */
	int removed_count;
} Removal;

static List *tracked; /* in TopTransactionContext */

static void
removal_run(void *arg)
{
	Removal *removal = arg;
	const Storage *failing = NULL;

	for (int next = 0; next < list_length(removal->files);)
	{
		Storage *storage = ((TrackedFile *) list_nth(removal->files, next))->storage;
		List *paths = NIL;
		int left;

		for (; next < list_length(removal->files) && list_length(paths) < BATCH_SIZE; next++)
		{
			TrackedFile *file = list_nth(removal->files, next);

			if (file->storage != storage)
				break;
			paths = lappend(paths, (void *) file->path);
		}
		if (storage == failing)
			continue;
		left = storage_try_delete_files(storage, paths);
		removal->removed_count += list_length(paths) - left;
		if (left == list_length(paths))
			failing = storage;
	}
}

static bool
fate_removes(FileFate fate, bool is_committed)
{
	return fate == FATE_REMOVE ||
		   fate == (is_committed ? FATE_REMOVE_IF_COMMITTED : FATE_KEEP_IF_COMMITTED);
}

/* Savepoints are numbered as they begin, so those from this one on are it and its children. */
static void
settle(SubTransactionId savepoint, bool is_committed)
{
	MemoryContext work;
	MemoryContext caller;
	Removal removal = {0};
	int kept_count = 0;
	ListCell *cell;

	if (tracked == NIL)
		return;
	work =
		AllocSetContextCreate(TopTransactionContext, "iceberg_fdw cleanup", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(work);
	foreach (cell, tracked)
	{
		TrackedFile *file = lfirst(cell);

		if (file->savepoint < savepoint)
			lfirst(list_nth_cell(tracked, kept_count++)) = file;
		else if (fate_removes(file->fate, is_committed))
			removal.files = lappend(removal.files, file);
	}
	tracked = list_truncate(tracked, kept_count);
	best_effort(removal_run, &removal);
	if (removal.removed_count < list_length(removal.files))
		ereport(WARNING, errcode(ERRCODE_IO_ERROR),
				errmsg("could not remove %d of %d files that belong to no Iceberg table",
					   list_length(removal.files) - removal.removed_count,
					   list_length(removal.files)),
				errhint("iceberg_remove_orphan_files() removes such files."));
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(work);
}

static void
cleanup_transaction_event(XactEvent event, void *arg)
{
	ListCell *cell;

	if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE)
		settle(TopSubTransactionId, event != XACT_EVENT_ABORT);
	if (event != XACT_EVENT_PRE_PREPARE)
		return;
	foreach (cell, tracked)
		if (((TrackedFile *) lfirst(cell))->fate == FATE_KEEP_IF_COMMITTED)
			cleanup_refuse_prepare();
}

static void
cleanup_subtransaction_event(SubXactEvent event, SubTransactionId id, SubTransactionId parent,
							 void *arg)
{
	if (event == SUBXACT_EVENT_ABORT_SUB)
		settle(id, false);
}

/*
 * While a process exits, every error is fatal and skips the rest of the exit callback that it is
 * in.  So this must not happen inside the one that aborts the transaction and releases its locks.
 */
static void
cleanup_before_exit(int code, Datum arg)
{
	settle(TopSubTransactionId, false);
}

void
cleanup_refuse_prepare(void)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot PREPARE a transaction that has written to an Iceberg table"),
			errdetail("Iceberg catalogs have no two-phase commit."),
			errhint("End it with COMMIT."));
}

TrackedFile *
cleanup_track(Storage *storage, const char *path, SubTransactionId savepoint)
{
	static bool is_installed;
	MemoryContext caller;
	TrackedFile *file;

	storage_check_writable(storage, path);
	if (!is_installed)
	{
		before_shmem_exit(cleanup_before_exit, 0);
		RegisterXactCallback(cleanup_transaction_event, NULL);
		RegisterSubXactCallback(cleanup_subtransaction_event, NULL);
		is_installed = true;
	}
	caller = MemoryContextSwitchTo(TopTransactionContext);
	file = palloc(sizeof(TrackedFile));
	*file = (TrackedFile){storage, pstrdup(path), savepoint, FATE_REMOVE};
	tracked = lappend(tracked, file);
	MemoryContextSwitchTo(caller);
	return file;
}

void
cleanup_set_fate(const List *files, FileFate fate)
{
	ListCell *cell;

	foreach (cell, files)
		((TrackedFile *) lfirst(cell))->fate = fate;
}
