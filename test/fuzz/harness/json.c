/*
 * json.c
 *		Mutates JSON a value at a time, so that most inputs get past its syntax.
 */
#include "postgres.h"

#include "fuzz/fuzz.h"

static const char *const odd_values[] = {
	"null",		   "true",
	"0",		   "-1",
	"1",		   "2147483647",
	"-2147483648", "9223372036854775807",
	"1e999",	   "0.5",
	"[]",		   "{}",
	"[null]",	   "[[]]",
	"\"\"",		   "\"\\u0000\"",
	"\"\\ud800\"", "\"\\u00e9\\n\"",
};

/* The end of the value that begins at `at`, if the text is JSON. */
static size_t
value_end(const uint8 *data, size_t length, size_t at)
{
	bool in_string = false;

	for (int depth = 0; at < length; at++)
	{
		if (data[at] == '\\')
			at++;
		else if (data[at] == '"')
			in_string = !in_string;
		else if (in_string)
			continue;
		else if (data[at] == '[' || data[at] == '{')
			depth++;
		else if ((data[at] == ']' || data[at] == '}') ? depth-- == 0
													  : data[at] == ',' && depth == 0)
			return at;
	}
	return length;
}

/* Some element of an array, or the value of some member. */
static Bytes
choose_value(const uint8 *data, size_t length)
{
	size_t at = 1 + random() % length;

	while (at < length && data[at - 1] != ':' && data[at - 1] != '[')
		at++;
	return bytes_make(data + at, value_end(data, length, at) - at);
}

size_t
fuzz_mutate_json(uint8 *data, size_t length, size_t capacity)
{
	int choice = (int) (random() % 8);
	uint8 copy[2048];
	size_t start;
	size_t end;
	Bytes value;

	if (length == 0)
		return fuzz_mutate_bytes(data, length, capacity);
	value = choose_value(data, length);
	start = value.data - data;
	end = start + value.length;
	if (choice < 4 && value.length >= 2 && value.data[0] == '"')
		return fuzz_mutate_part(fuzz_mutate_bytes, data, length, capacity, start + 1, end - 1);
	if (choice < 2)
		return fuzz_mutate_part(fuzz_mutate_bytes, data, length, capacity, start, end);

	value = choice < 6 ? choose_value(data, length)
					   : bytes_of_string(odd_values[random() % lengthof(odd_values)]);
	if (value.length > sizeof(copy) || length - (end - start) + value.length > capacity)
		return length;
	memcpy(copy, value.data, value.length);
	memmove(data + start + value.length, data + end, length - end);
	memcpy(data + start, copy, value.length);
	return length - (end - start) + value.length;
}
