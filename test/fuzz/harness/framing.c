/*
 * framing.c
 *		Mutators that change a part of a file, and then the length that the file gives for it.
 */
#include "postgres.h"

#include "fuzz/data_file.h"

#define AVRO_MAGIC_LENGTH 4
#define AVRO_SYNC_LENGTH 16
#define MAX_VARINT_LENGTH 10

size_t
fuzz_mutate_parquet(uint8 *data, size_t length, size_t capacity)
{
	const size_t trailer = 8;
	uint32 footer = 0;
	size_t changed;

	if (length >= trailer)
		memcpy(&footer, data + length - trailer, sizeof(footer));
	if (footer == 0 || footer > length - trailer)
		return fuzz_mutate_in_place(data, length);
	if (random() % 3 != 0)
	{
		fuzz_mutate_in_place(data, length - trailer - footer);
		return length;
	}
	changed = fuzz_mutate_part(fuzz_mutate_bytes, data, length, capacity, length - trailer - footer,
							   length - trailer);
	footer += changed - length;
	memcpy(data + changed - trailer, &footer, sizeof(footer));
	return changed;
}

/* Returns the position behind the number, or 0 if it is cut short. */
static size_t
varint_read(const uint8 *data, size_t length, size_t at, uint64 *number)
{
	*number = 0;
	for (int shift = 0; at < length && shift < 64; shift += 7)
	{
		*number |= (uint64) (data[at] & 0x7f) << shift;
		if (data[at++] < 0x80)
			return at;
	}
	return 0;
}

/* Replaces the number from `start` to `end`.  There is room for the longest. */
static size_t
varint_replace(uint8 *data, size_t length, size_t start, size_t end, uint64 number)
{
	uint8 bytes[MAX_VARINT_LENGTH];
	size_t count = 0;

	for (; number >= 0x80; number >>= 7)
		bytes[count++] = (uint8) (number | 0x80);
	bytes[count++] = (uint8) number;
	memmove(data + start + count, data + end, length - end);
	memcpy(data + start, bytes, count);
	return length - (end - start) + count;
}

/* The postscript begins with the footer's length, and the file ends in the postscript's. */
size_t
fuzz_mutate_orc(uint8 *data, size_t length, size_t capacity)
{
	size_t postscript = length > 0 && data[length - 1] < length ? length - 1 - data[length - 1] : 0;
	uint64 footer;
	size_t end = varint_read(data, length, postscript + 1, &footer);
	size_t growth;
	size_t changed;

	if (random() % 5 != 0 || end == 0 || end == length || footer > postscript ||
		length + MAX_VARINT_LENGTH > capacity)
		return fuzz_mutate_in_place(data, length);
	growth = fuzz_mutate_part(fuzz_mutate_bytes, data, length, capacity - MAX_VARINT_LENGTH,
							  postscript - footer, postscript) -
			 length;
	changed = varint_replace(data, length + growth, postscript + growth + 1, end + growth,
							 footer + growth);
	data[changed - 1] += changed - (length + growth);
	return changed;
}

/* The position behind the bytes whose length is at `at`, or 0. */
static size_t
avro_skip_sized(const uint8 *data, size_t length, size_t at)
{
	uint64 size;
	size_t start = at > 0 ? varint_read(data, length, at, &size) : 0;

	return start > 0 && size / 2 <= length - start ? start + size / 2 : 0;
}

/* Where the length of a header's value or of a block is, chosen at random; 0 if none is found. */
static size_t
avro_choose_part(const uint8 *data, size_t length)
{
	bool wants_header = random() % 4 == 0;
	uint64 count;
	size_t at = varint_read(data, length, AVRO_MAGIC_LENGTH, &count);
	size_t chosen = 0;

	for (uint64 i = 1; at > 0 && i <= count / 2; i++)
	{
		at = avro_skip_sized(data, length, at);
		if (wants_header && at > 0 && random() % i == 0)
			chosen = at;
		at = avro_skip_sized(data, length, at);
	}
	if (wants_header || at++ == 0)
		return chosen;
	for (int i = 1; at > 0; i++)
	{
		at = varint_read(data, length, at + AVRO_SYNC_LENGTH, &count);
		if (at > 0 && random() % i == 0)
			chosen = at;
		at = avro_skip_sized(data, length, at);
	}
	return chosen;
}

size_t
fuzz_mutate_avro(uint8 *data, size_t length, size_t capacity)
{
	size_t at = avro_choose_part(data, length);
	size_t end = avro_skip_sized(data, length, at);
	uint64 size;
	size_t start;
	size_t changed;

	if (end == 0 || length + MAX_VARINT_LENGTH > capacity)
		return fuzz_mutate_in_place(data, length);
	start = varint_read(data, length, at, &size);
	changed =
		fuzz_mutate_part(start < end && data[start] == '{' ? fuzz_mutate_json : fuzz_mutate_bytes,
						 data, length, capacity - MAX_VARINT_LENGTH, start, end);
	return varint_replace(data, changed, at, start, 2 * (end - start + changed - length));
}
