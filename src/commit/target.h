/*
 * target.h
 *		A table that is open for commits.
 */
#ifndef ICE_TARGET_H
#define ICE_TARGET_H

#include "resolve/for_commit.h"

/* A table as it is written to.  It lasts as long as the transaction, even past a DROP. */
typedef struct CommitTarget
{
	const IceTable *table;
	Storage *storage;
} CommitTarget;

/* An error if the table's format version or its catalog rules out commits. */
extern CommitTarget commit_target_open(const IceTable *table, const TableState *state);

/* A serialization failure if `state` is not of the table with that UUID. */
extern void commit_target_check_uuid(CommitTarget target, const char *uuid,
									 const TableState *state);

/* The table now, checked in the same way. */
extern const TableState *commit_load_state(CommitTarget target, const char *uuid);

#endif
