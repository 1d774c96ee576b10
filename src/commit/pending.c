/*
 * pending.c
 *		The transaction's writes, by table, until it ends.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "catalog/catalog.h"
#include "commit/names.h"
#include "commit/pending.h"
#include "resolve/table_key.h"
#include "storage/path.h"

static List *tables; /* of PendingTable, in TopTransactionContext; each has a write */
static uint64 last_number;

static bool
options_agree(const char *a, const char *b)
{
	return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

static bool
servers_agree(const ServerOptions *a, const ServerOptions *b)
{
	if (a->oid == b->oid || a->catalog != b->catalog)
		return a->oid == b->oid;
	if (catalog_is_transactional(a))
		return options_agree(a->catalog_schema, b->catalog_schema) &&
			   options_agree(a->catalog_name, b->catalog_name);
	return options_agree(a->uri, b->uri) && options_agree(a->warehouse, b->warehouse) &&
		   options_agree(a->prefix, b->prefix);
}

static const char *
metadata_folder(const TableState *state)
{
	const char *path = path_normalize(state->metadata_location);
	char *folder = path_is_local(path) ? path_resolve_local(path) : pstrdup(path);
	char *slash = strrchr(folder, '/');

	if (slash != NULL)
		*slash = '\0';
	return folder;
}

/* A UUID is not enough: a copy of a table has the same, and so has one that is registered twice. */
static bool
pending_is_of(const PendingTable *pending, const IceTable *table, const TableState *state)
{
	const IceTable *known = pending->target.table;

	if (pg_strcasecmp(pending->uuid, table_metadata_uuid(state->metadata)) != 0 ||
		known->server->catalog != table->server->catalog ||
		table->options->metadata_location != NULL)
		return false;
	if (table->server->catalog == CATALOG_FILESYSTEM)
		return strcmp(metadata_folder(pending->state), metadata_folder(state)) == 0;
	return servers_agree(known->server, table->server) &&
		   pg_strcasecmp(known->options->table, table->options->table) == 0 &&
		   pg_strcasecmp(namespace_format(known->options->namespace_levels),
						 namespace_format(table->options->namespace_levels)) == 0;
}

PendingTable *
pending_find(const IceTable *table, const TableState *state, const char *branch)
{
	ListCell *cell;

	foreach (cell, tables)
	{
		PendingTable *pending = lfirst(cell);

		if (strcmp(pending->branch, branch) == 0 && pending_is_of(pending, table, state))
			return pending;
	}
	return NULL;
}

bool
pending_has_writes(const IceTable *table, const TableState *state)
{
	ListCell *cell;

	foreach (cell, tables)
	{
		const PendingTable *pending = lfirst(cell);

		if ((pending->open != NIL || pending->finished != NIL) &&
			pending_is_of(pending, table, state))
			return true;
	}
	return false;
}

PendingTable *
pending_find_by_key(const IceTable *table, const char *branch)
{
	ListCell *cell;

	foreach (cell, tables)
	{
		PendingTable *pending = lfirst(cell);

		if (strcmp(pending->branch, branch) == 0 &&
			bytes_equal(pending->state_key, table_key(table).bytes))
			return pending;
	}
	return NULL;
}

static void
pending_forget_if_empty(PendingTable *pending)
{
	if (pending->open == NIL && pending->finished == NIL)
		tables = list_delete_ptr(tables, pending);
}

/* A failed statement may still use the write's state, which so stays to the transaction's end. */
static List *
writes_roll_back(List *writes, SubTransactionId savepoint)
{
	for (int i = list_length(writes) - 1; i >= 0; i--)
	{
		Write *write = list_nth(writes, i);

		if (write->savepoint < savepoint)
			continue;
		writes = list_delete_nth_cell(writes, i);
		MemoryContextDelete(write->context);
	}
	return writes;
}

static void
writes_pass_to_parent(const List *writes, SubTransactionId savepoint, SubTransactionId parent)
{
	for (int i = list_length(writes) - 1;
		 i >= 0 && ((Write *) list_nth(writes, i))->savepoint >= savepoint; i--)
		((Write *) list_nth(writes, i))->savepoint = parent;
}

/* Savepoints are numbered as they begin, so those from this one on are it and its children. */
static void
pending_subtransaction_event(SubXactEvent event, SubTransactionId id, SubTransactionId parent,
							 void *arg)
{
	for (int i = list_length(tables) - 1; i >= 0; i--)
	{
		PendingTable *pending = list_nth(tables, i);

		if (event == SUBXACT_EVENT_COMMIT_SUB)
			writes_pass_to_parent(pending->open, id, parent);
		if (event != SUBXACT_EVENT_ABORT_SUB)
			continue;
		pending->open = writes_roll_back(pending->open, id);
		pending->finished = writes_roll_back(pending->finished, id);
		pending_forget_if_empty(pending);
	}
}

static void
warn_of_commits(void)
{
	ListCell *cell;

	foreach (cell, tables)
	{
		const PendingTable *pending = lfirst(cell);

		if (pending->is_committed && !catalog_is_transactional(pending->target.table->server))
			ereport(
				WARNING, errcode(ERRCODE_WARNING),
				errmsg(
					"the transaction is rolled back, but not its changes to foreign table \"%s\"",
					pending->target.table->name),
				errdetail("They were committed as snapshot " INT64_FORMAT ".",
						  pending->snapshot_id));
	}
}

static void
pending_transaction_event(XactEvent event, void *arg)
{
	if (tables == NIL)
		return;
	if (event == XACT_EVENT_PRE_PREPARE)
		cleanup_refuse_prepare();
	if (event == XACT_EVENT_PRE_COMMIT)
	{
		transaction_commit(list_copy(tables));
		return;
	}
	if (event == XACT_EVENT_ABORT)
		warn_of_commits();
	tables = NIL;
}

static PendingTable *
pending_create(const IceTable *table, const TableState *state, const char *branch)
{
	static bool is_installed;
	CommitTarget target = commit_target_open(table, state);
	PendingTable *pending = MemoryContextAlloc(TopTransactionContext, sizeof(PendingTable));

	if (!is_installed)
	{
		RegisterXactCallback(pending_transaction_event, NULL);
		RegisterSubXactCallback(pending_subtransaction_event, NULL);
		own_writes_install();
		is_installed = true;
	}
	*pending = (PendingTable){
		target, MemoryContextStrdup(TopTransactionContext, branch),
		MemoryContextStrdup(TopTransactionContext, table_metadata_uuid(state->metadata)),
		random_snapshot_id()};
	return pending;
}

PendingTable *
pending_open(const IceTable *table, const TableState *state, const char *branch)
{
	PendingTable *pending = pending_find(table, state, branch);
	Bytes key = table_key(table).bytes;

	if (pending == NULL)
		pending = pending_create(table, state, branch);

	/* One commit is made with one identity, which must not vouch for what another has written. */
	if (pending->target.table->mapping->hash != table->mapping->hash)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"cannot write to foreign table \"%s\" with two different user mappings in one transaction",
				table->name),
			errhint("Commit before writing as another user."));
	if (!bytes_equal(pending->state_key, key))
		pending->state_key = bytes_make(
			memcpy(MemoryContextAlloc(TopTransactionContext, key.length), key.data, key.length),
			key.length);
	resolve_retain(state);
	if (pending->state != NULL)
		resolve_release(pending->state);
	pending->state = state;
	return pending;
}

