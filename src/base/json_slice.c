/*
 * json_slice.c
 *		Cutting JSON text into its members without building a tree.
 */
#include "postgres.h"

#include "common/int.h"
#include "miscadmin.h"

#include "base/json.h"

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

static void
skip_space(ByteReader *reader)
{
	while (reader->next < reader->end && is_space(*reader->next))
		reader->next++;
}

/* The next byte that is no white space, which stays unread. */
static uint8
peek(ByteReader *reader)
{
	skip_space(reader);
	ice_check(reader->next < reader->end, "%s is not valid JSON: it is cut short", reader->what);
	return *reader->next;
}

static void
expect(ByteReader *reader, char expected)
{
	ice_check(peek(reader) == expected, "%s is not valid JSON: expected '%c', found '%s'",
			  reader->what, expected, error_printable((const char *) reader->next, 1));
	reader->next++;
}

/* Reads a string and returns what stands between its quotes. */
static Bytes
take_string(ByteReader *reader)
{
	const uint8 *start;

	expect(reader, '"');
	start = reader->next;
	for (;;)
	{
		const uint8 *quote = memchr(reader->next, '"', byte_reader_left(reader));
		const uint8 *backslashes = quote;

		ice_check(quote != NULL, "%s is not valid JSON: it is cut short", reader->what);
		while (backslashes > start && backslashes[-1] == '\\')
			backslashes--;
		reader->next = quote + 1;
		if ((quote - backslashes) % 2 == 0)
			return bytes_make(start, quote - start);
	}
}

static void
skip_container(ByteReader *reader)
{
	size_t depth = 0;

	do
	{
		uint8 c = peek(reader);

		if (c == '"')
		{
			take_string(reader);
			continue;
		}
		reader->next++;
		if (c == '{' || c == '[')
		{
			CHECK_FOR_INTERRUPTS();
			depth++;
		}
		else if (c == '}' || c == ']')
			depth--;
	} while (depth > 0);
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
		while (reader->next < reader->end && !is_space(*reader->next) &&
			   strchr(",]}", *reader->next) == NULL)
			reader->next++;
		ice_check(reader->next > start, "%s is not valid JSON: a value is missing", reader->what);
	}
	return bytes_make(start, reader->next - start);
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
