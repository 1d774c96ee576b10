/*
 * launcher.c
 *		Starts background workers on demand, and has them make way for commands on their database.
 *
 * A roster in shared memory says which workers run or have been asked for.  A short-lived starter,
 * which belongs to no database, starts them at boot and after such a command.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "storage/spin.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "cache/cache.h"
#include "cache/segment.h"
#include "workers/launcher.h"

#define ROSTER_SLOTS 32

/* A worker that was asked for and has not shown up is asked for again after this long. */
#define START_PATIENCE (2000 * CACHE_TIME_PER_MS)

/* How long the starter waits for one database's worker before it goes on to the next. */
#define SETTLE_PATIENCE (10000 * CACHE_TIME_PER_MS)
#define SETTLE_POLL_MS 10

/* Any delay will do: it is only a crash that restarts a worker, and that does so at once. */
#define RESTART_SECONDS 10

StaticAssertDecl(sizeof(WorkerKind) <= BGW_EXTRALEN, "a kind is passed in bgw_extra");

typedef struct RosterSlot
{
	WorkerKind kind;
	Oid database;
	Latch *latch;		/* of the worker; NULL until it runs */
	CacheTime asked_at; /* 0 if that has been answered */
	bool was_refused;	/* no process slot was free then */
	bool was_woken;
	bool has_settled; /* it has looked for work, and stays */
} RosterSlot;

typedef struct Roster
{
	slock_t mutex;
	RosterSlot slots[ROSTER_SLOTS];
} Roster;

static Roster *roster;
static RosterSlot *own_slot;

PGDLLEXPORT void iceberg_fdw_starter_main(Datum argument);

static void
roster_initialize(void *memory)
{
	Roster *fresh = memset(memory, 0, sizeof(Roster));

	SpinLockInit(&fresh->mutex);
}

static void
roster_attach_or_fail(void *unused)
{
	roster = segment_attach_named("iceberg_fdw workers", sizeof(Roster), roster_initialize);
}

bool
worker_prepare(void)
{
	if (roster == NULL)
		segment_run_despite_shortage(roster_attach_or_fail, NULL);
	return roster != NULL;
}

static bool
slot_is_taken(const RosterSlot *slot, CacheTime now)
{
	return slot->latch != NULL || (slot->asked_at != 0 && now - slot->asked_at < START_PATIENCE);
}

/* The worker's slot, else a free one if the kind may have another, else NULL.  Needs the mutex. */
static RosterSlot *
roster_find(const WorkerKind *kind, Oid database, CacheTime now)
{
	RosterSlot *vacant = NULL;
	int of_kind = 0;

	for (int i = 0; i < ROSTER_SLOTS; i++)
	{
		RosterSlot *slot = &roster->slots[i];

		if (!slot_is_taken(slot, now))
			vacant = slot;
		else if (strcmp(slot->kind.function, kind->function) != 0)
			continue;
		else if (slot->database == database)
			return slot;
		else
			of_kind++;
	}
	if (kind->is_lasting &&
		of_kind >= Min(Max((max_worker_processes - 1) / 2, 1), ROSTER_SLOTS / 2))
		return NULL;
	return vacant;
}

static BackgroundWorker
process_describe(const char *name, const char *function, const WorkerKind *kind, Oid database)
{
	BackgroundWorker process = {0};

	process.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION;
	process.bgw_start_time = BgWorkerStart_ConsistentState;
	process.bgw_restart_time = BGW_NEVER_RESTART;
	process.bgw_main_arg = ObjectIdGetDatum(database);
	strlcpy(process.bgw_name, name, sizeof(process.bgw_name));
	strlcpy(process.bgw_type, name, sizeof(process.bgw_type));
	strlcpy(process.bgw_library_name, "iceberg_fdw", sizeof(process.bgw_library_name));
	strlcpy(process.bgw_function_name, function, sizeof(process.bgw_function_name));
	memcpy(process.bgw_extra, kind, sizeof(WorkerKind));
	return process;
}

/* For one database, or for all if that is InvalidOid. */
static BackgroundWorker
starter_describe(const WorkerKind *kind, Oid database)
{
	return process_describe("iceberg_fdw starter", "iceberg_fdw_starter_main", kind, database);
}

