/*
 * orc_column.c
 *		NULLs and nesting of ORC columns.
 *
 * A column stores nothing for a row in which its parent is NULL, and no value for a row in which it
 * is NULL itself.  So values are decoded densely and then moved to their rows.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/limits.h"
#include "format/orc/orc_column.h"

#define MAX_COLUMN_MB 1000
#define MAX_COLUMN_BYTES ((size_t) MAX_COLUMN_MB * 1024 * 1024)

/* Rows of a column, of which `stored` are not NULL as far as is known yet. */
typedef struct RowSet
{
	int count;
	int stored;
	bool *nulls; /* NULL if all are stored */
} RowSet;

static Vector *read_rows(OrcColumn *column, RowSet rows);

static OrcStream
open_stream(const OrcColumn *column, OrcStreamKind kind)
{
	return orc_stream_open(&column->stripe->file->input, column->layout->streams[kind]);
}

static void
open_streams(OrcColumn *column)
{
	const OrcColumnLayout *layout = column->layout;
	bool has_lengths = column->kind != ORC_DECIMAL && !ice_type_is_timestamp(column->field->type);

	ice_check(!layout->has_dictionary || ice_type_layout(column->field->type) == LAYOUT_BYTES,
			  "ORC column of type %s has a dictionary", ice_type_name(column->field->type));
	if (layout->streams[STREAM_PRESENT].length > 0)
	{
		column->present = palloc(sizeof(ByteRuns));
		*column->present = (ByteRuns){open_stream(column, STREAM_PRESENT)};
	}
	column->bytes = (ByteRuns){open_stream(column, STREAM_DATA)};
	column->integers =
		(IntegerRuns){open_stream(column, STREAM_DATA), .is_signed = !layout->has_dictionary,
					  .is_version_2 = layout->is_version_2};
	column->extras = (IntegerRuns){
		open_stream(column, has_lengths ? STREAM_LENGTH : STREAM_SECONDARY),
		.is_signed = column->kind == ORC_DECIMAL, .is_version_2 = layout->is_version_2};
	column->data =
		open_stream(column, layout->has_dictionary ? STREAM_DICTIONARY_DATA : STREAM_DATA);
}

OrcColumn *
orc_column_open(OrcStripeState *stripe, const FileField *field)
{
	OrcColumn *column = palloc0(sizeof(OrcColumn));

	read_memory_check(0);
	column->stripe = stripe;
	column->field = field;
	column->kind = orc_field_type(field)->kind;
	column->layout = &stripe->layout.columns[orc_field_type(field)->column];
	open_streams(column);
	column->children = palloc0(sizeof(OrcColumn *) * field->child_count);
	for (int i = 0; i < field->child_count; i++)
	{
		if (field->children[i].wanted)
			column->children[i] = orc_column_open(stripe, &field->children[i]);
	}
	return column;
}

static void
check_room(const OrcColumn *column, uint64 count, size_t width)
{
	if (count > (MAX_COLUMN_BYTES - column->stripe->column_bytes) / width)
		ice_too_large("a batch of an ORC column passes the limit of %d MB", MAX_COLUMN_MB);
}

void *
orc_column_allocate(OrcColumn *column, uint64 count, size_t width)
{
	check_room(column, count, width);
	column->stripe->column_bytes += count * width;
	return read_memory_allocate(count * width);
}

static pg_attribute_always_inline void
spread_fixed(uint8 *values, size_t width, RowSet rows)
{
	size_t from = rows.stored;

	/* From the back, down to where the values are in place.  A NULL gets some other value. */
	for (size_t row = rows.count; row > from && from > 0; row--)
	{
		memcpy(values + (row - 1) * width, values + (from - 1) * width, width);
		from -= !rows.nulls[row - 1];
	}
}

/* Moves values from the front of their array to the rows that are not NULL. */
static void
spread_values(void *values, size_t width, RowSet rows)
{
	if (rows.nulls == NULL)
		return;
	if (width == 1)
		spread_fixed(values, 1, rows);
	else if (width == 4)
		spread_fixed(values, 4, rows);
	else if (width == 8)
		spread_fixed(values, 8, rows);
	else
		spread_fixed(values, 16, rows);
}

/* Adds the column's own NULLs to its parent's. */
static RowSet
read_nulls(OrcColumn *column, RowSet parent)
{
	RowSet rows = {parent.count};

	if (column->present == NULL)
		return parent;
	rows.nulls = orc_column_allocate(column, rows.count, sizeof(bool));
	rows.stored = boolean_runs_read(column->present, rows.nulls, parent.stored);
	if (rows.stored == parent.stored)
		return parent;
	spread_values(rows.nulls, sizeof(bool), parent);
	for (int row = 0; row < rows.count; row++)
		rows.nulls[row] = (parent.nulls != NULL && parent.nulls[row]) || !rows.nulls[row];
	return rows;
}

/* Returns the rows of the children. */
static RowSet
read_offsets(OrcColumn *column, Vector *vector, RowSet rows)
{
	int64 *lengths = orc_column_allocate(column, rows.stored, sizeof(int64));
	int total = 0;

	integer_runs_read(&column->extras, lengths, rows.stored);
	vector->offsets = orc_column_allocate(column, rows.count + 1, sizeof(int32));
	vector->offsets[0] = 0;
	for (int row = 0; row < rows.count; row++)
	{
		if (!vector_is_null(vector, row))
		{
			ice_check(*lengths >= 0 && *lengths <= PG_INT32_MAX,
					  "ORC list or map has a length out of range");
			check_room(column, total + *lengths, 1);
			total += (int) *lengths++;
		}
		vector->offsets[row + 1] = total;
	}
	return (RowSet){total, total, NULL};
}

static void
read_children(OrcColumn *column, Vector *vector, RowSet rows)
{
	if (column->kind != ORC_STRUCT)
		rows = read_offsets(column, vector, rows);
	vector->child_count = column->field->child_count;
	vector->children = palloc0(sizeof(Vector *) * vector->child_count);
	for (int i = 0; i < vector->child_count; i++)
	{
		if (column->children[i] != NULL)
			vector->children[i] = read_rows(column->children[i], rows);
	}
}

static Vector *
read_rows(OrcColumn *column, RowSet rows)
{
	Vector *vector = palloc(sizeof(Vector));

	CHECK_FOR_INTERRUPTS();
	rows = read_nulls(column, rows);
	*vector = (Vector){.type = column->field->type, .count = rows.count, .nulls = rows.nulls};
	if (ice_type_is_nested(vector->type))
	{
		read_children(column, vector, rows);
		return vector;
	}
	orc_values_read(column, vector, rows.stored);
	if (vector->codes != NULL)
		spread_values(vector->codes, sizeof(uint32), rows);
	else
		spread_values(vector->values, ice_type_width(vector->type), rows);
	return vector;
}

Vector *
orc_column_read(OrcColumn *column, int count)
{
	column->stripe->column_bytes = 0;
	return read_rows(column, (RowSet){count, count, NULL});
}

void
orc_column_skip(OrcColumn *column, uint64 count)
{
	if (column->present != NULL)
		count = boolean_runs_skip(column->present, count);
	if (!ice_type_is_nested(column->field->type))
	{
		orc_values_skip(column, count);
		return;
	}
	if (column->kind != ORC_STRUCT)
		count = integer_runs_sum(&column->extras, count);
	for (int i = 0; i < column->field->child_count; i++)
	{
		if (column->children[i] != NULL)
			orc_column_skip(column->children[i], count);
	}
}
