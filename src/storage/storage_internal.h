/*
 * storage_internal.h
 *		What the files of storage/ share.
 *
 * access.c turns a path into a Location, which is local or belongs to a store of object_store.h.
 */
#ifndef ICE_STORAGE_INTERNAL_H
#define ICE_STORAGE_INTERNAL_H

#include "lib/stringinfo.h"

#include "storage/http/http.h"
#include "storage/storage.h"

struct Storage
{
	MemoryContext context;
	const ServerOptions *server;
	const MappingOptions *mapping;
	const TableOptions *table; /* or NULL */

	bool table_owner_owns_server;
	bool has_fallback;
	bool knows_local_roots;
	List *local_roots;	  /* resolved paths */
	List *writable_roots; /* those of them in which files may be changed */

	StorageGrant grant;
	int grant_number; /* counts renewals */
	StorageRenewal renew;
	void *renew_arg;
	StorageSigner signer; /* or NULL */
	void *signer_arg;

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

/* storage.c */
extern void storage_note_missing(const Location *location);

/* access.c */
extern Location location_find(Storage *storage, const char *path);
extern Location location_find_writable(Storage *storage, const char *path);
extern bool storage_holds_local(Storage *storage, const char *resolved);

/* object_address.c */
extern const ObjectStore *object_store_find(const char *path);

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
extern void local_walk(const Location *folder, const char *as_given, StorageVisitor visit,
					   void *arg);

/* local_write.c */
extern ByteSink *local_create(const Location *location);
extern void local_write(const Location *location, Bytes content);
extern bool local_write_if_absent(const Location *location, Bytes content,
								  volatile bool *is_in_doubt);
extern bool local_delete(const Location *location, bool may_fail);

#endif
