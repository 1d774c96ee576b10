/*
 * commit.h
 *		Changing a table in its catalog, and creating one.
 *
 * Each call is one attempt, and is never repeated below this interface.  An error from it means
 * that nothing was changed, unless it is a cancel: all other doubt is COMMIT_UNKNOWN.
 */
#ifndef ICE_CATALOG_COMMIT_H
#define ICE_CATALOG_COMMIT_H

#include "catalog/catalog.h"
#include "table/metadata.h"

typedef enum CommitOutcome
{
	COMMIT_DONE,
	COMMIT_CONFLICT, /* not applied: the table is not as expected, or is busy */
	COMMIT_UNKNOWN	 /* the request went out, and may have been applied or still be */
} CommitOutcome;

/* For catalogs that keep only the location of a table's metadata file. */
typedef struct PointerSwap
{
	const char *expected;		   /* NULL creates the table, and conflicts if there is one */
	const char *replacement;	   /* a file that has been written */
	const TableMetadata *metadata; /* its content: the table's location, schema and properties */
} PointerSwap;

#endif
