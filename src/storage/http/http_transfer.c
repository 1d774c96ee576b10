/*
 * http_transfer.c
 *		One attempt at a request: its libcurl handle, and the reply as it arrives.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "storage/http/http_internal.h"
#include "storage/storage.h"

#define MAX_REFUSAL_BODY ((size_t) 64 * 1024)
#define MAX_HEADER_BYTES ((size_t) 64 * 1024)
#define RECEIVE_BUFFER_SIZE (128L * 1024)

/* Receiving less than this is cheaper than losing the connection by cutting the reply short. */
#define LONG_BODY ((size_t) 1024 * 1024)

/* A reply that grows by this much is alive, and gets request_timeout anew. */
#define PROGRESS_STEP ((size_t) 64 * 1024)

static bool
status_is_success(int status)
{
	return status >= HTTP_OK && status < 300;
}

/* Keeps a line without the white space at its end.  Lines beyond the limit count as absent. */
static size_t
header_received(char *data, size_t size, size_t count, void *arg)
{
	Transfer *transfer = arg;
	size_t length = size * count;
	ReplyHeader *header;

	transfer->header_bytes += length;
	if (transfer->header_bytes > MAX_HEADER_BYTES)
		return size * count;
	while (length > 0 && (unsigned char) data[length - 1] <= ' ')
		length--;
	header = MemoryContextAllocExtended(transfer->request.context, sizeof(ReplyHeader) + length + 1,
										MCXT_ALLOC_NO_OOM);
	if (header == NULL)
	{
		transfer->failure = FAILURE_NO_MEMORY;
		return 0;
	}
	memcpy(header->line, data, length);
	header->line[length] = '\0';
	header->previous = transfer->last_header;
	transfer->last_header = header;
	return size * count;
}

const char *
http_reply_header(const HttpRequest *request, const char *name)
{
	size_t length = strlen(name);

	for (const ReplyHeader *header = ((const Transfer *) request)->last_header; header != NULL;
		 header = header->previous)
		if (pg_strncasecmp(header->line, name, length) == 0 && header->line[length] == ':')
			return header->line + length + 1 + strspn(header->line + length + 1, " \t");
	return NULL;
}

/* A value that does not fit counts as absent. */
static void
header_copy(const Transfer *transfer, const char *name, char *into, size_t room)
{
	const char *value = http_reply_header(&transfer->request, name);

	strlcpy(into, value != NULL && strlen(value) < room ? value : "", room);
}

/* Makes room for `length` bytes and a NUL, without raising an error. */
static bool
buffer_reserve(Transfer *transfer, size_t length, size_t limit)
{
	size_t capacity = Max(length, Min(transfer->capacity * 2, limit));
	uint8 *buffer;

	if (transfer->buffer != NULL && length <= transfer->capacity)
		return true;
	buffer = MemoryContextAllocExtended(transfer->body_context, capacity + 1, MCXT_ALLOC_NO_OOM);
	if (buffer == NULL)
		return false;
	if (transfer->buffer != NULL)
	{
		memcpy(buffer, transfer->buffer, transfer->reply.body.length);
		pfree(transfer->buffer);
	}
	transfer->buffer = buffer;
	transfer->capacity = capacity;
	return true;
}

static int
transfer_status(const Transfer *transfer)
{
	long status = 0;

	curl_easy_getinfo(transfer->handle, CURLINFO_RESPONSE_CODE, &status);
	return (int) status;
}

/* The room to have for a body that has reached `length`: what was announced, if it is more. */
static size_t
body_expected_length(const Transfer *transfer, size_t length)
{
	curl_off_t announced = -1;

	curl_easy_getinfo(transfer->handle, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &announced);
	return announced > 0 ? Max((size_t) announced, length) : length;
}

static void
body_note_growth(Transfer *transfer, size_t added)
{
	const HttpRequest *request = &transfer->request;
	size_t length = transfer->reply.body.length;

	if (request->peer == HTTP_PEER_STORAGE)
		io_counters.bytes_read += (int64) added;
	if (length - transfer->progress_mark >= PROGRESS_STEP)
	{
		transfer->progress_mark = length;
		transfer->stalled_ms = 0;
	}
	if (request->has_enough != NULL && length >= LONG_BODY && length - added < LONG_BODY)
		transfer->reply.is_cut_short =
			request->has_enough(bytes_make(transfer->buffer, length), request->has_enough_arg);
}

