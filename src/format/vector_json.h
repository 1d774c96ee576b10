/*
 * vector_json.h
 *		A row of a vector as JSON.
 */
#ifndef ICE_VECTOR_JSON_H
#define ICE_VECTOR_JSON_H

#include "lib/stringinfo.h"

#include "base/vector.h"

/* UTF-8.  A struct is keyed by its fields' names, and a map by its keys as text. */
extern void vector_append_json(StringInfo out, const IceField *field, const Vector *vector,
							   int row);

#endif
