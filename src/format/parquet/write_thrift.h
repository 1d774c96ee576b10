/*
 * write_thrift.h
 *		A writer of Thrift's compact protocol.
 */
#ifndef ICE_PARQUET_WRITE_THRIFT_H
#define ICE_PARQUET_WRITE_THRIFT_H

#include "base/append.h"
#include "format/parquet/thrift.h"

/* A struct that is being written.  Its fields come by ascending id. */
typedef struct ThriftOut
{
	StringInfo out;
	int last_id;
} ThriftOut;

/* A struct that stands alone or in a list, and one that is a field. */
extern ThriftOut thrift_begin(StringInfo out);
extern ThriftOut thrift_begin_field(ThriftOut *parent, int id);
extern void thrift_end(ThriftOut *self);

/* Announces a field whose value the caller appends. */
extern void thrift_put_header(ThriftOut *self, int id, ThriftType type);

extern void thrift_put_bool(ThriftOut *self, int id, bool value);
extern void thrift_put_int32(ThriftOut *self, int id, int32 value);
extern void thrift_put_int64(ThriftOut *self, int id, int64 value);
extern void thrift_put_binary(ThriftOut *self, int id, Bytes value);

/* A union whose member is an empty struct. */
extern void thrift_put_choice(ThriftOut *self, int id, int member);

/* The caller appends the elements: structs, numbers with append_zigzag(), or as below. */
extern void thrift_put_list(ThriftOut *self, int id, ThriftType element, int count);
extern void thrift_append_binary(StringInfo out, Bytes value);

#endif
