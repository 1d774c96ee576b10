/*
 * write_schema.h
 *		The Parquet schema that stands for an Iceberg one.
 */
#ifndef ICE_PARQUET_WRITE_SCHEMA_H
#define ICE_PARQUET_WRITE_SCHEMA_H

#include "base/type.h"
#include "format/parquet/metadata.h"
#include "format/parquet/write_thrift.h"

/* A column of the file. */
typedef struct WriteLeaf
{
	const IceField *field; /* a variant has two leaves */
	PhysicalType physical;
	int width; /* of a value, where a boolean takes a byte; 0 if they vary */
	int max_definition;
	int max_repetition;
	int path_length;
	const char **path;
} WriteLeaf;

typedef struct WriteNode
{
	const IceField *field;
	int definition; /* the level at which it is not NULL */
	int repetition; /* the level of the lists around it */
	int first_leaf;
	int leaf_count; /* 0 if it is left out of the file */
	struct WriteNode *children;
} WriteNode;

typedef struct WriteSchema
{
	WriteNode root;
	int leaf_count;
	WriteLeaf *leaves;
	int element_count;
	StringInfoData elements; /* the footer's SchemaElements */
} WriteSchema;

extern WriteSchema *write_schema_create(const IceField *schema);

#endif
