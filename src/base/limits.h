/*
 * limits.h
 *		The limits on input that hold in every format, and the cap on the memory that reading takes.
 *
 * A few bytes of a file can stand for gigabytes, in each of its columns and in each file that is
 * open.  So a decoder asks read_memory_check() before any allocation that its input's own length
 * does not bound.  docs/limits.md lists these limits and each format's own.
 */
#ifndef ICE_LIMITS_H
#define ICE_LIMITS_H

#include "lib/stringinfo.h"

#include "base/error.h"

#define ICE_MEGABYTE ((size_t) 1024 * 1024)

/* A metadata file, manifest list or manifest: as stored, decompressed and decoded. */
#define ICE_MAX_METADATA_MB 512
#define ICE_MAX_METADATA_BYTES (ICE_MAX_METADATA_MB * ICE_MEGABYTE)

/* Of a schema, a name mapping or a file, at all depths. */
#define ICE_MAX_FIELDS 50000

/* These are settings, but lie here because the layers that ask them know nothing of settings. */
typedef struct ReadLimits
{
	int memory;			   /* kB */
	int compression_ratio; /* 0: any */
} ReadLimits;

#define DEFAULT_READ_MEMORY (2 * 1024 * 1024)
#define DEFAULT_COMPRESSION_RATIO 1000

extern ReadLimits read_limits;

/* Each raises an error that names `what` and the limit, if that is passed. */
extern void limit_check_fields(int64 count, const char *what);
extern void limit_check_metadata(size_t length, const char *what);

/* The most that `stored` bytes may decompress to, and the error for more. */
extern size_t limit_of_plain_length(size_t stored);
extern void limit_check_ratio(size_t stored, size_t plain);

/* A part of the memory that this process holds for reading. */
typedef struct ReadMemory ReadMemory;

/* Counts all of a context and of its children, until it is reset. */
extern ReadMemory *read_memory_watch(MemoryContext context);

/* Says which watched context grows from now on, if any.  The one before is counted as it stands. */
extern void read_memory_focus(ReadMemory *memory);

/* Raises an error unless there is room for `more` bytes. */
extern void read_memory_check(size_t more);

/* Checks for memory that a library will take, and counts it until the current context is reset. */
extern void read_memory_reserve(size_t size);

/* palloc(), after a check. */
extern void *read_memory_allocate(size_t size);

extern void limit_check_long_json(const StringInfoData *json);

/* To be called as the JSON text of one value grows. */
static inline void
limit_check_json(const StringInfoData *json)
{
	if (unlikely(json->len > ICE_MEGABYTE))
		limit_check_long_json(json);
}

#endif
