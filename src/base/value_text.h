/*
 * value_text.h
 *		Single values as text and as JSON, whatever the connection's settings.
 */
#ifndef ICE_VALUE_TEXT_H
#define ICE_VALUE_TEXT_H

#include "lib/stringinfo.h"

#include "base/value.h"

/* The proleptic Gregorian calendar, with a year 0. */
typedef struct CivilDate
{
	int64 year;
	int month; /* from 1 */
	int day;   /* from 1 */
} CivilDate;

extern CivilDate civil_from_days(int64 days);
extern int64 civil_to_days(CivilDate date);

/*
 * A primitive that is not null, as UTF-8: dates and times in ISO 8601 (timestamptz in UTC,
 * nanoseconds floored to microseconds), binary as \x and hex.  A string that is not valid
 * UTF-8, or holds a NUL, is an error.
 */
extern void ice_value_append_text(StringInfo out, IceType type, const IceValue *value);

/* Likewise as JSON: null, a boolean or a finite number bare, and all else as a string. */
extern void ice_value_append_json(StringInfo out, IceType type, const IceValue *value);

/* A JSON string, with the same check as above. */
extern void json_append_string(StringInfo out, Bytes text);
extern char *json_quote(const char *text);

/* Raises the error for a string that fails bytes_are_text(). */
extern void text_check(Bytes text);

/*
 * Parses a primitive from the text of the specification's JSON single-value form, without its
 * quotes.  False if it is malformed.
 */
extern bool ice_value_parse(IceType type, Bytes text, IceValue *value);

#endif
