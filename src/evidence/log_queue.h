/*
 * log_queue.h
 *		The logs' newest events, in shared memory, where no rollback reaches them.
 *
 * An event stays in its queue until newer ones need the room, also after a writer has stored it.
 * So a view that adds the queue to the stored rows has it under any snapshot.
 */
#ifndef ICE_LOG_QUEUE_H
#define ICE_LOG_QUEUE_H

#include "datatype/timestamp.h"
#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

typedef enum LogQueue
{
	QUEUE_MANUAL, /* refreshes and flushes, which nothing else can push out */
	QUEUE_AUTOMATIC,
	QUEUE_SCANS,
	LOG_QUEUE_COUNT
} LogQueue;

/* Followed by its fields, in the order of the columns of the log's table. */
typedef struct LogRecord
{
	uint32 size; /* with the fields */
	Oid database;
	Oid relid; /* InvalidOid: about no single table */
	Oid role;
	int64 id;				/* grows with time, also across restarts */
	TimestampTz expires_at; /* 0: it is not to be stored */
	int32 run;
	bool is_pending; /* it waits for a writer */
} LogRecord;

/*
 * Begins a record about a table, by a role, that is to be stored for `retention`
 * seconds.  Its first fields are the names of schema, table, role and application, and the pid.
 */
extern void log_record_begin(StringInfo record, Oid relid, Oid role, int retention);

/* A number stands for any fixed-size type; an interval is in microseconds.  Long text is cut. */
extern void log_record_add_number(StringInfo record, int64 number, bool is_known);
extern void log_record_add_text(StringInfo record, const char *text);

typedef struct LogField
{
	bool is_null;
	int64 number;
	const char *text; /* NULL for a number */
} LogField;

/* The field at *position, which starts as 0 and is moved on.  An error after the last. */
extern LogField log_record_next_field(const LogRecord *record, size_t *position);

/*
 * Completes the record in place and queues a copy, which pushes out the oldest.  Returns whether
 * a writer is on its way to store it.
 */
extern bool log_queue_append(LogQueue queue, StringInfo record);

/* Waits until this database's events are stored, but not for long. */
extern void log_queue_await_writer(LogQueue queue);

/* Copies of this database's records (LogRecord *), oldest first. */
extern List *log_queue_read(LogQueue queue, bool only_pending);

/* For the writer: the queue's end, and that this database's records before it are stored. */
extern uint64 log_queue_position(LogQueue queue);
extern bool log_queue_has_pending(LogQueue queue);
extern void log_queue_mark_stored(LogQueue queue, uint64 position);

/* How many events of any database were pushed out while they waited for a writer. */
extern int64 log_queue_lost(LogQueue queue);

/* `wake` gets this database's writer going, and returns false if it cannot be started. */
extern void log_queue_set_writer(bool (*wake)(void));

/* Calls that, unless this process just did.  A writer must stay for longer than this after it. */
#define LOG_WAKE_INTERVAL_MS 100
extern bool log_queue_wake_writer(void);

#endif
