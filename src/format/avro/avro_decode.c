/*
 * avro_decode.c
 *		Avro's binary encoding, read straight into vectors.
 *
 * Records are stored one after the other, so one pass fills all wanted columns and steps over
 * the rest.  Strings are copied, since a batch may span thousands of blocks.
 */
#include "postgres.h"

#include "common/int.h"
#include "miscadmin.h"

#include "base/limits.h"
#include "base/value_text.h"
#include "format/avro/avro_decode.h"

/* A batch ends with the record that takes it past this size, and no record may pass the limit. */
#define BATCH_BYTES ((size_t) 16 * 1024 * 1024)
#define MAX_BATCH_MB 512

/* Most values in one block if they take no bytes, so that the input does not bound them. */
#define MAX_EMPTY_VALUES 1000000

#define FIRST_ARENA_LENGTH ((size_t) 2048)
#define MAX_ARENA_LENGTH ((size_t) 256 * 1024)

/* A field and the vector that is being filled for it. */
typedef struct AvroColumn
{
	const AvroNode *node;
	Vector *vector; /* NULL if the field is not wanted */
	size_t width;
	bool *nulls; /* the vector gets these at its first NULL */
	int item_count;
	int item_capacity; /* of the children of a list or map */
	int child_count;
	struct AvroColumn *children;
} AvroColumn;

struct AvroDecoder
{
	AvroColumn root;
	int row_count;
	int row_capacity;
	size_t batch_bytes;
	uint8 *arena; /* room for strings */
	size_t arena_left;
};

static void skip_value(const AvroNode *node, ByteReader *input);
static void decode_fields(AvroDecoder *decoder, AvroColumn *parent, ByteReader *input, int row);

void
avro_check_count(uint64 count, size_t length, bool take_no_bytes)
{
	if (take_no_bytes && count > MAX_EMPTY_VALUES)
		ice_too_large("Avro block passes the limit of %d values that take no bytes",
					  MAX_EMPTY_VALUES);
	ice_check(take_no_bytes || count <= length,
			  "Avro block is cut short: expected " UINT64_FORMAT " values, found %zu bytes", count,
			  length);
}

static pg_attribute_always_inline int64
read_long(ByteReader *input)
{
	const uint8 *next = input->next;

	/* Away from the end, all but the longest numbers need no check for each byte. */
	if (likely(byte_reader_left(input) >= 9))
	{
		uint64 value = 0;

		for (int i = 0; i < 9; i++)
		{
			value |= (uint64) (next[i] & 0x7F) << (7 * i);
			if (next[i] < 0x80)
			{
				input->next = next + i + 1;
				return zigzag_decode(value);
			}
		}
	}
	return zigzag_decode(byte_reader_long_varint(input));
}

static pg_attribute_always_inline Bytes
read_bytes(const AvroNode *node, ByteReader *input)
{
	int64 length = node->wire == WIRE_FIXED ? node->size : read_long(input);

	ice_check(length >= 0, "Avro value has a negative length");
	return byte_reader_take(input, length);
}

/* Reads a folded union's branch; true if a value follows. */
static pg_attribute_always_inline bool
read_presence(const AvroNode *node, ByteReader *input)
{
	int64 branch;

	if (!node->in_union)
		return true;
	branch = byte_reader_zigzag(input);
	if (branch == node->value_branch)
		return true;
	ice_check(branch == node->null_branch, "Avro union has no branch " INT64_FORMAT, branch);
	return false;
}

/* The symbol of an enum or the branch of a union that the input names. */
static const AvroNode *
read_choice(const AvroNode *node, ByteReader *input)
{
	int64 index = read_long(input);

	ice_check(index >= 0 && index < node->children.count, "Avro %s " INT64_FORMAT,
			  node->wire == WIRE_ENUM ? "enum has no symbol" : "union has no branch", index);
	return &avro_node_children(node)[index];
}

