/*
 * bytes.c
 *		Copying and checking bytes, and the slow path of the byte reader.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/bytes.h"

/* Between two checks for interrupts.  Memory that is new to a process fills at about 1 GB/s. */
#define STEP ((size_t) 4 * 1024 * 1024)

void
bytes_copy_to(void *into, Bytes bytes)
{
	for (size_t done = 0; done < bytes.length; done += STEP)
	{
		if (done > 0)
			CHECK_FOR_INTERRUPTS();
		memcpy((uint8 *) into + done, bytes.data + done, Min(bytes.length - done, STEP));
	}
}

void
bytes_clear(void *memory, size_t length)
{
	for (size_t done = 0; done < length; done += STEP)
	{
		if (done > 0)
			CHECK_FOR_INTERRUPTS();
		memset((uint8 *) memory + done, 0, Min(length - done, STEP));
	}
}

Bytes
bytes_copy(Bytes bytes)
{
	return bytes_make(bytes_to_string(bytes), bytes.length);
}

char *
bytes_to_string(Bytes bytes)
{
	char *copy = palloc(bytes.length + 1);

	bytes_copy_to(copy, bytes);
	copy[bytes.length] = '\0';
	return copy;
}

/* The length of the multibyte character at `next`, or 0 if it is malformed. */
static int
utf8_sequence_length(const uint8 *next, size_t left)
{
	static const uint32 smallest[] = {0, 0, 0x80, 0x800, 0x10000};
	int length;
	uint32 code;

	if (next[0] < 0xC0 || next[0] > 0xF7)
		return 0;
	length = 2 + (next[0] >= 0xE0) + (next[0] >= 0xF0);
	if (left < length)
		return 0;
	code = next[0] & (0x7F >> length);
	for (int i = 1; i < length; i++)
	{
		if ((next[i] & 0xC0) != 0x80)
			return 0;
		code = code << 6 | (next[i] & 0x3F);
	}
	if (code < smallest[length] || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF))
		return 0;
	return length;
}

bool
bytes_are_text(Bytes bytes)
{
	size_t i = 0;

	while (i < bytes.length)
	{
		uint64 word;
		int length;

		if (bytes.length - i >= sizeof(word))
		{
			/* A byte of 0 or above 127 sets its top bit here. */
			memcpy(&word, bytes.data + i, sizeof(word));
			if (((word | (word - UINT64CONST(0x0101010101010101))) &
				 UINT64CONST(0x8080808080808080)) == 0)
			{
				i += sizeof(word);
				continue;
			}
		}
		if (bytes.data[i] < 0x80)
			length = bytes.data[i] != 0;
		else
			length = utf8_sequence_length(bytes.data + i, bytes.length - i);
		if (length == 0)
			return false;
		i += length;
	}
	return true;
}

uint64
byte_reader_long_varint(ByteReader *reader)
{
	uint64 value = 0;

	for (int shift = 0; shift < 64; shift += 7)
	{
		uint8 byte = byte_reader_u8(reader);

		value |= (uint64) (byte & 0x7F) << shift;
		if (byte < 0x80)
			return value;
	}
	ice_corrupt("%s holds an integer of more than 10 bytes", reader->what);
}
