/*
 * operand.c
 *		Translating the constants of filters into a field's own units.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "pgtime.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
#include "utils/pg_locale.h"
#include "utils/timestamp.h"
#include "utils/uuid.h"
#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#include "base/value_text.h"
#include "exec/datum.h"
#include "exec/operand.h"

/* Beyond every value that a field stores: 10^38 is less than 2^127. */
#define BEYOND_ALL (power_of_ten(ICE_MAX_DECIMAL_PRECISION))

/* No two offsets of a time zone differ by this much. */
#define ZONE_WINDOW_SECONDS ((pg_time_t) 2 * SECS_PER_DAY)

static bool
set_integers(OperandRange *range, int128 low, int128 high)
{
	range->low = ICE_INTEGER(low);
	range->high = ICE_INTEGER(high);
	return true;
}

static bool
set_beyond(OperandRange *range, bool above)
{
	return above ? set_integers(range, BEYOND_ALL + 1, BEYOND_ALL)
				 : set_integers(range, -BEYOND_ALL, -BEYOND_ALL - 1);
}

/* Goes through numeric's text, which is exact and has no exponent. */
static bool
locate_decimal_text(const char *text, int scale, OperandRange *range)
{
	bool negative = text[0] == '-';
	const char *next = text + negative;
	int whole_digits = (int) strspn(next, "0123456789");
	int128 magnitude = 0;
	bool has_rest;

	/* NaN and the infinities have no digits. */
	if (whole_digits == 0)
		return set_beyond(range, !negative);
	for (int i = 0; i < whole_digits + scale; i++)
	{
		if (magnitude >= BEYOND_ALL / 10)
			return set_beyond(range, !negative);
		next += *next == '.';
		magnitude = magnitude * 10 + (*next != '\0' ? *next++ - '0' : 0);
	}
	has_rest = next[strspn(next, ".0")] != '\0';
	return negative ? set_integers(range, -magnitude, -magnitude - has_rest)
					: set_integers(range, magnitude + has_rest, magnitude);
}

static bool
locate_integer(int64 value, int scale, OperandRange *range)
{
	if (scale == 0)
		return set_integers(range, value, value);
	return locate_decimal_text(psprintf(INT64_FORMAT, value), scale, range);
}

static bool
get_real(Datum constant, Oid type, double *value)
{
	if (type != FLOAT4OID && type != FLOAT8OID)
		return false;
	*value = type == FLOAT4OID ? DatumGetFloat4(constant) : DatumGetFloat8(constant);
	return true;
}

static bool
locate_number(IceType field, Datum constant, Oid type, OperandRange *range)
{
	double real;

	switch (type)
	{
		case INT2OID:
			return locate_integer(DatumGetInt16(constant), field.scale, range);
		case INT4OID:
			return locate_integer(DatumGetInt32(constant), field.scale, range);
		case INT8OID:
			return locate_integer(DatumGetInt64(constant), field.scale, range);
		case NUMERICOID:
			return locate_decimal_text(DatumGetCString(DirectFunctionCall1(numeric_out, constant)),
									   field.scale, range);
		default:
			if (field.kind != ICE_INT || !get_real(constant, type, &real))
				return false;
			if (isnan(real) || fabs(real) > (double) PG_UINT32_MAX)
				return set_beyond(range, !(real < 0));
			return set_integers(range, (int64) ceil(real), (int64) floor(real));
	}
}

static bool
locate_real(IceType field, Datum constant, Oid type, OperandRange *range)
{
	double value;
	float nearest;

	if (!get_real(constant, type, &value))
		return false;
	range->low = range->high = ICE_REAL(value);
	nearest = (float) value;
	if (field.kind == ICE_FLOAT && !isnan(value) && nearest != value)
	{
		range->low.real = nearest > value ? nearest : nextafterf(nearest, INFINITY);
		range->high.real = nearest < value ? nearest : nextafterf(nearest, -INFINITY);
	}
	return true;
}

/*
 * The least and greatest offset from UTC, in microseconds, that the session's zone has around a
 * time.  Local times and instants convert into each other there by an offset between the two.
 */
static bool
zone_offsets_around(int128 unix_micros, int64 *least, int64 *greatest)
{
	pg_time_t seconds = (pg_time_t) (unix_micros / USECS_PER_SEC);
	pg_time_t next = seconds - ZONE_WINDOW_SECONDS;

	*least = PG_INT64_MAX;
	*greatest = PG_INT64_MIN;
	while (next <= seconds + ZONE_WINDOW_SECONDS)
	{
		pg_time_t from = next;
		long before;
		long after;
		int ignored;
		int found = pg_next_dst_boundary(&from, &before, &ignored, &next, &after, &ignored,
										 session_timezone);

		if (found < 0 || (found > 0 && next <= from))
			return false;
		*least = Min(*least, before * USECS_PER_SEC);
		*greatest = Max(*greatest, before * USECS_PER_SEC);
		if (found == 0)
			break;
	}
	return true;
}

static int128
floor_divide_wide(int128 dividend, int64 divisor)
{
	return dividend / divisor - (dividend % divisor < 0);
}

