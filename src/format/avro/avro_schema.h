/*
 * avro_schema.h
 *		A writer's schema, compiled for decoding and mapped to Iceberg's types.
 */
#ifndef ICE_AVRO_SCHEMA_H
#define ICE_AVRO_SCHEMA_H

#include "base/flat.h"
#include "base/type.h"

/* How a value is encoded. */
typedef enum AvroWire
{
	WIRE_NULL,
	WIRE_BOOLEAN,
	WIRE_INT,
	WIRE_LONG,
	WIRE_MILLIS, /* an int or long that is read as microseconds */
	WIRE_FLOAT,
	WIRE_DOUBLE,
	WIRE_BYTES,
	WIRE_FIXED,
	WIRE_ENUM,	 /* the children's names are the symbols */
	WIRE_RECORD, /* each child in turn */
	WIRE_BLOCKS, /* arrays and maps: an item is each child in turn */
	WIRE_UNION	 /* any but those of one type and null */
} AvroWire;

/* A node of a flat blob. */
typedef struct AvroNode
{
	AvroWire wire;

	/* A type in a union with null, or alone in one, has the union folded into its node. */
	bool in_union;
	int8 value_branch;
	int8 null_branch; /* or value_branch, if there is none */

	bool takes_no_bytes;
	bool items_take_no_bytes;
	int32 size; /* of a fixed */
	int32 id;
	IceType type;
	FlatRef name;
	FlatRef unsupported; /* the type's name, if Iceberg has none like it */
	FlatRef children;
} AvroNode;

static inline const AvroNode *
avro_node_children(const AvroNode *node)
{
	return flat_target(&node->children);
}

/* The root of a schema given as JSON, allocated in the current memory context. */
extern const AvroNode *avro_schema_compile(Bytes json);

#endif