/* Taking fewer bytes than were offered makes libcurl end the transfer. */
static size_t
body_received(char *data, size_t size, size_t count, void *arg)
{
	Transfer *transfer = arg;
	size_t *length = &transfer->reply.body.length;
	size_t taken = size * count;
	size_t limit = Min(transfer->request.max_body, MaxAllocSize - 1);
	size_t needed = body_expected_length(transfer, *length + taken);

	if (!status_is_success(transfer_status(transfer)))
	{
		limit = MAX_REFUSAL_BODY;
		transfer->reply.is_cut_short = taken > limit - *length;
		taken = Min(taken, limit - *length);
		needed = *length + taken;
	}
	if (needed > limit || !buffer_reserve(transfer, needed, limit))
	{
		transfer->failure = needed > limit ? FAILURE_TOO_LARGE : FAILURE_NO_MEMORY;
		return 0;
	}
	memcpy(transfer->buffer + *length, data, taken);
	*length += taken;
	body_note_growth(transfer, taken);
	return transfer->reply.is_cut_short ? 0 : taken;
}

static void
transfer_add_headers(Transfer *transfer, const List *lines)
{
	ListCell *cell;

	foreach (cell, lines)
	{
		struct curl_slist *longer = curl_slist_append(transfer->header_list, lfirst(cell));

		if (longer == NULL)
			http_out_of_memory();
		transfer->header_list = longer;
	}
}

char *
http_range_text(const HttpRequest *request)
{
	ByteRange range = request->range;

	if (range.length == 0)
		return NULL;
	if (range.offset == HTTP_RANGE_SUFFIX)
		return psprintf("bytes=-" INT64_FORMAT, range.length);
	return psprintf("bytes=" INT64_FORMAT "-" INT64_FORMAT, range.offset, range_end(range) - 1);
}

static bool
has_body(const HttpRequest *request)
{
	return request->method == HTTP_POST || request->method == HTTP_PUT;
}

static void
transfer_make_headers(Transfer *transfer)
{
	const HttpRequest *request = &transfer->request;
	MemoryContext previous = MemoryContextSwitchTo(request->context);
	List *lines = request->sign != NULL ? request->sign(request) : NIL;

	if (request->range.length > 0)
		lines = lappend(lines, http_header("Range", http_range_text(request)));

	/* A header without a value keeps libcurl from adding its own. */
	if (has_body(request))
		lines = list_concat(
			lines, list_make2(http_header("Content-Type",
										  request->content_type ? request->content_type : ""),
							  http_header("Expect", "")));
	MemoryContextSwitchTo(previous);
	transfer_add_headers(transfer, request->headers);
	transfer_add_headers(transfer, lines);
}

/* Options that copy a string can fail, and none of those may be lost. */
static void
handle_set_text(CURL *handle, CURLoption option, const char *text)
{
	CURLcode result = text != NULL ? curl_easy_setopt(handle, option, text) : CURLE_OK;

	if (result != CURLE_OK)
		ereport(ERROR, errcode(ERRCODE_FDW_ERROR),
				errmsg("could not set up a request: %s", curl_easy_strerror(result)));
}

/* What holds for every request.  libcurl follows no redirect unless told to. */
static void
handle_set_policy(CURL *handle)
{
#if LIBCURL_VERSION_NUM >= 0x075500
	handle_set_text(handle, CURLOPT_PROTOCOLS_STR, "http,https");
#else
	curl_easy_setopt(handle, CURLOPT_PROTOCOLS, (long) (CURLPROTO_HTTP | CURLPROTO_HTTPS));
#endif
#if LIBCURL_VERSION_NUM >= 0x075700
	/* Do not wait for the resolver's thread when a request is abandoned. */
	curl_easy_setopt(handle, CURLOPT_QUICK_EXIT, 1L);
#endif
	curl_easy_setopt(handle, CURLOPT_SSL_VERIFYPEER, 1L);
	curl_easy_setopt(handle, CURLOPT_SSL_VERIFYHOST, 2L);
	curl_easy_setopt(handle, CURLOPT_SSLVERSION, (long) CURL_SSLVERSION_TLSv1_2);
	curl_easy_setopt(handle, CURLOPT_HTTP_VERSION, (long) CURL_HTTP_VERSION_1_1);
	curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(handle, CURLOPT_PATH_AS_IS, 1L);
	curl_easy_setopt(handle, CURLOPT_TCP_KEEPALIVE, 1L);
	curl_easy_setopt(handle, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
	handle_set_text(handle, CURLOPT_USERAGENT, "iceberg_fdw");
	sockets_watch(handle);
}

static void
handle_set_method(CURL *handle, const HttpRequest *request)
{
	if (has_body(request))
	{
		curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t) request->body.length);
		curl_easy_setopt(handle, CURLOPT_POSTFIELDS,
						 request->body.length > 0 ? (const char *) request->body.data : "");
	}
	if (request->method == HTTP_HEAD)
		curl_easy_setopt(handle, CURLOPT_NOBODY, 1L);
	if (request->method == HTTP_PUT || request->method == HTTP_DELETE)
		handle_set_text(handle, CURLOPT_CUSTOMREQUEST, http_method_name(request->method));

	/* libcurl itself repeats a request when a connection that it has used before gives no reply. */
	if (request->must_not_repeat)
		curl_easy_setopt(handle, CURLOPT_FRESH_CONNECT, 1L);
}

