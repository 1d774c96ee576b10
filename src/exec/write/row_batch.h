/*
 * row_batch.h
 *		Vectors that are filled one row after another.
 */
#ifndef ICE_ROW_BATCH_H
#define ICE_ROW_BATCH_H

#include "base/vector.h"

/* So many rows of a usual width stay in the processor's cache until they are encoded. */
#define ROW_BATCH_USUAL_ROWS 512

typedef struct RowBatch RowBatch;

/* The values of one field, at any depth. */
typedef struct VectorBuilder
{
	Vector vector;
	const IceField *field;
	RowBatch *batch;
	int capacity;
	bool *nulls; /* which the vector points to once it has one; false beyond its rows */
	struct VectorBuilder *children;

	const struct VectorBuilder *parent; /* NULL for a top-level field */
	const char *column_name;			/* for messages, in place of the field's; or NULL */
	const Vector *default_row;			/* the field's write-default, once it was needed */
} VectorBuilder;

struct RowBatch
{
	MemoryContext context;
	int column_count;
	VectorBuilder *columns;
	const Vector **vectors; /* of those */
	Selection rows;			/* all that are complete */
	int row_limit;			/* up to ICE_BATCH_ROWS */

	/* Where strings and binary values are copied to: */
	MemoryContext values_context;
	uint8 *free_space;
	size_t free_length;
	size_t bytes; /* about how many those and the elements of lists take */
};

/* A column for each field of the schema, in the current memory context. */
extern RowBatch *row_batch_create(const IceField *schema);
extern void row_batch_clear(RowBatch *batch);

/* To be called when each column has got a value.  True if the batch is now full. */
extern bool row_batch_end_row(RowBatch *batch);

/* For the two inline functions. */
extern void builder_grow(VectorBuilder *builder);
extern void row_batch_add_piece(RowBatch *batch, size_t least);

/* Adds a row that is not NULL, and returns its number.  Its value is the caller's to set. */
static inline int
builder_next(VectorBuilder *builder)
{
	if (unlikely(builder->vector.count == builder->capacity))
		builder_grow(builder);
	return builder->vector.count++;
}

#define BUILDER_ADD(builder, c_type, value)                                                        \
	do                                                                                             \
	{                                                                                              \
		int new_row = builder_next(builder);                                                       \
                                                                                                   \
		((c_type *) (builder)->vector.values)[new_row] = (value);                                  \
	} while (0)

/* These copy what they are given, and check nothing. */
extern void builder_add_null(VectorBuilder *builder);
extern void builder_add_value(VectorBuilder *builder, const IceValue *value);
extern void builder_add_row(VectorBuilder *builder, const Vector *from, int row);

static inline void
builder_add_bytes(VectorBuilder *builder, Bytes bytes)
{
	RowBatch *batch = builder->batch;
	uint8 *copy;

	if (unlikely(bytes.length >= batch->free_length))
		row_batch_add_piece(batch, bytes.length);
	copy = batch->free_space;
	batch->free_space += bytes.length;
	batch->free_length -= bytes.length;
	batch->bytes += bytes.length;
	BUILDER_ADD(builder, Bytes, bytes_make(copy, bytes.length));
	if (bytes.length > 0)
		memcpy(copy, bytes.data, bytes.length);
}

/* Adds a struct, list or map of what its children were given since the last one. */
extern void builder_add_nested(VectorBuilder *builder);

/* Such as "address.lines.element", in the database's encoding. */
extern const char *builder_name(const VectorBuilder *builder);

#endif
