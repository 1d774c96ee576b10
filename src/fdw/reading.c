/*
 * reading.c
 *		Resolving for a scan, and its second attempt.
 */
#include "postgres.h"

#include "fdw/modify.h"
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
	modify_finish_for_triggers(reading->table->relid);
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

void
reading_log(const Reading *reading, ScanStatement statement, const ScanCounters *counters)
{
	const TableVersion *version = &reading->version;
	const TableState *state = version->state;

	if (reading->awaits_selector || resolve_has_moved_on(state))
		return;
	scan_log_add(&(ScanEvent){
		.statement = statement,
		.relid = reading->table->relid,
		.metadata_view = reading->view != VIEW_NONE ? metadata_view_name(reading->view) : NULL,
		.snapshot_id = version->snapshot != NULL ? version->snapshot->id : ICE_NO_SNAPSHOT,
		.chosen_by = version->chosen_by,
		.metadata_location = state->metadata_location,
		.pointer_age_ms = state->evidence.age_ms,
		.pointer_source = state->evidence.source,
		.ttl_ms = state->evidence.ttl_ms,
		.files = counters->files_read,
		.bytes = state->io.bytes_read + counters->io.bytes_read,
		.rows = counters->rows_returned});
}
