/*
 * write_shred.c
 *		Taking vectors apart into the values and levels of Parquet's columns.
 */
#include "postgres.h"

#include "format/parquet/write_column.h"
#include "format/variant_encoding.h"

/*
 * What the leaves below a node get an entry for.  An entry is a row of the node's vector or, if it
 * has ended above the node in a NULL or an empty list, ENDED() of its definition level.
 */
typedef struct Entries
{
	int count;
	const int32 *rows;
	const uint8 *repetitions; /* or NULL if all are 0 */
	bool some_ended;
} Entries;

/* Its own inverse. */
#define ENDED(level) (-1 - (level))

static void shred(ColumnWriter *const *columns, const WriteNode *node, const Vector *vector,
				  Entries entries);

static Entries
end_at_nulls(const WriteNode *node, const Vector *vector, Entries entries)
{
	const IceField *field = node->field;
	bool is_void = vector == NULL || field->type.kind == ICE_UNKNOWN;
	bool found = false;
	int32 *rows;

	if (!is_void && vector->nulls == NULL)
		return entries;
	rows = palloc(sizeof(int32) * entries.count);
	for (int i = 0; i < entries.count; i++)
	{
		bool ends = entries.rows[i] >= 0 && (is_void || vector->nulls[entries.rows[i]]);

		rows[i] = ends ? ENDED(node->definition - 1) : entries.rows[i];
		found |= ends;
	}
	if (found && field->required)
		ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
				errmsg("null value in required Iceberg field \"%s\"",
					   error_printable(field->name, strlen(field->name))));
	return (Entries){entries.count, rows, entries.repetitions, entries.some_ended || found};
}

/* The entries of a list's or map's children. */
static Entries
unfold(const WriteNode *node, const Vector *vector, Entries entries)
{
	Entries result = {.some_ended = entries.some_ended};
	size_t total = 0;
	int32 *rows;
	uint8 *repetitions;

	for (int i = 0; i < entries.count; i++)
	{
		int32 row = entries.rows[i];

		total += row < 0 ? 1 : Max(vector->offsets[row + 1] - vector->offsets[row], 1);
	}
	result.rows = rows = palloc(sizeof(int32) * total);
	result.repetitions = repetitions = memset(palloc(total), node->repetition + 1, total);
	for (int i = 0; i < entries.count; i++)
	{
		int32 row = entries.rows[i];

		repetitions[result.count] = entries.repetitions != NULL ? entries.repetitions[i] : 0;
		if (row < 0 || vector->offsets[row] == vector->offsets[row + 1])
		{
			rows[result.count++] = row < 0 ? row : ENDED(node->definition);
			result.some_ended = true;
			continue;
		}
		for (int32 element = vector->offsets[row]; element < vector->offsets[row + 1]; element++)
			rows[result.count++] = element;
	}
	return result;
}

static pg_attribute_always_inline int
gather_of_width(const Vector *vector, Entries entries, char *into, size_t width)
{
	int count = 0;

	for (int i = 0; i < entries.count; i++)
	{
		if (entries.rows[i] >= 0)
			memcpy(into + width * count++,
				   (const char *) vector->values + width * vector_slot(vector, entries.rows[i]),
				   width);
	}
	return count;
}

static void
gather_values(const Vector *vector, Entries entries, LeafBatch *batch)
{
	size_t width = ice_type_width(vector->type);
	char *values;

	if (!entries.some_ended && vector->codes == NULL &&
		entries.rows[entries.count - 1] - entries.rows[0] == entries.count - 1)
	{
		batch->values = (const char *) vector->values + width * entries.rows[0];
		batch->value_count = entries.count;
		return;
	}
	batch->values = values = palloc(width * entries.count);
	if (width == sizeof(int32))
		batch->value_count = gather_of_width(vector, entries, values, sizeof(int32));
	else if (width == sizeof(int64))
		batch->value_count = gather_of_width(vector, entries, values, sizeof(int64));
	else if (width == sizeof(Bytes))
		batch->value_count = gather_of_width(vector, entries, values, sizeof(Bytes));
	else
		batch->value_count = gather_of_width(vector, entries, values, width);
}

static LeafBatch
leaf_batch(const WriteNode *node, const Vector *vector, Entries entries)
{
	LeafBatch batch = {entries.count, entries.repetitions};

	if (entries.some_ended)
	{
		uint8 *definitions = palloc(entries.count);

		for (int i = 0; i < entries.count; i++)
			definitions[i] = entries.rows[i] < 0 ? ENDED(entries.rows[i]) : node->definition;
		batch.definitions = definitions;
	}
	if (vector != NULL)
		gather_values(vector, entries, &batch);
	return batch;
}

static void
add_variants(ColumnWriter *const *leaves, LeafBatch batch)
{
	const Bytes *variants = batch.values;
	Bytes *parts = palloc(sizeof(Bytes) * batch.value_count);

	batch.values = parts;
	for (int i = 0; i < batch.value_count; i++)
		parts[i] = variant_metadata_parse(variants[i]).encoded;
	column_writer_add(leaves[0], &batch);
	for (int i = 0; i < batch.value_count; i++)
		parts[i] =
			bytes_make(variants[i].data + parts[i].length, variants[i].length - parts[i].length);
	column_writer_add(leaves[1], &batch);
}

static void
shred_children(ColumnWriter *const *columns, const WriteNode *node, const Vector *const *vectors,
			   Entries entries)
{
	for (int i = 0; i < node->field->child_count; i++)
	{
		if (node->children[i].leaf_count > 0)
			shred(columns, &node->children[i], vectors != NULL ? vectors[i] : NULL, entries);
	}
}

/* `vector` is NULL below one that lacks its children. */
static void
shred(ColumnWriter *const *columns, const WriteNode *node, const Vector *vector, Entries entries)
{
	IceType type = node->field->type;
	LeafBatch batch;

	entries = end_at_nulls(node, vector, entries);
	if (ice_type_is_nested(type))
	{
		shred_children(
			columns, node, vector != NULL ? (const Vector *const *) vector->children : NULL,
			type.kind == ICE_STRUCT || vector == NULL ? entries : unfold(node, vector, entries));
		return;
	}
	batch = leaf_batch(node, vector, entries);
	if (type.kind == ICE_VARIANT)
		add_variants(&columns[node->first_leaf], batch);
	else
		column_writer_add(columns[node->first_leaf], &batch);
}

void
shred_rows(const WriteSchema *schema, ColumnWriter *const *columns, const Vector *const *vectors,
		   const uint16 *rows, int count)
{
	int32 *wide = palloc(sizeof(int32) * count);

	for (int i = 0; i < count; i++)
		wide[i] = rows[i];
	shred_children(columns, &schema->root, vectors, (Entries){count, wide});
}
