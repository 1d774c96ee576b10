/*
 * scan_log.c
 *		Records scans, for all connections to see and for this one to ask about.
 *
 * On a busy server the queue holds only moments.  So a process also keeps its last statement's
 * scans to itself, where no other can push them out.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/backend_status.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "evidence/log_queue.h"
#include "evidence/scan_log.h"
#include "options/options.h"
#include "options/settings.h"
#include "table/metadata.h"

/* Of a statement with more scans, such as a procedure that loops, the newest are kept. */
#define MAX_STATEMENT_SCANS 1000

static List *last_records;
static TimestampTz last_statement_start;

ScanStatement
scan_statement_current(int64 plan_query_id)
{
	int64 query_id = (int64) pgstat_get_my_query_id();

	return (ScanStatement){GetCurrentStatementStartTimestamp(), GetOuterUserId(),
						   query_id != 0 ? query_id : plan_query_id};
}

static void
record_keep(const StringInfoData *record, TimestampTz statement_start)
{
	MemoryContext caller_context = MemoryContextSwitchTo(TopMemoryContext);

	if (statement_start != last_statement_start)
	{
		list_free_deep(last_records);
		last_records = NIL;
		last_statement_start = statement_start;
	}
	if (list_length(last_records) == MAX_STATEMENT_SCANS)
	{
		pfree(linitial(last_records));
		last_records = list_delete_first(last_records);
	}
	last_records = lappend(last_records, memcpy(palloc(record->len), record->data, record->len));
	MemoryContextSwitchTo(caller_context);
}

void
scan_log_add(const ScanEvent *event)
{
	StringInfoData record;

	log_record_begin(&record, event->relid, event->statement.role, ice_settings.scan_log_retention);
	log_record_add_number(&record, event->statement.start, true);
	log_record_add_number(&record, GetCurrentTimestamp(), true);
	log_record_add_number(&record, event->statement.query_id, event->statement.query_id != 0);
	log_record_add_text(&record, event->metadata_view);
	log_record_add_number(&record, event->snapshot_id, event->snapshot_id != ICE_NO_SNAPSHOT);
	log_record_add_text(&record, event->chosen_by);
	log_record_add_text(&record, string_for_message(event->metadata_location));
	log_record_add_number(&record, (int64) (event->pointer_age_ms * 1000), true);
	log_record_add_text(&record, event->pointer_source);
	log_record_add_number(&record, Min(event->ttl_ms, PG_INT64_MAX / 1000) * 1000, true);
	log_record_add_number(&record, event->files, true);
	log_record_add_number(&record, event->bytes, true);
	log_record_add_number(&record, event->rows, true);
	(void) log_queue_append(QUEUE_SCANS, &record);
	record_keep(&record, event->statement.start);
	pfree(record.data);
}

const List *
scan_log_last_statement(void)
{
	return last_records;
}
