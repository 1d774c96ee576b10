/*
 * bounds.c
 *		Shortening the bounds of strings and binary values, so that they remain bounds.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "format/bounds.h"

#define MAX_CODE_POINT 0x10FFFF

static bool
starts_character(uint8 byte)
{
	return (byte & 0xC0) != 0x80;
}

IceValue
bound_shorten_lower(IceType type, IceValue lower, int length)
{
	if (type.kind == ICE_BINARY)
		lower.bytes.length = Min(lower.bytes.length, (size_t) length);
	for (size_t i = 0; type.kind == ICE_STRING && i < lower.bytes.length; i++)
	{
		if (starts_character(lower.bytes.data[i]) && length-- == 0)
			lower.bytes.length = i;
	}
	return lower;
}

static IceValue
binary_after(Bytes prefix)
{
	uint8 *next = (uint8 *) bytes_to_string(prefix);

	for (size_t end = prefix.length; end > 0; end--)
	{
		if (++next[end - 1] != 0)
			return ICE_BYTES(bytes_make(next, end));
	}
	return ICE_NULL;
}

/* A character that is malformed is dropped like one that has no successor. */
static IceValue
string_after(Bytes prefix)
{
	uint8 *next =
		memcpy(palloc0(prefix.length + MAX_MULTIBYTE_CHAR_LEN), prefix.data, prefix.length);

	for (size_t at = prefix.length; at-- > 0;)
	{
		int length = pg_utf_mblen(next + at);
		pg_wchar code;

		if (!starts_character(next[at]) || !pg_utf8_islegal(next + at, length))
			continue;
		code = utf8_to_unicode(next + at) + 1;
		if (code > MAX_CODE_POINT)
			continue;
		unicode_to_utf8(is_utf16_surrogate_first(code) ? 0xE000 : code, next + at);
		return ICE_BYTES(bytes_make(next, at + pg_utf_mblen(next + at)));
	}
	return ICE_NULL;
}

IceValue
bound_shorten_upper(IceType type, IceValue upper, int length)
{
	Bytes prefix;

	if (type.kind != ICE_STRING && type.kind != ICE_BINARY)
		return upper;
	prefix = bound_shorten_lower(type, upper, length).bytes;
	if (prefix.length == upper.bytes.length)
		return upper;
	return type.kind == ICE_STRING ? string_after(prefix) : binary_after(prefix);
}
