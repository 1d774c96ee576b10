/*
 * update.h
 *		One atomic change of a table's metadata: for a REST catalog, or applied to the file.
 */
#ifndef ICE_UPDATE_H
#define ICE_UPDATE_H

#include "table/definition.h"

typedef struct NewSnapshot
{
	int64 id;
	int64 parent_id; /* or ICE_NO_SNAPSHOT */
	int64 sequence_number;
	int64 timestamp_ms;
	int32 schema_id;
	const char *manifest_list;
	const char *summary; /* JSON */
	int64 first_row_id;	 /* -1 before version 3 */
	int64 added_rows;
} NewSnapshot;

/* Each part is optional.  The update holds only while what it was planned on has not changed. */
typedef struct MetadataUpdate
{
	const NewSnapshot *snapshot; /* to add */

	const char *branch; /* to create or move; it keeps its retention settings */
	int64 branch_snapshot_id;

	int removed_ref_count;
	const char *const *removed_refs;

	/* With their statistics.  No ref that stays may point to one. */
	int removed_snapshot_count;
	const int64 *removed_snapshots;
} MetadataUpdate;

/* The "requirements" and "updates" members of a REST catalog's commit request. */
extern void update_append_request(StringInfo out, const MetadataUpdate *update,
								  const TableMetadata *base);

/* Whether those requirements are still met. */
extern bool update_requirements_hold(const MetadataUpdate *update, const TableMetadata *base,
									 const TableMetadata *now);

/* Whether the metadata shows that the update was made. */
extern bool update_is_applied(const MetadataUpdate *update, const TableMetadata *base,
							  const TableMetadata *now);

/* If not: whether it was never made, rather than made and its snapshot expired since. */
extern bool update_is_surely_absent(const MetadataUpdate *update, const TableMetadata *now);

/* The file that an update is applied to. */
typedef struct UpdateBase
{
	Bytes file; /* gzipped or not */
	const char *location;
	const TableMetadata *metadata;
} UpdateBase;

/* The next metadata file.  Members that the update does not concern are copied as they are. */
extern Bytes update_apply(const MetadataUpdate *update, const UpdateBase *base, int64 now_ms);

/* How many of the metadata log's first entries the next file leaves out. */
extern int update_dropped_log_entries(const TableMetadata *base);

/* A set of snapshots as a sorted array. */
extern void snapshot_ids_sort(int64 *ids, int count);
extern bool snapshot_ids_have(const int64 *ids, int count, int64 id);

/* The snapshot that a branch or tag points to, or ICE_NO_SNAPSHOT. */
extern int64 ref_snapshot_id(const TableMetadata *metadata, const char *name);

extern void new_snapshot_append_json(StringInfo out, const NewSnapshot *snapshot);

#endif
