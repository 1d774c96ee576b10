/*
 * reading.h
 *		What a scan reads, and starting over when a cached state's files have been expired.
 */
#ifndef ICE_READING_H
#define ICE_READING_H

#include "evidence/scan_log.h"
#include "exec/batch_scan.h"
#include "resolve/resolve.h"

/* A statement's use of a table. */
typedef struct Reading
{
	const IceTable *table;
	Snapshot statement;
	const SnapshotSelector *selector; /* or NULL */
	bool awaits_selector;			  /* it is not known yet; the present snapshot stands in */
	MetadataView view;				  /* if it is one of the table's `$` views that is read */
	TableVersion version;
} Reading;

/* Sets all but the selector and the version.  A `$` view needs SELECT on its table. */
extern void reading_open(Reading *reading, Oid relid, Oid user, Snapshot statement);

/* Sets the version. */
extern void reading_resolve(Reading *reading);

/* Resolves again if another scan of the statement has moved it on to a newer state. */
extern void reading_catch_up(Reading *reading);

/*
 * Calls `work`, which must hand out no row and hold nothing but memory of `context`.  If that
 * fails for a missing file and the statement can move on to a newer state, resets the context,
 * updates reading->version and calls it again.
 */
extern void reading_attempt(Reading *reading, MemoryContext context, void (*work)(void *arg),
							void *arg);

/* Adds a scan that is over to iceberg_scan_log, unless it never settled on a version. */
extern void reading_log(const Reading *reading, ScanStatement statement,
						const ScanCounters *counters);

#endif
