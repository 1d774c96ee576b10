/*
 * snapshot.h
 *		Building the manifests and the list of a snapshot.  For this folder only.
 */
#ifndef ICE_SNAPSHOT_H
#define ICE_SNAPSHOT_H

#include "commit/changes.h"
#include "commit/commit.h"
#include "table/manifest_writer.h"

typedef enum ManifestMerging
{
	MERGE_NEVER,
	MERGE_WHEN_DUE, /* by the table's properties */
	MERGE_NOW
} ManifestMerging;

/* It can be built on one state after another. */
typedef struct SnapshotPlan
{
	const char *table_name;
	const char *branch;
	int64 snapshot_id;
	NetChanges changes;
	int64 data_sequence_number; /* of the added files; may be SEQUENCE_OF_COMMIT */
	bool is_replace;
	bool is_preview; /* for its own transaction: not compressed, and without new row ids */
	ManifestMerging merging;

	/* Takes a finished file, whose path and content do not outlast the call. */
	void (*store)(void *arg, const char *path, Bytes content, CommitFileKind kind);
	void *arg;

	/* The manifests of the added files, kept in `context` from one build to the next. */
	MemoryContext context;
	List *added_manifests;
	int added_format_version;
} SnapshotPlan;

/* The changes must have passed conflict_check().  NULL if the snapshot would change nothing. */
extern const NewSnapshot *snapshot_build(SnapshotPlan *plan, const TableState *state,
										 const TableDefinition *definition);

#endif
