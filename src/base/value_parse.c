/*
 * value_parse.c
 *		Parsing the specification's JSON form of single values, as in field defaults.
 */
#include "postgres.h"

#include <ctype.h>

#include "base/value_text.h"

#define NANOS_PER_SECOND INT64CONST(1000000000)

/* A cursor that stays failed after its first mismatch. */
typedef struct Scanner
{
	const char *next;
	bool failed;
} Scanner;

static bool
scan_accept(Scanner *scanner, char expected)
{
	if (*scanner->next != expected)
		return false;
	scanner->next++;
	return true;
}

static void
scan_expect(Scanner *scanner, char expected)
{
	if (!scan_accept(scanner, expected))
		scanner->failed = true;
}

static int
scan_sign(Scanner *scanner)
{
	if (scan_accept(scanner, '-'))
		return -1;
	scan_accept(scanner, '+');
	return 1;
}

/* Appends digits to *number, which stays below 10^38, and returns how many there were. */
static int
scan_digits(Scanner *scanner, int128 *number)
{
	int128 limit = power_of_ten(ICE_MAX_DECIMAL_PRECISION - 1);
	int count = 0;

	for (; isdigit((unsigned char) *scanner->next); scanner->next++, count++)
	{
		if (*number >= limit)
			scanner->failed = true;
		else
			*number = *number * 10 + (*scanner->next - '0');
	}
	return count;
}

static int
scan_number(Scanner *scanner, int least, int most)
{
	int128 number = 0;

	if (scan_digits(scanner, &number) > 0 && number >= least && number <= most)
		return (int) number;
	scanner->failed = true;
	return least;
}

static int128
scan_decimal(Scanner *scanner, int scale)
{
	int sign = scan_sign(scanner);
	int128 number = 0;
	int digits = scan_digits(scanner, &number);
	int fraction = scan_accept(scanner, '.') ? scan_digits(scanner, &number) : 0;
	int shift = scale - fraction;

	if (scan_accept(scanner, 'E') || scan_accept(scanner, 'e'))
	{
		int exponent_sign = scan_sign(scanner);

		shift += exponent_sign * scan_number(scanner, 0, 100);
	}
	for (; shift < 0 && number % 10 == 0; shift++)
		number /= 10;
	for (; shift > 0 && number < power_of_ten(ICE_MAX_DECIMAL_PRECISION - 1); shift--)
		number *= 10;
	if (shift != 0 || digits + fraction == 0)
		scanner->failed = true;
	return sign * number;
}

static int64
scan_date(Scanner *scanner)
{
	CivilDate date;
	int64 days;

	date.year = scan_sign(scanner);
	date.year *= scan_number(scanner, 0, 9999999);
	scan_expect(scanner, '-');
	date.month = scan_number(scanner, 1, 12);
	scan_expect(scanner, '-');
	date.day = scan_number(scanner, 1, 31);
	days = civil_to_days(date);
	if (civil_from_days(days).day != date.day)
		scanner->failed = true;
	return days;
}

/* Nanoseconds since midnight.  Java leaves out seconds that are zero. */
static int64
scan_time(Scanner *scanner)
{
	int64 seconds = scan_number(scanner, 0, 23) * INT64CONST(3600);
	int128 fraction = 0;
	int digits;

	scan_expect(scanner, ':');
	seconds += scan_number(scanner, 0, 59) * INT64CONST(60);
	if (scan_accept(scanner, ':'))
		seconds += scan_number(scanner, 0, 59);
	digits = scan_accept(scanner, '.') ? scan_digits(scanner, &fraction) : 0;
	if (digits > 9)
	{
		scanner->failed = true;
		return 0;
	}
	return seconds * NANOS_PER_SECOND + (int64) (fraction * power_of_ten(9 - digits));
}

static int128
scan_timestamp(Scanner *scanner, IceType type)
{
	int64 unit = ice_type_is_nanosecond(type) ? 1 : ICE_NANOS_PER_MICRO;
	int128 value = (int128) scan_date(scanner) * (ICE_MICROS_PER_DAY * ICE_NANOS_PER_MICRO / unit);

	/* A date alone is a default from before the column was promoted. */
	if (scan_accept(scanner, 'T'))
		value += scan_time(scanner) / unit;
	if (!scan_accept(scanner, 'Z') && (*scanner->next == '+' || *scanner->next == '-'))
	{
		int sign = scan_sign(scanner);

		value -= sign * scan_time(scanner) / unit;
	}
	return value;
}

static Bytes
scan_hex(Scanner *scanner, bool with_dashes)
{
	uint8 *data = palloc(strlen(scanner->next) / 2 + 1);
	size_t length = 0;

	while (isxdigit((unsigned char) scanner->next[0]) && isxdigit((unsigned char) scanner->next[1]))
	{
		char pair[] = {scanner->next[0], scanner->next[1], '\0'};

		data[length++] = (uint8) strtol(pair, NULL, 16);
		scanner->next += 2;
		if (with_dashes)
			scan_accept(scanner, '-');
	}
	return bytes_make(data, length);
}

static double
scan_real(Scanner *scanner, IceType type)
{
	char *end;
	double value =
		type.kind == ICE_FLOAT ? strtof(scanner->next, &end) : strtod(scanner->next, &end);

	scanner->failed = end == scanner->next;
	scanner->next = end;
	return value;
}

bool
ice_value_parse(IceType type, Bytes text, IceValue *value)
{
	const char *start = bytes_to_string(text);
	Scanner scanner = {start, false};

	switch (type.kind)
	{
		case ICE_STRING:
			*value = ICE_BYTES(bytes_make(start, text.length));
			return true;
		case ICE_BOOLEAN:
			*value = ICE_INTEGER(strcmp(start, "true") == 0);
			return value->integer || strcmp(start, "false") == 0;
		case ICE_INT:
		case ICE_LONG:
		case ICE_DECIMAL:
			*value = ICE_INTEGER(scan_decimal(&scanner, type.scale));
			break;
		case ICE_FLOAT:
		case ICE_DOUBLE:
			*value = ICE_REAL(scan_real(&scanner, type));
			break;
		case ICE_DATE:
			*value = ICE_INTEGER(scan_date(&scanner));
			break;
		case ICE_TIME:
			*value = ICE_INTEGER(scan_time(&scanner) / ICE_NANOS_PER_MICRO);
			break;
		case ICE_UUID:
		case ICE_FIXED:
		case ICE_BINARY:
			*value = ICE_BYTES(scan_hex(&scanner, type.kind == ICE_UUID));
			break;
		default:
			if (!ice_type_is_timestamp(type))
				return false;
			*value = ICE_INTEGER(scan_timestamp(&scanner, type));
			scanner.failed |= value->integer != (int64) value->integer;
	}
	return !scanner.failed && scanner.next == start + text.length &&
		   ice_value_cast(value, type, type);
}
