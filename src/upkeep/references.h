/*
 * references.h
 *		The files that a table's metadata leads to.
 *
 * Whatever cannot be loaded is an error, so a walk that returns has seen all.
 */
#ifndef ICE_REFERENCES_H
#define ICE_REFERENCES_H

#include "resolve/resolve.h"

/* What a file is to its table, in the order in which files are deleted. */
typedef enum FileRole
{
	ROLE_CONTENT, /* data or deletes */
	ROLE_MANIFEST,
	ROLE_MANIFEST_LIST,
	ROLE_STATISTICS,
	ROLE_METADATA
} FileRole;

typedef struct References References;

/* Is told of each file once.  The path is valid during the call. */
typedef void (*ReferenceVisitor)(const char *path, FileRole role, void *arg);

/* An empty set, in the current memory context. */
extern References *references_create(void);

/*
 * Adds the metadata files of a state, and the files of its snapshots but for `left_out` (sorted).
 * What was walked before is not read again.
 */
extern void references_add_kept(References *references, const TableState *state,
								const int64 *left_out, int left_out_count);

/* Visits the files of some snapshots (sorted) that the set lacks, and leaves it as it is. */
extern void references_visit_others(const References *references, const TableState *state,
									const int64 *snapshots, int count, ReferenceVisitor visit,
									void *arg);

/* True for every spelling of a path in the set, and very rarely for another. */
extern bool references_have(const References *references, const char *path);

#endif
