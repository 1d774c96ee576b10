/*
 * resolve.c
 *		Gives each statement one state of each table.
 *
 * The first state of a table in a statement's scope is the statement's.  It can be left for a
 * newer one as long as that shows nowhere.  Once it is in use, a newer one is loaded only beside
 * it, to find a snapshot that it does not know.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/catalog.h"
#include "resolve/preview.h"
#include "resolve/scope.h"
#include "resolve/table_key.h"
#include "resolve/time_travel.h"

/* One call on behalf of a statement. */
typedef struct Request
{
	const IceTable *table;
	CacheKey key;
	Snapshot statement;
	Scope *scope;
	StateDemand demand; /* if it has no state yet */
	ErrorScope error_scope;
} Request;

typedef enum StateFilter
{
	SAME_RELATION = 1, /* not just another foreign table that names the same table */
	FROM_CATALOG = 2
} StateFilter;

void (*resolve_read_hook)(const IceTable *table, const TableState *state);

static void
request_begin(Request *request, const IceTable *table, Snapshot statement)
{
	error_scope_push(&request->error_scope, "foreign table", table->name);
	request->table = table;
	request->key = table_key(table);
	request->statement = statement;
	request->scope = scope_of_statement(statement);
	request->demand = STATE_WITHIN_TTL;
}

static void
request_end(const Request *request)
{
	error_scope_pop(&request->error_scope);
}

/* The table's first state in a scope (may be NULL) that passes some StateFilters, or NULL. */
static HeldState *
state_find(const Request *request, const Scope *scope, int filters)
{
	ListCell *cell;

	if (scope == NULL)
		return NULL;
	foreach (cell, scope->states)
	{
		HeldState *held = lfirst(cell);

		if (!held->was_left && held->key.hash == request->key.hash &&
			bytes_equal(held->key.bytes, request->key.bytes) &&
			(!(filters & SAME_RELATION) || held->relid == request->table->relid) &&
			(!(filters & FROM_CATALOG) || !held->from_cache))
			return held;
	}
	return NULL;
}

/* Makes a state that was just loaded the statement's, and the transaction's where that has one. */
static void
state_keep(const Request *request, HeldState *held)
{
	scope_add(request->scope, held);
	if (scope_of_transaction() != NULL)
		scope_add(scope_of_transaction(), held);
}

/*
 * The planner cannot tell whether its query will run under the snapshot around it, as in a STABLE
 * function, or under a new one.  It only makes estimates, for which that snapshot's state will do.
 */
static HeldState *
state_already_held(const Request *request)
{
	HeldState *held = state_find(request, request->scope, SAME_RELATION);

	if (held == NULL && scope_is_planned(request->scope))
		held = state_find(request, scope_around_planner(), SAME_RELATION);
	return held;
}

static HeldState *
state_of_statement(const Request *request)
{
	const IceTable *table = request->table;
	HeldState *held = state_already_held(request);
	HeldState *lender;

	lender = scope_of_transaction() != NULL ? state_find(request, scope_of_transaction(), 0)
											: state_find(request, request->scope, FROM_CATALOG);
	if (held == NULL && lender == NULL)
	{
		held = state_load(table, request->demand);
		state_keep(request, held);
		if (resolve_read_hook != NULL)
			resolve_read_hook(table, &held->state);
		return held;
	}

	/* Loading checks this itself. */
	catalog_check_access(catalog_open(table->server, table->mapping), table->options);
	if (held == NULL)
	{
		held = state_borrow(table, lender);
		scope_add(request->scope, held);
	}
	return held;
}

static bool
state_is_own(const Request *request, const HeldState *held)
{
	return list_member_ptr(request->scope->states, held);
}

/* A state for which the catalog was asked during this statement, where the contract allows one. */
static HeldState *
state_recheck(const Request *request, HeldState *held)
{
	bool is_own = state_is_own(request, held);
	bool can_leave = is_own && !held->in_use;
	HeldState *newer;

	if ((is_own && !held->from_cache) || (!can_leave && scope_of_transaction() != NULL))
		return held;
	newer = state_find(request, request->scope, SAME_RELATION | FROM_CATALOG);
	if (newer != NULL)
		return newer;
	newer = state_load(request->table, STATE_FROM_CATALOG);
	state_keep(request, newer);
	held->was_left = can_leave;
	return newer;
}

