/*
 * flat.c
 *		Building position-independent blobs.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "base/flat.h"
#include "base/limits.h"

/* Appends `count` uninitialized elements after `padding` zero bytes; returns their position. */
static int
grow(StringInfo blob, size_t padding, size_t count, size_t element_size)
{
	size_t start = blob->len + padding;

	limit_check_metadata(start + Min(count, MaxAllocSize) * element_size, "decoded metadata");
	enlargeStringInfo(blob, (int) (padding + count * element_size));
	memset(blob->data + blob->len, 0, padding);
	blob->len = (int) (start + count * element_size);
	return (int) start;
}

static int
reserve_array(StringInfo blob, size_t count, size_t element_size)
{
	int position = grow(blob, MAXALIGN(blob->len) - blob->len, count, element_size);

	bytes_clear(blob->data + position, count * element_size);
	return position;
}

int
flat_reserve(StringInfo blob, size_t size)
{
	return reserve_array(blob, 1, size);
}

int
flat_add_array(StringInfo blob, int ref, size_t count, size_t element_size)
{
	int position = reserve_array(blob, count, element_size);

	*FLAT_AT(blob, FlatRef, ref) = (FlatRef){position - ref, (uint32) count};
	return position;
}

void
flat_add_bytes(StringInfo blob, int ref, Bytes bytes)
{
	int position = grow(blob, 0, bytes.length + 1, 1);

	bytes_copy_to(blob->data + position, bytes);
	blob->data[position + bytes.length] = '\0';
	*FLAT_AT(blob, FlatRef, ref) = (FlatRef){position - ref, (uint32) bytes.length};
}

void
flat_add_string(StringInfo blob, int ref, const char *text)
{
	if (text != NULL)
		flat_add_bytes(blob, ref, bytes_of_string(text));
}
