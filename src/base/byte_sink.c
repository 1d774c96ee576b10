/*
 * byte_sink.c
 *		Writing to a byte sink, and the sink into memory.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "utils/memutils.h"

#include "base/byte_sink.h"

typedef struct MemorySink
{
	ByteSink sink;
	StringInfoData content;
} MemorySink;

void
byte_sink_write(ByteSink *sink, Bytes bytes)
{
	if (sink->write == NULL)
		elog(ERROR, "file \"%s\" is already finished", sink->path);
	if (bytes.length > 0)
		sink->write(sink, bytes);
	sink->size += (int64) bytes.length;
}

void
byte_sink_finish(ByteSink *sink)
{
	void (*finish)(ByteSink * sink) = sink->finish;

	sink->write = NULL;
	sink->finish = NULL;
	if (finish != NULL)
		finish(sink);
}

static void
memory_write(ByteSink *sink, Bytes bytes)
{
	if (bytes.length >= MaxAllocSize - (size_t) sink->size)
		ice_too_large("file \"%s\" passes the limit of 1 GB", sink->path);
	appendBinaryStringInfo(&((MemorySink *) sink)->content, (const char *) bytes.data,
						   (int) bytes.length);
}

ByteSink *
byte_sink_in_memory(const char *path)
{
	MemorySink *memory = palloc(sizeof(MemorySink));

	memory->sink = (ByteSink){path, 0, memory_write, NULL};
	initStringInfo(&memory->content);
	return &memory->sink;
}

Bytes
byte_sink_content(const ByteSink *in_memory)
{
	const StringInfoData *content = &((const MemorySink *) in_memory)->content;

	return bytes_make(content->data, content->len);
}
