/*
 * variant_encoding.c
 *		The parts of an encoded variant, with every offset checked.
 */
#include "postgres.h"

#include "format/variant_encoding.h"

#define METADATA_VERSION 1

/* A width of 0 for bytes means that their length comes first. */
static const struct
{
	IceKind kind;
	int width;
} primitives[] = {
	[VARIANT_NULL] = {ICE_UNKNOWN, 0},
	[VARIANT_TRUE] = {ICE_BOOLEAN, 0},
	[VARIANT_FALSE] = {ICE_BOOLEAN, 0},
	[VARIANT_INT8] = {ICE_INT, 1},
	[VARIANT_INT16] = {ICE_INT, 2},
	[VARIANT_INT32] = {ICE_INT, 4},
	[VARIANT_INT64] = {ICE_LONG, 8},
	[VARIANT_DOUBLE] = {ICE_DOUBLE, 8},
	[VARIANT_DECIMAL4] = {ICE_DECIMAL, 4},
	[VARIANT_DECIMAL8] = {ICE_DECIMAL, 8},
	[VARIANT_DECIMAL16] = {ICE_DECIMAL, 16},
	[VARIANT_DATE] = {ICE_DATE, 4},
	[VARIANT_TIMESTAMPTZ] = {ICE_TIMESTAMPTZ, 8},
	[VARIANT_TIMESTAMP] = {ICE_TIMESTAMP, 8},
	[VARIANT_FLOAT] = {ICE_FLOAT, 4},
	[VARIANT_BINARY] = {ICE_BINARY, 0},
	[VARIANT_STRING] = {ICE_STRING, 0},
	[VARIANT_TIME] = {ICE_TIME, 8},
	[VARIANT_TIMESTAMPTZ_NS] = {ICE_TIMESTAMPTZ_NS, 8},
	[VARIANT_TIMESTAMP_NS] = {ICE_TIMESTAMP_NS, 8},
	[VARIANT_UUID] = {ICE_UUID, 16},
};

static VariantNumbers
take_numbers(ByteReader *reader, uint64 count, int width)
{
	return (VariantNumbers){byte_reader_take(reader, count * width).data, width};
}

VariantMetadata
variant_metadata_parse(Bytes bytes)
{
	ByteReader reader = byte_reader(bytes, "variant metadata");
	uint8 header = byte_reader_u8(&reader);
	int width = (header >> 6) + 1;
	VariantMetadata metadata;

	if ((header & 0x0f) != METADATA_VERSION)
		ice_unsupported("variant encoding version %d is not supported", header & 0x0f);
	metadata.count = byte_reader_uint(&reader, width);
	metadata.offsets = take_numbers(&reader, (uint64) metadata.count + 1, width);
	metadata.names = byte_reader_take(&reader, variant_number(metadata.offsets, metadata.count));
	metadata.encoded = bytes_make(bytes.data, reader.next - bytes.data);
	return metadata;
}

Bytes
variant_metadata_name(const VariantMetadata *metadata, uint32 id)
{
	uint32 start;
	uint32 end;

	ice_check(id < metadata->count, "variant refers to field name %u, but its metadata has %u", id,
			  metadata->count);
	start = variant_number(metadata->offsets, id);
	end = variant_number(metadata->offsets, (size_t) id + 1);
	ice_check(start <= end && end <= metadata->names.length,
			  "variant metadata has a field name outside its bounds");
	return bytes_make(metadata->names.data + start, end - start);
}

VariantBasicType
variant_basic_type(Bytes value)
{
	ice_check(value.length > 0, "variant value is empty");
	return value.data[0] & ((1 << VARIANT_BASIC_BITS) - 1);
}

VariantContainer
variant_container_parse(Bytes value)
{
	bool is_object = variant_basic_type(value) == VARIANT_OBJECT;
	ByteReader reader = byte_reader(value, "variant value");
	int header = byte_reader_u8(&reader) >> VARIANT_BASIC_BITS;
	bool is_large = (header >> (is_object ? 4 : 2)) & 1;
	VariantContainer container = {.count = byte_reader_uint(&reader, is_large ? 4 : 1)};

	if (is_object)
		container.ids = take_numbers(&reader, container.count, ((header >> 2) & 3) + 1);
	container.offsets = take_numbers(&reader, (uint64) container.count + 1, (header & 3) + 1);
	container.values =
		byte_reader_take(&reader, variant_number(container.offsets, container.count));
	return container;
}

Bytes
variant_container_element(const VariantContainer *container, uint32 index)
{
	uint32 offset = variant_number(container->offsets, index);

	ice_check(offset < container->values.length, "variant has an element outside its bounds");
	return bytes_make(container->values.data + offset, container->values.length - offset);
}

static int128
take_signed(ByteReader *reader, int width)
{
	Bytes bytes = byte_reader_take(reader, width);
	int128 value = bytes.data[width - 1] >= 0x80 ? -1 : 0;

	memcpy(&value, bytes.data, width);
	return value;
}

static double
take_real(ByteReader *reader, int width)
{
	float narrow;
	double wide;

	memcpy(width == sizeof(float) ? (void *) &narrow : (void *) &wide,
		   byte_reader_take(reader, width).data, width);
	return width == sizeof(float) ? narrow : wide;
}

static IceValue
take_primitive(ByteReader *reader, int id, IceType *type)
{
	int width;

	if (id >= (int) lengthof(primitives))
		ice_unsupported("variant primitive type %d is not supported", id);
	*type = ICE_TYPE(primitives[id].kind);
	width = primitives[id].width;

	if (type->kind == ICE_DECIMAL)
	{
		type->precision = ICE_MAX_DECIMAL_PRECISION;
		type->scale = byte_reader_u8(reader);
		ice_check(type->scale <= type->precision, "variant has a decimal of scale %d", type->scale);
	}
	if (ice_type_layout(*type) == LAYOUT_BYTES)
		return ICE_BYTES(byte_reader_take(
			reader, width > 0 ? (uint64) width : byte_reader_uint(reader, sizeof(uint32))));
	if (ice_type_is_floating(*type))
		return ICE_REAL(take_real(reader, width));
	if (width > 0)
		return ICE_INTEGER(take_signed(reader, width));
	return id == VARIANT_NULL ? ICE_NULL : ICE_INTEGER(id == VARIANT_TRUE);
}

size_t
variant_scalar_parse(Bytes value, IceType *type, IceValue *scalar)
{
	ByteReader reader = byte_reader(value, "variant value");
	int header = byte_reader_u8(&reader) >> VARIANT_BASIC_BITS;

	if (variant_basic_type(value) == VARIANT_SHORT_STRING)
	{
		*type = ICE_TYPE(ICE_STRING);
		*scalar = ICE_BYTES(byte_reader_take(&reader, header));
	}
	else
		*scalar = take_primitive(&reader, header, type);
	return reader.next - value.data;
}

Bytes
variant_value_trim(Bytes value)
{
	IceType type;
	IceValue scalar;
	Bytes values;

	if (variant_basic_type(value) < VARIANT_OBJECT)
		return bytes_make(value.data, variant_scalar_parse(value, &type, &scalar));
	values = variant_container_parse(value).values;
	return bytes_make(value.data, values.data + values.length - value.data);
}
