/*
 * reading.c
 *		Resolving for a scan, and its second attempt.
 */
#include "postgres.h"

#include "fdw/reading.h"
#include "functions/metadata_views.h"
#include "resolve/attempt.h"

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

void
reading_attempt(Reading *reading, MemoryContext context, void (*work)(void *arg), void *arg)
{
	if (attempt_on_version(reading->table, reading->statement, &reading->version, context, work,
						   arg))
		return;
	reading_resolve(reading);
	work(arg);
}

void
reading_catch_up(Reading *reading)
{
	if (resolve_has_moved_on(reading->version.state))
		reading_resolve(reading);
}
