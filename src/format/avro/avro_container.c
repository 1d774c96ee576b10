/*
 * avro_container.c
 *		Reading an Avro file's header and blocks through a window of bounded size.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bswap.h"

#include "base/limits.h"
#include "format/avro/avro_container.h"
#include "format/codec.h"

#define MAGIC "Obj\x01"
#define SYNC_LENGTH 16
#define MAX_VARINT_LENGTH 10

/* The least that one read asks for.  A file no larger than this takes one request. */
#define WINDOW_LENGTH ((int64) 256 * 1024)

#define MAX_HEADER_MB 64
#define MAX_HEADER_ENTRIES 10000
#define MAX_BLOCK_MB 512

typedef struct HeaderEntry
{
	struct HeaderEntry *previous;
	Bytes key;
	Bytes value;
} HeaderEntry;

struct AvroContainer
{
	MemoryContext context;
	ByteSource *source;
	ByteReader window; /* fetched and not yet consumed */
	int64 fetched;	   /* the offset of the window's end */
	uint8 *buffer;	   /* the window's memory, unless it is the source's */
	int64 capacity;

	HeaderEntry *entries;
	uint8 sync[SYNC_LENGTH];
	Codec codec;
	void *decompressed;
};

static int64
bytes_left(const AvroContainer *container)
{
	return container->source->size - container->fetched +
		   (int64) byte_reader_left(&container->window);
}

/* Makes the window hold `length` bytes, or all that the file has left. */
static void
window_require(AvroContainer *container, int64 length)
{
	int64 held = (int64) byte_reader_left(&container->window);
	uint8 *previous = container->buffer;

	if (held >= length || container->fetched == container->source->size)
		return;
	length = Min(Max(length, WINDOW_LENGTH), bytes_left(container));
	if (length > container->capacity)
	{
		read_memory_check(length);
		container->buffer = MemoryContextAlloc(container->context, length);
		container->capacity = length;
	}
	if (held > 0)
		memmove(container->buffer, container->window.next, held);
	if (previous != NULL && previous != container->buffer)
		pfree(previous);
	byte_source_read(container->source, container->fetched, length - held,
					 container->buffer + held);
	container->fetched += length - held;
	container->window = byte_reader(bytes_make(container->buffer, length), "Avro file");
}

static int64
read_long(AvroContainer *container)
{
	window_require(container, MAX_VARINT_LENGTH);
	return byte_reader_zigzag(&container->window);
}

/* The result is valid until the next read. */
static Bytes
read_bytes(AvroContainer *container, int64 length)
{
	window_require(container, length);
	return byte_reader_take(&container->window, length);
}

static int64
read_length(AvroContainer *container, const char *what)
{
	int64 length = read_long(container);

	ice_check(length >= 0 && length <= bytes_left(container),
			  "Avro %s is cut short: expected " INT64_FORMAT " bytes, found " INT64_FORMAT, what,
			  length, bytes_left(container));
	return length;
}

static Bytes
read_header_string(AvroContainer *container)
{
	int64 length = read_length(container, "header");

	if (container->source->size - bytes_left(container) + length > MAX_HEADER_MB * ICE_MEGABYTE)
		ice_too_large("Avro header passes the limit of %d MB", MAX_HEADER_MB);
	return bytes_copy(read_bytes(container, length));
}

static void
read_metadata(AvroContainer *container)
{
	int total = 0;
	int64 count;

	while ((count = read_long(container)) != 0)
	{
		ice_check(count <= MAX_HEADER_ENTRIES - total && count >= total - MAX_HEADER_ENTRIES,
				  "Avro header has more than %d entries", MAX_HEADER_ENTRIES);
		if (count < 0)
		{
			count = -count;
			read_long(container); /* the size of these entries */
		}
		for (total += (int) count; count > 0; count--)
		{
			HeaderEntry *entry = palloc(sizeof(HeaderEntry));

			entry->key = read_header_string(container);
			entry->value = read_header_string(container);
			entry->previous = container->entries;
			container->entries = entry;
		}
	}
}

