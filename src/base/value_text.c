/*
 * value_text.c
 *		Writing single values as text and JSON.
 */
#include "postgres.h"

#include <math.h>

#include "common/shortest_dec.h"

#include "base/value_text.h"

#define DAYS_PER_ERA 146097			  /* 400 years */
#define DAYS_FROM_ERA_TO_EPOCH 719468 /* from 0000-03-01 to 1970-01-01 */
#define MICROS_PER_SECOND 1000000

/* Years are counted from March here, which puts the leap day last. */
CivilDate
civil_from_days(int64 days)
{
	int64 era = floor_divide(days + DAYS_FROM_ERA_TO_EPOCH, DAYS_PER_ERA);
	int day_of_era = (int) (days + DAYS_FROM_ERA_TO_EPOCH - era * DAYS_PER_ERA);
	int year = (day_of_era - day_of_era / 1460 + day_of_era / 36524 - day_of_era / 146096) / 365;
	int day_of_year = day_of_era - (365 * year + year / 4 - year / 100);
	int month = (5 * day_of_year + 2) / 153;

	return (CivilDate){era * 400 + year + (month >= 10), (month + 2) % 12 + 1,
					   day_of_year - (153 * month + 2) / 5 + 1};
}

int64
civil_to_days(CivilDate date)
{
	int64 march_year = date.year - (date.month <= 2);
	int64 era = floor_divide(march_year, 400);
	int64 year = march_year - era * 400;
	int day_of_year = (153 * ((date.month + 9) % 12) + 2) / 5 + date.day - 1;

	return era * DAYS_PER_ERA + 365 * year + year / 4 - year / 100 + day_of_year -
		   DAYS_FROM_ERA_TO_EPOCH;
}

void
text_check(Bytes text)
{
	if (likely(bytes_are_text(text)))
		return;
	ereport(ERROR, errcode(ERRCODE_CHARACTER_NOT_IN_REPERTOIRE),
			memchr(text.data, 0, text.length) != NULL
				? errmsg("string holds a NUL character, which PostgreSQL cannot store")
				: errmsg("string is not valid UTF-8"));
}

static void
append_date(StringInfo out, int64 days)
{
	CivilDate date = civil_from_days(days);

	if (date.year < 0 || date.year > 9999)
		appendStringInfoChar(out, date.year < 0 ? '-' : '+');
	appendStringInfo(out, "%04lld-%02d-%02d", llabs(date.year), date.month, date.day);
}

/* Like PostgreSQL's to_jsonb(), leaves out the fraction's trailing zeros. */
static void
append_time(StringInfo out, int64 micros)
{
	int seconds = (int) (micros / MICROS_PER_SECOND);

	ice_check(micros >= 0 && micros <= ICE_MICROS_PER_DAY,
			  "time of " INT64_FORMAT " microseconds lies outside the day", micros);
	appendStringInfo(out, "%02d:%02d:%02d", seconds / 3600, seconds / 60 % 60, seconds % 60);
	if (micros % MICROS_PER_SECOND == 0)
		return;
	appendStringInfo(out, ".%06d", (int) (micros % MICROS_PER_SECOND));
	while (out->data[out->len - 1] == '0')
		out->data[--out->len] = '\0';
}

static void
append_timestamp(StringInfo out, IceType type, int64 value)
{
	int64 micros = ice_type_is_nanosecond(type) ? floor_divide(value, ICE_NANOS_PER_MICRO) : value;

	append_date(out, floor_divide(micros, ICE_MICROS_PER_DAY));
	appendStringInfoChar(out, 'T');
	append_time(out, (micros % ICE_MICROS_PER_DAY + ICE_MICROS_PER_DAY) % ICE_MICROS_PER_DAY);
	if (type.kind == ICE_TIMESTAMPTZ || type.kind == ICE_TIMESTAMPTZ_NS)
		appendStringInfoString(out, "+00:00");
}

static void
append_decimal(StringInfo out, int128 unscaled, int scale)
{
	char digits[ICE_MAX_DECIMAL_PRECISION + 2];
	uint128 rest = unscaled < 0 ? -(uint128) unscaled : (uint128) unscaled;
	int count = 0;

	ice_check(scale >= 0 && scale <= ICE_MAX_DECIMAL_PRECISION, "decimal has a scale of %d", scale);
	for (; rest > 0 || count <= scale; rest /= 10)
		digits[count++] = (char) ('0' + rest % 10);
	if (unscaled < 0)
		appendStringInfoChar(out, '-');
	while (count > 0)
	{
		if (count == scale)
			appendStringInfoChar(out, '.');
		appendStringInfoChar(out, digits[--count]);
	}
}

