/*
 * commit.h
 *		The commit loop: plan an update on the newest state, offer it, and learn its outcome.
 *
 * A commit takes effect at once, or on jdbc with the transaction.
 */
#ifndef ICE_COMMIT_H
#define ICE_COMMIT_H

#include "commit/cleanup.h"
#include "commit/target.h"
#include "table/update.h"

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

#endif
