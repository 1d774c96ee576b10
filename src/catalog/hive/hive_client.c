/*
 * hive_client.c
 *		Sends a call to the metastore that answered last, or else to each of the others in turn.
 *
 * request_timeout bounds one attempt at one metastore, and max_retries counts rounds over all.
 */
#include "postgres.h"

#include <math.h>

#include "common/hashfn.h"
#include "utils/memutils.h"

#include "catalog/catalog_internal.h"
#include "catalog/hive/hive_client.h"
#include "catalog/hive/hive_socket.h"
#include "options/settings.h"
#include "storage/http/http.h"

/* Of Thrift's TApplicationException. */
#define EXCEPTION_MESSAGE 1
#define EXCEPTION_TYPE 2
#define TYPE_UNKNOWN_METHOD 1

/* Thrift's SASL transport: status START, a length, and a mechanism that no server has. */
#define SASL_START                                                                                 \
	"\x01\0\0\0\x04"                                                                               \
	"NONE"
#define SASL_QUESTION_MS 3000

/* The first byte with which other transports turn a plain call down. */
#define SASL_BAD 3
#define SASL_ERROR 4
#define TLS_ALERT 0x15

/* What this process has learned about the metastores of one `uri`. */
typedef struct Metastores
{
	uint32 uri_hash; /* a collision only costs a wrong first try */
	int preferred;
	bool is_old;
} Metastores;

/* One attempt at one metastore. */
typedef struct Exchange
{
	HiveCall *call;
	Socket *socket;
	double deadline;
	int32 sequence;
	StringInfoData received;
} Exchange;

static Metastores *
metastores_of(const ServerOptions *server)
{
	static List *known;
	uint32 hash = hash_bytes((const uint8 *) server->uri, (int) strlen(server->uri));
	MemoryContext caller;
	Metastores *metastores;
	ListCell *cell;

	foreach (cell, known)
		if (((Metastores *) lfirst(cell))->uri_hash == hash)
			return lfirst(cell);
	caller = MemoryContextSwitchTo(TopMemoryContext);
	metastores = palloc0(sizeof(Metastores));
	metastores->uri_hash = hash;
	known = lappend(known, metastores);
	MemoryContextSwitchTo(caller);
	return metastores;
}

bool
hive_has_request_methods(const ServerOptions *server)
{
	return !metastores_of(server)->is_old;
}

HiveCall *
hive_call_create(const ServerOptions *server, const char *method, const char *subject)
{
	HiveCall *call = palloc(sizeof(HiveCall));

	*call = (HiveCall){server, method, subject};
	initStringInfo(&call->arguments);
	return call;
}

static HiveOutcome
call_end(HiveCall *call, HiveOutcome outcome, const char *message)
{
	call->message = message;
	return call->outcome = outcome;
}

static const char *
exception_message(WireValue exception)
{
	const char *message = wire_text(wire_field(exception, EXCEPTION_MESSAGE));

	return message != NULL ? string_for_message(message) : "it gave no reason";
}

/* A reply's field 0 is the result, and each other one an exception.  A void method's has none. */
static HiveOutcome
call_take_reply(HiveCall *call, const WireMessage *reply)
{
	WireCursor fields = wire_cursor(reply->body);

	if (reply->is_exception)
		return call_end(call,
						wire_integer(wire_field(reply->body, EXCEPTION_TYPE)) == TYPE_UNKNOWN_METHOD
							? HIVE_UNKNOWN_CALL
							: HIVE_FAILED,
						exception_message(reply->body));
	if (wire_next(&fields) && fields.field_id != 0)
	{
		call->exception = fields.field_id;
		return call_end(call, HIVE_THREW, exception_message(fields.value));
	}
	call->result = fields.value;
	return call_end(call, HIVE_ANSWERED, NULL);
}

static bool
is_sasl_refusal(const StringInfoData *received)
{
	return received->data[0] == SASL_BAD || received->data[0] == SASL_ERROR;
}

