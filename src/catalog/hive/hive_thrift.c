/*
 * hive_thrift.c
 *		Scans, reads and writes Thrift's binary protocol.
 */
#include "postgres.h"

#include "catalog/hive/hive_thrift.h"

/* A message begins with these two bytes, an unused one, and its kind. */
#define VERSION_1 0x8001
#define MESSAGE_CALL 1
#define MESSAGE_REPLY 2
#define MESSAGE_EXCEPTION 3

#define MAX_METHOD_LENGTH 256
#define LENGTH_SIZE 4
#define FIELD_HEADER_SIZE 3

static const WireValue absent = {WIRE_NONE};

static int64
signed_at(const uint8 *data, size_t width)
{
	uint64 value = data[0] >= 0x80 ? PG_UINT64_MAX : 0;

	for (size_t i = 0; i < width; i++)
		value = value << 8 | data[i];
	return (int64) value;
}

static Bytes
bytes_after(Bytes bytes, size_t count)
{
	return bytes_make(bytes.data + count, bytes.length - count);
}

/* Of a number, or of what comes before a string's or a container's content.  -1 for no type. */
static int
head_size(int type)
{
	switch (type)
	{
		case WIRE_STRUCT:
			return 0;
		case WIRE_BOOL:
		case WIRE_BYTE:
			return 1;
		case WIRE_I16:
			return 2;
		case WIRE_I32:
		case WIRE_STRING:
			return 4;
		case WIRE_SET:
		case WIRE_LIST:
			return 1 + LENGTH_SIZE;
		case WIRE_MAP:
			return 2 + LENGTH_SIZE;
		case WIRE_I64:
		case WIRE_DOUBLE:
			return 8;
		default:
			return -1;
	}
}

static bool
type_is_nested(int type)
{
	return type >= WIRE_STRUCT && type <= WIRE_LIST;
}

static WireLevel
level_of(int type, const uint8 *head)
{
	if (type == WIRE_STRUCT)
		return (WireLevel){true};
	if (type == WIRE_MAP)
		return (WireLevel){false, {head[0], head[1]}, 2 * signed_at(head + 2, LENGTH_SIZE)};
	return (WireLevel){false, {head[0], head[0]}, signed_at(head + 1, LENGTH_SIZE)};
}

/* Passes the value that begins at `start`, or enters it.  Changes nothing unless it can. */
static WireProgress
scan_value(WireScan *scan, Bytes bytes, size_t start, int type)
{
	int64 size = head_size(type);

	if (size < 0)
		return WIRE_INVALID;
	if (bytes.length - start < size)
		return WIRE_INCOMPLETE;
	if (type == WIRE_STRING)
	{
		int64 length = signed_at(bytes.data + start, LENGTH_SIZE);

		if (length < 0)
			return WIRE_INVALID;
		size += length;
		if (bytes.length - start < size)
			return WIRE_INCOMPLETE;
	}
	else if (type_is_nested(type))
	{
		WireLevel level = level_of(type, bytes.data + start);

		if (level.left < 0 || scan->depth == WIRE_MAX_DEPTH)
			return WIRE_INVALID;
		scan->levels[scan->depth++] = level;
	}
	scan->position = start + size;
	return WIRE_COMPLETE;
}

/* Takes the next field or item of the innermost level, or leaves that. */
static WireProgress
scan_step(WireScan *scan, Bytes bytes)
{
	WireLevel *level = &scan->levels[scan->depth - 1];
	size_t at = scan->position;
	WireProgress progress;

	if (level->is_struct ? at < bytes.length && bytes.data[at] == WIRE_NONE : level->left == 0)
	{
		scan->position += level->is_struct;
		scan->depth--;
		return WIRE_COMPLETE;
	}
	if (level->is_struct)
		return bytes.length - at < FIELD_HEADER_SIZE
				   ? WIRE_INCOMPLETE
				   : scan_value(scan, bytes, at + FIELD_HEADER_SIZE, bytes.data[at]);
	progress = scan_value(scan, bytes, at, level->types[level->left % 2]);
	level->left -= progress == WIRE_COMPLETE;
	return progress;
}

static WireProgress
scan_to_end(WireScan *scan, Bytes bytes)
{
	WireProgress progress = WIRE_COMPLETE;

	while (progress == WIRE_COMPLETE && scan->depth > 0)
		progress = scan_step(scan, bytes);
	return progress;
}

WireProgress
wire_scan_reply(WireScan *scan, Bytes received, WireMessage *message)
{
	const uint8 *data = received.data;
	const size_t method_at = 4 + LENGTH_SIZE;
	int64 method_length;
	size_t body_at;
	WireProgress progress;

	if (received.length > 0 && data[0] != VERSION_1 >> 8)
		return WIRE_INVALID;
	if (received.length < method_at)
		return WIRE_INCOMPLETE;
	method_length = signed_at(data + 4, LENGTH_SIZE);
	if ((uint16) signed_at(data, 2) != VERSION_1 ||
		(data[3] != MESSAGE_REPLY && data[3] != MESSAGE_EXCEPTION) || method_length < 0 ||
		method_length > MAX_METHOD_LENGTH)
		return WIRE_INVALID;
	body_at = method_at + method_length + 4;
	if (received.length < body_at)
		return WIRE_INCOMPLETE;

	if (scan->position == 0)
		(void) scan_value(scan, received, body_at, WIRE_STRUCT);
	progress = scan_to_end(scan, received);
	if (progress != WIRE_COMPLETE)
		return progress;
	*message = (WireMessage){bytes_make(data + method_at, method_length),
							 (int32) signed_at(data + body_at - 4, 4),
							 data[3] == MESSAGE_EXCEPTION,
							 {WIRE_STRUCT, bytes_after(received, body_at)}};
	return scan->position == received.length ? WIRE_COMPLETE : WIRE_INVALID;
}

