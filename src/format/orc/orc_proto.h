/*
 * orc_proto.h
 *		Walking the fields of a Protocol Buffers message.
 */
#ifndef ICE_ORC_PROTO_H
#define ICE_ORC_PROTO_H

#include "base/bytes.h"

typedef struct ProtoReader
{
	ByteReader input;
	uint64 field; /* the number of the current field */
	int wire_type;
	uint64 scalar;
	Bytes bytes;
} ProtoReader;

static inline ProtoReader
proto_reader(Bytes message, const char *what)
{
	return (ProtoReader){byte_reader(message, what)};
}

/* Moves to the next field; false at the end. */
extern bool proto_next(ProtoReader *reader);

/* Moves to the next field with that number; false if there is none. */
extern bool proto_find(ProtoReader *reader, uint64 field);

/* The current field's value.  It is an error if the field has another type or range. */
extern uint64 proto_uint64(const ProtoReader *reader);
extern int64 proto_size(const ProtoReader *reader); /* unsigned, and safe to add to a few others */
extern int64 proto_sint64(const ProtoReader *reader);
extern double proto_double(const ProtoReader *reader);
extern Bytes proto_bytes(const ProtoReader *reader);
extern ProtoReader proto_message(const ProtoReader *reader);

/* A field of a message as by proto_size(), or 0 if it is absent. */
extern int64 proto_get_size(Bytes message, uint64 field, const char *what);

/* The varints that one occurrence of a repeated field holds, whether it is packed or not. */
extern ByteReader proto_varints(const ProtoReader *reader);

/*
 * All values of a repeated field of messages or strings, as a palloc'd array; returns its length.
 */
extern int proto_collect(ProtoReader reader, uint64 field, Bytes **values);

#endif
