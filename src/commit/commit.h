/*
 * commit.h
 *		The commit loop: plan an update on the newest state, offer it, and find out what became of
 *it.
 *
 * A commit takes effect at once, or on jdbc with the transaction.
 */
#ifndef ICE_COMMIT_H
#define ICE_COMMIT_H

#include "commit/cleanup.h"
#include "resolve/for_commit.h"
#include "table/update.h"

/* A table as it is written to.  It lasts as long as the transaction, even past a DROP. */
typedef struct CommitTarget
{
	const IceTable *table;
	Storage *storage;
} CommitTarget;

/* An error if the table's format version or its catalog rules out commits. */
extern CommitTarget commit_target_open(const IceTable *table, const TableState *state);

typedef struct Commit Commit;

/*
 * Fills in a zeroed update of `state`, or returns false if there is nothing to do.  It is called
 * for each attempt, in a memory context that ends with it, and raises an error to give up.
 */
typedef bool (*CommitPlanner)(Commit *commit, const TableState *state, MetadataUpdate *update,
							  void *arg);

/*
 * Commits, trying `state` first and then, with backoff, whatever others have made of the table.
 * `files` (TrackedFile) become part of it.  False if the planner found nothing to do.  An outcome
 * that cannot be found out is ERRCODE_TRANSACTION_RESOLUTION_UNKNOWN, and keeps all files.
 */
extern bool commit_run(CommitTarget target, const TableState *state, const List *files,
					   CommitPlanner planner, void *arg);

typedef enum CommitFileKind
{
	COMMIT_MANIFEST_LIST,
	COMMIT_MANIFEST,
	COMMIT_LASTING_MANIFEST /* which later attempts name too */
} CommitFileKind;

/* For a planner: writes a file that is removed unless this attempt succeeds. */
extern void commit_write_file(Commit *commit, const char *path, Bytes content, CommitFileKind kind);

/* The table now.  A serialization failure if it is no longer the one with that UUID. */
extern const TableState *commit_load_state(CommitTarget target, const char *uuid);

#endif
