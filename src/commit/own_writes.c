/*
 * own_writes.c
 *		Lets a transaction read its writes: the snapshot that it would commit, built in memory.
 */
#include "postgres.h"

#include "commit/pending.h"
#include "commit/running.h"
#include "resolve/preview.h"

/* A command sees the writes of those before it.  The planner, which has no snapshot, sees all. */
static bool
write_is_visible(const Write *write, Snapshot statement)
{
	return statement == InvalidSnapshot || write->command < statement->curcid;
}

static PreviewKey
own_writes_find(const PreviewRequest *request)
{
	PendingTable *pending = pending_find(request->table, request->state, request->branch);
	PreviewKey key = {0};
	ListCell *cell;

	if (pending == NULL)
		return key;
	pending_flush(pending);
	foreach (cell, pending->finished)
		if (write_is_visible(lfirst(cell), request->statement))
			key = (PreviewKey){key.count + 1, ((Write *) lfirst(cell))->number};
	return key;
}

static void
store_in_preview(void *arg, const char *path, Bytes content, CommitFileKind kind)
{
	preview_add_file(arg, path, content, kind == COMMIT_MANIFEST_LIST);
}

static const NewSnapshot *
own_writes_build(const PreviewRequest *request, PreviewBuilder *builder)
{
	const PendingTable *pending = pending_find(request->table, request->state, request->branch);
	const TableDefinition *definition = table_definition(request->state->metadata);
	List *writes = NIL;
	SnapshotPlan plan;
	ListCell *cell;

	if (pending == NULL)
		conflict_raise(request->table->name, "The table was dropped and created again.");
	foreach (cell, pending->finished)
		if (write_is_visible(lfirst(cell), request->statement))
			writes = lappend(writes, lfirst(cell));
	writes_check(writes, request->state, definition);
	plan = pending_plan(pending, writes);
	plan.is_preview = true;
	plan.merging = MERGE_NEVER;
	plan.store = store_in_preview;
	plan.arg = builder;
	return snapshot_build(&plan, request->state, definition);
}

void
own_writes_install(void)
{
	static const PreviewSource source = {own_writes_find, own_writes_build};

	preview_source = &source;
	running_queries_watch();
}
