/*
 * thrift.c
 *		A reader of Thrift's compact protocol.
 */
#include "postgres.h"

#include "format/parquet/thrift.h"

/* A list's length in its header's upper bits, when the real length follows. */
#define LONG_LIST 15

static void skip_container(Thrift *in, ThriftType type, int depth);

static inline bool
require(Thrift *in, bool condition)
{
	if (unlikely(!condition))
	{
		in->failed = true;
		in->next = in->end;
	}
	return condition;
}

static inline uint8
read_byte(Thrift *in)
{
	return require(in, in->next < in->end) ? *in->next++ : 0;
}

static inline uint64
read_varint(Thrift *in)
{
	uint64 value = 0;

	for (int shift = 0; require(in, shift < 64); shift += 7)
	{
		uint8 byte = read_byte(in);

		value |= (uint64) (byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	return 0;
}

static inline Bytes
read_bytes(Thrift *in, uint64 length)
{
	Bytes bytes = {in->next, 0};

	if (require(in, length <= (uint64) (in->end - in->next)))
	{
		bytes.length = length;
		in->next += length;
	}
	return bytes;
}

static inline int
checked_count(Thrift *in, uint64 count)
{
	return require(in, count <= (uint64) (in->end - in->next) && count <= PG_INT32_MAX)
			   ? (int) count
			   : 0;
}

static inline bool
read_field_header(Thrift *in, ThriftField *field)
{
	uint8 byte = read_byte(in);

	field->type = byte & 0x0f;
	if (field->type == THRIFT_STOP)
		return false;
	field->id = (int16) (byte >> 4 != 0 ? field->id + (byte >> 4) : zigzag_decode(read_varint(in)));
	return true;
}

ThriftField
thrift_struct(Thrift *in, ThriftType type)
{
	require(in, type == THRIFT_STRUCT);
	return (ThriftField){0, THRIFT_STOP};
}

bool
thrift_next_field(Thrift *in, ThriftField *field)
{
	return read_field_header(in, field);
}

int
thrift_list(Thrift *in, ThriftType type, ThriftType *element_type)
{
	uint8 byte;

	require(in, type == THRIFT_LIST || type == THRIFT_SET);
	byte = read_byte(in);
	*element_type = byte & 0x0f;
	return checked_count(in, byte >> 4 == LONG_LIST ? read_varint(in) : byte >> 4);
}

bool
thrift_bool(Thrift *in, ThriftType type)
{
	require(in, type == THRIFT_TRUE || type == THRIFT_FALSE);
	return type == THRIFT_TRUE;
}

/* Writers differ in how they spell false, and the list's type. */
bool
thrift_bool_element(Thrift *in, ThriftType type)
{
	require(in, type == THRIFT_TRUE || type == THRIFT_FALSE);
	return read_byte(in) == THRIFT_TRUE;
}

int64
thrift_int64(Thrift *in, ThriftType type)
{
	if (type == THRIFT_I8)
		return (int8) read_byte(in);
	require(in, type == THRIFT_I16 || type == THRIFT_I32 || type == THRIFT_I64);
	return zigzag_decode(read_varint(in));
}

int32
thrift_int32(Thrift *in, ThriftType type)
{
	int64 value = thrift_int64(in, type);

	return require(in, value == (int32) value) ? (int32) value : 0;
}

Bytes
thrift_binary(Thrift *in, ThriftType type)
{
	require(in, type == THRIFT_BINARY);
	return read_bytes(in, read_varint(in));
}

int
thrift_union_member(Thrift *in, ThriftType type)
{
	int member = 0;

	for (ThriftField f = thrift_struct(in, type); read_field_header(in, &f);)
	{
		member = f.id;
		thrift_skip(in, f.type);
	}
	return member;
}

/* Opening a file is mostly this, so the common types are handled without a call. */
static inline void
skip_field(Thrift *in, ThriftType type, int depth)
{
	if (type >= THRIFT_I16 && type <= THRIFT_I64)
		read_varint(in);
	else if (type == THRIFT_BINARY)
		read_bytes(in, read_varint(in));
	else if (type == THRIFT_I8)
		read_byte(in);
	else if (type == THRIFT_DOUBLE || type == THRIFT_UUID)
		read_bytes(in, type == THRIFT_DOUBLE ? 8 : 16);
	else if (type != THRIFT_TRUE && type != THRIFT_FALSE)
		skip_container(in, type, depth + 1);
}

/* Outside a struct, a boolean takes a byte. */
static inline void
skip_element(Thrift *in, ThriftType type, int depth)
{
	skip_field(in, type == THRIFT_TRUE || type == THRIFT_FALSE ? THRIFT_I8 : type, depth);
}

static void
skip_container(Thrift *in, ThriftType type, int depth)
{
	if (!require(in, depth <= ICE_MAX_DEPTH))
		return;
	if (type == THRIFT_STRUCT)
	{
		for (ThriftField f = {0}; read_field_header(in, &f);)
			skip_field(in, f.type, depth);
	}
	else if (type == THRIFT_MAP)
	{
		int count = checked_count(in, read_varint(in));
		uint8 types = count > 0 ? read_byte(in) : 0;

		for (int i = 0; i < count && !in->failed; i++)
		{
			skip_element(in, types >> 4, depth);
			skip_element(in, types & 0x0f, depth);
		}
	}
	else
	{
		ThriftType element;
		int count = thrift_list(in, type, &element);

		for (int i = 0; i < count && !in->failed; i++)
			skip_element(in, element, depth);
	}
}

void
thrift_skip(Thrift *in, ThriftType type)
{
	skip_field(in, type, 0);
}
