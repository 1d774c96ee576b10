/*
 * http.c
 *		The queue of requests: how many run, when one has stalled, and when it is tried again.
 *
 * request_timeout counts only the time that this process spends waiting, and starts anew with
 * each step of real progress.  So neither a long download nor an idle cursor trips it, while a
 * reply that drips in does.
 */
#include "postgres.h"

#include <math.h>
#include <time.h>

#include "common/pg_prng.h"
#include "miscadmin.h"
#include "portability/instr_time.h"
#include "utils/memutils.h"

#include "options/settings.h"
#include "storage/http/http_internal.h"
#include "storage/path.h"
#include "storage/storage.h"

#define FIRST_BACKOFF_MS 100.0
#define MAX_BACKOFF_MS 10000.0

/* How long a service may put us off when there is no request_timeout. */
#define DEFAULT_PATIENCE_MS 60000.0

/* A pause after which a peer may rightly have given up on us. */
#define UNATTENDED_MS 1000.0

#define MAX_SLEEP_MS 500.0

IoCounters io_counters;

static dlist_head queued = DLIST_STATIC_INIT(queued);
static dlist_head running = DLIST_STATIC_INIT(running);
static int running_count;
static double last_attended;

double
http_clock(void)
{
	instr_time now;

	INSTR_TIME_SET_CURRENT(now);
	return INSTR_TIME_GET_MILLISEC(now);
}

char *
http_time_text(const char *format)
{
	char text[64] = "";
	time_t now = time(NULL);
	struct tm fields;

	if (gmtime_r(&now, &fields) == NULL || strftime(text, sizeof(text), format, &fields) == 0)
		elog(ERROR, "the system's clock is out of range");
	return pstrdup(text);
}

double
http_backoff(int retries)
{
	double most = Min(ldexp(FIRST_BACKOFF_MS, retries), MAX_BACKOFF_MS);

	return most * (1 + pg_prng_double(&pg_global_prng_state)) / 2;
}

static void
transfer_set_state(Transfer *transfer, TransferState state)
{
	if (transfer->state == TRANSFER_QUEUED || transfer->state == TRANSFER_RUNNING)
		dlist_delete(&transfer->node);
	running_count += (state == TRANSFER_RUNNING) - (transfer->state == TRANSFER_RUNNING);
	transfer->state = state;
	if (state == TRANSFER_RUNNING)
		dlist_push_tail(&running, &transfer->node);
	else
		transfer_detach(transfer);
	if (state == TRANSFER_QUEUED)
		dlist_push_tail(&queued, &transfer->node);
}

static void
transfer_abandon(void *arg)
{
	Transfer *transfer = arg;

	if (transfer->state == TRANSFER_RUNNING && transfer_was_sent(transfer))
		transfer->is_in_doubt = true;
	transfer_set_state(transfer, TRANSFER_IDLE);
}

HttpRequest *
http_create(HttpPeer peer)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw request", ALLOCSET_SMALL_SIZES);
	Transfer *transfer = MemoryContextAllocZero(context, sizeof(Transfer));

	transfer->request.context = context;
	transfer->request.peer = peer;
	transfer->task = current_task;
	transfer->body_context = CurrentMemoryContext;
	transfer->release.func = transfer_abandon;
	transfer->release.arg = transfer;
	MemoryContextRegisterResetCallback(context, &transfer->release);
	return &transfer->request;
}

void
http_route(HttpRequest *request, const ServerOptions *server)
{
	if (server->ca_file != NULL)
		request->ca_file = MemoryContextStrdup(request->context, path_normalize(server->ca_file));
	request->proxy = server->http_proxy;
}

void
http_set_post(HttpRequest *request, const char *content_type, const char *body)
{
	request->method = HTTP_POST;
	request->content_type = content_type;
	request->body = bytes_of_string(body);
}

const char *
http_method_name(HttpMethod method)
{
	static const char *const names[] = {"GET", "HEAD", "POST", "PUT", "DELETE"};

	return names[method];
}

void
http_start(HttpRequest *request)
{
	Transfer *transfer = (Transfer *) request;

	transfer->retries = transfer->failures = 0;
	transfer->not_before = transfer->throttled_since = 0;
	transfer_set_state(transfer, TRANSFER_QUEUED);
}

Bytes
http_take_body(HttpRequest *request)
{
	Transfer *transfer = (Transfer *) request;
	Bytes body = transfer->reply.body;

	if (transfer->buffer == NULL)
		body.data = MemoryContextAllocZero(transfer->body_context, 1);
	transfer->buffer = NULL;
	return body;
}

void
http_release(HttpRequest *request)
{
	transfer_drop_body((Transfer *) request);
	MemoryContextDelete(request->context);
}

