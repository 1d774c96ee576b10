/*
 * storage.h
 *		Reading a table's files, wherever they lie.
 *
 * Paths are given as metadata spells them.  A Storage rebases them (original_location), checks
 * that they may be reached, and signs its requests.  A missing file is ERRCODE_UNDEFINED_FILE.
 */
#ifndef ICE_STORAGE_H
#define ICE_STORAGE_H

#include "base/byte_source.h"

/* What this process has asked for so far.  Take differences to charge the work to someone. */
typedef struct IoCounters
{
	int64 catalog_requests;
	int64 storage_requests; /* HTTP requests, and reads of local files */
	int64 bytes_read;
} IoCounters;

extern IoCounters io_counters;

/* Adds the work since `before` was copied from io_counters. */
static inline void
io_counters_charge(IoCounters *total, const IoCounters *before)
{
	total->catalog_requests += io_counters.catalog_requests - before->catalog_requests;
	total->storage_requests += io_counters.storage_requests - before->storage_requests;
	total->bytes_read += io_counters.bytes_read - before->bytes_read;
}

typedef struct Storage Storage;

/*
 * Opens a file in the current memory context.  `expected_size` is a hint that may be wrong, or
 * -1.  Nothing is requested yet.
 */
extern ByteSource *storage_open_file(Storage *storage, const char *path, int64 expected_size);

/* Starts fetching a remote file's end, or all of a small one, without waiting for it. */
extern void storage_warm_file(ByteSource *source);

/* A whole file, palloc'd. */
extern Bytes storage_read_file(Storage *storage, const char *path);

/*
 * A whole file on its way.  Any number may be started; iceberg_fdw.max_concurrent_requests are
 * under way at once, and all advance while any is waited for.  A download is abandoned when the
 * memory context that it was started in is reset; its result lives there too.
 */
typedef struct Download Download;

extern Download *storage_start_download(Storage *storage, const char *path);
extern Bytes storage_finish_download(Download *download);

#endif