bool
worker_wake(const WorkerKind *kind, Oid database)
{
	CacheTime now = cache_clock();
	BackgroundWorker process;
	RosterSlot *slot;
	Latch *latch = NULL;
	bool is_new;
	bool is_coming;

	if (!IsUnderPostmaster || IsBinaryUpgrade || !worker_prepare())
		return false;
	SpinLockAcquire(&roster->mutex);
	slot = roster_find(kind, database, now);
	is_new = slot != NULL && !slot_is_taken(slot, now);
	if (is_new)
		*slot = (RosterSlot){.kind = *kind, .database = database, .asked_at = now};
	else if (slot != NULL)
	{
		slot->was_woken = true;
		latch = slot->latch;
	}
	is_coming = slot != NULL && !slot->was_refused;
	SpinLockRelease(&roster->mutex);

	if (latch != NULL)
		SetLatch(latch);
	if (!is_new)
		return is_coming;
	process = process_describe(kind->name, kind->function, kind, database);
	if (kind->is_lasting)
		process.bgw_restart_time = RESTART_SECONDS;
	if (RegisterDynamicBackgroundWorker(&process, NULL))
		return true;
	SpinLockAcquire(&roster->mutex);
	if (slot->asked_at == now)
		slot->was_refused = true;
	SpinLockRelease(&roster->mutex);
	return false;
}

void
worker_start_at_boot(const WorkerKind *kind)
{
	BackgroundWorker starter = starter_describe(kind, InvalidOid);

	RegisterBackgroundWorker(&starter);
}

/* The kind that this process is, or is to start. */
static WorkerKind
process_kind(void)
{
	WorkerKind kind;

	memcpy(&kind, MyBgworkerEntry->bgw_extra, sizeof(kind));
	return kind;
}

static void
process_accept_signals(void)
{
	pqsignal(SIGTERM, die);
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	BackgroundWorkerUnblockSignals();
}

static void
slot_vacate(int code, Datum arg)
{
	if (own_slot == NULL)
		return;
	SpinLockAcquire(&roster->mutex);
	own_slot->latch = NULL;
	SpinLockRelease(&roster->mutex);
	own_slot = NULL;
}

static bool
slot_occupy(Oid database)
{
	WorkerKind kind = process_kind();
	CacheTime now = cache_clock();
	RosterSlot *slot;

	if (!worker_prepare())
		return false;
	before_shmem_exit(slot_vacate, 0);
	SpinLockAcquire(&roster->mutex);
	slot = roster_find(&kind, database, now);
	if (slot != NULL && slot->latch == NULL)
	{
		*slot = (RosterSlot){.kind = kind, .database = database, .latch = MyLatch};
		own_slot = slot;
	}
	SpinLockRelease(&roster->mutex);
	return own_slot != NULL;
}

/*
 * PostgreSQL would restart a lasting worker that fails, for ever if its database has been dropped.
 * A crash of the server runs no such callback.
 */
static void
process_exit_for_good(int code, Datum arg)
{
	if (code == 1)
		proc_exit(0);
}

void
worker_begin(Datum argument)
{
	/* The database's owner chooses its defaults, and must not steer a superuser with them. */
	static const char *const settings[][2] = {
		{"role", "none"},
		{"search_path", "pg_catalog, pg_temp"},
		{"default_transaction_isolation", "read committed"},
		{"default_transaction_read_only", "off"},
		{"statement_timeout", "0"},
		{"lock_timeout", "0"},
#if PG_VERSION_NUM >= 170000
		{"transaction_timeout", "0"},
#endif
	};

	if (process_kind().is_lasting)
		on_proc_exit(process_exit_for_good, 0);
	process_accept_signals();
	if (!slot_occupy(DatumGetObjectId(argument)))
		proc_exit(0);
	BackgroundWorkerInitializeConnectionByOid(DatumGetObjectId(argument), InvalidOid, 0);
	for (size_t i = 0; i < lengthof(settings); i++)
		SetConfigOption(settings[i][0], settings[i][1], PGC_SUSET, PGC_S_OVERRIDE);

	/* A fiber's stack cannot grow with a reload. */
	SetConfigOption("max_stack_depth", pstrdup(GetConfigOption("max_stack_depth", false, false)),
					PGC_SUSET, PGC_S_OVERRIDE);
}

/*
 * Dropping, renaming, moving and copying a database all lock it against new connections first, and
 * then wait five seconds for the old ones to leave, without telling them.
 */