char *
http_header(const char *name, const char *value)
{
	for (const char *c = value; *c != '\0'; c++)
		if ((unsigned char) *c < ' ' || *c == 0x7f)
			ereport(ERROR, errcode(ERRCODE_FDW_INVALID_ATTRIBUTE_VALUE),
					errmsg("value for HTTP header \"%s\" holds a control character", name));
	return psprintf("%s: %s", name, value);
}

/* Whether another attempt could fare better. */
static bool
transfer_failed_for_now(const Transfer *transfer)
{
	int status = transfer->reply.status;

	if (transfer->failure != FAILURE_NONE)
		return transfer->failure == FAILURE_CONNECT || transfer->failure == FAILURE_BROKEN ||
			   transfer->failure == FAILURE_TIMEOUT;
	return status == 408 || status == 429 || status == 500 || (status >= 502 && status <= 504);
}

static bool
transfer_is_throttled(const Transfer *transfer)
{
	const HttpRequest *request = &transfer->request;
	const HttpReply *reply = &transfer->reply;

	if (transfer->failure != FAILURE_NONE || reply->status < HTTP_BAD_REQUEST)
		return false;
	return reply->status == HTTP_TOO_MANY_REQUESTS ||
		   (reply->status == HTTP_SERVICE_UNAVAILABLE &&
			http_reply_header(request, "retry-after") != NULL) ||
		   (request->is_throttled != NULL && request->is_throttled(reply));
}

/*
 * When to try again, or 0 for never.  Throttling is borne for request_timeout, however many
 * attempts that takes; other failures for max_retries attempts.
 */
static double
transfer_next_attempt(Transfer *transfer, bool is_throttled)
{
	double now = http_clock();
	double patience =
		ice_settings.request_timeout > 0 ? ice_settings.request_timeout : DEFAULT_PATIENCE_MS;
	double earliest = now + transfer->retry_after_ms;
	double wanted = earliest + http_backoff(transfer->retries);
	double deadline;

	if (transfer->retry_after_ms > patience || ice_settings.max_retries == 0)
		return 0;
	if (!is_throttled)
		return transfer->failures++ < ice_settings.max_retries ? wanted : 0;
	if (transfer->throttled_since == 0)
		transfer->throttled_since = now;
	deadline = transfer->throttled_since + patience;
	return earliest <= deadline ? Min(wanted, deadline) : 0;
}

/* Ends an attempt, and queues the next if there is to be one. */
static void
transfer_settle(Transfer *transfer, CURLcode result)
{
	bool is_throttled;
	bool is_borne;
	bool may_pass;

	transfer_conclude(transfer, result);
	is_throttled = transfer_is_throttled(transfer);
	is_borne =
		is_throttled || (transfer->request.outwaits_503 && transfer->failure == FAILURE_NONE &&
						 transfer->reply.status == HTTP_SERVICE_UNAVAILABLE);
	may_pass = is_throttled || transfer_failed_for_now(transfer);
	if (transfer->failure != FAILURE_NONE ? transfer_was_sent(transfer)
										  : transfer->reply.status >= 500 && !is_throttled)
		transfer->is_in_doubt = true;
	if (transfer->is_in_doubt && transfer->request.must_not_repeat)
		transfer_set_state(transfer, TRANSFER_DONE);

	/* After a pause, a lost connection or an outdated signature is our doing: it costs no retry. */
	else if (transfer->was_unattended && transfer->retry_after_ms == 0 &&
			 (may_pass || transfer->reply.status == HTTP_FORBIDDEN))
		transfer_set_state(transfer, TRANSFER_QUEUED);
	else
	{
		transfer->not_before = may_pass ? transfer_next_attempt(transfer, is_borne) : 0;
		transfer->retries += transfer->not_before > 0;
		transfer_set_state(transfer, transfer->not_before > 0 ? TRANSFER_QUEUED : TRANSFER_DONE);
	}
}

/* Each task has slots of its own, and always one, so that no other's stalled requests stop it. */
static bool
has_free_slot(const Task *task)
{
	int own = 0;
	dlist_iter iter;

	dlist_foreach (iter, &running)
		own += dlist_container(Transfer, node, iter.cur)->task == task;
	return own == 0 ||
		   (own < ice_settings.max_concurrent_requests && running_count < sockets_limit());
}

static void
start_queued(void)
{
	double now = http_clock();
	dlist_mutable_iter iter;

	dlist_foreach_modify (iter, &queued)
	{
		Transfer *transfer = dlist_container(Transfer, node, iter.cur);

		if (transfer->task != current_task || transfer->not_before > now)
			continue;
		if (!has_free_slot(current_task))
			break;
		transfer_begin(transfer);
		transfer_set_state(transfer, TRANSFER_RUNNING);
	}
}

