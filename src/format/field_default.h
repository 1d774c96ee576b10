/*
 * field_default.h
 *		The values that a field has in files written before it was added.
 */
#ifndef ICE_FIELD_DEFAULT_H
#define ICE_FIELD_DEFAULT_H

#include "base/json.h"
#include "base/vector.h"

/* The field's entry in its struct's default (may be NULL), else its own default, else NULL. */
extern const JsonNode *field_default_json(const IceField *field, const JsonNode *parent_default);

/* Decodes that for a primitive field. */
extern IceValue field_default_value(const IceField *field, const JsonNode *json);

/* Decodes it for any field, into `count` equal rows. */
extern Vector *field_default_vector(const IceField *field, const JsonNode *json, int count);

#endif
