/*
 * log_writer.c
 *		Stores a database's queued events, deletes the expired ones, and leaves when idle.
 *
 * Each transaction touches one table and never waits for its lock, so the writer cannot deadlock
 * with DROP EXTENSION.  Storing an event twice does no harm, so it may also end at any point.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "cache/cache.h"
#include "evidence/log_queue.h"
#include "options/extension.h"
#include "workers/launcher.h"
#include "workers/log_writer.h"

/* Processes wake the writer only now and then, and count on it to look for itself in between. */
#define POLL_MS (LOG_WAKE_INTERVAL_MS / 2)
#define STAY_MS (LOG_WAKE_INTERVAL_MS * 3)

/* Expired rows go with each batch of new ones, up to this many more than that has. */
#define PURGE_ROWS 10000

typedef struct LogTarget
{
	const char *table;
	const char *function; /* that gives the queued events as its rows */
	LogQueue first_queue;
	LogQueue last_queue;
} LogTarget;

typedef enum StoreOutcome
{
	STORE_DONE,
	STORE_LOCKED,
	STORE_ABSENT /* the extension has been dropped, or its creation is not committed */
} StoreOutcome;

static const LogTarget targets[] = {
	{"iceberg_stored_refreshes", "iceberg_queued_refreshes", QUEUE_MANUAL, QUEUE_AUTOMATIC},
	{"iceberg_stored_scans", "iceberg_queued_scans", QUEUE_SCANS, QUEUE_SCANS},
};

static const WorkerKind writer_kind = {"iceberg_fdw log writer", "iceberg_fdw_log_writer_main"};

PGDLLEXPORT void iceberg_fdw_log_writer_main(Datum argument);

static bool
writer_wake(void)
{
	return worker_wake(&writer_kind, MyDatabaseId);
}

void
log_writer_install(void)
{
	log_queue_set_writer(writer_wake);
}

/* Returns how many rows it changed. */
static uint64
command_run(const char *command)
{
	int result = SPI_execute(command, false, 0);

	if (result < 0)
		elog(ERROR, "could not run \"%s\": %s", command, SPI_result_code_string(result));
	return SPI_processed;
}

static void
rows_move(const LogTarget *target, const char *schema)
{
	const char *table = quote_qualified_identifier(schema, target->table);
	uint64 stored;

	SPI_connect();
	PushActiveSnapshot(GetTransactionSnapshot());
	stored = command_run(psprintf("INSERT INTO %s SELECT * FROM %s(true) ON CONFLICT DO NOTHING",
								  table, quote_qualified_identifier(schema, target->function)));
	(void) command_run(psprintf("DELETE FROM %s WHERE ctid = ANY (ARRAY(SELECT ctid FROM %s "
								"WHERE expires_at <= now() ORDER BY expires_at LIMIT " UINT64_FORMAT
								"))",
								table, table, stored + PURGE_ROWS));
	PopActiveSnapshot();
	SPI_finish();
}

/* Once the extension is dropped, anyone who may create objects in its schema can take its names. */
static StoreOutcome
target_lock(const LogTarget *target, Oid *schema)
{
	Oid relid;

	*schema = extension_schema();
	relid = get_relname_relid(target->table, *schema);
	if (!OidIsValid(relid))
		return STORE_ABSENT;
	if (!ConditionalLockRelationOid(relid, RowExclusiveLock))
		return STORE_LOCKED;
	return get_relname_relid(target->table, *schema) == relid && extension_schema() == *schema
			   ? STORE_DONE
			   : STORE_ABSENT;
}

/* A log that gets no more events is purged too, whenever the other one starts a writer. */
static StoreOutcome
target_store(const LogTarget *target, bool is_first)
{
	uint64 positions[LOG_QUEUE_COUNT] = {0};
	bool has_pending = false;
	StoreOutcome outcome;
	Oid schema;

	for (LogQueue queue = target->first_queue; queue <= target->last_queue; queue++)
	{
		positions[queue] = log_queue_position(queue);
		has_pending |= log_queue_has_pending(queue);
	}
	if (!has_pending && !is_first)
		return STORE_DONE;

	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	outcome = target_lock(target, &schema);
	if (outcome == STORE_DONE)
		rows_move(target, get_namespace_name(schema));
	CommitTransactionCommand();
	pgstat_report_stat(false);

	if (!has_pending)
		return STORE_DONE;
	if (outcome == STORE_DONE)
		for (LogQueue queue = target->first_queue; queue <= target->last_queue; queue++)
			log_queue_mark_stored(queue, positions[queue]);
	return outcome;
}

/* Returns whether a lock kept it from storing something.  At shutdown this is the last deed. */
static bool
targets_store(void)
{
	static bool is_first = true;
	bool is_last = ShutdownRequestPending;
	bool was_locked = false;

	for (size_t i = 0; i < lengthof(targets); i++)
		was_locked |= target_store(&targets[i], is_first) == STORE_LOCKED;
	is_first = false;
	if (is_last)
		proc_exit(0);
	return was_locked;
}

void
iceberg_fdw_log_writer_main(Datum argument)
{
	worker_begin(argument);
	pqsignal(SIGTERM, SignalHandlerForShutdownRequest);

	/* Neither a standby that is down nor a locked row may hold up a shutdown. */
	SetConfigOption("synchronous_commit", "local", PGC_SUSET, PGC_S_OVERRIDE);
	SetConfigOption("lock_timeout", "500ms", PGC_SUSET, PGC_S_OVERRIDE);
	for (;;)
	{
		CacheTime end = cache_clock() + STAY_MS * CACHE_TIME_PER_MS;
		bool is_over = false;

		while (targets_store() || !is_over)
		{
			worker_sleep(POLL_MS);
			is_over = cache_clock() >= end;
		}
		worker_leave_if_idle();
	}
}
