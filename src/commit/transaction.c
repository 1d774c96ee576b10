/*
 * transaction.c
 *		From a transaction's writes to one snapshot of each table, just before PostgreSQL commits.
 *
 * Only jdbc's commits can be undone.  So those come first, and whatever else can fail is tried
 * before the first of the others.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/predicate.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "catalog/catalog.h"
#include "commit/pending.h"
#include "evidence/freshness.h"

typedef struct WritesCommit
{
	const List *writes;
	SnapshotPlan *plan;
} WritesCommit;

/* A table on its way to its commit. */
typedef struct Committing
{
	PendingTable *pending;
	const TableState *state;
} Committing;

SnapshotPlan
pending_plan(const PendingTable *pending, const List *writes)
{
	List *changes = NIL;
	ListCell *cell;

	foreach (cell, writes)
		changes = lappend(changes, &((Write *) lfirst(cell))->changes);
	return (SnapshotPlan){.table_name = pending->target.table->name,
						  .branch = pending->branch,
						  .snapshot_id = pending->snapshot_id,
						  .changes = net_changes_of(changes, pending->snapshot_id),
						  .data_sequence_number = SEQUENCE_OF_COMMIT,
						  .merging = MERGE_WHEN_DUE,
						  .context = CurrentMemoryContext};
}

void
writes_check(const List *writes, const TableState *state, const TableDefinition *definition)
{
	ListCell *cell;

	foreach (cell, writes)
	{
		Write *write = lfirst(cell);

		conflict_check(&write->basis, &write->changes, state, definition);
	}
}

static void
store_in_table(void *arg, const char *path, Bytes content, CommitFileKind kind)
{
	commit_write_file(arg, path, content, kind);
}

static bool
plan_snapshot(Commit *commit, const TableState *state, MetadataUpdate *update, void *arg)
{
	const WritesCommit *what = arg;
	const TableDefinition *definition = table_definition(state->metadata);

	writes_check(what->writes, state, definition);
	what->plan->store = store_in_table;
	what->plan->arg = commit;
	update->snapshot = snapshot_build(what->plan, state, definition);
	update->branch = what->plan->branch;
	update->branch_snapshot_id = what->plan->snapshot_id;
	return update->snapshot != NULL;
}

/* Not those that a later write of the transaction has dropped again. */
static List *
files_in_use(const List *writes, const NetChanges *changes)
{
	BytesMap *added = bytes_map_create();
	List *files = NIL;
	ListCell *cell;
	ListCell *file;

	foreach (cell, changes->added)
		*bytes_map_slot(added, bytes_of_string(((NewFile *) lfirst(cell))->path)) = lfirst(cell);
	foreach (cell, writes)
		foreach (file, ((Write *) lfirst(cell))->files)
			if (bytes_map_get(added, bytes_of_string(((TrackedFile *) lfirst(file))->path)) != NULL)
				files = lappend(files, lfirst(file));
	return files;
}

bool
writes_commit(const List *writes, SnapshotPlan *plan, const TableState *state)
{
	const PendingTable *pending = ((Write *) linitial(writes))->pending;

	return commit_run(pending->target, state, files_in_use(writes, &plan->changes), plan_snapshot,
					  &(WritesCommit){writes, plan});
}

static void
table_commit(void *arg)
{
	const Committing *table = arg;
	SnapshotPlan plan = pending_plan(table->pending, table->pending->finished);

	table->pending->is_committed = writes_commit(table->pending->finished, &plan, table->state);
}

static const IceTable *
table_of(const ListCell *cell)
{
	return ((const Committing *) lfirst(cell))->pending->target.table;
}

/* Rows of jdbc are locked in one order, so that two transactions cannot deadlock. */
static int
compare_by_uuid(const ListCell *a, const ListCell *b)
{
	return strcmp(((const Committing *) lfirst(a))->pending->uuid,
				  ((const Committing *) lfirst(b))->pending->uuid);
}

/* Once a table is committed, an error must not invite the client to run the transaction again. */
static void
commit_in_turn(const List *tables)
{
	const char *committed = NULL;
	ListCell *cell;

	foreach (cell, tables)
	{
		ErrorData *error = freshness_catch(table_commit, lfirst(cell));

		if (error != NULL && committed != NULL)
			ereport(ERROR, errcode(ERRCODE_T_R_STATEMENT_COMPLETION_UNKNOWN),
					errmsg("the transaction was committed only in part"),
					errdetail("It was committed to %s. Then, for \"%s\": %s.%s%s", committed,
							  table_of(cell)->name, error->message,
							  error->detail != NULL ? " " : "",
							  error->detail != NULL ? error->detail : ""),
					errhint("Do not simply run it again: that would repeat what was committed."));
		if (error != NULL)
			ReThrowError(error);
		if (((Committing *) lfirst(cell))->pending->is_committed)
			committed = psprintf("%s%s\"%s\"", committed != NULL ? committed : "",
								 committed != NULL ? ", " : "", table_of(cell)->name);
	}
}

static void
commit_all(const List *tables)
{
	List *transactional = NIL;
	List *others = NIL;
	ListCell *cell;

	foreach (cell, tables)
	{
		PendingTable *pending = lfirst(cell);
		Committing *table = palloc(sizeof(Committing));
		List **list =
			catalog_is_transactional(pending->target.table->server) ? &transactional : &others;

		pending_flush(pending);
		*table = (Committing){pending, pending->state};
		if (pending->finished != NIL)
			*list = lappend(*list, table);
	}
	list_sort(transactional, compare_by_uuid);
	foreach (cell, transactional)
		table_commit(lfirst(cell));
	for_each_from (cell, others, 1)
	{
		Committing *table = lfirst(cell);

		table->state = commit_load_state(table->pending->target, table->pending->uuid);
		writes_check(table->pending->finished, table->state,
					 table_definition(table->state->metadata));
	}

	/* PostgreSQL makes this check only afterwards.  One that passes it cannot be chosen to fail. */
	if (others != NIL)
		PreCommit_CheckForSerializationFailure();
	commit_in_turn(others);
}

void
transaction_commit(const List *tables)
{
	MemoryContext work = AllocSetContextCreate(TopTransactionContext, "iceberg_fdw pre-commit",
											   ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(work);

	/* Checking privileges may detoast, which needs a snapshot. */
	PushActiveSnapshot(GetTransactionSnapshot());
	commit_all(tables);
	PopActiveSnapshot();
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(work);
}
