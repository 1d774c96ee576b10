/*
 * nested.h
 *		Building a Parquet field's vector from the leaves below it.
 */
#ifndef ICE_PARQUET_NESTED_H
#define ICE_PARQUET_NESTED_H

#include "format/parquet/schema.h"

/* The batch's vector of a wanted top-level field.  Only `rows` (NULL: all) are sure to be read. */
extern Vector *parquet_field_read(const FileField *field, const Selection *rows);

#endif
