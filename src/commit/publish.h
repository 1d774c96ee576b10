/*
 * publish.h
 *		Offering one update to a table's kind of catalog.  For this folder only.
 */
#ifndef ICE_PUBLISH_H
#define ICE_PUBLISH_H

#include "catalog/commit.h"
#include "commit/commit.h"

typedef struct Publication
{
	CommitTarget target;
	const TableState *base;
	const MetadataUpdate *update;
	CommitOutcome outcome; /* COMMIT_UNKNOWN while it is being offered */
	const char *doubt;	   /* why it is unknown, or NULL */
	List *files;		   /* of TrackedFile: what was written for it */

	/* The new metadata file, for catalogs other than REST. */
	const char *location;
	Bytes content;

	Bytes reply; /* of a REST catalog */
	ReplyTimes times;
} Publication;

/* An error if commits to that table could not be atomic. */
extern void publish_check_possible(const IceTable *table, const TableState *state);

/* Does all that has no effect yet.  False if the table is known to have changed. */
extern bool publish_prepare(Publication *publication);

/* Errors are as in catalog/commit.h. */
extern void publish_offer(Publication *publication);

/*
 * What follows an update that was made: the cache, the version hint, old files.  Raises no error.
 */
extern void publish_finish(Publication *publication);

#endif