static bool
database_is_wanted(void)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, MyDatabaseId, 0);
	if (LockAcquire(&tag, RowExclusiveLock, true, true) == LOCKACQUIRE_NOT_AVAIL)
		return true;
	LockRelease(&tag, RowExclusiveLock, true);
	return false;
}

void
worker_attend(void)
{
	CHECK_FOR_INTERRUPTS();
	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
	}
	if (database_is_wanted())
	{
		WorkerKind kind = process_kind();
		BackgroundWorker starter = starter_describe(&kind, MyDatabaseId);

		slot_vacate(0, 0);
		(void) RegisterDynamicBackgroundWorker(&starter, NULL);
		proc_exit(0);
	}
	SpinLockAcquire(&roster->mutex);
	own_slot->has_settled = true;
	SpinLockRelease(&roster->mutex);
}

/* True if the latch was set. */
static bool
latch_wait(long ms)
{
	int events =
		WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, ms, PG_WAIT_EXTENSION);

	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
	return (events & WL_LATCH_SET) != 0;
}

void
worker_sleep(long ms)
{
	CacheTime end = cache_clock() + ms * CACHE_TIME_PER_MS;
	bool is_woken = false;

	worker_attend();
	for (CacheTime left = end - cache_clock(); left > 0 && !is_woken; left = end - cache_clock())
	{
		is_woken = latch_wait(Min(left / CACHE_TIME_PER_MS + 1, WORKER_ATTENTION_MS));
		worker_attend();
	}
}

void
worker_leave_if_idle(void)
{
	bool was_woken;

	SpinLockAcquire(&roster->mutex);
	was_woken = own_slot->was_woken;
	own_slot->was_woken = false;
	if (!was_woken)
		own_slot->latch = NULL;
	SpinLockRelease(&roster->mutex);
	if (was_woken)
		return;
	own_slot = NULL;
	proc_exit(0);
}

/* That one database, once no command has it locked, or else all but the templates. */
static List *
databases_to_serve(Oid only)
{
	List *databases = NIL;
	Relation catalog;
	TableScanDesc scan;
	HeapTuple tuple;

	StartTransactionCommand();
	if (OidIsValid(only))
		LockSharedObject(DatabaseRelationId, only, 0, RowExclusiveLock);
	catalog = table_open(DatabaseRelationId, AccessShareLock);
	scan = table_beginscan_catalog(catalog, 0, NULL);
	while (HeapTupleIsValid(tuple = heap_getnext(scan, ForwardScanDirection)))
	{
		Form_pg_database database = (Form_pg_database) GETSTRUCT(tuple);
		MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);

		if (database->datallowconn && !database_is_invalid_form(database) &&
			(OidIsValid(only) ? database->oid == only : !database->datistemplate))
			databases = lappend_oid(databases, database->oid);
		MemoryContextSwitchTo(previous);
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
	CommitTransactionCommand();
	return databases;
}

/* Whether the worker has yet to find out if its database has work for it. */
static bool
worker_is_unsettled(const WorkerKind *kind, Oid database)
{
	CacheTime now = cache_clock();
	const RosterSlot *slot;
	bool is_unsettled;

	SpinLockAcquire(&roster->mutex);
	slot = roster_find(kind, database, now);
	is_unsettled = slot != NULL && slot_is_taken(slot, now) && !slot->has_settled;
	SpinLockRelease(&roster->mutex);
	return is_unsettled;
}

/* One database at a time, so that those without work never take the slots of those with some. */
void
iceberg_fdw_starter_main(Datum argument)
{
	WorkerKind kind = process_kind();
	List *databases;
	ListCell *cell;

	process_accept_signals();
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);
	SetConfigOption("default_transaction_isolation", "read committed", PGC_SUSET, PGC_S_OVERRIDE);
	SetConfigOption("lock_timeout", "0", PGC_SUSET, PGC_S_OVERRIDE);
	databases = databases_to_serve(DatumGetObjectId(argument));
	foreach (cell, databases)
	{
		CacheTime end = cache_clock() + SETTLE_PATIENCE;

		if (!worker_wake(&kind, lfirst_oid(cell)))
			continue;
		while (worker_is_unsettled(&kind, lfirst_oid(cell)) && cache_clock() < end)
			(void) latch_wait(SETTLE_POLL_MS);
	}
}