/* From a range of microseconds since 1970 to the field's unit. */
static bool
set_times(IceType field, int128 low, int128 high, OperandRange *range)
{
	if (field.kind == ICE_DATE)
		return set_integers(range, -floor_divide_wide(-low, ICE_MICROS_PER_DAY),
							floor_divide_wide(high, ICE_MICROS_PER_DAY));
	if (ice_type_is_nanosecond(field))
		return set_integers(range, low * ICE_NANOS_PER_MICRO, (high + 1) * ICE_NANOS_PER_MICRO - 1);
	return set_integers(range, low, high);
}

static bool
locate_point_in_time(IceType field, Datum constant, Oid type, OperandRange *range)
{
	bool field_has_zone = field.kind == ICE_TIMESTAMPTZ || field.kind == ICE_TIMESTAMPTZ_NS;
	int64 least = 0;
	int64 greatest = 0;
	int128 micros;

	if (type == DATEOID)
	{
		if (DATE_NOT_FINITE(DatumGetDateADT(constant)))
			return set_beyond(range, DATE_IS_NOEND(DatumGetDateADT(constant)));
		micros = (int128) DatumGetDateADT(constant) * ICE_MICROS_PER_DAY;
	}
	else if (type == TIMESTAMPOID || type == TIMESTAMPTZOID)
	{
		if (TIMESTAMP_NOT_FINITE(DatumGetTimestamp(constant)))
			return set_beyond(range, TIMESTAMP_IS_NOEND(DatumGetTimestamp(constant)));
		micros = DatumGetTimestamp(constant);
	}
	else
		return false;
	micros += EPOCH_DIFFERENCE_MICROS;

	if (field_has_zone != (type == TIMESTAMPTZOID) &&
		!zone_offsets_around(micros, &least, &greatest))
		return false;
	range->exact = least == greatest;
	return field_has_zone ? set_times(field, micros - greatest, micros - least, range)
						  : set_times(field, micros + least, micros + greatest, range);
}

static bool
set_bytes(OperandRange *range, Bytes bytes)
{
	range->low = range->high = ICE_BYTES(bytes_copy(bytes));
	return true;
}

static Bytes
varlena_bytes(Datum constant)
{
	const struct varlena *value = PG_DETOAST_DATUM_PACKED(constant);

	return bytes_make(VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value));
}

/* Whether the database's encoding orders its characters as Unicode does. */
static bool
encoding_follows_unicode(void)
{
	int encoding = GetDatabaseEncoding();

	return encoding == PG_UTF8 || encoding == PG_SQL_ASCII || encoding == PG_LATIN1;
}

static bool
locate_string(Bytes text, OperandRange *range)
{
	if (GetDatabaseEncoding() == PG_LATIN1)
		text = bytes_of_string(pg_server_to_any(bytes_to_string(text), (int) text.length, PG_UTF8));
	else if (!encoding_follows_unicode())
	{
		/* Elsewhere, several of Unicode's characters may become one, or a byte may have none. */
		if (pg_database_encoding_max_length() > 1)
			return false;
		for (size_t i = 0; i < text.length; i++)
		{
			if (IS_HIGHBIT_SET(text.data[i]))
				return false;
		}
	}
	return bytes_are_text(text) && set_bytes(range, text);
}

bool
operand_locate(IceType field, Oid column_type, Datum constant, Oid constant_type,
			   OperandRange *range)
{
	range->exact = true;
	switch (field.kind)
	{
		case ICE_BOOLEAN:
			return constant_type == BOOLOID &&
				   set_integers(range, DatumGetBool(constant), DatumGetBool(constant));
		case ICE_INT:
		case ICE_LONG:
		case ICE_DECIMAL:
			return locate_number(field, constant, constant_type, range);
		case ICE_FLOAT:
		case ICE_DOUBLE:
			return locate_real(field, constant, constant_type, range);
		case ICE_TIME:
			return constant_type == TIMEOID &&
				   set_integers(range, DatumGetTimeADT(constant), DatumGetTimeADT(constant));
		case ICE_STRING:
			return column_type == TEXTOID && constant_type == TEXTOID &&
				   locate_string(varlena_bytes(constant), range);
		case ICE_UUID:
			return constant_type == UUIDOID &&
				   set_bytes(range, bytes_make(DatumGetUUIDP(constant)->data, UUID_LEN));
		case ICE_FIXED:
		case ICE_BINARY:
			return constant_type == BYTEAOID && set_bytes(range, varlena_bytes(constant));
		default:
			return (field.kind == ICE_DATE || ice_type_is_timestamp(field)) &&
				   locate_point_in_time(field, constant, constant_type, range);
	}
}

bool
collation_equals_bytewise(Oid collation)
{
	return OidIsValid(collation) && get_collation_isdeterministic(collation);
}

bool
collation_orders_bytewise(Oid collation)
{
	if (!OidIsValid(collation) || !encoding_follows_unicode())
		return false;
#if PG_VERSION_NUM >= 180000
	return pg_newlocale_from_collation(collation)->collate_is_c;
#else
	return lc_collate_is_c(collation);
#endif
}
