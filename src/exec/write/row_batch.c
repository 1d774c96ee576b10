/*
 * row_batch.c
 *		Vectors that are filled one row after another.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "exec/write/row_batch.h"
#include "options/options.h"

#define FIRST_CAPACITY 8
#define MAX_BATCH_BYTES ((size_t) 4 * 1024 * 1024)

/* Values are copied into pieces, of which the first few are kept from batch to batch. */
#define PIECE_LENGTH ((size_t) 4096)
#define KEPT_BYTES ((size_t) 128 * 1024)

static void
builder_init(VectorBuilder *builder, RowBatch *batch, const IceField *field,
			 const VectorBuilder *parent)
{
	Vector *vector = &builder->vector;

	*builder = (VectorBuilder){{field->type}, field, batch, FIRST_CAPACITY, .parent = parent};
	builder->nulls = palloc0(FIRST_CAPACITY);
	vector->values = palloc(ice_type_width(field->type) * FIRST_CAPACITY);
	if (!ice_type_is_nested(field->type))
		return;
	if (field->type.kind != ICE_STRUCT)
		vector->offsets = palloc0(sizeof(int32) * (FIRST_CAPACITY + 1));
	builder->children = palloc(sizeof(VectorBuilder) * field->child_count);
	vector->child_count = field->child_count;
	vector->children = palloc(sizeof(Vector *) * field->child_count);
	for (int i = 0; i < field->child_count; i++)
	{
		builder_init(&builder->children[i], batch, &field->children[i], builder);
		vector->children[i] = &builder->children[i].vector;
	}
}

RowBatch *
row_batch_create(const IceField *schema)
{
	RowBatch *batch = palloc0(sizeof(RowBatch));

	batch->context = CurrentMemoryContext;
	batch->values_context = AllocSetContextCreate(batch->context, "iceberg_fdw row values",
												  KEPT_BYTES, KEPT_BYTES, ALLOCSET_DEFAULT_MAXSIZE);
	batch->row_limit = ROW_BATCH_USUAL_ROWS;
	batch->column_count = schema->child_count;
	batch->columns = palloc(sizeof(VectorBuilder) * schema->child_count);
	batch->vectors = palloc(sizeof(Vector *) * schema->child_count);
	for (int i = 0; i < schema->child_count; i++)
	{
		builder_init(&batch->columns[i], batch, &schema->children[i], NULL);
		batch->vectors[i] = &batch->columns[i].vector;
	}
	return batch;
}

static void
builder_clear(VectorBuilder *builder)
{
	if (builder->vector.nulls != NULL)
		memset(builder->nulls, false, builder->vector.count);
	builder->vector.count = 0;
	builder->vector.nulls = NULL;
	for (int i = 0; i < builder->vector.child_count; i++)
		builder_clear(&builder->children[i]);
}

void
row_batch_clear(RowBatch *batch)
{
	for (int i = 0; i < batch->column_count; i++)
		builder_clear(&batch->columns[i]);
	MemoryContextReset(batch->values_context);
	batch->rows.count = 0;
	batch->free_length = batch->bytes = 0;
}

bool
row_batch_end_row(RowBatch *batch)
{
	batch->rows.rows[batch->rows.count] = (uint16) batch->rows.count;
	return ++batch->rows.count == batch->row_limit || batch->bytes >= MAX_BATCH_BYTES;
}

void
builder_grow(VectorBuilder *builder)
{
	Vector *vector = &builder->vector;
	size_t capacity = (size_t) builder->capacity * 2;

	builder->nulls = repalloc(builder->nulls, capacity);
	memset(builder->nulls + builder->capacity, false, builder->capacity);
	if (vector->nulls != NULL)
		vector->nulls = builder->nulls;
	vector->values = repalloc(vector->values, ice_type_width(vector->type) * capacity);
	if (vector->offsets != NULL)
		vector->offsets = repalloc(vector->offsets, sizeof(int32) * (capacity + 1));
	builder->capacity = (int) capacity;
}

void
builder_add_nested(VectorBuilder *builder)
{
	Vector *vector = &builder->vector;
	int row = builder_next(builder);

	if (vector->offsets == NULL)
		return;
	vector->offsets[row + 1] = vector->children[0]->count;
	builder->batch->bytes += sizeof(Bytes) * (vector->offsets[row + 1] - vector->offsets[row]);
}

void
builder_add_null(VectorBuilder *builder)
{
	if (builder->vector.type.kind == ICE_STRUCT)
	{
		for (int i = 0; i < builder->vector.child_count; i++)
			builder_add_null(&builder->children[i]);
	}
	builder_add_nested(builder);
	builder->nulls[builder->vector.count - 1] = true;
	builder->vector.nulls = builder->nulls;
}

void
row_batch_add_piece(RowBatch *batch, size_t least)
{
	batch->free_length = Max(least, PIECE_LENGTH);
	batch->free_space = MemoryContextAlloc(batch->values_context, batch->free_length);
}

void
builder_add_value(VectorBuilder *builder, const IceValue *value)
{
	if (value->is_null)
		builder_add_null(builder);
	else if (ice_type_layout(builder->vector.type) == LAYOUT_BYTES)
		builder_add_bytes(builder, value->bytes);
	else
		vector_set_slot(&builder->vector, builder_next(builder), value);
}

void
builder_add_row(VectorBuilder *builder, const Vector *from, int row)
{
	if (vector_is_null(from, row) || !ice_type_is_nested(from->type))
	{
		IceValue value = vector_value(from, row);

		builder_add_value(builder, &value);
		return;
	}
	for (int i = 0; i < builder->vector.child_count; i++)
	{
		bool is_struct = from->type.kind == ICE_STRUCT;
		int end = is_struct ? row + 1 : from->offsets[row + 1];

		for (int element = is_struct ? row : from->offsets[row]; element < end; element++)
			builder_add_row(&builder->children[i], from->children[i], element);
	}
	builder_add_nested(builder);
}

const char *
builder_name(const VectorBuilder *builder)
{
	const char *own = builder->column_name != NULL ? builder->column_name
												   : string_for_message(builder->field->name);

	return builder->parent != NULL ? psprintf("%s.%s", builder_name(builder->parent), own) : own;
}