static void
handle_set_request(CURL *handle, Transfer *transfer)
{
	const HttpRequest *request = &transfer->request;

	handle_set_text(handle, CURLOPT_URL, request->url);
	handle_set_text(handle, CURLOPT_CAINFO, request->ca_file);
	handle_set_text(handle, CURLOPT_PROXY, request->proxy);
	handle_set_method(handle, request);
	curl_easy_setopt(handle, CURLOPT_TIMEOUT, request->time_limit_s);

	/* A file's bytes are wanted as they are stored. */
	if (request->peer == HTTP_PEER_CATALOG)
		handle_set_text(handle, CURLOPT_ACCEPT_ENCODING, "gzip");
	else
		curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, RECEIVE_BUFFER_SIZE);
	curl_easy_setopt(handle, CURLOPT_HTTPHEADER, transfer->header_list);
	curl_easy_setopt(handle, CURLOPT_PRIVATE, transfer);
	curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, transfer->cause);
	curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, header_received);
	curl_easy_setopt(handle, CURLOPT_HEADERDATA, transfer);
	curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, body_received);
	curl_easy_setopt(handle, CURLOPT_WRITEDATA, transfer);
}

void
transfer_drop_body(Transfer *transfer)
{
	if (transfer->buffer != NULL)
		pfree(transfer->buffer);
	transfer->buffer = NULL;
	transfer->capacity = 0;
	transfer->reply.body = bytes_make("", 0);
}

/* A request whose body is going out is alive, like a reply that grows. */
void
transfer_note_sending(Transfer *transfer)
{
	curl_off_t sent = 0;

	if (transfer->request.body.length < PROGRESS_STEP)
		return;
	curl_easy_getinfo(transfer->handle, CURLINFO_SIZE_UPLOAD_T, &sent);
	if (sent - transfer->sent_mark >= (int64) PROGRESS_STEP)
	{
		transfer->sent_mark = sent;
		transfer->stalled_ms = 0;
	}
}

/* Whether any of the current attempt may have left this machine. */
bool
transfer_was_sent(const Transfer *transfer)
{
	long sent = 1;

	curl_easy_getinfo(transfer->handle, CURLINFO_REQUEST_SIZE, &sent);

	/* libcurl may have failed to connect anew after a connection died under the request. */
	if (transfer->failure == FAILURE_CONNECT || transfer->failure == FAILURE_CERTIFICATE)
		return sent > 0 && !transfer->request.must_not_repeat;
	return sent > 0 || transfer->failure != FAILURE_TIMEOUT;
}

/* Frees what libcurl holds for the attempt, in whatever state it is. */
void
transfer_detach(Transfer *transfer)
{
	if (transfer->handle != NULL)
	{
		curl_multi_remove_handle(sockets_multi(), transfer->handle);
		curl_easy_cleanup(transfer->handle);
	}
	curl_slist_free_all(transfer->header_list);
	transfer->handle = NULL;
	transfer->header_list = NULL;
}

/* Hands a new attempt to libcurl. */
void
transfer_begin(Transfer *transfer)
{
	CURLM *multi = sockets_multi();

	transfer_detach(transfer);
	transfer->reply = (HttpReply){.file_size = -1};
	transfer_drop_body(transfer);
	transfer->stalled_ms = transfer->retry_after_ms = 0;
	transfer->progress_mark = transfer->header_bytes = 0;
	transfer->sent_mark = 0;
	transfer->last_header = NULL;
	transfer->was_unattended = false;
	transfer->failure = FAILURE_NONE;
	transfer->content_range[0] = transfer->cause[0] = '\0';

	transfer_make_headers(transfer);
	transfer->handle = curl_easy_init();
	if (transfer->handle == NULL)
		http_out_of_memory();
	handle_set_policy(transfer->handle);
	handle_set_request(transfer->handle, transfer);
	if (curl_multi_add_handle(multi, transfer->handle) != CURLM_OK)
		http_out_of_memory();
	if (transfer->request.peer == HTTP_PEER_CATALOG)
		io_counters.catalog_requests++;
	else
		io_counters.storage_requests++;
}

