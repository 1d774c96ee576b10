/*
 * slices.c
 *		Reading the members of sliced JSON objects.
 */
#include "postgres.h"

#include "common/int.h"
#include "miscadmin.h"

#include "table/metadata.h"
#include "table/slices.h"

static const char *
member_name(const Member *member)
{
	return (const char *) member->name.data;
}

void
members_find(Bytes object, const char *what, Member *members, int count)
{
	JsonSlicer slicer = json_slicer(object, JSON_KIND_OBJECT, what);

	while (json_slicer_next(&slicer))
	{
		Bytes key = slicer.key;

		CHECK_FOR_INTERRUPTS();
		if (memchr(key.data, '\\', key.length) != NULL)
			key = slicer_key(&slicer);
		for (int i = 0; i < count; i++)
		{
			if (bytes_equal(key, members[i].name))
			{
				members[i].text = slicer.value;
				break;
			}
		}
	}
}

bool
member_exists(const Member *member)
{
	return !json_slice_is_null(member->text);
}

int64
member_int64(const Member *member)
{
	return json_slice_int64(member->text, member_name(member));
}

int64
member_int64_or(const Member *member, int64 absent)
{
	return member_exists(member) ? member_int64(member) : absent;
}

int32
member_int32_or(const Member *member, int32 absent)
{
	int64 value = member_int64_or(member, absent);

	ice_check(value == (int32) value, "JSON value \"%s\" is out of range", member_name(member));
	return (int32) value;
}

/* Some writers draw ids from all 64 bits and print them unsigned.  Those wrap around. */
int64
member_snapshot_id(const Member *member, bool required)
{
	Bytes text = member->text;
	uint64 id;
	int64 last_digit;

	if (!required && !member_exists(member))
		return ICE_NO_SNAPSHOT;
	if (text.length < 2 || text.data[0] == '-')
		return member_int64(member);
	id = json_slice_int64(bytes_make(text.data, text.length - 1), member_name(member));
	last_digit = json_slice_int64(bytes_make(text.data + text.length - 1, 1), member_name(member));
	ice_check(!pg_mul_u64_overflow(id, 10, &id) && !pg_add_u64_overflow(id, last_digit, &id) &&
				  (int64) id != ICE_NO_SNAPSHOT,
			  "JSON value \"%s\" is out of range", member_name(member));
	return (int64) id;
}

Bytes
slice_string(Bytes text, const char *what)
{
	if (text.length >= 2 && text.data[0] == '"' && memchr(text.data, '\\', text.length) == NULL &&
		bytes_are_text(text))
		return bytes_make(text.data + 1, text.length - 2);
	return bytes_of_string(json_slice_string(text, what));
}

Bytes
member_string(const Member *member)
{
	return slice_string(member->text, member_name(member));
}

Bytes
slicer_key(const JsonSlicer *slicer)
{
	return slice_string(bytes_make(slicer->key.data - 1, slicer->key.length + 2),
						slicer->reader.what);
}

JsonSlicer
member_slicer(const Member *member, JsonKind kind)
{
	Bytes empty = bytes_of_string(kind == JSON_KIND_OBJECT ? "{}" : "[]");

	return json_slicer(member_exists(member) ? member->text : empty, kind, member_name(member));
}

int
member_length(const Member *member, JsonKind kind)
{
	JsonSlicer slicer = member_slicer(member, kind);
	int count = 0;

	for (; json_slicer_next(&slicer); count++)
		CHECK_FOR_INTERRUPTS();
	return count;
}
