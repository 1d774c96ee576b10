/*
 * storage.h
 *		Reading and writing a table's files, wherever they lie.
 *
 * Paths are given as metadata spells them.  A Storage rebases them (original_location), checks
 * that they may be reached, and signs its requests.  A missing file is ERRCODE_UNDEFINED_FILE.
 */
#ifndef ICE_STORAGE_H
#define ICE_STORAGE_H

#include "base/byte_sink.h"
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

/*
 * An error unless files may be changed at that path, which all that follow check too.  A local one
 * needs pg_write_server_files of the owner who named its folder.  No request is made.
 */
extern void storage_check_writable(Storage *storage, const char *path);

/*
 * Starts a file under a name that is new, in the current memory context.  Of a large one that is
 * abandoned, a store keeps the parts until the path is given to one of the deleting functions.
 */
extern ByteSink *storage_create_file(Storage *storage, const char *path);

/* Writes or replaces a whole file, atomically. */
extern void storage_write_file(Storage *storage, const char *path, Bytes content);

/*
 * Likewise, but false if the file exists.  After an error, *is_in_doubt tells whether it may have
 * been created all the same.  The content must be unique, since that is how the file is recognized
 * after a lost reply.  Some stores that imitate S3 ignore the condition, and always give true.
 */
extern bool storage_write_if_absent(Storage *storage, const char *path, Bytes content,
									volatile bool *is_in_doubt);

/* Deletes the files at these paths, side by side.  One that is missing counts as deleted. */
extern void storage_delete_files(Storage *storage, const List *paths);

/*
 * Likewise, but it raises no error other than a cancel, and returns how many may be left.  It can
 * be called while a transaction aborts, if the storage has written or checked such a path before.
 */
extern int storage_try_delete_files(Storage *storage, const List *paths);

typedef struct StorageFile
{
	const char *path; /* begins with the folder as it was given; valid during the call */
	int64 size;
	int64 modified; /* microseconds since 1970; 0 if not known */
} StorageFile;

typedef void (*StorageVisitor)(const StorageFile *file, void *arg);

/*
 * Visits all files under a folder, at any depth and in no order, in the current memory context.  A
 * missing folder is an empty one.  Local links are neither visited nor followed.
 */
extern void storage_walk(Storage *storage, const char *folder, StorageVisitor visit, void *arg);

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

/* Says that the caller can do without what it reads, so that a 503 is not waited out. */
extern void storage_set_fallback(Storage *storage, bool has_fallback);

/* An S3 request that the catalog is to sign. */
typedef struct RemoteSigning
{
	const char *method;
	const char *url; /* may be replaced */
	const char *region;
	List *headers; /* in: lines that go with the request; out: lines to add */
	const StorageGrant *grant;
	const char *path; /* of the file or folder, normalized */
} RemoteSigning;

/* It may make requests, and allocates its results in the current memory context. */
typedef void (*StorageSigner)(RemoteSigning *signing, void *arg);

/* Has all S3 requests signed that no vended keys apply to, and once more after a refusal. */
extern void storage_set_signer(Storage *storage, StorageSigner signer, void *arg);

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
	int limit;		   /* stop after the page that reaches this many entries, or 0 */
	const char *start; /* only names that start with this, or NULL */
} ListingScope;

typedef struct Listing
{
	bool exists; /* in an object store: something was found */
	bool is_truncated;
	List *entries; /* of StorageEntry, in no order */
} Listing;

extern Listing storage_list(Storage *storage, const char *folder, ListingScope scope);

#endif
