/*
 * schema.h
 *		Schemas and name mappings: from JSON into a blob, and from there into trees.
 */
#ifndef ICE_SCHEMA_H
#define ICE_SCHEMA_H

#include "base/flat.h"
#include "base/json.h"
#include "format/file_reader.h"

/* An IceField in a blob. */
typedef struct FlatField
{
	int32 id;
	IceType type;
	bool required;
	FlatRef name;
	FlatRef doc;
	FlatRef initial_default;
	FlatRef write_default;
	FlatRef spatial_type;
	FlatRef unsupported_type;
	FlatRef children;
} FlatField;

/* A NameMapping in a blob. */
typedef struct FlatMapping
{
	int32 id;
	FlatRef names; /* FlatRefs to strings */
	FlatRef children;
} FlatMapping;

/* Each fills in the zeroed struct at position `root`. */
extern void schema_flatten(StringInfo blob, int root, const JsonNode *schema);
extern void name_mapping_flatten(StringInfo blob, int root, const JsonNode *mapping);

/* The trees' strings point into the blob. */
extern const IceField *schema_expand(const FlatField *root);
extern const NameMapping *name_mapping_expand(const FlatMapping *root);

/* A field at any depth below `parent`, or NULL. */
extern const FlatField *flat_field_find(const FlatField *parent, int32 id);

#endif
