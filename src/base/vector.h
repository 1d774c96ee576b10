/*
 * vector.h
 *		One column of a batch of rows, and a selection of a batch's rows.
 */
#ifndef ICE_VECTOR_H
#define ICE_VECTOR_H

#include "base/value.h"

/* Most rows in a batch.  The children of a list or map may have more. */
#define ICE_BATCH_ROWS 4096

/*
 * Row i is NULL if nulls && nulls[i].  Otherwise its value is values[i] or, in a vector with a
 * dictionary, values[codes[i]].  The C type of `values` follows ice_type_layout().
 *
 * A row that is NULL, or that was outside the selection with which the vector was read, holds
 * garbage: its number may be loaded, but its code and its Bytes must not be followed.
 *
 * A struct's children have as many rows as the struct.  Row i of a list or map spans the rows
 * from offsets[i] up to offsets[i + 1] of its children.
 */
typedef struct Vector
{
	IceType type;
	int count;
	bool *nulls; /* or NULL if no row is */
	void *values;

	uint32 *codes; /* or NULL */
	uint32 dictionary_size;
	uint64 dictionary_id; /* the same id means the same values: results can be kept by code */

	int32 *offsets;
	int child_count;
	struct Vector **children;
} Vector;

/* Rows of a batch, ascending. */
typedef struct Selection
{
	int count;
	uint16 rows[ICE_BATCH_ROWS];
} Selection;

/* A vector with room for `count` values, which are not initialized, and with no NULLs. */
extern Vector *vector_create(IceType type, int count);

/* `count` rows of one primitive value, or of NULL in any type. */
extern Vector *vector_constant(IceType type, IceValue value, int count);

/* An id that this process has not given to a dictionary yet; never 0. */
extern uint64 vector_new_dictionary_id(void);

static inline bool
vector_is_null(const Vector *vector, int row)
{
	return vector->nulls != NULL && vector->nulls[row];
}

/* Where in `values` the value of a row that is not NULL lies. */
static inline uint32
vector_slot(const Vector *vector, int row)
{
	return vector->codes != NULL ? vector->codes[row] : (uint32) row;
}

/* A row that is not NULL, of a type for which ice_type_is_integral() holds. */
static inline int128
vector_integer(const Vector *vector, int row)
{
	uint32 slot = vector_slot(vector, row);

	switch (ice_type_layout(vector->type))
	{
		case LAYOUT_INT32:
			return ((const int32 *) vector->values)[slot];
		case LAYOUT_INT64:
			return ((const int64 *) vector->values)[slot];
		default:
			return ((const int128 *) vector->values)[slot];
	}
}

/* Slow, general access to one primitive: by slot, and by row. */
extern IceValue vector_slot_value(const Vector *vector, uint32 slot);
extern void vector_set_slot(Vector *vector, uint32 slot, const IceValue *value);
extern IceValue vector_value(const Vector *vector, int row);

/* Keeps the rows that are NULL, or else those that are not. */
extern void selection_keep_by_nullness(Selection *rows, const Vector *vector, bool keep_nulls);

#endif
