/*
 * shim.h
 *		As much of PostgreSQL as base/, format/ and table/ need, for programs without a server.
 */
#ifndef ICE_SHIM_H
#define ICE_SHIM_H

#include "base/byte_source.h"

/*
 * Runs body(arg) in a new memory context, which is deleted afterwards.  After an ERROR, it prints
 * a line {"error": ..., "sqlstate": ..., "context": ...} and returns false.
 */
extern bool shim_run(void (*body)(void *arg), void *arg);

/* The most bytes that were allocated at one time since shim_run() began. */
extern size_t shim_peak_memory;

/* A local file, and how it has been read, apart from its tail. */
typedef struct ShimFile
{
	ByteSource source;
	MemoryContext context;
	int descriptor;
	int64 bytes_read;
} ShimFile;

extern ShimFile *shim_file_open(const char *path);

#endif
