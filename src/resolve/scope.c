/*
 * scope.c
 *		Tells statements apart, and drops their states when they end.
 *
 * A statement is whatever takes a new snapshot, so a statement is known by the address of its
 * snapshot: a STABLE function's queries run under their caller's, and each command of a volatile
 * one gets its own.  We keep the snapshot registered, so that its address is not used again, and
 * know that the statement is over when nobody else holds it.  This needs no hook to have run at
 * the statement's start, when the library may not have been loaded.
 *
 * The planner runs before the statement's snapshot is taken.  Its states wait in a scope of their
 * own for the executor that starts next, and are dropped if anything else comes first.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "optimizer/planner.h"
#include "tcop/pquery.h"
#include "tcop/utility.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "resolve/scope.h"

typedef struct StatementScope
{
	Scope scope;
	Snapshot snapshot;
} StatementScope;

/* All lists are in TopTransactionContext. */
static List *statements;
static Scope transaction;
static Scope planned;
static TimestampTz planned_in; /* the statement_timestamp() of the message that filled it */

/* Keeps alive the states of a planner that began before our hook, and so ends unseen. */
static Scope unseen_planner;

static int planner_depth;
static Snapshot planner_snapshot; /* active when the outermost planner began */

static planner_hook_type next_planner;
static ExecutorStart_hook_type next_executor_start;
static ExecutorEnd_hook_type next_executor_end;
static ProcessUtility_hook_type next_process_utility;

static void
scope_append(Scope *scope, HeldState *held)
{
	MemoryContext caller_context = MemoryContextSwitchTo(TopTransactionContext);

	scope->states = lappend(scope->states, held);
	MemoryContextSwitchTo(caller_context);
	state_reference(held);
}

void
scope_add(Scope *scope, HeldState *held)
{
	scope_append(scope, held);
	if (scope == &planned && planner_depth == 0)
		scope_append(&unseen_planner, held);
}

static void
scope_clear(Scope *scope)
{
	List *states = scope->states;
	ListCell *cell;

	scope->states = NIL;
	foreach (cell, states)
		state_unreference(lfirst(cell));
	list_free(states);
}

static StatementScope *
statement_find(Snapshot snapshot)
{
	ListCell *cell;

	foreach (cell, statements)
		if (((StatementScope *) lfirst(cell))->snapshot == snapshot)
			return lfirst(cell);
	return NULL;
}

static StatementScope *
statement_find_or_begin(Snapshot snapshot)
{
	StatementScope *statement = statement_find(snapshot);
	MemoryContext caller_context;

	if (statement != NULL)
		return statement;
	caller_context = MemoryContextSwitchTo(TopTransactionContext);
	statement = palloc0(sizeof(StatementScope));
	statement->snapshot = RegisterSnapshotOnOwner(snapshot, TopTransactionResourceOwner);
	statements = lappend(statements, statement);
	MemoryContextSwitchTo(caller_context);
	return statement;
}

static void
statement_end(StatementScope *statement)
{
	statements = list_delete_ptr(statements, statement);
	UnregisterSnapshotFromOwner(statement->snapshot, TopTransactionResourceOwner);
	scope_clear(&statement->scope);
	pfree(statement);
}

static void
statements_end_finished(void)
{
	for (int i = list_length(statements) - 1; i >= 0; i--)
	{
		StatementScope *statement = list_nth(statements, i);

		if (statement->snapshot->active_count == 0 && statement->snapshot->regd_count == 1)
			statement_end(statement);
	}
}

/* A function that the planner evaluates must not take the states of the query being planned. */
static void
planned_discard(void)
{
	if (planner_depth == 0)
		scope_clear(&planned);
}

Scope *
scope_of_statement(Snapshot statement)
{
	statements_end_finished();
	if (statement != InvalidSnapshot && (planner_depth == 0 || statement != planner_snapshot))
		return &statement_find_or_begin(statement)->scope;
	if (planned_in != GetCurrentStatementStartTimestamp())
		scope_clear(&planned);
	planned_in = GetCurrentStatementStartTimestamp();
	return &planned;
}

bool
scope_is_planned(const Scope *scope)
{
	return scope == &planned;
}

Scope *
scope_around_planner(void)
{
	StatementScope *statement = ActiveSnapshotSet() ? statement_find(GetActiveSnapshot()) : NULL;

	return statement != NULL ? &statement->scope : NULL;
}

Scope *
scope_of_transaction(void)
{
	return IsolationUsesXactSnapshot() ? &transaction : NULL;
}

static PlannedStmt *
scope_planner(Query *query, const char *text, int cursor_options, ParamListInfo parameters)
{
	PlannedStmt *plan;

	if (planner_depth++ == 0)
		planner_snapshot = ActiveSnapshotSet() ? GetActiveSnapshot() : InvalidSnapshot;
	PG_TRY();
	{
		plan = next_planner(query, text, cursor_options, parameters);
	}
	PG_FINALLY();
	{
		planner_depth--;
	}
	PG_END_TRY();

	/* A function was folded into a constant, and PL/pgSQL evaluates that without an executor. */
	if (plan->relationOids == NIL)
		planned_discard();
	return plan;
}

