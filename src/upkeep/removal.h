/*
 * removal.h
 *		What the two operations that delete files share.
 */
#ifndef ICE_REMOVAL_H
#define ICE_REMOVAL_H

#include "commit/commit.h"
#include "upkeep/references.h"
#include "upkeep/upkeep.h"

/* The table now.  An error if its files may not be deleted. */
extern const TableState *removal_load_state(const IceTable *table);

/* For a dry run, one that only reads: a store is not even probed. */
extern CommitTarget removal_target(const IceTable *table, const TableState *state,
								   Retention retention);

/* What was last changed before this time, in ms since 1970, is older than the age. */
extern int64 removal_cutoff(int64 age_ms);

/* The paths (char *) that the references lack. */
extern List *removal_filter(const List *paths, const References *references);

/* Names the files of a dry run. */
extern void removal_show(const List *paths);

extern void removal_run(Storage *storage, const List *paths);

#endif