/* Leaves a cached state for the catalog's, unless rows of it have gone out. */
static HeldState *
state_freshen(const Request *request, HeldState *held)
{
	HeldState *newer;

	if (!held->from_cache || held->was_read || !state_is_own(request, held))
		return held;
	newer = state_load(request->table, STATE_FROM_CATALOG);
	state_keep(request, newer);
	held->was_left = true;
	return newer;
}

/* The branch whose newest snapshot is asked for, if it is a branch; or NULL. */
static const char *
branch_followed(const TimeTravel *travel)
{
	return travel->target.chosen_by == NULL ? MAIN_BRANCH : travel->target.selector.ref;
}

static const TableState *
state_hand_out(const Request *request, HeldState *held)
{
	if (!scope_is_planned(request->scope))
		held->in_use = true;
	return &held->state;
}

const TableState *
resolve_state(const IceTable *table, Snapshot statement)
{
	Request request;
	const TableState *state;

	request_begin(&request, table, statement);
	state = state_hand_out(&request, state_of_statement(&request));

	/* A cursor may read only later.  Rows that are held back by then must not join newer ones. */
	preview_is_needed(&(PreviewRequest){table, state, MAIN_BRANCH, statement});
	request_end(&request);
	return state;
}

/* When the state's pointer was requested, on the wall clock. */
static TimestampTz
state_known_until(const HeldState *held)
{
	return GetCurrentTimestamp() - (cache_clock() - held->sent) / (CACHE_TIME_PER_MS / 1000);
}

/*
 * The transaction's writes cannot be laid on a state older than the one they were made on.  A
 * cached one may be that, and so may one that the planner has borrowed for its estimates.
 */
static TableVersion
version_of_statement(const Request *request, const SnapshotSelector *selector, bool with_own_writes)
{
	const IceTable *table = request->table;
	TimeTravel travel = time_travel_plan(table, selector);
	HeldState *held = state_of_statement(request);
	PreviewRequest preview = {table, &held->state, branch_followed(&travel), request->statement};
	bool has_own_writes = with_own_writes && preview.branch != NULL && preview_is_needed(&preview);
	const IceSnapshot *own = NULL;
	TableVersion version;

	if (has_own_writes || request->demand == STATE_FROM_CATALOG)
		held = state_freshen(request, held);
	if (travel.target.chosen_by != NULL &&
		time_travel_needs_newer(&travel, held->state.metadata, state_known_until(held)))
		held = state_recheck(request, held);

	version.state = preview.state = state_hand_out(request, held);
	version.snapshot = time_travel_snapshot(&travel, table, &held->state);
	version.chosen_by = travel.target.chosen_by;
	if (has_own_writes && state_is_own(request, held))
		own = preview_snapshot(&preview);
	if (own != NULL)
		version.snapshot = own;
	if (!scope_is_planned(request->scope))
		time_travel_warn_if_future(&travel, table, held->state.metadata);
	return version;
}

TableVersion
resolve_version(const IceTable *table, Snapshot statement, const SnapshotSelector *selector)
{
	Request request;
	TableVersion version;

	request_begin(&request, table, statement);
	version = version_of_statement(&request, selector, true);
	request_end(&request);
	return version;
}

TableVersion
resolve_for_write(const IceTable *table, Snapshot statement, bool with_own_writes)
{
	Request request;
	TableVersion version;

	request_begin(&request, table, statement);
	request.demand = STATE_FROM_CATALOG;
	version = version_of_statement(&request, NULL, with_own_writes);
	resolve_mark_read(version.state);
	request_end(&request);
	return version;
}

static bool
states_are_equal(const HeldState *a, const HeldState *b)
{
	return strcmp(a->state.metadata_location, b->state.metadata_location) == 0 &&
		   strcmp(a->pointer_version, b->pointer_version) == 0;
}

