/*
 * row_key.h
 *		A row's partition tuple, and its place in the table's sort order, as bytes that compare.
 */
#ifndef ICE_ROW_KEY_H
#define ICE_ROW_KEY_H

#include "base/append.h"
#include "base/vector.h"
#include "table/definition.h"

/* A transform of a field, which may lie in structs. */
typedef struct KeyPart
{
	SortField order;
	const IceField *source; /* NULL if the part is always NULL */
	IceType type;			/* of the result */
	int depth;
	int path[ICE_MAX_DEPTH + 1]; /* the child to take at each level */
} KeyPart;

typedef struct RowKey
{
	int part_count;
	KeyPart *parts;
} RowKey;

/* Refuses a spec that we cannot apply. */
extern RowKey row_key_of_spec(const IcePartitionSpec *spec, const IceField *schema);

/* It has no parts if we cannot apply the order. */
extern RowKey row_key_of_order(const IceSortOrder *order, const IceField *schema);

/* No row's key is a prefix of another's. */
extern void row_key_append(StringInfo out, const RowKey *key, const Vector *const *columns,
						   int row);

/* The parts' values, palloc'd.  One that its type cannot hold is an error. */
extern IceValue *row_key_values(const RowKey *key, const Vector *const *columns, int row);

#endif
