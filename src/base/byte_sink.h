/*
 * byte_sink.h
 *		A file that is being written from front to back, wherever it lies.
 *
 * storage/ implements this and format/ writes through it.  A sink that is not finished is
 * abandoned when the memory context that it was made in is reset or deleted, and leaves no file.
 */
#ifndef ICE_BYTE_SINK_H
#define ICE_BYTE_SINK_H

#include "base/bytes.h"

typedef struct ByteSink ByteSink;

struct ByteSink
{
	const char *path; /* for messages */
	int64 size;		  /* so far */

	/* Use the functions below in place of these. */
	void (*write)(ByteSink *sink, Bytes bytes);
	void (*finish)(ByteSink *sink);
};

/* Appends a copy.  Small pieces are cheap. */
extern void byte_sink_write(ByteSink *sink, Bytes bytes);

/* On return the file is whole and durable, and nothing more may be written. */
extern void byte_sink_finish(ByteSink *sink);

#endif
