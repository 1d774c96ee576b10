/*
 * take_variant.c
 *		From jsonb to the variant encoding.
 */
#include "postgres.h"

#include "lib/qunique.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/builtins.h"

#include "base/append.h"
#include "exec/write/take_value.h"
#include "format/variant_encoding.h"

#define METADATA_VERSION 0x01
#define METADATA_SORTED 0x10
#define METADATA_WIDTH_SHIFT 6
#define MAX_SHORT_STRING 63
#define MAX_SMALL_COUNT 255

typedef struct VariantEncoder
{
	const VectorBuilder *into;
	Bytes *names; /* of all objects' fields, ascending */
	size_t name_count;
	StringInfoData out;
} VariantEncoder;

/* An element of an array, or a field of an object. */
typedef struct Part
{
	uint32 id;
	JsonbValue value;
	uint32 offset;
} Part;

static void encode_value(VariantEncoder *encoder, const JsonbValue *value, int depth);

static Bytes
utf8_of(const JsonbValue *string)
{
	return text_to_utf8(bytes_make(string->val.string.val, string->val.string.len));
}

static int
compare_names(const void *a, const void *b)
{
	return bytes_compare(*(const Bytes *) a, *(const Bytes *) b);
}

static int
compare_parts(const void *a, const void *b)
{
	return (int) ((const Part *) a)->id - (int) ((const Part *) b)->id;
}

static int
width_of(uint32 highest)
{
	return pg_leftmost_one_pos32(highest | 1) / 8 + 1;
}

static void
collect_names(VariantEncoder *encoder, JsonbContainer *container)
{
	JsonbIterator *iterator = JsonbIteratorInit(container);
	JsonbIteratorToken token;
	StringInfoData names;
	JsonbValue value;

	initStringInfo(&names);
	while ((token = JsonbIteratorNext(&iterator, &value, false)) != WJB_DONE)
	{
		if (token == WJB_KEY)
			*(Bytes *) append_space(&names, sizeof(Bytes)) = utf8_of(&value);
	}
	encoder->names = (Bytes *) names.data;
	qsort(names.data, names.len / sizeof(Bytes), sizeof(Bytes), compare_names);
	encoder->name_count =
		qunique(names.data, names.len / sizeof(Bytes), sizeof(Bytes), compare_names);
}

static void
encode_metadata(VariantEncoder *encoder)
{
	size_t offset = 0;
	int width;

	for (size_t i = 0; i < encoder->name_count; i++)
		offset += encoder->names[i].length;
	width = width_of(Max(offset, encoder->name_count));
	append_uint(&encoder->out,
				METADATA_VERSION | METADATA_SORTED | (width - 1) << METADATA_WIDTH_SHIFT, 1);
	append_uint(&encoder->out, encoder->name_count, width);
	append_uint(&encoder->out, offset = 0, width);
	for (size_t i = 0; i < encoder->name_count; i++)
		append_uint(&encoder->out, offset += encoder->names[i].length, width);
	for (size_t i = 0; i < encoder->name_count; i++)
		append_bytes(&encoder->out, encoder->names[i]);
}

static void
begin_primitive(StringInfo out, VariantPrimitive type)
{
	append_uint(out, type << VARIANT_BASIC_BITS | VARIANT_PRIMITIVE, 1);
}

static void
encode_string(StringInfo out, Bytes text)
{
	if (text.length <= MAX_SHORT_STRING)
		append_uint(out, text.length << VARIANT_BASIC_BITS | VARIANT_SHORT_STRING, 1);
	else
	{
		begin_primitive(out, VARIANT_STRING);
		append_uint(out, text.length, sizeof(uint32));
	}
	append_bytes(out, text);
}

static void
encode_decimal(StringInfo out, int128 unscaled, int scale)
{
	int128 size = Max(unscaled < 0 ? -unscaled : unscaled, power_of_ten(scale) - 1);
	int steps = (size >= power_of_ten(9)) + (size >= power_of_ten(18));

	begin_primitive(out, VARIANT_DECIMAL4 + steps);
	append_uint(out, scale, 1);
	append_bytes(out, bytes_make(&unscaled, sizeof(int32) << steps));
}

