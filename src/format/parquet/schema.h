/*
 * schema.h
 *		A Parquet schema in Iceberg's shape.
 */
#ifndef ICE_PARQUET_SCHEMA_H
#define ICE_PARQUET_SCHEMA_H

#include "format/parquet/leaf_type.h"

/*
 * The format_data of a FileField.  An entry of a leaf at or below the node begins a row of the
 * node's vector if its repetition level is at most `repetition` and its definition level at least
 * `row_definition`.  That row is NULL if the definition level is below `definition`.
 */
typedef struct ParquetNode
{
	uint8 repetition;
	uint8 row_definition;
	uint8 definition;

	/* Leaves, which are numbered as a row group's chunks.  The values of a map may lack one. */
	bool is_leaf;
	bool in_variant; /* its values will be copied for each row, even out of a dictionary */
	int leaf_number;
	LeafType leaf;
	const SchemaElement *element;
	struct ColumnReader *column; /* if it is being read */
} ParquetNode;

static inline ParquetNode *
parquet_node(const FileField *field)
{
	return field->format_data;
}

/* Returns the number of leaves. */
extern int parquet_schema_build(const ParquetFooter *footer, FileField *root);

#endif
