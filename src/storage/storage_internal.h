/*
 * storage_internal.h
 *		What the files of storage/ share.
 *
 * access.c turns a path into a Location, which is local or belongs to an ObjectStore.  A store
 * says only how a request is addressed and signed, what a refusal means and how a folder is
 * listed; fetching, renewing credentials and reading ahead are the same for all stores.
 */
#ifndef ICE_STORAGE_INTERNAL_H
#define ICE_STORAGE_INTERNAL_H

#include "lib/stringinfo.h"

#include "storage/http.h"
#include "storage/storage.h"

struct Storage
{
	MemoryContext context;
	const ServerOptions *server;
	const MappingOptions *mapping;
	const TableOptions *table; /* or NULL */

	bool knows_local_roots;
	List *local_roots; /* resolved paths */

	StorageGrant grant;
	int grant_number; /* counts renewals */
	StorageRenewal renew;
	void *renew_arg;

	CacheKey cache_scope; /* empty if its files are not cached */
};

typedef struct ObjectStore ObjectStore;

/* Where a path leads, after rebasing and the checks of access. */
typedef struct Location
{
	Storage *storage;
	const ObjectStore *store; /* NULL: on this machine */
	const char *path;		  /* normalized; resolved if local */
	const char *shown;		  /* for messages */
	int64 added_by;			  /* see storage_open_file() */
} Location;

/* A request about one object, or one page of a folder's listing. */
typedef struct ObjectRequest
{
	Location location;
	ByteRange range;
	size_t max_body;
	const char *query; /* of a listing, or NULL */

	MemoryContext context;
	HttpRequest *http;
	int grant_number;	  /* with which it was made */
	bool uses_grant;	  /* set by the store: vended keys signed it */
	const char *key_hint; /* set by the store: what to do if access is denied */
} ObjectRequest;

struct ObjectStore
{
	const char *scheme;

	/* Fills in the URL and the credentials of request->http. */
	void (*address)(ObjectRequest *request);

	/* Whether a reply says only that the object does not exist. */
	bool (*is_missing)(const HttpReply *reply);

	/* Raises the error for a reply that is no success. */
	void (*refuse)(ObjectRequest *request, const HttpReply *reply);

	Listing (*list)(const Location *folder, ListingScope scope);
};

extern const ObjectStore s3_store;

/* access.c */
extern Location location_find(Storage *storage, const char *path);
extern bool storage_holds_local(Storage *storage, const char *resolved);

/* object.c; a request that is started must be polled or waited for to be sent */
extern ObjectRequest *object_start(const Location *location, ByteRange range, size_t max_body,
								   const char *query);
extern const HttpReply *object_wait(ObjectRequest *request, bool missing_ok);
extern void object_release(ObjectRequest *request);
extern const char *grant_lookup(const StorageGrant *grant, const char *prefix, const char *key);
extern const char *grant_longest_prefix(const StorageGrant *grant, const char *path,
										const char *key_start);

/* remote_source.c */
extern ByteSource *remote_open(const Location *location, int64 expected_size);
extern void remote_warm(ByteSource *source);

/* piece_cache.c */
extern void storage_begin_file_key(const Location *location, StringInfo key);
extern void piece_cache_attach(ByteSource *source, const Location *location);

/* local.c */
extern ByteSource *local_open(const Location *location);
extern bool local_read_file(const Location *location, bool missing_ok, Bytes *content);
extern StorageEntry *local_stat(const Location *location);
extern Listing local_list(const Location *folder);

#endif