/* The count of an array's or map's next items.  `size` is their length if given, or else -1. */
static inline int
read_item_count(const AvroNode *node, ByteReader *input, int64 *size)
{
	int64 count = byte_reader_zigzag(input);
	uint64 magnitude = count < 0 ? 0 - (uint64) count : (uint64) count;

	*size = -1;
	if (count < 0)
	{
		*size = read_long(input);
		ice_check(*size >= 0, "Avro array or map has a negative length");
	}
	if (unlikely(magnitude > byte_reader_left(input) || node->items_take_no_bytes))
		avro_check_count(magnitude, byte_reader_left(input), node->items_take_no_bytes);
	return (int) magnitude;
}

static inline void
skip_fields(const AvroNode *parent, ByteReader *input)
{
	const AvroNode *children = avro_node_children(parent);

	CHECK_FOR_INTERRUPTS();
	for (uint32 i = 0; i < parent->children.count; i++)
		skip_value(&children[i], input);
}

static void
skip_items(const AvroNode *node, ByteReader *input)
{
	int64 size;
	int count;

	while ((count = read_item_count(node, input, &size)) != 0)
	{
		if (size >= 0)
			byte_reader_take(input, size);
		else if (!node->items_take_no_bytes)
		{
			while (count-- > 0)
				skip_fields(node, input);
		}
	}
}

static void
skip_value(const AvroNode *node, ByteReader *input)
{
	if (!read_presence(node, input))
		return;
	switch (node->wire)
	{
		case WIRE_NULL:
			break;
		case WIRE_BOOLEAN:
			byte_reader_take(input, 1);
			break;
		case WIRE_INT:
		case WIRE_LONG:
		case WIRE_MILLIS:
		case WIRE_ENUM:
			read_long(input);
			break;
		case WIRE_FLOAT:
			byte_reader_take(input, sizeof(float));
			break;
		case WIRE_DOUBLE:
			byte_reader_take(input, sizeof(double));
			break;
		case WIRE_BYTES:
		case WIRE_FIXED:
			read_bytes(node, input);
			break;
		case WIRE_RECORD:
			skip_fields(node, input);
			break;
		case WIRE_BLOCKS:
			skip_items(node, input);
			break;
		case WIRE_UNION:
			skip_value(read_choice(node, input), input);
			break;
	}
}

static void
account_bytes(AvroDecoder *decoder, size_t length)
{
	decoder->batch_bytes += length;
	if (decoder->batch_bytes > (size_t) MAX_BATCH_MB * 1024 * 1024)
		ice_too_large("Avro record passes the limit of %d MB", MAX_BATCH_MB);
}

static void *
grow_array(AvroDecoder *decoder, void *array, size_t old_size, size_t size)
{
	account_bytes(decoder, size - old_size);
	read_memory_check(size);
	array = array != NULL ? repalloc(array, size) : palloc(size);
	memset((char *) array + old_size, 0, size - old_size);
	return array;
}

/* Takes the wanted children of a column from `old` rows of room to `capacity`. */
static void
grow_children(AvroDecoder *decoder, AvroColumn *parent, size_t old, size_t capacity)
{
	for (int i = 0; i < parent->child_count; i++)
	{
		AvroColumn *column = &parent->children[i];
		Vector *vector = column->vector;

		if (vector == NULL)
			continue;
		column->nulls = grow_array(decoder, column->nulls, old, capacity);
		if (vector->nulls != NULL)
			vector->nulls = column->nulls;
		if (column->width > 0)
			vector->values =
				grow_array(decoder, vector->values, old * column->width, capacity * column->width);
		else if (column->node->wire == WIRE_BLOCKS)
			vector->offsets =
				grow_array(decoder, vector->offsets, (old + (old > 0)) * sizeof(int32),
						   (capacity + 1) * sizeof(int32));
		else
			grow_children(decoder, column, old, capacity);
	}
}

static inline void
reserve_children(AvroDecoder *decoder, AvroColumn *parent, int *capacity, int needed)
{
	int grown = Max(needed, *capacity + *capacity / 2);

	if (likely(needed <= *capacity))
		return;
	grow_children(decoder, parent, *capacity, grown);
	*capacity = grown;
}

