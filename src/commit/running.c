/*
 * running.c
 *		The commands as of which the queries that are still running read.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "lib/ilist.h"

#include "commit/running.h"

/* It may yet call a STABLE function, which reads as of the query's command. */
typedef struct RunningQuery
{
	dlist_node link;
	const EState *state;
	CommandId command;
	MemoryContextCallback forget;
} RunningQuery;

static dlist_head running_queries = DLIST_STATIC_INIT(running_queries);
static ExecutorStart_hook_type next_executor_start;

static void
forget_query(void *query)
{
	dlist_delete(&((RunningQuery *) query)->link);
}

static void
note_query(QueryDesc *query, int flags)
{
	RunningQuery *running;

	next_executor_start(query, flags);
	if (query->snapshot == InvalidSnapshot)
		return;
	running = MemoryContextAlloc(query->estate->es_query_cxt, sizeof(RunningQuery));
	*running = (RunningQuery){.state = query->estate,
							  .command = query->snapshot->curcid,
							  .forget = {forget_query, running}};
	MemoryContextRegisterResetCallback(query->estate->es_query_cxt, &running->forget);
	dlist_push_head(&running_queries, &running->link);
}

bool
running_query_tells_apart(CommandId one, CommandId other)
{
	dlist_iter at;

	dlist_foreach (at, &running_queries)
	{
		const RunningQuery *query = dlist_container(RunningQuery, link, at.cur);

		if (!query->state->es_finished && (one < query->command) != (other < query->command))
			return true;
	}
	return false;
}

void
running_queries_watch(void)
{
	next_executor_start = ExecutorStart_hook != NULL ? ExecutorStart_hook : standard_ExecutorStart;
	ExecutorStart_hook = note_query;
}
