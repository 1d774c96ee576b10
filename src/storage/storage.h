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
#include "cache/cache.h"
#include "options/options.h"

/* What this process has asked for so far.  Take differences to charge the work to someone. */
typedef struct IoCounters
{
	int64 catalog_requests;
	int64 storage_requests; /* HTTP requests, and reads of local files */
	int64 bytes_read;		/* from storage */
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
 * -1.  What is cached of the file counts only for the same `added_by`, the snapshot that added it
 * to its table.  Nothing is requested yet.
 */
extern ByteSource *storage_open_file(Storage *storage, const char *path, int64 expected_size,
									 int64 added_by);

/*
 * Lets the files that are opened from now on be cached, under keys that begin with this one.  It
 * must tell apart tables and user mappings, and live as long as the storage.
 */
extern void storage_set_cache_scope(Storage *storage, CacheKey scope);

/* Makes the data cache forget the files of the scopes that have this group. */
extern void storage_forget_group(uint64 group);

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

/* The rest is for catalogs. */

/* One setting that a catalog vends, named as in Iceberg's clients. */
typedef struct StorageProperty
{
	const char *prefix; /* of the paths that it is for; empty for all */
	const char *key;
	const char *value;
} StorageProperty;

/* Access that a catalog has granted. */
typedef struct StorageGrant
{
	List *properties; /* of StorageProperty; of two with one prefix and key, the later counts */
	int64 renew_at;	  /* a TimestampTz, or 0 if no expiry is known */
} StorageGrant;

/* Asks the catalog for a new grant, allocated in the current memory context. */
typedef StorageGrant (*StorageRenewal)(void *arg);

/*
 * Storage for a table or, if `table` is NULL, for the server's warehouse.  It lives in the current
 * memory context and keeps the pointers.  Raises the errors of storage_check_access().
 */
extern Storage *storage_create(const ServerOptions *server, const MappingOptions *mapping,
							   const TableOptions *table);

/* `renew` is called when the grant is about to expire, and once when a store refuses it. */
extern void storage_set_grant(Storage *storage, StorageGrant grant, StorageRenewal renew,
							  void *arg);

/* An error unless the server's and the table's (or NULL) owners may name what their options do. */
extern void storage_check_access(const ServerOptions *server, const TableOptions *table);

/* The file that a table's metadata_location names, or NULL. */
extern const char *storage_pinned_metadata(const TableOptions *table);

/* As storage_read_file(), but false if there is no such file. */
extern bool storage_try_read_file(Storage *storage, const char *path, Bytes *content);

typedef struct StorageEntry
{
	const char *name; /* within its folder */
	bool is_folder;
	const char *version; /* changes when the file does; NULL in a listing of a local folder */
	int64 modified;		 /* in microseconds; 0 if not known */
} StorageEntry;

/* Looks at one file; NULL if there is none.  The entry's name is the path. */
extern StorageEntry *storage_stat(Storage *storage, const char *path);

/* What to list of a folder.  A local folder is always listed whole. */
typedef struct ListingScope
{
	const char *after; /* only names that sort after this one, or NULL */
	int limit;		   /* stop after one request for this many entries, or 0 */
} ListingScope;

typedef struct Listing
{
	bool exists; /* in an object store: something was found */
	bool is_truncated;
	List *entries; /* of StorageEntry, in no order */
} Listing;

extern Listing storage_list(Storage *storage, const char *folder, ListingScope scope);

#endif
