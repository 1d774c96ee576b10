/*
 * object.c
 *		Requests to any object store, sent again when their credentials or their address were old.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "storage/object/object_store.h"

#define MAX_SHORT_REPLY ((size_t) 1024 * 1024)

/* A wrong hint of a file's size costs at most two further requests. */
#define MAX_SIZE_CORRECTIONS 2

static void
grant_renew(Storage *storage)
{
	MemoryContext previous = MemoryContextSwitchTo(storage->context);

	storage->grant = storage->renew(storage->renew_arg);
	storage->grant_number++;
	MemoryContextSwitchTo(previous);
}

/* The old credentials may outlast an outage of the catalog.  If not, their refusal renews them. */
static void
grant_renew_early(Storage *storage)
{
	MemoryContext caller = CurrentMemoryContext;

	PG_TRY();
	{
		grant_renew(storage);
	}
	PG_CATCH();
	{
		if (!http_error_is_outage(geterrcode()))
			PG_RE_THROW();
		MemoryContextSwitchTo(caller);
		FlushErrorState();
		storage->grant.renew_at = 0;
	}
	PG_END_TRY();
}

/* Whether the file's end is wanted from a store that must be told where that is. */
static bool
guesses_end(const ObjectRequest *request)
{
	return request->call.range.offset == HTTP_RANGE_SUFFIX &&
		   !request->location.store->protocol->has_suffix_ranges;
}

/* Neither a clean-up nor a look for a pointer that stale_if_error can do without waits for long. */
static bool
outwaits_outage(const ObjectRequest *request)
{
	const Storage *storage = request->location.storage;

	if (request->call.action == OBJECT_READ || request->call.action == OBJECT_LIST)
		return !storage->has_fallback;
	return request->call.action == OBJECT_WRITE;
}

static void
http_fill(HttpRequest *http, const ObjectRequest *request)
{
	static const char *const actions[] = {"read file", "list folder", "write file", "delete file"};
	const ObjectCall *call = &request->call;

	http_route(http, request->location.storage->server);
	http->subject = psprintf("%s \"%s\"", actions[call->action], request->location.shown);
	http->method = call->method;
	http->headers = list_copy(call->headers);
	http->body = call->body;
	if (call->method == HTTP_PUT || call->method == HTTP_POST)
		http->content_type = either(call->content_type, "application/octet-stream");
	http->max_body = call->max_body > 0 ? call->max_body : MAX_SHORT_REPLY;
	http->is_throttled = reply_is_throttled;
	http->outwaits_503 = outwaits_outage(request);
	http->range = call->range;
	http->range_may_pass_end = guesses_end(request);
	if (http->range_may_pass_end)
		http->range.offset = Max(call->expected_size, call->range.length) - call->range.length;
}

static void
object_send(ObjectRequest *request)
{
	Storage *storage = request->location.storage;
	MemoryContext previous;
	HttpRequest *http;

	if (storage->grant.renew_at != 0 && GetCurrentTimestamp() >= storage->grant.renew_at)
		grant_renew_early(storage);
	previous = MemoryContextSwitchTo(request->context);
	http = http_create(HTTP_PEER_STORAGE);
	request->was_in_doubt = object_is_in_doubt(request);
	if (request->http != NULL)
		http_release(request->http);
	request->http = http;
	request->grant_number = storage->grant_number;
	request->uses_grant = false;
	request->token_purpose = request->token = request->region = request->key_hint = NULL;

	MemoryContextSwitchTo(http->context);
	http_fill(http, request);
	request->location.store->address(request);
	MemoryContextSwitchTo(previous);
	http_start(http);
}

/* Queues a request, which belongs to the current memory context. */
ObjectRequest *
object_start(const Location *location, ObjectCall call)
{
	ObjectRequest *request = palloc(sizeof(ObjectRequest));

	*request = (ObjectRequest){*location, call, CurrentMemoryContext};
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

/* Whether other credentials are worth a try.  *renewed is set once they are the newest. */
static bool
credentials_replace(const ObjectRequest *request, const HttpReply *reply, bool *renewed)
{
	Storage *storage = request->location.storage;

	if (*renewed || !status_may_mean_expiry(reply->status))
		return false;
	if (request->uses_grant && storage->renew != NULL)
	{
		/* Of many requests that were refused together, only the first asks the catalog. */
		*renewed = request->grant_number == storage->grant_number;
		if (*renewed)
			grant_renew(storage);
		return true;
	}
	if (request->token_purpose == NULL || !reply_rejects_credentials(reply))
		return false;
	token_cache_discard(storage->server, storage->mapping, request->token_purpose, request->token);
	*renewed = true;
	return true;
}

/* Whether a guess missed the file's end, which is then guessed anew. */
static bool
guess_correct(ObjectRequest *request, const HttpReply *reply)
{
	ByteRange asked = request->http->range;

	if (reply->status == HTTP_RANGE_NOT_SATISFIABLE && asked.offset > 0)
		request->call.expected_size = 0;
	else if (reply->status == HTTP_PARTIAL_CONTENT && range_end(asked) < reply->file_size)
		request->call.expected_size = reply->file_size;
	else
		return false;
	return true;
}

/* The last reply, whatever its status, or NULL if none came. */
const HttpReply *
object_try_wait(ObjectRequest *request)
{
	const ObjectStore *store = request->location.store;
	bool may_adapt = store->adapt != NULL;
	bool renewed = false;
	int corrections = 0;

	for (;;)
	{
		const HttpReply *reply = http_try_wait(request->http);

		if (reply == NULL)
			return NULL;
		if (guesses_end(request) && guess_correct(request, reply))
		{
			if (++corrections > MAX_SIZE_CORRECTIONS)
				ereport(
					ERROR, errcode(ERRCODE_IO_ERROR),
					errmsg("file \"%s\" changed while it was being read", request->location.shown));
		}
		else if (may_adapt && reply->status / 100 != 2 && store->adapt(request, reply))
			may_adapt = false;
		else if (!credentials_replace(request, reply, &renewed))
			return reply;
		object_send(request);
	}
}

/*
 * The successful reply, or NULL for a missing object if that is allowed.  The start or the end of
 * an empty file may come as a reply of 416.
 */
const HttpReply *
object_wait(ObjectRequest *request, bool missing_ok)
{
	const HttpReply *reply = object_try_wait(request);
	const ObjectCall *call = &request->call;
	bool is_success;

	if (reply == NULL)
		reply = http_wait(request->http);
	if (missing_ok && reply_is_missing(reply))
		return NULL;
	if (call->method != HTTP_GET)
		is_success = reply->status / 100 == 2;
	else if (reply->status == HTTP_RANGE_NOT_SATISFIABLE)
		is_success = call->range.length > 0 && call->range.offset <= 0;
	else
		is_success = reply->status == HTTP_OK || reply->status == HTTP_PARTIAL_CONTENT;
	if (!is_success)
		object_refuse(request, reply);
	return reply;
}

/* See http_is_in_doubt(). */
bool
object_is_in_doubt(const ObjectRequest *request)
{
	return request->was_in_doubt || (request->http != NULL && http_is_in_doubt(request->http));
}

void
object_release(ObjectRequest *request)
{
	http_release(request->http);
	pfree(request);
}