static HiveOutcome
call_take_garbage(HiveCall *call, const StringInfoData *received)
{
	if (is_sasl_refusal(received))
		return call_end(call, HIVE_WANTS_SASL, NULL);
	if (received->data[0] == TLS_ALERT)
		return call_end(call, HIVE_GARBLED, "it demands TLS, which is not supported");
	return call_end(call, HIVE_GARBLED,
					psprintf("its reply, which begins with \"%s\", is not one in Thrift's binary "
							 "protocol",
							 error_printable(received->data, Min(received->len, 24))));
}

static HiveOutcome
exchange_receive(Exchange *exchange)
{
	HiveCall *call = exchange->call;
	StringInfo received = &exchange->received;
	WireProgress progress = WIRE_INCOMPLETE;
	WireScan scan = {0};
	WireMessage reply;

	while (progress == WIRE_INCOMPLETE)
	{
		const char *failure = socket_receive(exchange->socket, received, exchange->deadline);

		call->was_hung_up_on =
			failure != NULL && received->len == 0 && http_clock() < exchange->deadline;
		if (failure != NULL)
			return call_end(call, HIVE_LOST, failure);
		if (received->len > MAX_LISTING_REPLY)
			return call_end(
				call, HIVE_TOO_LONG,
				psprintf("its reply passes the limit of %zu MB", MAX_LISTING_REPLY >> 20));
		progress = wire_scan_reply(&scan, bytes_make(received->data, received->len), &reply);
	}
	if (progress == WIRE_INVALID)
		return call_take_garbage(call, received);
	if (reply.sequence != exchange->sequence ||
		!bytes_equal(reply.method, bytes_of_string(call->method)))
		return call_end(call, HIVE_GARBLED, "its reply belongs to another call");
	socket_park(exchange->socket, call->address);
	return call_take_reply(call, &reply);
}

static HiveOutcome
exchange_run(Exchange *exchange)
{
	static uint32 calls;
	HiveCall *call = exchange->call;
	StringInfoData message;
	const char *failure;

	exchange->sequence = (int32) (++calls & PG_INT32_MAX);
	initStringInfo(&message);
	wire_put_call(&message, call->method, exchange->sequence);
	appendBinaryStringInfo(&message, call->arguments.data, call->arguments.len);
	wire_put_stop(&message);

	io_counters.catalog_requests++;
	resetStringInfo(&exchange->received);
	failure =
		socket_send(exchange->socket, bytes_make(message.data, message.len), exchange->deadline);
	return failure != NULL ? call_end(call, HIVE_LOST, failure) : exchange_receive(exchange);
}

static void
exchange_connect_and_run(Exchange *exchange)
{
	HiveCall *call = exchange->call;
	const char *failure;

	/* That an idle connection turns out to be dead says nothing about the metastore. */
	if (socket_resume(exchange->socket, call->address) &&
		(exchange_run(exchange) != HIVE_LOST || call->is_single || exchange->received.len > 0 ||
		 http_clock() >= exchange->deadline))
		return;
	socket_disconnect(exchange->socket);
	failure = socket_connect(exchange->socket, call->address, exchange->deadline);
	if (failure != NULL)
		(void) call_end(call, HIVE_UNREACHED, failure);
	else
		(void) exchange_run(exchange);
}

/* Whether to try again, elsewhere or later. */
static bool
call_attempt(HiveCall *call, const char *address)
{
	int timeout = call->brief_ms > 0 ? call->brief_ms : ice_settings.request_timeout;
	Exchange exchange = {call, socket_create(), timeout > 0 ? http_clock() + timeout : INFINITY};

	call->address = address;
	initStringInfo(&exchange.received);

	/* The call's memory may outlast an error by far, but its connection should not. */
	PG_TRY();
	{
		exchange_connect_and_run(&exchange);
	}
	PG_FINALLY();
	{
		socket_disconnect(exchange.socket);
	}
	PG_END_TRY();
	return call->outcome == HIVE_UNREACHED || (call->outcome == HIVE_LOST && !call->is_single);
}

