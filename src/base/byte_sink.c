/*
 * byte_sink.c
 *		Writing to a byte sink.
 */
#include "postgres.h"

#include "base/byte_sink.h"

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