/*
 * Whether the planned states were resolved for this execution.  In the extended protocol a command
 * that writes is planned by Bind, which creates its portal, and is started by a later message.
 */
static bool
planned_is_for(const QueryDesc *query)
{
	return planned_in == GetCurrentStatementStartTimestamp() ||
		   (ActivePortal != NULL && ActivePortal->creation_time == planned_in &&
			list_member_ptr(ActivePortal->stmts, query->plannedstmt));
}

/* A pointer that is a row must be read again under the execution's snapshot, if that is new. */
static bool
planned_state_serves(const HeldState *held)
{
	return !held->is_transactional || IsolationUsesXactSnapshot();
}

static void
scope_executor_start(QueryDesc *query, int flags)
{
	statements_end_finished();
	if (planned.states != NIL && planner_depth == 0)
	{
		if (query->snapshot != InvalidSnapshot && planned_is_for(query))
		{
			Scope *scope = &statement_find_or_begin(query->snapshot)->scope;
			ListCell *cell;

			foreach (cell, planned.states)
				if (planned_state_serves(lfirst(cell)))
					scope_append(scope, lfirst(cell));
		}
		planned_discard();
	}
	next_executor_start(query, flags);
}

/*
 * Whether no other query can follow under this one's snapshot, though it is still active.  Only a
 * plain SELECT can be running under its caller's.  The actions of a rule do share a snapshot, but
 * PostgreSQL changes it between them, and expects that nobody has it registered then.
 */
static bool
query_ends_snapshot(const QueryDesc *query)
{
	return query->operation != CMD_SELECT || query->plannedstmt->hasModifyingCTE ||
		   !query->plannedstmt->canSetTag;
}

static void
scope_executor_end(QueryDesc *query)
{
	StatementScope *statement;

	next_executor_end(query);

	/* Two registrations are left of a statement that is over: the QueryDesc's, and ours. */
	statement = statement_find(query->snapshot);
	if (statement != NULL && statement->snapshot->regd_count == 2 &&
		(statement->snapshot->active_count == 0 || query_ends_snapshot(query)))
		statement_end(statement);
	statements_end_finished();
}

static void
scope_process_utility(PlannedStmt *command, const char *text, bool read_only_tree,
					  ProcessUtilityContext context, ParamListInfo parameters,
					  QueryEnvironment *environment, DestReceiver *destination,
					  QueryCompletion *completion)
{
	StatementScope *statement;

	planned_discard();
	next_process_utility(command, text, read_only_tree, context, parameters, environment,
						 destination, completion);
	planned_discard();
	statements_end_finished();

	/* A client's command has a snapshot of its own, which a cursor may have taken over. */
	statement = ActiveSnapshotSet() ? statement_find(GetActiveSnapshot()) : NULL;
	if (context == PROCESS_UTILITY_TOPLEVEL && statement != NULL &&
		statement->snapshot->regd_count == 1)
		statement_end(statement);
}

/* Leaves the memory to the transaction: a failed query's may still point into it. */
static void
scope_abandon(Scope *scope)
{
	ListCell *cell;

	foreach (cell, scope->states)
		state_unpin(lfirst(cell));
	scope->states = NIL;
}

static void
scope_transaction_event(XactEvent event, void *arg)
{
	ListCell *cell;

	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PARALLEL_PRE_COMMIT ||
		event == XACT_EVENT_PRE_PREPARE)
	{
		statements_end_finished();
		return;
	}
	foreach (cell, statements)
	{
		StatementScope *statement = lfirst(cell);

		UnregisterSnapshotFromOwner(statement->snapshot, TopTransactionResourceOwner);
		scope_abandon(&statement->scope);
	}
	statements = NIL;
	scope_abandon(&planned);
	scope_abandon(&unseen_planner);
	scope_abandon(&transaction);
}

static void
scope_subtransaction_event(SubXactEvent event, SubTransactionId id, SubTransactionId parent,
						   void *arg)
{
	if (event == SUBXACT_EVENT_ABORT_SUB)
		planned_discard();
}

void
resolve_install_hooks(void)
{
	next_planner = planner_hook != NULL ? planner_hook : standard_planner;
	next_executor_start = ExecutorStart_hook != NULL ? ExecutorStart_hook : standard_ExecutorStart;
	next_executor_end = ExecutorEnd_hook != NULL ? ExecutorEnd_hook : standard_ExecutorEnd;
	next_process_utility =
		ProcessUtility_hook != NULL ? ProcessUtility_hook : standard_ProcessUtility;
	planner_hook = scope_planner;
	ExecutorStart_hook = scope_executor_start;
	ExecutorEnd_hook = scope_executor_end;
	ProcessUtility_hook = scope_process_utility;
	RegisterXactCallback(scope_transaction_event, NULL);
	RegisterSubXactCallback(scope_subtransaction_event, NULL);
}
