/*
 * orc_column.h
 *		Decoding one column of an ORC stripe into vectors.
 */
#ifndef ICE_ORC_COLUMN_H
#define ICE_ORC_COLUMN_H

#include "format/orc/orc_footer.h"
#include "format/orc/orc_rle.h"
#include "format/orc/orc_zone.h"

/* What the columns of the stripe that is being read share. */
typedef struct OrcStripeState
{
	OrcFile *file;
	MemoryContext context; /* reset at the next stripe */
	OrcStripeLayout layout;
	OrcZone *zone;		 /* loaded at the first timestamp that needs it */
	size_t column_bytes; /* allocated for the top-level column that is being read */
} OrcStripeState;

typedef struct OrcColumn
{
	OrcStripeState *stripe;
	const FileField *field;
	OrcKind kind;
	const OrcColumnLayout *layout;

	ByteRuns *present; /* NULL if no value is NULL */

	/* Each type uses some of these. */
	ByteRuns bytes;		  /* booleans and tinyints */
	IntegerRuns integers; /* also seconds, and codes of a dictionary */
	IntegerRuns extras;	  /* lengths, scales or nanoseconds */
	OrcStream data;		  /* floats, decimals, and the bytes of strings or of their dictionary */

	Bytes *dictionary; /* loaded at the first read */
	uint64 dictionary_id;

	struct OrcColumn **children; /* NULL for those that are not wanted */
} OrcColumn;

/* Prepares a field and its wanted descendants, in the current memory context; reads nothing. */
extern OrcColumn *orc_column_open(OrcStripeState *stripe, const FileField *field);

/* The next `count` rows of a top-level column. */
extern Vector *orc_column_read(OrcColumn *column, int count);
extern void orc_column_skip(OrcColumn *column, uint64 count);

/* An array for a vector.  What one column of one batch may allocate is limited. */
extern void *orc_column_allocate(OrcColumn *column, uint64 count, size_t width);

/*
 * Sets the arrays of a primitive column's vector, with room for all its rows, and puts the next
 * `count` values (or their codes) that are not NULL at their front.
 */
extern void orc_values_read(OrcColumn *column, Vector *vector, int count);
extern void orc_values_skip(OrcColumn *column, uint64 count);

#endif
