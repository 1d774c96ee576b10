/*
 * changes.h
 *		What one write does to a table's files, and what several do together.  For this folder only.
 */
#ifndef ICE_CHANGES_H
#define ICE_CHANGES_H

#include "commit/file_set.h"

typedef struct FileChanges
{
	List *added;		/* of NewFile */
	List *removed;		/* of FileRef */
	List *deleted_from; /* of FileRef: data files that added delete files apply to */
} FileChanges;

static inline bool
file_changes_are_empty(const FileChanges *changes)
{
	return changes->added == NIL && changes->removed == NIL;
}

/* The data files of which rows are deleted, one way or the other. */
extern FileSet *file_changes_touched(const FileChanges *changes);

/* A file that one write adds and a later one removes does not appear. */
typedef struct NetChanges
{
	List *added;   /* of NewFile */
	List *removed; /* of FileRef, each of which must still be in the table */
	List *cleared; /* of FileRef: data files whose own delete files, if any, are removed */
} NetChanges;

/* Of FileChanges in their order, whose own files have `snapshot_id`.  It points into them. */
extern NetChanges net_changes_of(const List *changes, int64 snapshot_id);

/* A copy that owns all its memory. */
extern NewFile *new_file_copy(const NewFile *file, const IcePartitionSpec *spec);

#endif
