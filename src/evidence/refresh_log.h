/*
 * refresh_log.h
 *		The events of iceberg_refresh_log.
 */
#ifndef ICE_REFRESH_LOG_H
#define ICE_REFRESH_LOG_H

#include "cache/cache.h"
#include "table/metadata.h"

/* Why a table's pointer was looked at. */
typedef enum RefreshTrigger
{
	TRIGGER_QUERY,
	TRIGGER_PREFETCH,
	TRIGGER_WAIT,
	TRIGGER_COMMIT,
	TRIGGER_REFRESH, /* the manual ones, whose functions log them whatever the outcome */
	TRIGGER_FLUSH
} RefreshTrigger;

static inline bool
trigger_is_manual(RefreshTrigger trigger)
{
	return trigger == TRIGGER_REFRESH || trigger == TRIGGER_FLUSH;
}

typedef struct RefreshEvent
{
	Oid relid; /* InvalidOid for a flush that found no table */
	RefreshTrigger trigger;
	const char *reason;	   /* or NULL */
	int64 snapshot_before; /* either may be ICE_NO_SNAPSHOT */
	int64 snapshot_after;
	CacheTime started;
	int64 missed_by;		/* as in TableFreshness; -1 unless the snapshot changed */
	const ErrorData *error; /* or NULL */
} RefreshEvent;

/* Queues the event.  One that no writer is about to store also goes to the server log. */
extern void refresh_log_add(const RefreshEvent *event);

#endif