static bool
state_move_on(const Request *request, HeldState *held)
{
	bool is_own = state_is_own(request, held);
	HeldState *newer;

	if (held->was_left)
		return true;

	/* The planner may leave a state that it only borrowed for its estimates. */
	if (is_own ? !held->from_cache || held->was_read
			   : !scope_is_planned(request->scope) || scope_of_transaction() != NULL)
		return false;
	newer = state_load(request->table, STATE_FROM_CATALOG);
	if (states_are_equal(held, newer))
	{
		MemoryContextDelete(newer->context);
		return false;
	}
	state_keep(request, newer);
	held->was_left = is_own;
	return true;
}

bool
resolve_after_missing_file(const IceTable *table, Snapshot statement, const TableVersion *version)
{
	Request request;
	bool moved;

	request_begin(&request, table, statement);
	moved = state_move_on(&request, held_state_of(version->state));
	request_end(&request);
	return moved;
}

void
resolve_charge(const TableState *state, const IoCounters *before)
{
	io_counters_charge(&held_state_of(state)->state.io, before);
}

bool
resolve_has_moved_on(const TableState *state)
{
	return held_state_of(state)->was_left;
}

void
resolve_mark_read(const TableState *state)
{
	HeldState *held = held_state_of(state);

	if (held->was_left)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("the cached snapshot of foreign table \"%s\" expired during the statement",
					   held->name),
				errhint("Run the statement again."));
	held->was_read = true;
}

/* Whether the transaction's snapshot has decided the table's state, even before its first use. */
static bool
snapshot_fixes_state(const IceTable *table)
{
	return catalog_is_transactional(table->server) && IsolationUsesXactSnapshot();
}

static void
warn_if_transaction_holds(const IceTable *table, const CacheKey *key)
{
	Request request = {.table = table, .key = *key};

	if (state_find(&request, scope_of_transaction(), 0) != NULL || snapshot_fixes_state(table))
		ereport(WARNING, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
				errmsg("this transaction keeps its state of foreign table \"%s\"", table->name),
				errdetail("Under REPEATABLE READ and SERIALIZABLE, a table's state is kept from "
						  "its first use to the transaction's end."),
				errhint("Start a new transaction to see newer commits."));
}

static HeldState *
state_load_detached(const IceTable *table, StateDemand demand)
{
	ErrorScope error_scope;
	HeldState *held;

	error_scope_push(&error_scope, "foreign table", table->name);
	held = state_load(table, demand);
	error_scope_pop(&error_scope);
	return held;
}

const TableState *
resolve_detached(const IceTable *table)
{
	return &state_load_detached(table, STATE_WITHIN_TTL)->state;
}

const TableState *
resolve_refresh(const IceTable *table)
{
	HeldState *held = state_load_detached(table, STATE_REFRESH);

	warn_if_transaction_holds(table, &held->key);
	return &held->state;
}

const TableState *
resolve_latest(const IceTable *table)
{
	return &state_load_detached(table, STATE_AWAITED)->state;
}

const TableState *
resolve_transaction_state(const IceTable *table)
{
	Request request = {.table = table, .key = table_key(table)};
	HeldState *held = state_find(&request, scope_of_transaction(), 0);

	if (held == NULL)
		return snapshot_fixes_state(table) ? resolve_latest(table) : NULL;
	catalog_check_access(catalog_open(table->server, table->mapping), table->options);
	return &held->state;
}

void
resolve_make_oldest(const TableState *state)
{
	state_outdate_others(held_state_of(state));
}

int
resolve_flush(const List *tables)
{
	uint64 *groups = palloc(list_length(tables) * sizeof(uint64));
	ListCell *cell;

	foreach (cell, tables)
	{
		CacheKey key = table_key(lfirst(cell));

		groups[foreach_current_index(cell)] = key.group;
		storage_forget_group(key.group);
		warn_if_transaction_holds(lfirst(cell), &key);
	}
	return cache_forget_groups(groups, list_length(tables));
}
