/*
 * take_value.c
 *		Checking single values against their fields.
 */
#include "postgres.h"

#include <ctype.h>
#include <math.h>

#include "mb/pg_wchar.h"

#include "base/value_text.h"
#include "exec/write/take_value.h"
#include "format/field_default.h"

#define MAX_QUOTED_LENGTH 60
#define UUID_LENGTH 16
#define MICROSECOND_DIGITS 6

/* ISO's well-known binary: a byte order, then one of some shapes plus 1000 for Z and 2000 for M. */
#define WKB_HEADER_LENGTH 5
#define WKB_SHAPES 17
#define WKB_DIMENSION_STEP 1000

void
refuse_value(const VectorBuilder *into, int sqlstate, const char *value)
{
	int length = (int) strlen(value);
	int shown = pg_mbcliplen(value, length, MAX_QUOTED_LENGTH);

	ereport(ERROR, errcode(sqlstate),
			errmsg("column \"%s\" of Iceberg type %s cannot hold %.*s%s", builder_name(into),
				   ice_type_name(into->field->type), shown, value, shown < length ? "..." : ""));
}

void
take_null(VectorBuilder *into)
{
	if (unlikely(into->field->required))
		ereport(
			ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
			errmsg("null value in column \"%s\" violates not-null constraint", builder_name(into)),
			errdetail("The field is required in the Iceberg table."));
	builder_add_null(into);
}

/* Defaults are decoded as for reading, from a copy that has the one kind in the other's place. */
static IceField
with_write_defaults(const IceField *field)
{
	IceField copy = *field;

	copy.initial_default = field->write_default;
	copy.children = palloc(sizeof(IceField) * field->child_count);
	for (int i = 0; i < field->child_count; i++)
		copy.children[i] = with_write_defaults(&field->children[i]);
	return copy;
}

const Vector *
builder_default_row(VectorBuilder *builder)
{
	if (builder->default_row == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(builder->batch->context);
		IceField field = with_write_defaults(builder->field);

		builder->default_row = field_default_vector(&field, field_default_json(&field, NULL), 1);
		MemoryContextSwitchTo(caller);
	}
	return builder->default_row;
}

void
take_default(VectorBuilder *into)
{
	if (into->field->write_default == NULL)
		take_null(into);
	else
		builder_add_row(into, builder_default_row(into), 0);
}

static void __attribute__((noreturn))
refuse_number(const VectorBuilder *into, IceType type, IceValue value)
{
	StringInfoData text;

	initStringInfo(&text);
	ice_value_append_text(&text, type, &value);
	refuse_value(into, ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE, text.data);
}

void
take_integer(VectorBuilder *into, int128 value)
{
	IceType type = into->field->type;
	IceValue checked = ICE_INTEGER(value);

	if (!ice_value_cast(&checked, type, type))
		refuse_number(into, (IceType){ICE_DECIMAL, ICE_MAX_DECIMAL_PRECISION, type.scale}, checked);
	builder_add_value(into, &checked);
}

void
take_real(VectorBuilder *into, double value)
{
	float narrow = (float) value;

	if (into->field->type.kind == ICE_DOUBLE)
		BUILDER_ADD(into, double, value);
	else if ((isinf(narrow) && !isinf(value)) || (narrow == 0 && value != 0))
		refuse_number(into, ICE_TYPE(ICE_DOUBLE), ICE_REAL(value));
	else
		BUILDER_ADD(into, float, narrow);
}

static void
check_well_known_binary(const VectorBuilder *into, Bytes value)
{
	uint32 shape = 0;

	if (value.length >= WKB_HEADER_LENGTH && value.data[0] <= 1)
	{
		for (int i = 0; i < (int) sizeof(shape); i++)
			shape = shape << 8 | value.data[value.data[0] == 0 ? 1 + i : sizeof(shape) - i];
	}
	if (shape >= 4 * WKB_DIMENSION_STEP || shape % WKB_DIMENSION_STEP < 1 ||
		shape % WKB_DIMENSION_STEP > WKB_SHAPES)
		ereport(ERROR, errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
				errmsg("column \"%s\" of Iceberg type %s cannot hold a value that is not WKB",
					   builder_name(into), ice_type_name(into->field->type)),
				errhint("Convert a PostGIS value with ST_AsBinary()."));
}

void
take_binary(VectorBuilder *into, Bytes value)
{
	IceType type = into->field->type;

	if ((type.kind == ICE_FIXED && value.length != (size_t) type.length) ||
		(type.kind == ICE_UUID && value.length != UUID_LENGTH))
		refuse_value(into, ERRCODE_STRING_DATA_LENGTH_MISMATCH,
					 psprintf("a value of %zu bytes", value.length));
	if (type.kind == ICE_GEOMETRY || type.kind == ICE_GEOGRAPHY)
		check_well_known_binary(into, value);
	builder_add_bytes(into, value);
}

Bytes
text_to_utf8(Bytes text)
{
	const char *original = (const char *) text.data;
	const char *converted;

	if (likely(GetDatabaseEncoding() == PG_UTF8))
		return text;
	converted = pg_server_to_any(original, (int) text.length, PG_UTF8);
	return converted != original ? bytes_of_string(converted) : text;
}

/* Parsing would drop digits beyond the microseconds without a word. */
static bool
is_too_precise(IceType type, const char *text)
{
	const char *fraction = strchr(text, '.');

	if (fraction == NULL || ice_type_is_nanosecond(type) ||
		!(type.kind == ICE_TIME || ice_type_is_timestamp(type)))
		return false;
	for (int i = 1; isdigit((unsigned char) fraction[i]); i++)
	{
		if (i > MICROSECOND_DIGITS && fraction[i] != '0')
			return true;
	}
	return false;
}

/* Our text forms are the specification's, but for the \x before binary values. */
static bool
parse_text(IceType type, const char *text, IceValue *value)
{
	if (ice_type_layout(type) == LAYOUT_BYTES && type.kind != ICE_UUID)
		return strncmp(text, "\\x", 2) == 0 &&
			   ice_value_parse(ICE_TYPE(ICE_BINARY), bytes_of_string(text + 2), value);
	if (is_too_precise(type, text) || !ice_value_parse(type, bytes_of_string(text), value))
		return false;

	/* A number that overflows comes back as an infinity. */
	return !ice_type_is_floating(type) || !isinf(value->real) || strpbrk(text, "iI") != NULL;
}

void
take_text(VectorBuilder *into, Bytes text)
{
	IceType type = into->field->type;
	IceValue value;

	if (type.kind == ICE_STRING)
		builder_add_bytes(into, text_to_utf8(text));
	else if (ice_type_is_nested(type) || type.kind == ICE_VARIANT)
		take_json_text(into, text);
	else if (!parse_text(type, bytes_to_string(text), &value))
		refuse_value(into, ERRCODE_INVALID_TEXT_REPRESENTATION,
					 psprintf("\"%s\"", bytes_to_string(text)));
	else if (ice_type_layout(type) == LAYOUT_BYTES)
		take_binary(into, value.bytes);
	else
		builder_add_value(into, &value);
}
