/*
 * storage.c
 *		storage.h, passed on to local files or to an object store.
 */
#include "postgres.h"

#include "utils/acl.h"
#include "utils/memutils.h"

#include "base/limits.h"
#include "storage/aws/aws_credentials.h"
#include "storage/data_cache.h"
#include "storage/object/object_store.h"

/* What a store that ignores ranges may send when it is asked for one byte. */
#define MAX_PROBE_REPLY ((size_t) 32 * 1024 * 1024)

struct Download
{
	Location location;
	MemoryContext context;
	ObjectRequest *request; /* NULL for a local file */
	Bytes content;			/* without data until it is finished */
};

Storage *
storage_create(const ServerOptions *server, const MappingOptions *mapping,
			   const TableOptions *table)
{
	Storage *storage = palloc(sizeof(Storage));

	storage_check_access(server, table);
	aws_credentials_check(server, mapping);
	*storage = (Storage){CurrentMemoryContext, server, mapping, table};
	storage->table_owner_owns_server =
		table != NULL && has_privs_of_role(table->owner, server->owner);
	return storage;
}

void
storage_set_grant(Storage *storage, StorageGrant grant, StorageRenewal renew, void *arg)
{
	storage->grant = grant;
	storage->renew = renew;
	storage->renew_arg = arg;
}

void
storage_set_signer(Storage *storage, StorageSigner signer, void *arg)
{
	storage->signer = signer;
	storage->signer_arg = arg;
}

void
storage_set_fallback(Storage *storage, bool has_fallback)
{
	storage->has_fallback = has_fallback;
}

void
storage_set_cache_scope(Storage *storage, CacheKey scope)
{
	storage->cache_scope = scope;
}

/*
 * The file may have gone with a snapshot that a cached pointer still leads to.  A statement that
 * cannot move on fails, but the next one then asks the catalog, whatever its TTL.
 */
void
storage_note_missing(const Location *location)
{
	const CacheKey *scope = &location->storage->cache_scope;

	if (scope->bytes.length > 0)
		cache_outdate_group(scope->group, NULL);
}

void
storage_forget_group(uint64 group)
{
	data_cache_forget_group(group);
}

ByteSource *
storage_open_file(Storage *storage, const char *path, int64 expected_size, int64 added_by)
{
	Location location = location_find(storage, path);
	ByteSource *source;

	location.added_by = added_by;
	source = location.store != NULL ? remote_open(&location, expected_size) : local_open(&location);
	piece_cache_attach(source, &location);
	return source;
}

void
storage_warm_file(ByteSource *source)
{
	remote_warm(source);
}

Download *
storage_start_download(Storage *storage, const char *path)
{
	Download *download = palloc0(sizeof(Download));

	download->location = location_find(storage, path);
	download->context = CurrentMemoryContext;
	if (download->location.store != NULL)
	{
		download->request =
			object_start(&download->location, (ObjectCall){.max_body = ICE_MAX_METADATA_BYTES});
		http_poll();
	}
	return download;
}

static bool
download_complete(Download *download, bool missing_ok)
{
	MemoryContext previous;
	bool exists;

	if (download->content.data != NULL)
		return true;
	if (download->request != NULL)
	{
		exists = object_wait(download->request, missing_ok) != NULL;
		if (exists)
			download->content = http_take_body(download->request->http);
		object_release(download->request);
		download->request = NULL;
		return exists;
	}
	previous = MemoryContextSwitchTo(download->context);
	exists = local_read_file(&download->location, missing_ok, &download->content);
	MemoryContextSwitchTo(previous);
	return exists;
}

Bytes
storage_finish_download(Download *download)
{
	download_complete(download, false);
	return download->content;
}

Bytes
storage_read_file(Storage *storage, const char *path)
{
	return storage_finish_download(storage_start_download(storage, path));
}

bool
storage_try_read_file(Storage *storage, const char *path, Bytes *content)
{
	Download *download = storage_start_download(storage, path);
	bool exists = download_complete(download, true);

	*content = download->content;
	return exists;
}

/* Asks for one byte: a refusal of HEAD would come without its reason. */
static StorageEntry *
object_stat(const Location *location)
{
	ByteRange range = {location->store->protocol->has_suffix_ranges ? HTTP_RANGE_SUFFIX : 0, 1};
	ObjectRequest *request =
		object_start(location, (ObjectCall){.range = range, .max_body = MAX_PROBE_REPLY});
	const HttpReply *reply = object_wait(request, true);
	StorageEntry *entry = NULL;

	if (reply != NULL)
	{
		entry = palloc0(sizeof(StorageEntry));
		entry->version =
			psprintf("%s %s " INT64_FORMAT, reply->etag, reply->last_modified, reply->file_size);
	}
	object_release(request);
	return entry;
}

StorageEntry *
storage_stat(Storage *storage, const char *path)
{
	Location location = location_find(storage, path);
	StorageEntry *entry = location.store != NULL ? object_stat(&location) : local_stat(&location);

	if (entry != NULL)
		entry->name = path;
	return entry;
}

Listing
storage_list(Storage *storage, const char *folder, ListingScope scope)
{
	Location location = location_find(storage, folder);

	return location.store != NULL ? object_list(&location, scope) : local_list(&location);
}

void
storage_walk(Storage *storage, const char *folder, StorageVisitor visit, void *arg)
{
	Location location = location_find(storage, folder);

	if (location.store != NULL)
		object_walk(&location, folder, visit, arg);
	else
		local_walk(&location, folder, visit, arg);
}