static TransferFailure
failure_of(CURLcode result)
{
	switch (result)
	{
		case CURLE_OK:
			return FAILURE_NONE;
		case CURLE_URL_MALFORMAT:
		case CURLE_COULDNT_RESOLVE_PROXY:
		case CURLE_COULDNT_RESOLVE_HOST:
		case CURLE_COULDNT_CONNECT:
		case CURLE_SSL_CONNECT_ERROR:
			return FAILURE_CONNECT;
		case CURLE_PEER_FAILED_VERIFICATION:
		case CURLE_SSL_CACERT_BADFILE:
			return FAILURE_CERTIFICATE;
		case CURLE_OPERATION_TIMEDOUT:
			return FAILURE_TIMEOUT;
		case CURLE_OUT_OF_MEMORY:
			return FAILURE_NO_MEMORY;
		default:
			return FAILURE_BROKEN;
	}
}

/* Reads a number that `end` follows, and steps past both.  -1 if there is none. */
static int64
number_before(const char **next, char end)
{
	size_t digits = strspn(*next, "0123456789");
	const char *start = *next;

	if (digits == 0 || digits > 18 || start[digits] != end)
		return -1;
	*next += digits + (end != '\0');
	return strtoll(start, NULL, 10);
}

/* Checks that a reply of 206 holds what was asked for, and learns the file's size. */
static TransferFailure
transfer_check_range(Transfer *transfer)
{
	ByteRange wanted = transfer->request.range;
	const char *next = transfer->content_range + strcspn(transfer->content_range, "0123456789");
	int64 first = number_before(&next, '-');
	int64 last = number_before(&next, '/');
	int64 size = number_before(&next, '\0');
	int64 received = (int64) transfer->reply.body.length;
	const char *slash = strchr(transfer->content_range, '/');

	/* No valid range describes the end of an empty file, so stores make one up. */
	if (wanted.offset == HTTP_RANGE_SUFFIX && received == 0 && slash && strcmp(slash, "/0") == 0)
	{
		transfer->reply.file_size = 0;
		return FAILURE_NONE;
	}
	if (wanted.offset == HTTP_RANGE_SUFFIX)
		wanted = (ByteRange){Max(size - wanted.length, 0), Min(wanted.length, size)};
	else if (transfer->request.range_may_pass_end)
		wanted.length = Min(wanted.length, size - wanted.offset);
	if (wanted.length <= 0 || first != wanted.offset || last != first + wanted.length - 1 ||
		last >= size || received > wanted.length)
		return FAILURE_WRONG_RANGE;
	transfer->reply.file_size = size;
	if (received == wanted.length)
		return FAILURE_NONE;
	snprintf(transfer->cause, sizeof(transfer->cause),
			 "expected " INT64_FORMAT " bytes, received " INT64_FORMAT, wanted.length, received);
	return FAILURE_BROKEN;
}

/* Completes the reply, or sets the failure, of an attempt that has ended with `result`. */
void
transfer_conclude(Transfer *transfer, CURLcode result)
{
	HttpReply *reply = &transfer->reply;
	curl_off_t retry_after = 0;
	char *redirect = NULL;

	reply->status = transfer_status(transfer);
	header_copy(transfer, "etag", reply->etag, sizeof(reply->etag));
	header_copy(transfer, "last-modified", reply->last_modified, sizeof(reply->last_modified));
	header_copy(transfer, "content-range", transfer->content_range,
				sizeof(transfer->content_range));
	if (transfer->failure == FAILURE_NONE && !reply->is_cut_short)
		transfer->failure = failure_of(result);
	if (transfer->cause[0] == '\0')
		strlcpy(transfer->cause, curl_easy_strerror(result), sizeof(transfer->cause));
	if (transfer->buffer != NULL)
	{
		transfer->buffer[reply->body.length] = '\0';
		reply->body.data = transfer->buffer;
	}
	if (transfer->failure == FAILURE_NONE && reply->status == HTTP_PARTIAL_CONTENT)
		transfer->failure = transfer_check_range(transfer);
	if (reply->status == HTTP_OK)
		reply->file_size = (int64) reply->body.length;
	curl_easy_getinfo(transfer->handle, CURLINFO_RETRY_AFTER, &retry_after);
	transfer->retry_after_ms = (double) retry_after * 1000;
	curl_easy_getinfo(transfer->handle, CURLINFO_REDIRECT_URL, &redirect);
	if (redirect != NULL)
		reply->redirect = MemoryContextStrdup(transfer->request.context, redirect);
}
