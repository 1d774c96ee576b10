/*
 * row_codec.c
 *		Rows as bytes.
 *
 * A value begins with a varint: 0 for NULL, and else one more than its bytes or elements.  An
 * integer has only as many bytes as it needs.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "exec/write/row_codec.h"

static void
encode_bytes(StringInfo out, Bytes bytes)
{
	append_varint(out, bytes.length + 1);
	append_bytes(out, bytes);
}

static void
encode_integer(StringInfo out, int64 value)
{
	uint64 zigzag = ((uint64) value << 1) ^ (uint64) (value >> 63);
	int length = pg_leftmost_one_pos64(zigzag | 1) / 8 + 1;

	append_uint(out, length + 1, 1);
	append_uint(out, zigzag, sizeof(zigzag));
	out->len -= (int) sizeof(zigzag) - length;
}

static void
encode_nested(StringInfo out, const Vector *vector, int row)
{
	bool is_struct = vector->type.kind == ICE_STRUCT;
	int first = is_struct ? row : vector->offsets[row];
	int end = is_struct ? row + 1 : vector->offsets[row + 1];

	append_varint(out, end - first + 1);
	for (int element = first; element < end; element++)
		row_encode(out, (const Vector *const *) vector->children, vector->child_count, element);
}

void
value_encode(StringInfo out, const Vector *vector, int row)
{
	IceLayout layout = ice_type_layout(vector->type);
	size_t width;

	if (vector_is_null(vector, row) || vector->type.kind == ICE_UNKNOWN)
		append_varint(out, 0);
	else if (layout == LAYOUT_NONE)
		encode_nested(out, vector, row);
	else if (layout == LAYOUT_BYTES)
		encode_bytes(out, ((const Bytes *) vector->values)[vector_slot(vector, row)]);
	else if (layout == LAYOUT_INT32 || layout == LAYOUT_INT64)
		encode_integer(out, (int64) vector_integer(vector, row));
	else
	{
		width = ice_type_width(vector->type);
		encode_bytes(out,
					 bytes_make((char *) vector->values + width * vector_slot(vector, row), width));
	}
}

static int64
decode_integer(Bytes bytes)
{
	uint64 zigzag = 0;

	for (size_t i = bytes.length; i-- > 0;)
		zigzag = zigzag << 8 | bytes.data[i];
	return zigzag_decode(zigzag);
}

static void
decode_primitive(Bytes bytes, VectorBuilder *into)
{
	int row;

	switch (ice_type_layout(into->vector.type))
	{
		case LAYOUT_BYTES:
			builder_add_bytes(into, bytes);
			break;
		case LAYOUT_INT32:
			BUILDER_ADD(into, int32, (int32) decode_integer(bytes));
			break;
		case LAYOUT_INT64:
			BUILDER_ADD(into, int64, decode_integer(bytes));
			break;
		default:
			row = builder_next(into);
			memcpy((char *) into->vector.values + bytes.length * row, bytes.data, bytes.length);
	}
}

void
value_decode(ByteReader *in, VectorBuilder *into)
{
	uint64 length = byte_reader_varint(in);

	if (length-- == 0)
		builder_add_null(into);
	else if (!ice_type_is_nested(into->vector.type))
		decode_primitive(byte_reader_take(in, length), into);
	else
	{
		for (; length > 0; length--)
		{
			for (int i = 0; i < into->vector.child_count; i++)
				value_decode(in, &into->children[i]);
		}
		builder_add_nested(into);
	}
}

void
row_encode(StringInfo out, const Vector *const *columns, int column_count, int row)
{
	for (int i = 0; i < column_count; i++)
		value_encode(out, columns[i], row);
}

bool
row_decode(ByteReader *in, RowBatch *into)
{
	for (int i = 0; i < into->column_count; i++)
		value_decode(in, &into->columns[i]);
	return row_batch_end_row(into);
}
