/*
 * retention.h
 *		Which refs and snapshots have expired, by the specification's retention policy.
 */
#ifndef ICE_RETENTION_H
#define ICE_RETENTION_H

#include "table/update.h"

typedef struct RetentionPolicy
{
	int64 now_ms;
	int64 age_ms;		/* for snapshots of which no branch says otherwise */
	int64 least_age_ms; /* even if one does */
} RetentionPolicy;

/* An update that removes them.  Its snapshots are sorted. */
extern MetadataUpdate retention_plan(const TableMetadata *metadata, RetentionPolicy policy);

#endif
