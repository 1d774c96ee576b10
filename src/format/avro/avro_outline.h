/*
 * avro_outline.h
 *		A writer's schema as avro-c sees it: validated, with its named types resolved.
 */
#ifndef ICE_AVRO_OUTLINE_H
#define ICE_AVRO_OUTLINE_H

#include <avro/schema.h>

#include "base/json.h"

/* Most types in a schema, counting a named type at each use. */
#define AVRO_MAX_TYPES 200000

/* A record, enum or fixed type. */
typedef struct AvroDefinition
{
	const char *full_name;
	const JsonNode *json;
} AvroDefinition;

typedef struct AvroOutline
{
	avro_schema_t root;
	int definition_count;
	AvroDefinition *definitions;
} AvroOutline;

/* The result lives in the current memory context and needs no release. */
extern AvroOutline avro_outline_parse(const JsonNode *schema);

/* Where a record, enum or fixed type of the outline was defined, with all its attributes. */
extern const JsonNode *avro_outline_definition(const AvroOutline *outline, avro_schema_t named);

/* Strips objects that only wrap another type, such as {"type": {"type": "int"}}. */
extern const JsonNode *avro_json_unwrap(const JsonNode *type);

#endif
