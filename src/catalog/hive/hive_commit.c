/*
 * hive_commit.c
 *		Moves a table's pointer in the Hive Metastore, and creates tables and databases.
 *
 * As in Iceberg's own client: lock the table, compare its pointer, alter it, unlock.  The metastore
 * is also asked to compare, which 2.3.10 and 4.0 do atomically and other versions ignore.  That
 * keeps out writers that take no lock.
 */
#include "postgres.h"

#include "storage/ipc.h"

#include "catalog/hive/hive.h"
#include "storage/path.h"
#include "table/definition.h"

#define DATABASE_NAME 1
#define DATABASE_LOCATION 3
#define DATABASE_PARAMETERS 4
#define THROWS_ALREADY_EXISTS 1 /* of create_table and create_database */

/* How the metastore says that its own comparison failed. */
#define COMPARISON_FAILED "The table has been modified"

typedef struct Commit
{
	const Catalog *catalog;
	const TableOptions *table;
	const PointerSwap *swap;
	const char *subject;
	HiveLock *lock;
	MemoryContext context;
} Commit;

static const char *
database_to_write(const List *namespace_levels)
{
	if (hive_database_of(namespace_levels) == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
				errmsg("\"%s\" cannot name a namespace in this catalog",
					   string_for_message(namespace_format(namespace_levels))),
				errdetail(HIVE_NAMESPACE_RULE));
	return hive_database_of(namespace_levels);
}

static HiveCall *
call_to_create(const Commit *commit)
{
	HiveCall *call = hive_call_create(commit->catalog->server, "create_table", commit->subject);

	wire_put_field(&call->arguments, 1, WIRE_STRUCT);
	hive_table_put_new(&call->arguments, commit->lock->database, commit->lock->table,
					   commit->lock->user, commit->swap);
	return call;
}

static HiveCall *
call_to_alter(const Commit *commit, WireValue current)
{
	/* Keys and values.  Without the first, the metastore lists the table's folder. */
	const char *environment[] = {"DO_NOT_UPDATE_STATS",		 "true",
								 "expected_parameter_key",	 "metadata_location",
								 "expected_parameter_value", commit->swap->expected};
	HiveCall *call = hive_call_create(commit->catalog->server,
									  "alter_table_with_environment_context", commit->subject);
	StringInfo out = &call->arguments;

	wire_put_text_field(out, 1, commit->lock->database);
	wire_put_text_field(out, 2, commit->lock->table);
	wire_put_field(out, 3, WIRE_STRUCT);
	hive_table_put_changed(out, current, commit->swap);
	wire_put_field(out, 4, WIRE_STRUCT);
	wire_put_map_field(out, 1, lengthof(environment) / 2);
	for (size_t i = 0; i < lengthof(environment); i++)
		wire_put_bytes(out, bytes_of_string(environment[i]));
	wire_put_stop(out);
	return call;
}

/* Whether a hive_get_table() shows that the table has this pointer or, for NULL, does not exist. */
static bool
pointer_is(const HiveCall *loaded, const char *location)
{
	HiveTable table = hive_table_read(loaded->result);

	if (location == NULL)
		return loaded->outcome == HIVE_THREW && loaded->exception == loaded->absence;
	return table.other_kind == NULL && strcmp(table.metadata_location, location) == 0;
}

/* An exception does not prove that nothing changed: a listener may have thrown it afterwards. */
static CommitOutcome
commit_after_exception(const Commit *commit, const HiveCall *call)
{
	const PointerSwap *swap = commit->swap;
	const HiveCall *loaded = hive_get_table(commit->catalog, commit->table);

	if (pointer_is(loaded, swap->replacement))
		return COMMIT_DONE;
	if (pointer_is(loaded, swap->expected))
		hive_call_refuse(call);
	if (swap->expected == NULL ? call->exception == THROWS_ALREADY_EXISTS
							   : strstr(call->message, COMPARISON_FAILED) != NULL)
		return COMMIT_CONFLICT;
	return COMMIT_UNKNOWN;
}

