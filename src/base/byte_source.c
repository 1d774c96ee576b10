/*
 * byte_source.c
 *		Checked access to a byte source, and the source over memory.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "base/byte_source.h"
#include "base/limits.h"

/* Enough for a small file to arrive whole with the request that learns its size. */
#define SIZE_PROBE_LENGTH ((size_t) 64 * 1024)

typedef struct MemorySource
{
	ByteSource source;
	Bytes bytes;
} MemorySource;

Bytes
byte_source_tail(ByteSource *source, size_t length)
{
	return source->tail(source, length);
}

int64
byte_source_size(ByteSource *source)
{
	if (source->size < 0)
		source->tail(source, SIZE_PROBE_LENGTH);
	return source->size;
}

bool
byte_source_holds(ByteSource *source, ByteRange range)
{
	return range.offset >= 0 && range.length > 0 &&
		   range.length <= byte_source_size(source) - range.offset;
}

/* Raises a corruption error unless the range lies inside the file. */
static void
byte_source_check_range(ByteSource *source, int64 offset, int64 length)
{
	int64 size = byte_source_size(source);

	ice_check(offset >= 0 && length >= 0 && offset <= size && length <= size - offset,
			  "range of " INT64_FORMAT " bytes at offset " INT64_FORMAT
			  " lies outside file \"%s\" of " INT64_FORMAT " bytes",
			  length, offset, source->path, size);
}

void
byte_source_read(ByteSource *source, int64 offset, int64 length, uint8 *into)
{
	byte_source_check_range(source, offset, length);
	if (length > 0)
		source->read(source, offset, length, into);
}

Bytes
byte_source_fetch(ByteSource *source, int64 offset, int64 length)
{
	uint8 *data;

	byte_source_check_range(source, offset, length);
	if (!AllocSizeIsValid(length))
		ice_too_large("a block of " INT64_FORMAT " bytes in file \"%s\" passes the limit of 1 GB",
					  length, source->path);
	data = read_memory_allocate(length);
	byte_source_read(source, offset, length, data);
	return bytes_make(data, length);
}

void
byte_source_expect(ByteSource *source, const ByteRange *ranges, int count)
{
	for (int i = 0; i < count; i++)
		byte_source_check_range(source, ranges[i].offset, ranges[i].length);
	if (source->expect != NULL)
		source->expect(source, ranges, count);
}

void
byte_source_foresee(ByteSource *source, const ByteRange *ranges, int count)
{
	for (int i = 0; i < count; i++)
		if (!byte_source_holds(source, ranges[i]))
			return;
	if (source->foresee != NULL)
		source->foresee(source, ranges, count);
}

bool
byte_source_recall(ByteSource *source, PieceKind kind, int64 offset, KeptPiece *piece)
{
	byte_source_release(source, piece);
	if (source->cache != NULL)
		*piece = source->cache->recall(source->cache, kind, offset);
	return piece->pin != NULL;
}

void
byte_source_release(ByteSource *source, KeptPiece *piece)
{
	if (piece->pin != NULL)
		source->cache->release(piece->pin);
	*piece = (KeptPiece){0};
}

void
byte_source_keep(ByteSource *source, PieceKind kind, int64 offset, Bytes bytes)
{
	if (source->cache != NULL)
		source->cache->keep(source->cache, kind, offset, bytes);
}

static Bytes
memory_tail(ByteSource *source, size_t length)
{
	Bytes all = ((MemorySource *) source)->bytes;

	return length >= all.length ? all : bytes_make(all.data + all.length - length, length);
}

static void
memory_read(ByteSource *source, int64 offset, size_t length, uint8 *into)
{
	memcpy(into, ((MemorySource *) source)->bytes.data + offset, length);
}

ByteSource *
byte_source_in_memory(Bytes bytes, const char *path)
{
	MemorySource *memory = palloc(sizeof(MemorySource));

	memory->source = (ByteSource){path, (int64) bytes.length, memory_tail, memory_read, NULL};
	memory->bytes = bytes;
	return &memory->source;
}
