/*
 * conflict.h
 *		Whether a write still holds after what others have committed.  For this folder only.
 */
#ifndef ICE_CONFLICT_H
#define ICE_CONFLICT_H

#include "commit/changes.h"
#include "resolve/resolve.h"
#include "table/definition.h"

/* What a write was based on. */
typedef struct WriteBasis
{
	const char *table_name;
	const char *branch;
	int32 schema_id;
	int64 own_snapshot_id; /* of the files that its transaction added */

	/* The branch's committed snapshot, or ICE_NO_SNAPSHOT, and its sequence number, or 0. */
	int64 snapshot_id;
	int64 sequence_number;

	const Predicate *filter;	/* holds for all rows that it would change */
	bool is_serializable;		/* added rows that may pass the filter conflict too */
	bool keeps_sequence_number; /* so that later equality deletes apply to its new files */

	int64 checked_snapshot_id; /* the last on which its files were found not to conflict */
} WriteBasis;

/* Raises a serialization failure unless the changes can be made to that state of the same table. */
extern void conflict_check(WriteBasis *basis, const FileChanges *changes, const TableState *state,
						   const TableDefinition *definition);

/* Raises it, with a sentence that says what happened. */
extern void conflict_raise(const char *table_name, const char *detail) __attribute__((noreturn));

/* The same, for a file that is no longer in the table. */
extern void conflict_raise_removed(const char *table_name, const FileRef *file)
	__attribute__((noreturn));

#endif
