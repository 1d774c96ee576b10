/*
 * thrift.h
 *		A reader of Thrift's compact protocol.
 *
 * It raises no errors, because a page header's length is only known by trying to parse it.  After
 * input that is malformed or cut short, `failed` is set, numbers read as zero and structs and lists
 * as empty.  Each function takes the type with which the value was announced, and checks it.
 */
#ifndef ICE_PARQUET_THRIFT_H
#define ICE_PARQUET_THRIFT_H

#include "base/bytes.h"

typedef enum ThriftType
{
	THRIFT_STOP,
	THRIFT_TRUE,
	THRIFT_FALSE,
	THRIFT_I8,
	THRIFT_I16,
	THRIFT_I32,
	THRIFT_I64,
	THRIFT_DOUBLE,
	THRIFT_BINARY,
	THRIFT_LIST,
	THRIFT_SET,
	THRIFT_MAP,
	THRIFT_STRUCT,
	THRIFT_UUID
} ThriftType;

typedef struct Thrift
{
	const uint8 *next;
	const uint8 *end;
	bool failed;
} Thrift;

typedef struct ThriftField
{
	int16 id;
	ThriftType type;
} ThriftField;

static inline Thrift
thrift_over(Bytes bytes)
{
	return (Thrift){bytes.data, bytes.data + bytes.length, false};
}

/* for (ThriftField f = thrift_struct(in, type); thrift_next_field(in, &f);) reads or skips each. */
extern ThriftField thrift_struct(Thrift *in, ThriftType type);
extern bool thrift_next_field(Thrift *in, ThriftField *field);

/* The number of elements, which is at most the number of bytes left. */
extern int thrift_list(Thrift *in, ThriftType type, ThriftType *element_type);

extern bool thrift_bool(Thrift *in, ThriftType type);
extern bool thrift_bool_element(Thrift *in, ThriftType type); /* of a list */
extern int32 thrift_int32(Thrift *in, ThriftType type);
extern int64 thrift_int64(Thrift *in, ThriftType type);
extern Bytes thrift_binary(Thrift *in, ThriftType type);

/* Which member of a union is set, or 0; its content is skipped. */
extern int thrift_union_member(Thrift *in, ThriftType type);

extern void thrift_skip(Thrift *in, ThriftType type);

#endif
