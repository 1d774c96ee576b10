/*
 * variant_json.c
 *		An encoded variant as JSON text.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/limits.h"
#include "base/value_text.h"
#include "format/variant.h"
#include "format/variant_encoding.h"

typedef struct JsonWriter
{
	StringInfo out;
	VariantMetadata metadata;
} JsonWriter;

static void
append_value(const JsonWriter *writer, Bytes value, int depth)
{
	StringInfo out = writer->out;
	VariantBasicType basic = variant_basic_type(value);
	VariantContainer container;

	if (basic < VARIANT_OBJECT)
	{
		IceType type;
		IceValue scalar;

		variant_scalar_parse(value, &type, &scalar);
		ice_value_append_json(out, type, &scalar);
		return;
	}
	if (depth >= ICE_MAX_DEPTH)
		ice_too_large("variant is nested more than %d levels deep", ICE_MAX_DEPTH);

	container = variant_container_parse(value);
	appendStringInfoChar(out, basic == VARIANT_OBJECT ? '{' : '[');
	for (uint32 i = 0; i < container.count; i++)
	{
		CHECK_FOR_INTERRUPTS();

		/* Elements can share bytes, so a small value can stand for any length. */
		limit_check_json(out);
		if (i > 0)
			appendStringInfoString(out, ", ");
		if (basic == VARIANT_OBJECT)
		{
			json_append_string(
				out, variant_metadata_name(&writer->metadata, variant_number(container.ids, i)));
			appendStringInfoString(out, ": ");
		}
		append_value(writer, variant_container_element(&container, i), depth + 1);
	}
	appendStringInfoChar(out, basic == VARIANT_OBJECT ? '}' : ']');
}

void
variant_append_json(StringInfo out, Bytes variant)
{
	JsonWriter writer = {out, variant_metadata_parse(variant)};
	size_t length = writer.metadata.encoded.length;

	append_value(&writer, bytes_make(variant.data + length, variant.length - length), 0);
}
