/*
 * json_slice.c
 *		Cutting JSON text into its members without building a tree.
 */
#include "postgres.h"

#include "common/int.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"

#include "base/json.h"

#define EVERY_BYTE UINT64CONST(0x0101010101010101)

Bytes
json_skip_byte_order_mark(Bytes text)
{
	if (bytes_start_with(text, bytes_of_string("\xEF\xBB\xBF")))
		return bytes_make(text.data + 3, text.length - 3);
	return text;
}

static inline bool
is_space(uint8 c)
{
	return c == ' ' || c == '\n' || c == '\r' || c == '\t';
}

static inline void
skip_space(ByteReader *reader)
{
	while (reader->next < reader->end && is_space(*reader->next))
		reader->next++;
}

/* The next byte that is no white space, which stays unread. */
static inline uint8
peek(ByteReader *reader)
{
	skip_space(reader);
	ice_check(reader->next < reader->end, "%s is not valid JSON: it is cut short", reader->what);
	return *reader->next;
}

static void
expect(ByteReader *reader, uint8 expected)
{
	ice_check(peek(reader) == expected, "%s is not valid JSON: expected '%c', found '%s'",
			  reader->what, expected, error_printable((const char *) reader->next, 1));
	reader->next++;
}

/* Sets the top bit of the word's first byte that equals `c`, and of none before it. */
static inline uint64
mark_byte(uint64 word, uint8 c)
{
	word ^= EVERY_BYTE * c;
	return (word - EVERY_BYTE) & ~word & EVERY_BYTE * 0x80;
}

/* From behind a string's opening quote to behind its closing one.  Most strings are short. */
static inline const uint8 *
skip_string(const ByteReader *reader, const uint8 *next)
{
	for (;;)
	{
		if (reader->end - next >= (ptrdiff_t) sizeof(uint64))
		{
			uint64 word;
			uint64 marks;

			memcpy(&word, next, sizeof(word));
			marks = mark_byte(word, '"') | mark_byte(word, '\\');
			if (marks == 0)
			{
				next += sizeof(word);
				continue;
			}
			next += pg_rightmost_one_pos64(marks) / 8;
		}
		ice_check(next < reader->end, "%s is not valid JSON: it is cut short", reader->what);
		if (*next == '"')
			return next + 1;
		next += *next == '\\' && reader->end - next > 1 ? 2 : 1;
	}
}

/* Reads a string and returns what stands between its quotes. */
static Bytes
take_string(ByteReader *reader)
{
	const uint8 *start;

	expect(reader, '"');
	start = reader->next;
	reader->next = skip_string(reader, start);
	return bytes_make(start, reader->next - 1 - start);
}

static void
skip_container(ByteReader *reader)
{
	const uint8 *next = reader->next;
	size_t depth = 0;

	do
	{
		uint8 c;

		ice_check(next < reader->end, "%s is not valid JSON: it is cut short", reader->what);
		c = *next++;
		if (c == '"')
			next = skip_string(reader, next);
		else if (c == '{' || c == '[')
		{
			CHECK_FOR_INTERRUPTS();
			depth++;
		}
		else if (c == '}' || c == ']')
			depth--;
	} while (depth > 0);
	reader->next = next;
}

static inline bool
ends_scalar(uint8 c)
{
	return c <= ' ' || c == ',' || c == ']' || c == '}';
}

static Bytes
take_value(ByteReader *reader)
{
	uint8 first = peek(reader);
	const uint8 *start = reader->next;

	if (first == '"')
		take_string(reader);
	else if (first == '{' || first == '[')
		skip_container(reader);
	else
	{
		while (reader->next < reader->end && !ends_scalar(*reader->next))
			reader->next++;
		ice_check(reader->next > start, "%s is not valid JSON: a value is missing", reader->what);
	}
	return bytes_make(start, reader->next - start);
}

bool
json_text_is_braced(Bytes text)
{
	ByteReader reader = byte_reader(json_skip_byte_order_mark(text), "JSON");

	skip_space(&reader);
	while (reader.next < reader.end && is_space(reader.end[-1]))
		reader.end--;
	return reader.next < reader.end && *reader.next == '{' && reader.end[-1] == '}';
}

JsonSlicer
json_slicer(Bytes text, JsonKind kind, const char *what)
{
	JsonSlicer slicer = {.reader = byte_reader(json_skip_byte_order_mark(text), what),
						 .is_object = kind == JSON_KIND_OBJECT};

	expect(&slicer.reader, slicer.is_object ? '{' : '[');
	return slicer;
}

bool
json_slicer_next(JsonSlicer *slicer)
{
	ByteReader *reader = &slicer->reader;

	if (peek(reader) == (slicer->is_object ? '}' : ']'))
	{
		reader->next++;
		skip_space(reader);
		ice_check(byte_reader_left(reader) == 0,
				  "%s is not valid JSON: more text follows the document", reader->what);
		return false;
	}
	if (slicer->started)
		expect(reader, ',');
	slicer->started = true;
	if (slicer->is_object)
	{
		slicer->key = take_string(reader);
		expect(reader, ':');
	}
	slicer->value = take_value(reader);
	return true;
}

int64
json_slice_int64(Bytes slice, const char *what)
{
	bool negative = slice.length > 0 && slice.data[0] == '-';
	int64 value = 0;

	ice_check(slice.length > negative, "JSON value \"%s\" is missing", what);
	for (size_t i = negative; i < slice.length; i++)
	{
		int digit = slice.data[i] - '0';

		ice_check(digit >= 0 && digit <= 9, "JSON value \"%s\" is not an integer", what);
		ice_check(!pg_mul_s64_overflow(value, 10, &value) &&
					  !pg_add_s64_overflow(value, negative ? -digit : digit, &value),
				  "JSON value \"%s\" is out of range", what);
	}
	return value;
}

char *
json_slice_string(Bytes slice, const char *what)
{
	ice_check(slice.length > 0, "JSON value \"%s\" is missing", what);
	if (slice.length >= 2 && slice.data[0] == '"' && bytes_are_text(slice) &&
		memchr(slice.data, '\\', slice.length) == NULL)
		return bytes_to_string(bytes_make(slice.data + 1, slice.length - 2));
	return pstrdup(json_node_string(json_tree_parse(slice, what), what));
}