WireCursor
wire_cursor(WireValue container)
{
	if (!type_is_nested(container.type))
		return (WireCursor){0};
	return (WireCursor){bytes_after(container.encoded, head_size(container.type)),
						level_of(container.type, container.encoded.data)};
}

bool
wire_next(WireCursor *cursor)
{
	WireLevel *level = &cursor->level;
	size_t start = level->is_struct ? FIELD_HEADER_SIZE : 0;
	WireScan scan;
	int type;

	cursor->value = absent;
	if (level->is_struct ? cursor->rest.length <= start : level->left <= 0)
		return false;
	type = level->is_struct ? cursor->rest.data[0] : level->types[level->left-- % 2];
	scan.depth = 0;
	if (scan_value(&scan, cursor->rest, start, type) != WIRE_COMPLETE ||
		scan_to_end(&scan, cursor->rest) != WIRE_COMPLETE)
		return false;
	if (level->is_struct)
		cursor->field_id = (int) signed_at(cursor->rest.data + 1, 2);
	cursor->value = (WireValue){type, bytes_make(cursor->rest.data + start, scan.position - start)};
	cursor->rest = bytes_after(cursor->rest, scan.position);
	return true;
}

WireValue
wire_field(WireValue structure, int id)
{
	WireCursor fields = wire_cursor(structure);

	while (structure.type == WIRE_STRUCT && wire_next(&fields))
		if (fields.field_id == id)
			return fields.value;
	return absent;
}

WireValue
wire_map_get(WireValue map, const char *key)
{
	WireCursor items = wire_cursor(map);

	while (map.type == WIRE_MAP && wire_next(&items))
	{
		bool is_sought = bytes_equal(wire_bytes(items.value), bytes_of_string(key));

		if (wire_next(&items) && is_sought)
			return items.value;
	}
	return absent;
}

int64
wire_integer(WireValue value)
{
	if (value.type != WIRE_I16 && value.type != WIRE_I32 && value.type != WIRE_I64)
		return -1;
	return signed_at(value.encoded.data, value.encoded.length);
}

Bytes
wire_bytes(WireValue value)
{
	return value.type == WIRE_STRING ? bytes_after(value.encoded, LENGTH_SIZE) : bytes_make("", 0);
}

char *
wire_text(WireValue value)
{
	if (value.type != WIRE_STRING || !bytes_are_text(wire_bytes(value)))
		return NULL;
	return bytes_to_string(wire_bytes(value));
}

void
wire_put_integer(StringInfo out, WireType type, int64 value)
{
	for (int i = head_size(type) - 1; i >= 0; i--)
		appendStringInfoChar(out, (char) ((uint64) value >> (8 * i)));
}

void
wire_put_bytes(StringInfo out, Bytes bytes)
{
	wire_put_integer(out, WIRE_I32, (int64) bytes.length);
	appendBinaryStringInfo(out, (const char *) bytes.data, (int) bytes.length);
}

void
wire_put_call(StringInfo out, const char *method, int32 sequence)
{
	wire_put_integer(out, WIRE_I16, VERSION_1);
	wire_put_integer(out, WIRE_I16, MESSAGE_CALL);
	wire_put_bytes(out, bytes_of_string(method));
	wire_put_integer(out, WIRE_I32, sequence);
}

void
wire_put_field(StringInfo out, int id, WireType type)
{
	wire_put_integer(out, WIRE_BYTE, type);
	wire_put_integer(out, WIRE_I16, id);
}

void
wire_put_stop(StringInfo out)
{
	wire_put_integer(out, WIRE_BYTE, WIRE_NONE);
}

void
wire_put_text_field(StringInfo out, int id, const char *text)
{
	wire_put_field(out, id, WIRE_STRING);
	wire_put_bytes(out, bytes_of_string(text));
}

void
wire_put_integer_field(StringInfo out, int id, WireType type, int64 value)
{
	wire_put_field(out, id, type);
	wire_put_integer(out, type, value);
}

void
wire_put_value_field(StringInfo out, int id, WireValue value)
{
	wire_put_field(out, id, value.type);
	appendBinaryStringInfo(out, (const char *) value.encoded.data, (int) value.encoded.length);
}

void
wire_put_list_field(StringInfo out, int id, WireType item_type, int count)
{
	wire_put_field(out, id, WIRE_LIST);
	wire_put_integer(out, WIRE_BYTE, item_type);
	wire_put_integer(out, WIRE_I32, count);
}

void
wire_put_map_field(StringInfo out, int id, int count)
{
	wire_put_field(out, id, WIRE_MAP);
	wire_put_integer(out, WIRE_BYTE, WIRE_STRING);
	wire_put_integer(out, WIRE_BYTE, WIRE_STRING);
	wire_put_integer(out, WIRE_I32, count);
}