/* Whether all of them failed. */
static bool
call_each_metastore(HiveCall *call, Metastores *metastores)
{
	const List *addresses = call->server->metastores;
	int first = metastores->preferred;

	for (int i = 0; i < list_length(addresses); i++)
	{
		int index = (first + i) % list_length(addresses);

		/* Set beforehand, so that one that hung until a cancel is not the next call's first. */
		metastores->preferred = index + 1;
		if (!call_attempt(call, list_nth(addresses, index)))
		{
			metastores->preferred = index + (call->outcome == HIVE_LOST);
			return false;
		}
	}
	return true;
}

/*
 * A metastore that demands SASL may hang up on a plain call without a word, but it does answer the
 * start of a negotiation.  Any other hangs up on that, once it sees that no more will come.
 */
static bool
metastore_wants_sasl(const char *address)
{
	double deadline = http_clock() + SASL_QUESTION_MS;
	Socket *socket = socket_create();
	StringInfoData received;

	initStringInfo(&received);
	if (socket_connect(socket, address, deadline) == NULL &&
		socket_send(socket, bytes_make(SASL_START, sizeof(SASL_START) - 1), deadline) == NULL)
	{
		socket_finish_sending(socket);
		(void) socket_receive(socket, &received, deadline);
	}
	socket_disconnect(socket);
	return is_sasl_refusal(&received);
}

bool
hive_call_try(HiveCall *call)
{
	Metastores *metastores = metastores_of(call->server);
	int most_retries = call->brief_ms > 0 ? 0 : ice_settings.max_retries;

	for (int retries = 0; call_each_metastore(call, metastores) && retries < most_retries;
		 retries++)
		socket_pause(http_backoff(retries));
	if (call->outcome == HIVE_LOST && call->was_hung_up_on && !call->is_single &&
		call->brief_ms == 0 && metastore_wants_sasl(call->address))
		call->outcome = HIVE_WANTS_SASL;
	if (call->outcome == HIVE_UNKNOWN_CALL)
		metastores->is_old = strstr(call->method, "_req") != NULL;
	return call->outcome == HIVE_ANSWERED;
}

static int
outcome_sqlstate(HiveOutcome outcome)
{
	switch (outcome)
	{
		case HIVE_UNREACHED:
			return ERRCODE_SQLCLIENT_UNABLE_TO_ESTABLISH_SQLCONNECTION;
		case HIVE_LOST:
			return ERRCODE_CONNECTION_FAILURE;
		case HIVE_GARBLED:
			return ERRCODE_PROTOCOL_VIOLATION;
		case HIVE_TOO_LONG:
			return ERRCODE_PROGRAM_LIMIT_EXCEEDED;
		case HIVE_UNKNOWN_CALL:
			return ERRCODE_FEATURE_NOT_SUPPORTED;
		default:
			return ERRCODE_FDW_ERROR;
	}
}

static int
errhint_outcome(HiveOutcome outcome)
{
	if (outcome == HIVE_UNREACHED)
		return errhint("Check the server's option \"uri\", and that the metastore is running.");
	if (outcome == HIVE_LOST || outcome == HIVE_GARBLED)
		return errhint("Check \"iceberg_fdw.request_timeout\", and that \"uri\" names a metastore "
					   "that speaks Thrift's binary protocol without SASL, TLS, framing or HTTP.");
	return 0;
}

void
hive_call_refuse(const HiveCall *call)
{
	if (call->outcome == HIVE_WANTS_SASL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("could not %s: Kerberos and other SASL authentication is not supported",
					   call->subject),
				errdetail("The metastore at %s demands it.", call->address),
				errhint("Use a metastore without \"hive.metastore.sasl.enabled\", or an Iceberg "
						"REST catalog in front of this one."));
	ereport(ERROR, errcode(outcome_sqlstate(call->outcome)),
			errmsg("could not %s: %s", call->subject, call->message),
			errdetail("The call was %s, to the metastore at %s.", call->method, call->address),
			errhint_outcome(call->outcome));
}

void
hive_call_refuse_result(const HiveCall *call, const char *part)
{
	HiveCall garbled = *call;

	(void) call_end(&garbled, HIVE_GARBLED, psprintf("its reply lacks %s", part));
	hive_call_refuse(&garbled);
}