static void
settle_finished(void)
{
	CURLMsg *message;
	int left;

	while ((message = curl_multi_info_read(sockets_multi(), &left)) != NULL)
	{
		char *transfer = NULL;

		curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
		if (message->msg == CURLMSG_DONE)
			transfer_settle((Transfer *) transfer, message->data.result);
	}
}

static void
advance_all(void)
{
	start_queued();
	if (running_count > 0)
		sockets_advance();
	settle_finished();
	last_attended = http_clock();
}

/* To be called on coming back from other work. */
static void
note_absence(void)
{
	dlist_iter iter;

	if (http_clock() - last_attended < UNATTENDED_MS)
		return;
	dlist_foreach (iter, &running)
		dlist_container(Transfer, node, iter.cur)->was_unattended = true;
}

void
http_poll(void)
{
	if (running_count == 0 && dlist_is_empty(&queued))
		return;
	note_absence();
	advance_all();
}

static void
charge_waiting(double waited_ms)
{
	dlist_iter iter;

	dlist_foreach (iter, &running)
		dlist_container(Transfer, node, iter.cur)->stalled_ms += waited_ms;
}

static void
expire_stalled(void)
{
	dlist_mutable_iter iter;

	if (ice_settings.request_timeout == 0)
		return;
	dlist_foreach_modify (iter, &running)
	{
		Transfer *transfer = dlist_container(Transfer, node, iter.cur);

		transfer_note_sending(transfer);
		if (transfer->stalled_ms >= ice_settings.request_timeout)
			transfer_settle(transfer, CURLE_OPERATION_TIMEDOUT);
	}
}

/* Milliseconds until a request is due to start or to time out. */
static double
time_to_next_event(void)
{
	double now = http_clock();
	double least = MAX_SLEEP_MS;
	dlist_iter iter;

	if (ice_settings.request_timeout > 0)
		dlist_foreach (iter, &running)
			least = Min(least, ice_settings.request_timeout -
								   dlist_container(Transfer, node, iter.cur)->stalled_ms);
	if (has_free_slot(NULL))
		dlist_foreach (iter, &queued)
			least = Min(least, dlist_container(Transfer, node, iter.cur)->not_before - now);
	return least;
}

void
http_serve_tasks(double most_ms)
{
	double asleep_since = http_clock();

	note_absence();
	(void) sockets_multi();
	sockets_sleep(most_ms, HTTP_PEER_CATALOG);
	charge_waiting(http_clock() - asleep_since);
	advance_all();
	expire_stalled();
}

/* Whether the task that waits for a transfer has it now, or can start an attempt. */
static bool
task_can_proceed(const void *arg)
{
	const Transfer *awaited = arg;
	double now = http_clock();
	dlist_iter iter;

	if (awaited->state == TRANSFER_DONE)
		return true;
	dlist_foreach (iter, &queued)
	{
		const Transfer *transfer = dlist_container(Transfer, node, iter.cur);

		if (transfer->task == awaited->task && transfer->not_before <= now)
			return has_free_slot(awaited->task);
	}
	return false;
}

static void
run_until_done(Transfer *transfer)
{
	note_absence();
	for (;;)
	{
		CHECK_FOR_INTERRUPTS();
		if (transfer->state == TRANSFER_QUEUED)
			dlist_move_head(&queued, &transfer->node);
		advance_all();
		expire_stalled();
		if (transfer->state == TRANSFER_DONE)
			return;
		if (current_task != NULL)
			current_task->suspend(task_can_proceed, transfer);
		else
		{
			sockets_sleep(time_to_next_event(), transfer->request.peer);
			charge_waiting(http_clock() - last_attended);
		}
	}
}

const HttpReply *
http_try_wait(HttpRequest *request)
{
	Transfer *transfer = (Transfer *) request;

	if (transfer->state == TRANSFER_IDLE)
		http_start(request);
	if (transfer->state != TRANSFER_DONE)
	{
		/* The request's memory may outlast an error by far, but its connection should not. */
		PG_TRY();
		{
			run_until_done(transfer);
		}
		PG_CATCH();
		{
			transfer_abandon(transfer);
			PG_RE_THROW();
		}
		PG_END_TRY();
	}
	return transfer->failure == FAILURE_NONE ? &transfer->reply : NULL;
}

const HttpReply *
http_wait(HttpRequest *request)
{
	const HttpReply *reply = http_try_wait(request);

	if (reply == NULL)
		transfer_report_failure((Transfer *) request);
	return reply;
}

bool
http_is_in_doubt(const HttpRequest *request)
{
	const Transfer *transfer = (const Transfer *) request;

	return transfer->is_in_doubt || transfer->state == TRANSFER_RUNNING;
}