static Codec
codec_by_name(Bytes name)
{
	static const struct
	{
		const char *name;
		Codec codec;
	} codecs[] = {{"null", CODEC_NONE},		 {"deflate", CODEC_DEFLATE}, {"snappy", CODEC_SNAPPY},
				  {"zstandard", CODEC_ZSTD}, {"bzip2", CODEC_BZIP2},	 {"xz", CODEC_XZ}};

	if (name.data == NULL)
		return CODEC_NONE;
	for (int i = 0; i < lengthof(codecs); i++)
	{
		if (bytes_equal(name, bytes_of_string(codecs[i].name)))
			return codecs[i].codec;
	}
	ice_unsupported("Avro codec \"%s\" is not supported",
					error_printable((const char *) name.data, name.length));
}

AvroContainer *
avro_container_open(ByteSource *source)
{
	AvroContainer *container = palloc0(sizeof(AvroContainer));
	Bytes tail = {NULL, 0};

	container->context = CurrentMemoryContext;
	container->source = source;
	if (source->size <= WINDOW_LENGTH)
		tail = byte_source_tail(source, WINDOW_LENGTH);
	if (tail.length == source->size)
		container->fetched = source->size;
	else
		byte_source_expect(source, &(ByteRange){0, source->size}, 1);
	container->window = byte_reader(bytes_make(tail.data, container->fetched), "Avro file");

	ice_check(source->size >= strlen(MAGIC) &&
				  bytes_equal(read_bytes(container, strlen(MAGIC)), bytes_of_string(MAGIC)),
			  "file is not an Avro file: it does not begin with \"Obj\"");
	read_metadata(container);
	memcpy(container->sync, read_bytes(container, SYNC_LENGTH).data, SYNC_LENGTH);
	container->codec = codec_by_name(avro_container_value(container, "avro.codec"));
	return container;
}

Bytes
avro_container_value(const AvroContainer *container, const char *key)
{
	for (const HeaderEntry *entry = container->entries; entry != NULL; entry = entry->previous)
	{
		if (bytes_equal(entry->key, bytes_of_string(key)))
			return entry->value;
	}
	return bytes_make(NULL, 0);
}

static Bytes
decompress_block(AvroContainer *container, Bytes stored)
{
	MemoryContext caller;
	uint32 checksum = 0;
	Bytes data;

	if (container->codec == CODEC_SNAPPY)
	{
		ice_check(stored.length >= sizeof(checksum), "Avro block lacks its checksum");
		stored.length -= sizeof(checksum);
		memcpy(&checksum, stored.data + stored.length, sizeof(checksum));
	}
	if (container->decompressed != NULL)
		pfree(container->decompressed);
	container->decompressed = NULL;
	caller = MemoryContextSwitchTo(container->context);
	data = codec_decompress_all(container->codec, stored, MAX_BLOCK_MB * ICE_MEGABYTE);
	MemoryContextSwitchTo(caller);
	container->decompressed = unconstify(uint8 *, data.data);
	ice_check(container->codec != CODEC_SNAPPY || codec_crc32(data) == pg_ntoh32(checksum),
			  "Avro block fails its checksum");
	return data;
}

bool
avro_container_next(AvroContainer *container, AvroBlock *block)
{
	int64 length;

	CHECK_FOR_INTERRUPTS();
	if (bytes_left(container) == 0)
		return false;
	block->record_count = read_long(container);
	ice_check(block->record_count >= 0, "Avro block has a negative count of records");
	length = read_length(container, "block");
	if (length > MAX_BLOCK_MB * ICE_MEGABYTE)
		ice_too_large("Avro block passes the limit of %d MB", MAX_BLOCK_MB);
	block->data = bytes_make(read_bytes(container, length + SYNC_LENGTH).data, length);
	ice_check(memcmp(block->data.data + length, container->sync, SYNC_LENGTH) == 0,
			  "Avro block does not end with the file's sync marker");
	if (container->codec != CODEC_NONE && length > 0)
		block->data = decompress_block(container, block->data);
	return true;
}
