/*
 * step.c
 *		The transactions in which a link does its work, in a worker or in a procedure.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "ddl/subtransaction.h"
#include "link/step.h"

#define LOCK_PATIENCE "100ms"

/* PostgreSQL keeps some 10 kB for each relation that a connection has touched, without bound. */
#define RELATIONS_BETWEEN_RESETS 2000

typedef struct Step
{
	Oid role;
	StepBody body;
	void *arg;
} Step;

static int relations_since_reset;

/* What a nested level sets is undone at its end, whether that is a commit or an abort. */
static void
setting_save(const char *name, const char *value)
{
	(void) set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
							 false);
}

ErrorData *
step_try(StepBody body, void *arg)
{
	ErrorData *error = subtransaction_try(body, arg);

	if (error != NULL && error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		ReThrowError(error);
	return error;
}

/* The abort of the subtransaction around it restores the user, the settings and the snapshot. */
static void
step_enter(void *arg)
{
	const Step *step = arg;
	MemoryContext scratch =
		AllocSetContextCreate(CurTransactionContext, "iceberg_fdw step", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	Oid own_user;
	int security;

	GetUserIdAndSecContext(&own_user, &security);
	SetUserIdAndSecContext(step->role,
						   security | SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION);
	setting_save("search_path", "pg_catalog, pg_temp");

	/* The plans for a link's own tables are made when those are empty, and kept as they grow. */
	setting_save("enable_seqscan", "off");
	setting_save("jit", "off");

	/* Else a table without columns would ask the catalog again, in the middle of a batch. */
	setting_save("check_function_bodies", "off");
	PushActiveSnapshot(GetTransactionSnapshot());
	step->body(step->arg);
	PopActiveSnapshot();
	SetUserIdAndSecContext(own_user, security);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

static void
caches_reset_if_due(void)
{
	if (relations_since_reset < RELATIONS_BETWEEN_RESETS)
		return;
	InvalidateSystemCaches();
	relations_since_reset = 0;
}

ErrorData *
step_run(Oid role, bool commits, StepBody body, void *arg)
{
	MemoryContext caller = CurrentMemoryContext;
	bool is_own_transaction = !IsTransactionState();
	Step step = {role, body, arg};
	ErrorData *error;

	if (is_own_transaction)
	{
		SetCurrentStatementStartTimestamp();
		StartTransactionCommand();
		MemoryContextSwitchTo(caller);
	}
	error = step_try(step_enter, &step);
	caches_reset_if_due();
	if (is_own_transaction)
		CommitTransactionCommand();
	else if (commits)
	{
		SPI_commit();

		/* As SET TRANSACTION would: a step must see what the holder of its lock has committed. */
		XactIsoLevel = XACT_READ_COMMITTED;
	}
	MemoryContextSwitchTo(caller);
	return error;
}

void
step_run_or_fail(Oid role, bool commits, StepBody body, void *arg)
{
	ErrorData *error = step_run(role, commits, body, arg);

	if (error != NULL)
		ReThrowError(error);
}

void
step_limit_lock_waits(void)
{
	setting_save("lock_timeout", LOCK_PATIENCE);
}

void
step_commit_lazily(void)
{
	(void) set_config_option("synchronous_commit", "off", PGC_USERSET, PGC_S_SESSION,
							 GUC_ACTION_LOCAL, true, 0, false);
}

void
step_count_relation(void)
{
	relations_since_reset++;
}