static CommitOutcome
commit_send(const Commit *commit, HiveCall *call)
{
	call->is_single = true;
	if (hive_call_try(call))
		return COMMIT_DONE;
	switch (call->outcome)
	{
		case HIVE_THREW:
		case HIVE_FAILED:
			return commit_after_exception(commit, call);
		case HIVE_LOST:
		case HIVE_GARBLED:
		case HIVE_TOO_LONG:
			return COMMIT_UNKNOWN;
		default:
			hive_call_refuse(call);
	}
}

static CommitOutcome
commit_run(const Commit *commit)
{
	const PointerSwap *swap = commit->swap;
	bool uses_lock = table_property_bool(swap->metadata, "engine.hive.lock-enabled", true);
	const HiveCall *loaded;

	if (uses_lock && !hive_lock_acquire(commit->lock))
		return COMMIT_CONFLICT;
	loaded = hive_get_table(commit->catalog, commit->table);
	(void) hive_call_found(loaded);
	if (!pointer_is(loaded, swap->expected) || (uses_lock && !hive_lock_is_held(commit->lock)))
		return COMMIT_CONFLICT;
	return commit_send(commit, swap->expected == NULL ? call_to_create(commit)
													  : call_to_alter(commit, loaded->result));
}

static void
commit_unlock(int code, Datum argument)
{
	const Commit *commit = (const Commit *) DatumGetPointer(argument);
	MemoryContext caller = MemoryContextSwitchTo(commit->context);

	hive_lock_release(commit->lock);
	MemoryContextSwitchTo(caller);
}

CommitOutcome
hive_swap_pointer(const Catalog *catalog, const TableOptions *table, const PointerSwap *swap)
{
	Commit commit = {catalog, table, swap, .context = CurrentMemoryContext};
	volatile CommitOutcome outcome = COMMIT_UNKNOWN;

	(void) database_to_write(table->namespace_levels);
	commit.subject = psprintf("%s table \"%s\" on server \"%s\"",
							  swap->expected == NULL ? "create" : "commit to",
							  catalog_table_label(table), catalog->server->name);
	commit.lock = hive_lock_create(catalog->server, table);
	PG_ENSURE_ERROR_CLEANUP(commit_unlock, PointerGetDatum(&commit));
	{
		outcome = commit_run(&commit);
	}
	PG_END_ENSURE_ERROR_CLEANUP(commit_unlock, PointerGetDatum(&commit));
	hive_lock_release(commit.lock);
	return outcome;
}

/* Without a warehouse, the metastore chooses the folder.  Sending this twice does no harm. */
static void
database_create(const ServerOptions *server, const char *database)
{
	HiveCall *call = hive_call_create(server, "create_database",
									  psprintf("create namespace \"%s\" on server \"%s\"",
											   string_for_message(database), server->name));
	StringInfo out = &call->arguments;

	catalog_check_name(database, "/");
	wire_put_field(out, 1, WIRE_STRUCT);
	wire_put_text_field(out, DATABASE_NAME, database);
	if (server->warehouse != NULL)
		wire_put_text_field(out, DATABASE_LOCATION,
							psprintf("%s%s.db", server->warehouse[0] == '/' ? "file:" : "",
									 path_join(server->warehouse, database)));
	wire_put_map_field(out, DATABASE_PARAMETERS, 0);
	wire_put_stop(out);
	if (!hive_call_try(call) && call->exception != THROWS_ALREADY_EXISTS)
		hive_call_refuse(call);
}

const char *
hive_create_namespace(const Catalog *catalog, const List *namespace_levels)
{
	const char *database = database_to_write(namespace_levels);
	const HiveCall *found = hive_get_database(catalog->server, database);

	if (!hive_call_found(found))
	{
		database_create(catalog->server, database);
		found = hive_get_database(catalog->server, database);
		if (!hive_call_found(found))
			hive_call_refuse(found);
	}
	return wire_text(wire_field(found->result, DATABASE_LOCATION));
}
