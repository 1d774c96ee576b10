/*
 * write_thrift.c
 *		A writer of Thrift's compact protocol.
 */
#include "postgres.h"

#include "format/parquet/write_thrift.h"

/* What fits into the half of a byte beside a type. */
#define MAX_NIBBLE 15

ThriftOut
thrift_begin(StringInfo out)
{
	return (ThriftOut){out, 0};
}

ThriftOut
thrift_begin_field(ThriftOut *parent, int id)
{
	thrift_put_header(parent, id, THRIFT_STRUCT);
	return thrift_begin(parent->out);
}

void
thrift_end(ThriftOut *self)
{
	append_uint(self->out, THRIFT_STOP, 1);
}

void
thrift_put_header(ThriftOut *self, int id, ThriftType type)
{
	int step = id - self->last_id;

	append_uint(self->out, step <= MAX_NIBBLE ? step << 4 | type : type, 1);
	if (step > MAX_NIBBLE)
		append_zigzag(self->out, id);
	self->last_id = id;
}

void
thrift_put_bool(ThriftOut *self, int id, bool value)
{
	thrift_put_header(self, id, value ? THRIFT_TRUE : THRIFT_FALSE);
}

void
thrift_put_int32(ThriftOut *self, int id, int32 value)
{
	thrift_put_header(self, id, THRIFT_I32);
	append_zigzag(self->out, value);
}

void
thrift_put_int64(ThriftOut *self, int id, int64 value)
{
	thrift_put_header(self, id, THRIFT_I64);
	append_zigzag(self->out, value);
}

void
thrift_put_binary(ThriftOut *self, int id, Bytes value)
{
	thrift_put_header(self, id, THRIFT_BINARY);
	thrift_append_binary(self->out, value);
}

void
thrift_put_choice(ThriftOut *self, int id, int member)
{
	ThriftOut choice = thrift_begin_field(self, id);
	ThriftOut chosen = thrift_begin_field(&choice, member);

	thrift_end(&chosen);
	thrift_end(&choice);
}

void
thrift_put_list(ThriftOut *self, int id, ThriftType element, int count)
{
	thrift_put_header(self, id, THRIFT_LIST);
	append_uint(self->out, Min(count, MAX_NIBBLE) << 4 | element, 1);
	if (count >= MAX_NIBBLE)
		append_varint(self->out, count);
}

void
thrift_append_binary(StringInfo out, Bytes value)
{
	append_varint(out, value.length);
	append_bytes(out, value);
}