static void
append_real(StringInfo out, IceType type, double value)
{
	char text[DOUBLE_SHORTEST_DECIMAL_LEN];

	if (type.kind == ICE_FLOAT)
		float_to_shortest_decimal_buf((float) value, text);
	else
		double_to_shortest_decimal_buf(value, text);
	appendStringInfoString(out, text);
}

static void
append_hex(StringInfo out, Bytes bytes, bool as_uuid)
{
	for (size_t i = 0; i < bytes.length; i++)
	{
		if (as_uuid && (i == 4 || i == 6 || i == 8 || i == 10))
			appendStringInfoChar(out, '-');
		appendStringInfoChar(out, "0123456789abcdef"[bytes.data[i] >> 4]);
		appendStringInfoChar(out, "0123456789abcdef"[bytes.data[i] & 15]);
	}
}

void
ice_value_append_text(StringInfo out, IceType type, const IceValue *value)
{
	switch (type.kind)
	{
		case ICE_BOOLEAN:
			appendStringInfoString(out, value->integer ? "true" : "false");
			break;
		case ICE_INT:
		case ICE_LONG:
			appendStringInfo(out, INT64_FORMAT, (int64) value->integer);
			break;
		case ICE_FLOAT:
		case ICE_DOUBLE:
			append_real(out, type, value->real);
			break;
		case ICE_DECIMAL:
			append_decimal(out, value->integer, type.scale);
			break;
		case ICE_DATE:
			append_date(out, (int64) value->integer);
			break;
		case ICE_TIME:
			append_time(out, (int64) value->integer);
			break;
		case ICE_TIMESTAMP:
		case ICE_TIMESTAMPTZ:
		case ICE_TIMESTAMP_NS:
		case ICE_TIMESTAMPTZ_NS:
			append_timestamp(out, type, (int64) value->integer);
			break;
		case ICE_STRING:
			text_check(value->bytes);
			if (value->bytes.length > 0)
				appendBinaryStringInfo(out, (const char *) value->bytes.data,
									   (int) value->bytes.length);
			break;
		case ICE_UUID:
			append_hex(out, value->bytes, true);
			break;
		case ICE_FIXED:
		case ICE_BINARY:
		case ICE_GEOMETRY:
		case ICE_GEOGRAPHY:
			appendStringInfoString(out, "\\x");
			append_hex(out, value->bytes, false);
			break;
		default:
			elog(ERROR, "type %s has no text form", ice_type_name(type));
	}
}

void
json_append_string(StringInfo out, Bytes text)
{
	text_check(text);
	appendStringInfoChar(out, '"');
	for (size_t i = 0; i < text.length; i++)
	{
		uint8 c = text.data[i];

		if (c < ' ')
			appendStringInfo(out, "\\u%04x", c);
		else
		{
			if (c == '"' || c == '\\')
				appendStringInfoChar(out, '\\');
			appendStringInfoCharMacro(out, (char) c);
		}
	}
	appendStringInfoChar(out, '"');
}

char *
json_quote(const char *text)
{
	StringInfoData out;

	initStringInfo(&out);
	json_append_string(&out, bytes_of_string(text));
	return out.data;
}

static bool
is_bare_in_json(IceType type, const IceValue *value)
{
	if (ice_type_is_floating(type))
		return isfinite(value->real);
	return type.kind == ICE_BOOLEAN || type.kind == ICE_INT || type.kind == ICE_LONG ||
		   type.kind == ICE_DECIMAL;
}

void
ice_value_append_json(StringInfo out, IceType type, const IceValue *value)
{
	if (value->is_null)
		appendStringInfoString(out, "null");
	else if (type.kind == ICE_STRING)
		json_append_string(out, value->bytes);
	else if (is_bare_in_json(type, value))
		ice_value_append_text(out, type, value);
	else
	{
		/* Of these types' text, only the backslash that starts binary needs an escape. */
		bool is_binary = ice_type_layout(type) == LAYOUT_BYTES && type.kind != ICE_UUID;

		appendStringInfoString(out, is_binary ? "\"\\" : "\"");
		ice_value_append_text(out, type, value);
		appendStringInfoChar(out, '"');
	}
}
