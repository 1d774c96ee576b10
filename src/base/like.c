/*
 * like.c
 *		Matching LIKE patterns without recursion.
 *
 * Only the last % ever has to take more characters: whatever matched before it may stay.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/like.h"

static size_t
after_character(Bytes text, size_t place)
{
	do
		place++;
	while (place < text.length && (text.data[place] & 0xC0) == 0x80);
	return place;
}

/* The first place from `place` on at which the rest of the pattern, after a %, might match. */
static size_t
next_candidate(Bytes text, size_t place, const uint8 *rest)
{
	const uint8 *found;

	if (*rest == '_' || *rest == '%' || place >= text.length)
		return place;
	found = memchr(text.data + place, rest[*rest == '\\'], text.length - place);
	return found != NULL ? (size_t) (found - text.data) : text.length;
}

bool
like_matches(Bytes text, Bytes pattern)
{
	size_t t = 0;
	size_t p = 0;
	size_t retry_text = 0;
	size_t retry_pattern = 0; /* just after the last %, or 0 */

	while (t < text.length)
	{
		const uint8 *next = p < pattern.length ? &pattern.data[p] : NULL;

		if (next != NULL && *next == '%')
		{
			if (++p == pattern.length)
				return true;
			retry_pattern = p;
			retry_text = t = next_candidate(text, t, &pattern.data[p]);
		}
		else if (next != NULL && *next == '_')
		{
			t = after_character(text, t);
			p++;
		}
		else if (next != NULL && next[*next == '\\'] == text.data[t])
		{
			t++;
			p += 1 + (*next == '\\');
		}
		else if (retry_pattern == 0)
			return false;
		else
		{
			CHECK_FOR_INTERRUPTS();
			p = retry_pattern;
			retry_text = t =
				next_candidate(text, after_character(text, retry_text), &pattern.data[p]);
		}
	}
	while (p < pattern.length && pattern.data[p] == '%')
		p++;
	return p == pattern.length;
}

Bytes
like_take_prefix(Bytes *pattern)
{
	uint8 *prefix = palloc(pattern->length);
	size_t length = 0;
	size_t i = 0;

	while (i < pattern->length && pattern->data[i] != '%' && pattern->data[i] != '_')
	{
		i += pattern->data[i] == '\\';
		prefix[length++] = pattern->data[i++];
	}
	*pattern = bytes_make(pattern->data + i, pattern->length - i);
	return bytes_make(prefix, length);
}

bool
like_is_complete(Bytes pattern)
{
	size_t i = 0;

	while (i < pattern.length)
		i += 1 + (pattern.data[i] == '\\');
	return i == pattern.length;
}
