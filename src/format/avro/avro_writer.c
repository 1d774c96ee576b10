/*
 * avro_writer.c
 *		Avro's container format and binary encoding, with Iceberg's mapping of types.
 */
#include "postgres.h"

#include "base/append.h"
#include "base/xxhash.h"
#include "format/avro/avro_writer.h"
#include "format/compress.h"

#define BLOCK_SIZE (64 * 1024)

void
avro_put_long(StringInfo out, int64 value)
{
	append_zigzag(out, value);
}

void
avro_put_bytes(StringInfo out, Bytes bytes)
{
	avro_put_long(out, (int64) bytes.length);
	append_bytes(out, bytes);
}

bool
avro_put_presence(StringInfo out, bool is_present)
{
	avro_put_long(out, is_present);
	return is_present;
}

void
avro_put_count_or_null(StringInfo out, int64 count)
{
	if (avro_put_presence(out, count >= 0))
		avro_put_long(out, count);
}

void
avro_put_bytes_or_null(StringInfo out, Bytes bytes)
{
	if (avro_put_presence(out, bytes.data != NULL))
		avro_put_bytes(out, bytes);
}

static void
put_property(StringInfo out, const char *key, const char *value)
{
	avro_put_bytes(out, bytes_of_string(key));
	avro_put_bytes(out, bytes_of_string(value));
}

void
avro_writer_begin(AvroWriter *writer, const char *path, const char *schema,
				  const AvroProperty *properties, int property_count, bool deflates)
{
	uint64 marker[] = {xxhash64(bytes_of_string(path), 1), xxhash64(bytes_of_string(path), 2)};
	StringInfo file = &writer->file;

	*writer = (AvroWriter){.deflates = deflates};
	memcpy(writer->sync_marker, marker, AVRO_SYNC_MARKER_LENGTH);
	initStringInfo(file);
	initStringInfo(&writer->block);
	appendStringInfoString(file, "Obj\x01");
	avro_put_long(file, property_count + 2);
	put_property(file, "avro.schema", schema);
	put_property(file, "avro.codec", deflates ? "deflate" : "null");
	for (int i = 0; i < property_count; i++)
		put_property(file, properties[i].key, properties[i].value);
	avro_put_long(file, 0);
	append_bytes(file, bytes_make(writer->sync_marker, AVRO_SYNC_MARKER_LENGTH));
}

static void
flush_block(AvroWriter *writer)
{
	Bytes block = bytes_make(writer->block.data, writer->block.len);

	if (writer->deflates)
		block = codec_compress_all(CODEC_DEFLATE, block);
	avro_put_long(&writer->file, writer->block_records);
	avro_put_bytes(&writer->file, block);
	append_bytes(&writer->file, bytes_make(writer->sync_marker, AVRO_SYNC_MARKER_LENGTH));
	if (writer->deflates)
		pfree((void *) block.data);
	resetStringInfo(&writer->block);
	writer->block_records = 0;
}

void
avro_writer_end_record(AvroWriter *writer)
{
	writer->block_records++;
	if (writer->block.len >= BLOCK_SIZE)
		flush_block(writer);
}

Bytes
avro_writer_finish(AvroWriter *writer)
{
	if (writer->block_records > 0)
		flush_block(writer);
	return bytes_make(writer->file.data, writer->file.len);
}

static const char *
plain_type(IceKind kind)
{
	switch (kind)
	{
		case ICE_BOOLEAN:
			return "\"boolean\"";
		case ICE_INT:
			return "\"int\"";
		case ICE_LONG:
			return "\"long\"";
		case ICE_FLOAT:
			return "\"float\"";
		case ICE_DOUBLE:
			return "\"double\"";
		case ICE_DATE:
			return "{\"type\":\"int\",\"logicalType\":\"date\"}";
		case ICE_TIME:
			return "{\"type\":\"long\",\"logicalType\":\"time-micros\"}";
		case ICE_STRING:
			return "\"string\"";
		default:
			return "\"bytes\"";
	}
}

#define FIXED_TYPE(more) "{\"type\":\"fixed\",\"name\":\"%s\",\"size\":%d" more "}"

void
avro_append_type(StringInfo json, IceType type, const char *name)
{
	bool has_zone = type.kind == ICE_TIMESTAMPTZ || type.kind == ICE_TIMESTAMPTZ_NS;

	if (ice_type_is_timestamp(type))
		appendStringInfo(
			json, "{\"type\":\"long\",\"logicalType\":\"timestamp-%s\",\"adjust-to-utc\":%s}",
			ice_type_is_nanosecond(type) ? "nanos" : "micros", has_zone ? "true" : "false");
	else if (type.kind == ICE_DECIMAL)
		appendStringInfo(json,
						 FIXED_TYPE(",\"logicalType\":\"decimal\",\"precision\":%d,\"scale\":%d"),
						 name, decimal_byte_length(type.precision), type.precision, type.scale);
	else if (type.kind == ICE_UUID)
		appendStringInfo(json, FIXED_TYPE(",\"logicalType\":\"uuid\""), name, 16);
	else if (type.kind == ICE_FIXED)
		appendStringInfo(json, FIXED_TYPE(""), name, type.length);
	else
		appendStringInfoString(json, plain_type(type.kind));
}

static void __attribute__((noreturn)) refuse_value(IceType type)
{
	ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
			errmsg("partition value is out of range for type %s", ice_type_name(type)));
}

static void
put_decimal(StringInfo out, IceType type, int128 value)
{
	int length = decimal_byte_length(type.precision);

	if (int128_byte_length(value) > length)
		refuse_value(type);
	append_big_endian(out, value, length);
}

void
avro_put_value(StringInfo out, IceType type, const IceValue *value)
{
	if (type.kind == ICE_DECIMAL)
		put_decimal(out, type, value->integer);
	else if (ice_type_is_integral(type))
	{
		if ((size_t) int128_byte_length(value->integer) > ice_type_width(type))
			refuse_value(type);
		avro_put_long(out, (int64) value->integer);
	}
	else if (type.kind == ICE_UUID || type.kind == ICE_FIXED)
	{
		if (value->bytes.length != (size_t) (type.kind == ICE_UUID ? 16 : type.length))
			refuse_value(type);
		append_bytes(out, value->bytes);
	}
	else if (ice_type_layout(type) == LAYOUT_BYTES)
		avro_put_bytes(out, value->bytes);
	else
		append_bytes(out, ice_value_encode(type, value));
}

char *
avro_name_of(const char *text)
{
	StringInfoData name;

	initStringInfo(&name);
	if (text[0] == '\0' || (text[0] >= '0' && text[0] <= '9'))
		appendStringInfoChar(&name, '_');
	for (const char *c = text; *c != '\0'; c++)
	{
		if (*c == '_' || (*c >= '0' && *c <= '9') || (*c >= 'a' && *c <= 'z') ||
			(*c >= 'A' && *c <= 'Z'))
			appendStringInfoChar(&name, *c);
		else
			appendStringInfo(&name, "_x%X", (unsigned char) *c);
	}
	return name.data;
}