static inline Bytes
keep_bytes(AvroDecoder *decoder, Bytes bytes)
{
	if (unlikely(bytes.length >= decoder->arena_left))
	{
		size_t length = Min(Max(decoder->batch_bytes, FIRST_ARENA_LENGTH), MAX_ARENA_LENGTH);

		decoder->arena_left = Max(length, bytes.length);
		account_bytes(decoder, decoder->arena_left);
		decoder->arena = read_memory_allocate(decoder->arena_left);
	}
	bytes.data = memcpy(decoder->arena, bytes.data, bytes.length);
	decoder->arena += bytes.length;
	decoder->arena_left -= bytes.length;
	return bytes;
}

static void
store_null(AvroColumn *column, int row)
{
	column->vector->nulls = column->nulls;
	column->nulls[row] = true;
	if (column->node->wire == WIRE_BLOCKS)
	{
		column->vector->offsets[row + 1] = column->item_count;
		return;
	}
	for (int i = 0; i < column->child_count; i++)
	{
		if (column->children[i].vector != NULL)
			store_null(&column->children[i], row);
	}
}

static void
store_decimal(Vector *vector, int row, Bytes bytes)
{
	IceValue value = ICE_INTEGER(0);

	ice_check(int128_from_big_endian(bytes, &value.integer) &&
				  value.integer < power_of_ten(vector->type.precision) &&
				  value.integer > -power_of_ten(vector->type.precision),
			  "Avro value does not fit its type %s", ice_type_name(vector->type));
	vector_set_slot(vector, row, &value);
}

/* Avro's own uuid type is a string of hex digits; some writers put the 16 bytes there instead. */
static Bytes
uuid_of_string(Bytes text)
{
	IceValue value = ICE_BYTES(text);
	IceType type = ICE_TYPE(ICE_UUID);

	ice_check(ice_value_cast(&value, type, type) || ice_value_parse(type, text, &value),
			  "Avro string is not a uuid");
	return value.bytes;
}

static void
decode_items(AvroDecoder *decoder, AvroColumn *column, ByteReader *input, int row)
{
	int64 size;
	int count;

	while ((count = read_item_count(column->node, input, &size)) != 0)
	{
		const uint8 *start = input->next;

		/* Counted even if no child is wanted, which keeps item_count from overflowing. */
		account_bytes(decoder, count);
		reserve_children(decoder, column, &column->item_capacity, column->item_count + count);
		while (count-- > 0)
			decode_fields(decoder, column, input, column->item_count++);
		ice_check(size < 0 || size == input->next - start,
				  "Avro array or map does not have the length that it states");
	}
	column->vector->offsets[row + 1] = column->item_count;
}

static pg_attribute_always_inline void
decode_value(AvroDecoder *decoder, AvroColumn *column, ByteReader *input, int row)
{
	const AvroNode *node = column->node;
	void *values = column->vector->values;
	int64 number;

	switch (node->wire)
	{
		case WIRE_NULL:
		case WIRE_UNION: /* is never wanted */
			store_null(column, row);
			break;
		case WIRE_BOOLEAN:
			number = byte_reader_u8(input);
			ice_check(number <= 1, "Avro boolean is neither 0 nor 1");
			((bool *) values)[row] = number;
			break;
		case WIRE_INT:
			number = read_long(input);
			ice_check(number == (int32) number, "Avro int is out of range");
			((int32 *) values)[row] = (int32) number;
			break;
		case WIRE_LONG:
			((int64 *) values)[row] = read_long(input);
			break;
		case WIRE_MILLIS:
			ice_check(!pg_mul_s64_overflow(read_long(input), 1000, &((int64 *) values)[row]),
					  "Avro timestamp is out of range");
			break;
		case WIRE_FLOAT:
			memcpy((float *) values + row, byte_reader_take(input, 4).data, 4);
			break;
		case WIRE_DOUBLE:
			memcpy((double *) values + row, byte_reader_take(input, 8).data, 8);
			break;
		case WIRE_BYTES:
		case WIRE_FIXED:
			if (node->type.kind == ICE_DECIMAL)
				store_decimal(column->vector, row, read_bytes(node, input));
			else if (unlikely(node->type.kind != column->vector->type.kind))
				((Bytes *) values)[row] =
					keep_bytes(decoder, uuid_of_string(read_bytes(node, input)));
			else
				((Bytes *) values)[row] = keep_bytes(decoder, read_bytes(node, input));
			break;
		case WIRE_ENUM:
			((Bytes *) values)[row] = flat_bytes(&read_choice(node, input)->name);
			break;
		case WIRE_RECORD:
			decode_fields(decoder, column, input, row);
			break;
		case WIRE_BLOCKS:
			decode_items(decoder, column, input, row);
			break;
	}
}

