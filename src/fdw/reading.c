/*
 * reading.c
 *		Resolving for a scan, and its second attempt.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "fdw/reading.h"
#include "functions/metadata_views.h"

void
reading_open(Reading *reading, Oid relid, Oid user, Snapshot statement)
{
	Oid base = ice_table_behind_view(relid, &reading->view);

	if (OidIsValid(base))
		ice_table_require_select(base, user);
	else
		reading->view = VIEW_NONE;
	reading->table = ice_table_open(OidIsValid(base) ? base : relid, user);
	reading->statement = statement;
}

void
reading_resolve(Reading *reading)
{
	if (reading->view != VIEW_NONE)
		reading->version = view_resolve(reading->view, reading->table, reading->statement);
	else if (reading->awaits_selector)
	{
		const TableState *state = resolve_state(reading->table, reading->statement);

		reading->version = (TableVersion){state, table_metadata_current_snapshot(state->metadata)};
	}
	else
		reading->version = resolve_version(reading->table, reading->statement, reading->selector);
}

/*
 * Returns the error for a missing file, and lets all others pass.  No subtransaction is needed:
 * storage/ raises that error with no lock held, and all else goes with the work's memory.
 */
static ErrorData *
catch_missing_file(void (*work)(void *arg), void *arg)
{
	MemoryContext caller = CurrentMemoryContext;
	ErrorData *volatile error = NULL;

	PG_TRY();
	{
		work(arg);
	}
	PG_CATCH();
	{
		if (geterrcode() != ERRCODE_UNDEFINED_FILE)
			PG_RE_THROW();
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();
	return error;
}

void
reading_attempt(Reading *reading, MemoryContext context, void (*work)(void *arg), void *arg)
{
	ErrorData *error = catch_missing_file(work, arg);

	if (error == NULL)
		return;
	MemoryContextReset(context);
	if (!resolve_after_missing_file(reading->table, reading->statement, &reading->version))
		ReThrowError(error);
	reading_resolve(reading);
	work(arg);
}
