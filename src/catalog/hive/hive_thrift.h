/*
 * hive_thrift.h
 *		Thrift's binary protocol, as the Hive Metastore speaks it.  Needs no server.
 *
 * A reply has no length in front, so it is scanned as it arrives.  Reading what has passed the scan
 * raises no error: a value that is missing, or of another type than expected, reads as absent.
 */
#ifndef ICE_HIVE_THRIFT_H
#define ICE_HIVE_THRIFT_H

#include "base/bytes.h"
#include "lib/stringinfo.h"

typedef enum WireType
{
	WIRE_NONE = 0, /* ends a struct; as a value's type, the value is absent */
	WIRE_BOOL = 2,
	WIRE_BYTE = 3,
	WIRE_DOUBLE = 4,
	WIRE_I16 = 6,
	WIRE_I32 = 8,
	WIRE_I64 = 10,
	WIRE_STRING = 11,
	WIRE_STRUCT = 12,
	WIRE_MAP = 13,
	WIRE_SET = 14,
	WIRE_LIST = 15
} WireType;

typedef struct WireValue
{
	WireType type;
	Bytes encoded;
} WireValue;

typedef enum WireProgress
{
	WIRE_INCOMPLETE,
	WIRE_COMPLETE,
	WIRE_INVALID
} WireProgress;

#define WIRE_MAX_DEPTH 32

/* A struct or container that a scan is inside of. */
typedef struct WireLevel
{
	bool is_struct;
	uint8 types[2]; /* of a container's items, by the parity of `left` */
	int64 left;
} WireLevel;

/* Zeroed at first. */
typedef struct WireScan
{
	size_t position;
	int depth;
	WireLevel levels[WIRE_MAX_DEPTH];
} WireScan;

typedef struct WireMessage
{
	Bytes method;
	int32 sequence;
	bool is_exception; /* of Thrift itself, and none that the method declares */
	WireValue body;
} WireMessage;

/* Goes on through all that has been received so far.  Fills in *message once that is complete. */
extern WireProgress wire_scan_reply(WireScan *scan, Bytes received, WireMessage *message);

/* Steps through a struct's fields, a list's items, or a map's keys and values in turn. */
typedef struct WireCursor
{
	Bytes rest;
	WireLevel level;
	int field_id;
	WireValue value;
} WireCursor;

extern WireCursor wire_cursor(WireValue container);
extern bool wire_next(WireCursor *cursor);

extern WireValue wire_field(WireValue structure, int id);
extern WireValue wire_map_get(WireValue map, const char *key);

/* -1 if absent. */
extern int64 wire_integer(WireValue value);

/* Empty if absent. */
extern Bytes wire_bytes(WireValue value);

/* A copy; NULL if absent or no UTF-8 text. */
extern char *wire_text(WireValue value);

/* Writing.  A call's arguments, like a struct's fields, end with wire_put_stop(). */
extern void wire_put_call(StringInfo out, const char *method, int32 sequence);
extern void wire_put_field(StringInfo out, int id, WireType type);
extern void wire_put_stop(StringInfo out);
extern void wire_put_integer(StringInfo out, WireType type, int64 value);
extern void wire_put_bytes(StringInfo out, Bytes bytes);

/* Whole fields, and the beginnings of those that hold a list or a map of strings. */
extern void wire_put_text_field(StringInfo out, int id, const char *text);
extern void wire_put_integer_field(StringInfo out, int id, WireType type, int64 value);
extern void wire_put_value_field(StringInfo out, int id, WireValue value);
extern void wire_put_list_field(StringInfo out, int id, WireType item_type, int count);
extern void wire_put_map_field(StringInfo out, int id, int count);

#endif
