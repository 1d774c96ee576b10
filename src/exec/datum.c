/*
 * datum.c
 *		Making Datums of single values.
 */
#include "postgres.h"

#include "common/int.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/timestamp.h"
#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#include "base/value_text.h"
#include "exec/datum.h"

/*
 * numeric's short form on disk, which pg_upgrade keeps stable: a header, then digits of base
 * 10000 without leading or trailing zeros.  numeric.c has no fast way in from 128 bits.
 */
#define NUMERIC_BASE 10000
#define NUMERIC_BASE_DIGITS 4
#define NUMERIC_SHORT_FORM 0x8000
#define NUMERIC_SHORT_NEGATIVE 0x2000
#define NUMERIC_SHORT_SCALE_SHIFT 7
#define NUMERIC_SHORT_WEIGHT_BITS 0x7F
#define NUMERIC_MAX_DIGITS 12

Datum
bytea_datum_from_bytes(Bytes bytes)
{
	bytea *result = palloc(VARHDRSZ + bytes.length);

	SET_VARSIZE(result, VARHDRSZ + bytes.length);
	if (bytes.length > 0)
		memcpy(VARDATA(result), bytes.data, bytes.length);
	return PointerGetDatum(result);
}

Datum
text_datum_from_utf8(Bytes text)
{
	text_check(text);
	if (GetDatabaseEncoding() != PG_UTF8 && text.length > 0)
	{
		const char *original = (const char *) text.data;
		const char *converted = pg_any_to_server(original, (int) text.length, PG_UTF8);

		if (converted != original)
			text = bytes_of_string(converted);
	}
	return bytea_datum_from_bytes(text);
}

Datum
jsonb_datum_from_utf8(const char *json)
{
	const char *converted = pg_any_to_server(json, (int) strlen(json), PG_UTF8);

	return DirectFunctionCall1(jsonb_in, CStringGetDatum(converted));
}

Datum
numeric_datum_from_unscaled(int128 unscaled, int scale)
{
	static const int powers[] = {1, 10, 100, 1000, NUMERIC_BASE};
	int partial = scale % NUMERIC_BASE_DIGITS;
	uint128 wide = unscaled < 0 ? -(uint128) unscaled : (uint128) unscaled;
	uint16 digits[NUMERIC_MAX_DIGITS + 1];
	int first = lengthof(digits);
	int end = lengthof(digits);
	int weight;
	uint64 rest;

	/* The last digit is filled up with zeros, so that the point falls between two digits. */
	if (partial > 0)
	{
		uint128 above = wide >> 64 ? wide / powers[partial] : (uint64) wide / powers[partial];

		digits[--first] = (wide - above * powers[partial]) * powers[NUMERIC_BASE_DIGITS - partial];
		wide = above;
	}
	for (; wide >> 64; wide /= NUMERIC_BASE)
		digits[--first] = wide % NUMERIC_BASE;
	for (rest = (uint64) wide; rest > 0; rest /= NUMERIC_BASE)
		digits[--first] = rest % NUMERIC_BASE;

	weight = end - first - 1 - (scale + NUMERIC_BASE_DIGITS - 1) / NUMERIC_BASE_DIGITS;
	while (end > first && digits[end - 1] == 0)
		end--;
	digits[--first] = NUMERIC_SHORT_FORM | (unscaled < 0 ? NUMERIC_SHORT_NEGATIVE : 0) |
					  scale << NUMERIC_SHORT_SCALE_SHIFT |
					  (unscaled != 0 ? weight & NUMERIC_SHORT_WEIGHT_BITS : 0);
	return bytea_datum_from_bytes(bytes_make(&digits[first], sizeof(uint16) * (end - first)));
}

Datum
date_datum_from_unix_days(int64 days)
{
	if (unlikely(!IS_VALID_DATE(days - EPOCH_DIFFERENCE_DAYS)))
		ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE), errmsg("date out of range"),
				errdetail_log("It is " INT64_FORMAT " days from 1970.", days));
	return DateADTGetDatum((DateADT) (days - EPOCH_DIFFERENCE_DAYS));
}

Datum
timestamp_datum_from_unix_micros(int64 micros)
{
	Timestamp result;

	if (unlikely(pg_sub_s64_overflow(micros, EPOCH_DIFFERENCE_MICROS, &result) ||
				 !IS_VALID_TIMESTAMP(result)))
		ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
				errmsg("timestamp out of range"),
				errdetail_log("It is " INT64_FORMAT " microseconds from 1970.", micros));
	return TimestampGetDatum(result);
}

Datum
timestamptz_datum_from_unix_ms(int64 milliseconds)
{
	int64 micros;

	if (pg_mul_s64_overflow(milliseconds, 1000, &micros))
		ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
				errmsg("timestamp out of range: " INT64_FORMAT " milliseconds from 1970",
					   milliseconds));
	return timestamp_datum_from_unix_micros(micros);
}
