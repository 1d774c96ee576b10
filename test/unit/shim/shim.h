/*
 * shim.h
 *		As much of PostgreSQL as base/, format/ and table/ need, for programs without a server.
 */
#ifndef ICE_SHIM_H
#define ICE_SHIM_H

#include "format/file_reader.h"

/*
 * Runs body(arg) in a new memory context, which is deleted afterwards.  Returns the SQLSTATE of
 * its ERROR, or ERRCODE_SUCCESSFUL_COMPLETION.
 */
extern int shim_try(void (*body)(void *arg), void *arg);

/* Prints the last ERROR as a line {"error": ..., "sqlstate": ..., "context": ...}. */
extern void shim_print_error(void);

/* Both of the above. */
extern void shim_run(void (*body)(void *arg), void *arg);

/* Allocating more than this in all aborts the program. */
extern size_t shim_memory_cap;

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

/*
 * The schema that reads all of a file that Iceberg can hold; the file's fields get new ids.  INT96
 * and ORC's timestamps are read as `any_time`, unless that is ICE_UNKNOWN.
 */
extern IceField shim_mirror_schema(const FileReader *reader, IceType any_time);

#endif
