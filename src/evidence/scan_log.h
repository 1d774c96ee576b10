/*
 * scan_log.h
 *		The events of iceberg_scan_log.
 */
#ifndef ICE_SCAN_LOG_H
#define ICE_SCAN_LOG_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

/* The statement that a scan belongs to.  That of a cursor is over when the scan ends. */
typedef struct ScanStatement
{
	TimestampTz start;
	Oid role;
	int64 query_id; /* or 0 */
} ScanStatement;

/* The one that is running.  `plan_query_id` stands in if it has no query id of its own. */
extern ScanStatement scan_statement_current(int64 plan_query_id);

typedef struct ScanEvent
{
	ScanStatement statement;
	Oid relid;
	const char *metadata_view;	   /* NULL for the table's rows */
	int64 snapshot_id;			   /* or ICE_NO_SNAPSHOT */
	const char *chosen_by;		   /* NULL for the present */
	const char *metadata_location; /* UTF-8 */
	double pointer_age_ms;
	const char *pointer_source;
	int64 ttl_ms;
	int64 files;
	int64 bytes;
	int64 rows;
} ScanEvent;

extern void scan_log_add(const ScanEvent *event);

/* The records (LogRecord *) of this process's last statement that had any; valid until the next. */
extern const List *scan_log_last_statement(void);

#endif