/* The narrowest integer, else a decimal, else a double. */
static void
encode_number(StringInfo out, Datum number)
{
	int scale = numeric_display_scale(number);
	int128 unscaled;

	if (scale > ICE_MAX_DECIMAL_PRECISION ||
		!numeric_to_unscaled(number, ICE_MAX_DECIMAL_PRECISION, scale, &unscaled))
	{
		double real = DatumGetFloat8(DirectFunctionCall1(numeric_float8, number));

		begin_primitive(out, VARIANT_DOUBLE);
		append_bytes(out, bytes_make(&real, sizeof(real)));
	}
	else if (scale > 0 || unscaled != (int64) unscaled)
		encode_decimal(out, unscaled, scale);
	else
	{
		int steps = (int) pg_ceil_log2_32(int128_byte_length(unscaled));

		begin_primitive(out, VARIANT_INT8 + steps);
		append_uint(out, (uint64) unscaled, 1 << steps);
	}
}

/* An object's fields go by name, which is by id. */
static Part *
list_parts(const VariantEncoder *encoder, JsonbContainer *container, uint32 count)
{
	JsonbIterator *iterator = JsonbIteratorInit(container);
	Part *parts = palloc0(sizeof(Part) * (count + 1));

	JsonbIteratorNext(&iterator, &parts[0].value, true);
	for (uint32 i = 0; i < count; i++)
	{
		if (JsonbIteratorNext(&iterator, &parts[i].value, true) == WJB_KEY)
		{
			Bytes name = utf8_of(&parts[i].value);

			parts[i].id = (Bytes *) bsearch(&name, encoder->names, encoder->name_count,
											sizeof(Bytes), compare_names) -
						  encoder->names;
			JsonbIteratorNext(&iterator, &parts[i].value, true);
		}
	}
	if (JsonContainerIsObject(container))
		qsort(parts, count, sizeof(Part), compare_parts);
	return parts;
}

static void
append_container_head(StringInfo out, const Part *parts, uint32 count, bool is_object)
{
	int offset_width = width_of(parts[count].offset);
	int id_width = width_of(count > 0 ? parts[count - 1].id : 0);
	int is_large = count > MAX_SMALL_COUNT;
	int layout =
		(offset_width - 1) | (is_object ? (id_width - 1) << 2 | is_large << 4 : is_large << 2);

	append_uint(out, layout << VARIANT_BASIC_BITS | (is_object ? VARIANT_OBJECT : VARIANT_ARRAY),
				1);
	append_uint(out, count, is_large ? sizeof(uint32) : 1);
	for (uint32 i = 0; is_object && i < count; i++)
		append_uint(out, parts[i].id, id_width);
	for (uint32 i = 0; i <= count; i++)
		append_uint(out, parts[i].offset, offset_width);
}

/* The head depends on the parts' length, so they are encoded first and then moved behind it. */
static void
encode_container(VariantEncoder *encoder, JsonbContainer *container, int depth)
{
	StringInfo out = &encoder->out;
	uint32 count = JsonContainerSize(container);
	Part *parts = list_parts(encoder, container, count);
	int start = out->len;
	Bytes values;

	if (depth >= ICE_MAX_DEPTH)
		refuse_value(encoder->into, ERRCODE_PROGRAM_LIMIT_EXCEEDED,
					 psprintf("a value that is nested more than %d levels deep", ICE_MAX_DEPTH));
	for (uint32 i = 0; i < count; i++)
	{
		encode_value(encoder, &parts[i].value, depth + 1);
		parts[i + 1].offset = out->len - start;
	}
	values = bytes_copy(bytes_make(out->data + start, out->len - start));
	out->len = start;
	append_container_head(out, parts, count, JsonContainerIsObject(container));
	append_bytes(out, values);
	pfree((void *) values.data);
	pfree(parts);
}

static void
encode_value(VariantEncoder *encoder, const JsonbValue *value, int depth)
{
	CHECK_FOR_INTERRUPTS();
	switch (value->type)
	{
		case jbvBinary:
			encode_container(encoder, value->val.binary.data, depth);
			break;
		case jbvString:
			encode_string(&encoder->out, utf8_of(value));
			break;
		case jbvNumeric:
			encode_number(&encoder->out, NumericGetDatum(value->val.numeric));
			break;
		case jbvBool:
			begin_primitive(&encoder->out, value->val.boolean ? VARIANT_TRUE : VARIANT_FALSE);
			break;
		default:
			begin_primitive(&encoder->out, VARIANT_NULL);
	}
}

void
take_variant(VectorBuilder *into, const JsonbValue *value)
{
	VariantEncoder encoder = {into};

	initStringInfo(&encoder.out);
	if (value->type == jbvBinary)
		collect_names(&encoder, value->val.binary.data);
	encode_metadata(&encoder);
	encode_value(&encoder, value, 0);
	builder_add_bytes(into, bytes_of_buffer(&encoder.out));
}
