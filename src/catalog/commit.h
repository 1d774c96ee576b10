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
#include "table/new_table.h"
#include "table/update.h"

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

extern CommitOutcome catalog_swap_pointer(Catalog *catalog, const TableOptions *table,
										  const PointerSwap *swap);

/* For all but REST: creates a table's namespace if missing, and returns its folder, or NULL. */
extern const char *catalog_place_table(Catalog *catalog, const TableOptions *table);

/* A REST catalog finds a request invalid, which may be because the table has changed. */
#define ERRCODE_COMMIT_REJECTED ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE

/* For a REST catalog. */
typedef struct UpdateRequest
{
	const MetadataUpdate *update;
	const TableMetadata *base;

	Bytes reply;	   /* out, if it is done */
	const char *doubt; /* out: why the outcome is unknown */
} UpdateRequest;

extern CommitOutcome catalog_send_update(Catalog *catalog, const TableOptions *table,
										 UpdateRequest *update);

/*
 * The new pointer, with its metadata, in such a reply.  It has no location if the reply lacks them.
 */
extern TablePointer catalog_pointer_of_reply(Bytes body, const TablePointer *earlier);

/*
 * For REST too: creates a table, and its namespace if that is missing.  It conflicts if it exists.
 */
extern CommitOutcome catalog_send_table(Catalog *catalog, const TableOptions *table,
										const NewTable *definition);

#endif
