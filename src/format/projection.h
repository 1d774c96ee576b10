/*
 * projection.h
 *		How a field of the table's schema is got from a file that may be older than it.
 */
#ifndef ICE_PROJECTION_H
#define ICE_PROJECTION_H

#include "base/json.h"
#include "format/file_reader.h"
#include "format/vector_cast.h"

typedef struct Projection
{
	const IceField *field;
	struct Projection *children; /* one for each of the field's */

	/* If the file has the field: */
	FileField *stored;
	int stored_index; /* among its parent's children */
	VectorCast *cast; /* for a primitive of another type */

	/* If it does not.  A nested field is NULL throughout, or else has `constant.is_null` unset. */
	IceValue constant;
	const JsonNode *nested_default; /* of a list or map */
	Vector *constant_batch;
} Projection;

/* Matches the request's columns with the file's schema, and marks what they need as wanted. */
extern Projection *projection_build(FileField *schema, const ReadRequest *request);

/* The field's vector, from the stored one (NULL if there is none) of `count` rows. */
extern const Vector *projection_apply(const Projection *projection, const Vector *stored, int count,
									  const Selection *rows);

#endif
