/*
 * refresh_log.c
 *		Records refreshes, flushes, changes of snapshot and failures.
 *
 * Of an error only the SQLSTATE and the primary message are kept.  Other roles read them, and its
 * context may quote the statement.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "evidence/log_queue.h"
#include "evidence/refresh_log.h"
#include "options/settings.h"

static const char *const trigger_names[] = {
	[TRIGGER_QUERY] = "query",	 [TRIGGER_PREFETCH] = "prefetch", [TRIGGER_WAIT] = "wait",
	[TRIGGER_COMMIT] = "commit", [TRIGGER_REFRESH] = "refresh",	  [TRIGGER_FLUSH] = "flush",
};

/* Quoted and escaped, so that no value can pass for another, or for a line of its own. */
static void
line_append_text(StringInfo line, const char *name, const char *text)
{
	if (text == NULL)
		return;
	appendStringInfo(line, " %s=\"", name);
	for (const char *c = text; *c != '\0'; c++)
	{
		if ((unsigned char) *c < ' ' || *c == '"' || *c == '\\')
			appendStringInfo(line, "\\x%02x", *c);
		else
			appendStringInfoChar(line, *c);
	}
	appendStringInfoChar(line, '"');
}

static void
event_write_to_server_log(const RefreshEvent *event, int64 duration)
{
	StringInfoData line;

	initStringInfo(&line);
	appendStringInfo(&line, "trigger=%s", trigger_names[event->trigger]);
	line_append_text(&line, "schema", get_namespace_name(get_rel_namespace(event->relid)));
	line_append_text(&line, "table", get_rel_name(event->relid));
	line_append_text(&line, "role", GetUserNameFromId(GetOuterUserId(), true));
	line_append_text(&line, "application_name", application_name);
	line_append_text(&line, "reason", event->reason);
	if (event->snapshot_before != ICE_NO_SNAPSHOT)
		appendStringInfo(&line, " snapshot_before=" INT64_FORMAT, event->snapshot_before);
	if (event->snapshot_after != ICE_NO_SNAPSHOT)
		appendStringInfo(&line, " snapshot_after=" INT64_FORMAT, event->snapshot_after);
	appendStringInfo(&line, " duration=%.3fms", (double) duration / 1000);
	line_append_text(&line, "error", event->error != NULL ? event->error->message : NULL);
	ereport(LOG_SERVER_ONLY, errmsg("iceberg_refresh_log: %s", line.data), errhidestmt(true),
			errhidecontext(true));
	pfree(line.data);
}

void
refresh_log_add(const RefreshEvent *event)
{
	int64 duration = (cache_clock() - event->started) / (CACHE_TIME_PER_MS / 1000);
	const ErrorData *error = event->error;
	LogQueue queue = trigger_is_manual(event->trigger) ? QUEUE_MANUAL : QUEUE_AUTOMATIC;
	StringInfoData record;

	log_record_begin(&record, event->relid, GetOuterUserId(), ice_settings.refresh_log_retention);
	log_record_add_number(&record, GetCurrentTimestamp(), true);
	log_record_add_text(&record, trigger_names[event->trigger]);
	log_record_add_text(&record, event->reason);
	log_record_add_number(&record, event->snapshot_before,
						  event->snapshot_before != ICE_NO_SNAPSHOT);
	log_record_add_number(&record, event->snapshot_after, event->snapshot_after != ICE_NO_SNAPSHOT);
	log_record_add_number(&record, event->missed_by, event->missed_by >= 0);
	log_record_add_number(&record, duration, true);
	log_record_add_text(&record, error != NULL ? unpack_sql_state(error->sqlerrcode) : NULL);
	log_record_add_text(&record, error != NULL ? error->message : NULL);
	if (!log_queue_append(queue, &record))
		event_write_to_server_log(event, duration);
	pfree(record.data);
}
