/*
 * registry.h
 *		The shared hash table of foreign tables that have been looked at.  For this folder only.
 */
#ifndef ICE_REGISTRY_H
#define ICE_REGISTRY_H

#include "evidence/freshness.h"
#include "evidence/served.h"
#include "evidence/store.h"

/* Bytes of its own that an entry refers to. */
typedef struct Attachment
{
	dsa_pointer bytes;
	size_t length;
} Attachment;

/* Begins as zeros.  Times are on the monotonic clock, unless they are TimestampTz. */
typedef struct TableFacts
{
	uint64 metadata_hash; /* of the pointer that the next five come from */
	int64 metadata_updated_ms;
	CacheTime metadata_arrived; /* first */
	ServedSnapshot snapshot;
	Attachment schema;
	TimestampTz first_seen_at;

	CacheTime checked; /* the newest request that led to that metadata */
	TimestampTz checked_at;
	CacheTime served; /* the newest statement that got that snapshot */
	TimestampTz read_at;
	CacheTime superseded; /* when the snapshot before it stopped being current, or 0 */
	CacheTime missed_by;

	bool is_failing;
	CacheTime failed;
	TimestampTz failed_at;
	int error_code;
	Attachment error;
} TableFacts;

/*
 * A table's facts, locked until registry_unlock().  With `create` they may be changed, and the
 * result is NULL only for want of memory.  Options that name something else start them anew.
 */
extern TableFacts *registry_lock(Oid relid, const TableOptions *options, bool create);
extern void registry_unlock(Oid relid);

/* With no lock held.  The result is empty if there is no room. */
extern Attachment attachment_make(Bytes bytes);

/* Under the lock of the facts that hold it. */
extern Bytes attachment_bytes(Attachment attachment);

#endif
