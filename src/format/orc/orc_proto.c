/*
 * orc_proto.c
 *		The wire format of Protocol Buffers, in which ORC writes its footers.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/limits.h"
#include "format/orc/orc_proto.h"

#define WIRE_VARINT 0
#define WIRE_FIXED64 1
#define WIRE_BYTES 2
#define WIRE_FIXED32 5

#define MAX_SIZE (UINT64CONST(1) << 56)
#define MAX_REPEATS 1000000

bool
proto_next(ProtoReader *reader)
{
	ByteReader *input = &reader->input;
	const uint8 *start;
	uint64 tag;

	CHECK_FOR_INTERRUPTS();
	if (byte_reader_left(input) == 0)
		return false;
	tag = byte_reader_varint(input);
	reader->field = tag >> 3;
	reader->wire_type = (int) (tag & 7);
	start = input->next;
	switch (reader->wire_type)
	{
		case WIRE_VARINT:
			reader->scalar = byte_reader_varint(input);
			reader->bytes = bytes_make(start, input->next - start);
			break;
		case WIRE_FIXED64:
			reader->scalar = byte_reader_uint(input, 8);
			break;
		case WIRE_BYTES:
			reader->bytes = byte_reader_take(input, byte_reader_varint(input));
			break;
		case WIRE_FIXED32:
			reader->scalar = byte_reader_uint(input, 4);
			break;
		default:
			ice_corrupt("%s has a field of unknown wire type %d", input->what, reader->wire_type);
	}
	return true;
}

bool
proto_find(ProtoReader *reader, uint64 field)
{
	while (proto_next(reader))
	{
		if (reader->field == field)
			return true;
	}
	return false;
}

static void
expect_wire_type(const ProtoReader *reader, int wire_type)
{
	ice_check(reader->wire_type == wire_type,
			  "field " UINT64_FORMAT " of %s has the wrong wire type: expected %d, found %d",
			  reader->field, reader->input.what, wire_type, reader->wire_type);
}

uint64
proto_uint64(const ProtoReader *reader)
{
	expect_wire_type(reader, WIRE_VARINT);
	return reader->scalar;
}

int64
proto_size(const ProtoReader *reader)
{
	ice_check(proto_uint64(reader) <= MAX_SIZE, "field " UINT64_FORMAT " of %s is out of range",
			  reader->field, reader->input.what);
	return (int64) reader->scalar;
}

int64
proto_sint64(const ProtoReader *reader)
{
	return zigzag_decode(proto_uint64(reader));
}

double
proto_double(const ProtoReader *reader)
{
	double value;

	expect_wire_type(reader, WIRE_FIXED64);
	memcpy(&value, &reader->scalar, sizeof(value));
	return value;
}

Bytes
proto_bytes(const ProtoReader *reader)
{
	expect_wire_type(reader, WIRE_BYTES);
	return reader->bytes;
}

ProtoReader
proto_message(const ProtoReader *reader)
{
	return proto_reader(proto_bytes(reader), reader->input.what);
}

int64
proto_get_size(Bytes message, uint64 field, const char *what)
{
	ProtoReader reader = proto_reader(message, what);

	return proto_find(&reader, field) ? proto_size(&reader) : 0;
}

ByteReader
proto_varints(const ProtoReader *reader)
{
	if (reader->wire_type != WIRE_VARINT)
		expect_wire_type(reader, WIRE_BYTES);
	return byte_reader(reader->bytes, reader->input.what);
}

int
proto_collect(ProtoReader reader, uint64 field, Bytes **values)
{
	ProtoReader counter = reader;
	int count = 0;

	while (proto_find(&counter, field))
	{
		if (++count > MAX_REPEATS)
			ice_too_large("%s passes the limit of %d entries", reader.input.what, MAX_REPEATS);
	}
	*values = read_memory_allocate(sizeof(Bytes) * count);
	for (int i = 0; i < count && proto_find(&reader, field); i++)
		(*values)[i] = proto_bytes(&reader);
	return count;
}
