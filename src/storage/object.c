/*
 * object.c
 *		Requests to any object store, with vended credentials renewed as they expire.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "storage/path.h"
#include "storage/storage_internal.h"

/* The value that the grant gives a key under exactly that prefix, or NULL. */
const char *
grant_lookup(const StorageGrant *grant, const char *prefix, const char *key)
{
	for (int i = list_length(grant->properties) - 1; i >= 0; i--)
	{
		const StorageProperty *property = list_nth(grant->properties, i);

		if (strcmp(property->key, key) == 0 && strcmp(property->prefix, prefix) == 0)
			return property->value[0] != '\0' ? property->value : NULL;
	}
	return NULL;
}

/* The longest prefix of a normalized path that has a key starting with `key_start`, or "". */
const char *
grant_longest_prefix(const StorageGrant *grant, const char *path, const char *key_start)
{
	const char *longest = "";
	size_t longest_length = 0;
	ListCell *cell;

	foreach (cell, grant->properties)
	{
		const StorageProperty *property = lfirst(cell);
		Bytes prefix = bytes_of_string(path_normalize(property->prefix));

		if (prefix.length > longest_length && bytes_start_with(bytes_of_string(path), prefix) &&
			strncmp(property->key, key_start, strlen(key_start)) == 0)
		{
			longest = property->prefix;
			longest_length = prefix.length;
		}
	}
	return longest;
}

static void
grant_renew(Storage *storage)
{
	MemoryContext previous = MemoryContextSwitchTo(storage->context);

	storage->grant = storage->renew(storage->renew_arg);
	storage->grant_number++;
	MemoryContextSwitchTo(previous);
}

static void
object_send(ObjectRequest *request)
{
	Storage *storage = request->location.storage;
	MemoryContext previous;
	HttpRequest *http;

	if (storage->grant.renew_at != 0 && GetCurrentTimestamp() >= storage->grant.renew_at)
		grant_renew(storage);
	previous = MemoryContextSwitchTo(request->context);
	http = http_create(HTTP_PEER_STORAGE);
	if (request->http != NULL)
		http_release(request->http);
	request->http = http;
	request->grant_number = storage->grant_number;

	MemoryContextSwitchTo(http->context);
	http->subject = psprintf(request->query != NULL ? "list folder \"%s\"" : "read file \"%s\"",
							 request->location.shown);
	http_route(http, storage->server);
	http->range = request->range;
	http->max_body = request->max_body;
	request->location.store->address(request);
	MemoryContextSwitchTo(previous);
	http_start(http);
}

/* Queues a request, which belongs to the current memory context. */
ObjectRequest *
object_start(const Location *location, ByteRange range, size_t max_body, const char *query)
{
	ObjectRequest *request = palloc(sizeof(ObjectRequest));

	*request = (ObjectRequest){*location, range, max_body, query, CurrentMemoryContext};
	object_send(request);
	return request;
}

/* Stores disagree about the status that expired credentials get. */
static bool
status_may_mean_expiry(int status)
{
	return status == HTTP_BAD_REQUEST || status == HTTP_UNAUTHORIZED || status == HTTP_FORBIDDEN ||
		   status == HTTP_AUTHENTICATION_TIMEOUT;
}

static const HttpReply *
object_wait_renewing(ObjectRequest *request)
{
	Storage *storage = request->location.storage;
	const HttpReply *reply = http_wait(request->http);
	bool renewed = false;

	while (request->uses_grant && !renewed && status_may_mean_expiry(reply->status))
	{
		/* Of many requests that were refused together, only the first asks the catalog. */
		renewed = request->grant_number == storage->grant_number;
		if (renewed)
			grant_renew(storage);
		object_send(request);
		reply = http_wait(request->http);
	}
	return reply;
}

/*
 * The successful reply, or NULL for a missing object if that is allowed.  The end of an empty file
 * may come as a reply of 416.
 */
const HttpReply *
object_wait(ObjectRequest *request, bool missing_ok)
{
	const ObjectStore *store = request->location.store;
	const HttpReply *reply = object_wait_renewing(request);

	if (missing_ok && store->is_missing(reply))
		return NULL;
	if (reply->status != HTTP_OK && reply->status != HTTP_PARTIAL_CONTENT &&
		(reply->status != HTTP_RANGE_NOT_SATISFIABLE || request->range.offset != HTTP_RANGE_SUFFIX))
		store->refuse(request, reply);
	return reply;
}

void
object_release(ObjectRequest *request)
{
	http_release(request->http);
	pfree(request);
}