uint64
pending_last_number(void)
{
	return last_number;
}

void
pending_add_write(Write *write)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	tables = list_append_unique_ptr(tables, write->pending);
	write->pending->open = lappend(write->pending->open, write);
	resolve_retain(write->visible.version.state);
	MemoryContextSwitchTo(caller);
}

static void
write_close(Write *write)
{
	write->pending->open = list_delete_ptr(write->pending->open, write);
	MemoryContextDelete(write->visible.context);
	resolve_release(write->visible.version.state);
	write->visible = (TableWrite){0};
}

void
pending_drop_write(Write *write)
{
	write_close(write);
	pending_forget_if_empty(write->pending);
	MemoryContextDelete(write->context);
}

void
pending_finish_write(Write *write)
{
	MemoryContext caller;

	if (file_changes_are_empty(&write->changes))
	{
		pending_drop_write(write);
		return;
	}
	caller = MemoryContextSwitchTo(TopTransactionContext);
	write->pending->finished = lappend(write->pending->finished, write);
	MemoryContextSwitchTo(caller);
	write->number = ++last_number;
	write_close(write);
}

void
pending_flush_write(Write *write)
{
	write->changes.added = list_truncate(write->changes.added, write->added_before_flush);
	write->flush(&write->visible, write->flush_arg);
	pending_finish_write(write);
}

void
pending_flush(PendingTable *pending)
{
	for (int i = 0; i < list_length(pending->open);)
	{
		Write *write = list_nth(pending->open, i);

		if (write->flush != NULL)
			pending_flush_write(write);
		else
			i++;
	}
}
