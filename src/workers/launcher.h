/*
 * launcher.h
 *		Background workers that start on demand: at most one of each kind for each database.
 *
 * A worker's function calls worker_begin(), and then alternates its work with worker_sleep() or
 * worker_leave_if_idle().  Nothing needs shared_preload_libraries, and all works on a hot standby.
 */
#ifndef ICE_LAUNCHER_H
#define ICE_LAUNCHER_H

/* The longest that a worker may go without worker_attend(), in ms. */
#define WORKER_ATTENTION_MS 200

typedef struct WorkerKind
{
	char name[48];	   /* its backend_type, such as "iceberg_fdw prefetch" */
	char function[48]; /* PGDLLEXPORT void function(Datum) */

	/* It keeps its process slot, also over a crash, so the kind gets under half of the slots. */
	bool is_lasting;
} WorkerKind;

/*
 * Wakes the database's worker, starting it if need be.  Does not wait, and is cheap enough for
 * each statement.  False, and no error, if no worker can be had now: call again later.
 */
extern bool worker_wake(const WorkerKind *kind, Oid database);

/* After this has returned true, worker_wake() raises no error even for want of memory. */
extern bool worker_prepare(void);

/* While preloading: has the kind started in each database in turn, once connections are allowed. */
extern void worker_start_at_boot(const WorkerKind *kind);

/* The rest is for the worker itself; all but worker_attend() outside any transaction. */

/*
 * Connects to the database as the bootstrap superuser, with a safe search_path, READ COMMITTED
 * and no time limits.  Exits if the database has such a worker already.
 */
extern void worker_begin(Datum argument);

/*
 * Exits on shutdown, and reloads the configuration when asked to.  Exits also when a command such
 * as DROP DATABASE needs the database to itself; if that is still there afterwards, the worker is
 * started again.
 */
extern void worker_attend(void);

/* Attends, for that many ms or until the worker is woken. */
extern void worker_sleep(long ms);

/*
 * Exits, unless the worker has been woken since the last call.  Then the caller looks for work
 * again, so that none that was announced with worker_wake() is left behind.
 */
extern void worker_leave_if_idle(void);

#endif