static void
decode_fields(AvroDecoder *decoder, AvroColumn *parent, ByteReader *input, int row)
{
	AvroColumn *end = parent->children + parent->child_count;

	CHECK_FOR_INTERRUPTS();
	for (AvroColumn *column = parent->children; column < end; column++)
	{
		if (column->vector == NULL)
			skip_value(column->node, input);
		else if (read_presence(column->node, input))
			decode_value(decoder, column, input, row);
		else
			store_null(column, row);
	}
}

static void
column_init(AvroColumn *column, const FileField *field)
{
	column->vector = palloc0(sizeof(Vector));
	column->vector->type = field->type;
	column->width = ice_type_layout(field->type) != LAYOUT_NONE ? ice_type_width(field->type) : 0;
	if (!ice_type_is_nested(field->type))
		return;
	column->child_count = column->vector->child_count = field->child_count;
	column->children = palloc0(sizeof(AvroColumn) * field->child_count);
	column->vector->children = palloc(sizeof(Vector *) * field->child_count);
	for (int i = 0; i < field->child_count; i++)
	{
		column->children[i].node = field->children[i].format_data;
		if (field->children[i].wanted)
			column_init(&column->children[i], &field->children[i]);
		column->vector->children[i] = column->children[i].vector;
	}
}

AvroDecoder *
avro_decoder_create(const FileField *schema)
{
	AvroDecoder *decoder = palloc0(sizeof(AvroDecoder));

	decoder->root.node = schema->format_data;
	column_init(&decoder->root, schema);
	return decoder;
}

/* Forgets the arrays of the last batch, whose memory is gone. */
static void
column_begin(AvroColumn *column)
{
	if (column->vector == NULL)
		return;
	column->nulls = column->vector->nulls = NULL;
	column->vector->values = NULL;
	column->vector->offsets = NULL;
	column->item_count = column->item_capacity = 0;
	for (int i = 0; i < column->child_count; i++)
		column_begin(&column->children[i]);
}

void
avro_decoder_begin(AvroDecoder *decoder)
{
	*decoder = (AvroDecoder){.root = decoder->root};
	column_begin(&decoder->root);
}

bool
avro_decoder_is_full(const AvroDecoder *decoder)
{
	return decoder->row_count == ICE_BATCH_ROWS || decoder->batch_bytes >= BATCH_BYTES;
}

int
avro_decoder_read(AvroDecoder *decoder, ByteReader *input, int64 count)
{
	int done = 0;

	for (; done < count && !avro_decoder_is_full(decoder); done++)
	{
		/* Room comes in steps, so that a very wide schema ends the batch early. */
		if (decoder->row_count == decoder->row_capacity)
		{
			int step = (int) Min(count - done, Max(decoder->row_count, 16));

			reserve_children(decoder, &decoder->root, &decoder->row_capacity,
							 decoder->row_count + step);
		}
		decode_fields(decoder, &decoder->root, input, decoder->row_count++);
	}
	return done;
}

static void
column_finish(AvroColumn *column, int count)
{
	Vector *vector = column->vector;
	bool has_items = column->node->wire == WIRE_BLOCKS;

	if (vector == NULL)
		return;
	vector->count = count;
	if (has_items && vector->offsets == NULL)
		vector->offsets = palloc0(sizeof(int32));
	if (column->width > 0 && vector->values == NULL)
		vector->values = palloc(0);
	for (int i = 0; i < column->child_count; i++)
		column_finish(&column->children[i], has_items ? column->item_count : count);
}

const Vector *
avro_decoder_finish(AvroDecoder *decoder)
{
	column_finish(&decoder->root, decoder->row_count);
	return decoder->root.vector;
}
