/*
 * pointer.c
 *		A table's pointer as the bytes that the cache keeps.
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "resolve/pointer.h"

static void
append_terminated(StringInfo out, const char *text)
{
	appendStringInfoString(out, text != NULL ? text : "");
	appendStringInfoChar(out, '\0');
}

Bytes
pointer_pack(const TablePointer *pointer, size_t *identity_length)
{
	StringInfoData out;

	initStringInfo(&out);
	append_terminated(&out, pointer->metadata_location);
	append_terminated(&out, pointer->version);
	*identity_length = out.len;
	append_terminated(&out, pointer->origin);
	if (pointer->notes.length > 0)
		appendBinaryStringInfo(&out, (const char *) pointer->notes.data,
							   (int) pointer->notes.length);
	return bytes_make(out.data, out.len);
}

static const char *
take_terminated(ByteReader *reader)
{
	return bytes_to_string(byte_reader_take(reader, strlen((const char *) reader->next) + 1));
}

TablePointer *
pointer_unpack(Bytes packed)
{
	ByteReader reader = byte_reader(packed, "cached pointer");
	TablePointer *pointer = palloc0(sizeof(TablePointer));

	pointer->metadata_location = take_terminated(&reader);
	pointer->version = take_terminated(&reader);
	pointer->origin = take_terminated(&reader);
	pointer->notes = bytes_copy(byte_reader_take(&reader, byte_reader_left(&reader)));
	return pointer;
}
