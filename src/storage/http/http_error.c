/*
 * http_error.c
 *		The errors of failed requests, with the service's own words and without secrets.
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "storage/http/http_internal.h"
#include "storage/http/url.h"

#define MAX_MESSAGE_LENGTH 500

/* The length of the longest of the strings that `text` starts with, or 0. */
static size_t
longest_match(const char *text, const List *strings)
{
	size_t longest = 0;
	ListCell *cell;

	foreach (cell, strings)
	{
		size_t length = strlen(lfirst(cell));

		if (length > longest && strncmp(text, lfirst(cell), length) == 0)
			longest = length;
	}
	return longest;
}

/* Outside text for a message, on one line.  A service may echo what it was sent. */
static char *
text_masked(const HttpRequest *request, const char *text)
{
	List *secrets = NIL;
	StringInfoData out;
	ListCell *cell;

	foreach (cell, request->secrets)
		if (lfirst(cell) != NULL)
			secrets = lappend(lappend(secrets, lfirst(cell)), url_encode(lfirst(cell), ""));
	initStringInfo(&out);
	while (*text != '\0' && out.len < MAX_MESSAGE_LENGTH)
	{
		size_t secret = longest_match(text, secrets);

		if (secret > 0)
			appendStringInfoString(&out, "***");
		else if ((unsigned char) *text > ' ')
			appendStringInfoChar(&out, *text);
		else if (out.len > 0 && (unsigned char) text[1] > ' ')
			appendStringInfoChar(&out, ' ');
		text += Max(secret, 1);
	}
	if (*text != '\0')
		appendStringInfoString(&out, "...");
	return error_printable(out.data, out.len);
}

/* A query may hold secrets. */
static char *
url_masked(const HttpRequest *request, const char *url)
{
	return text_masked(request, pnstrdup(url, strcspn(url, "?")));
}

static int
errdetail_request(const Transfer *transfer)
{
	const HttpRequest *request = &transfer->request;
	const char *method = http_method_name(request->method);
	const char *url = url_masked(request, request->url);

	if (transfer->retries > 0)
		return errdetail("The request was %s %s, tried %d times.", method, url,
						 transfer->retries + 1);
	return errdetail("The request was %s %s.", method, url);
}

static void __attribute__((noreturn))
transfer_raise(const Transfer *transfer, int sqlstate, const char *cause, const char *hint)
{
	ereport(ERROR, errcode(sqlstate), errmsg("could not %s: %s", transfer->request.subject, cause),
			errdetail_request(transfer), hint != NULL ? errhint("%s", hint) : 0);
}

void
http_out_of_memory(void)
{
	ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"),
			errdetail("Failed on an HTTP request."));
}

void
transfer_report_failure(const Transfer *transfer)
{
	const HttpRequest *request = &transfer->request;
	const char *cause = text_masked(request, transfer->cause);
	TransferFailure failure = transfer->failure;

	if (failure == FAILURE_NO_MEMORY)
		http_out_of_memory();
	if (failure == FAILURE_CONNECT)
		transfer_raise(transfer, ERRCODE_SQLCLIENT_UNABLE_TO_ESTABLISH_SQLCONNECTION, cause,
					   "Check the address, and that the database server can reach it.");
	if (failure == FAILURE_CERTIFICATE)
		transfer_raise(transfer, ERRCODE_SQLCLIENT_UNABLE_TO_ESTABLISH_SQLCONNECTION, cause,
					   "The certificate must name the host.  For a private certificate authority, "
					   "set the server's option \"ca_file\".");
	if (failure == FAILURE_TIMEOUT)
		transfer_raise(transfer, ERRCODE_CONNECTION_FAILURE, "the request timed out",
					   "If the service is only slow, raise iceberg_fdw.request_timeout.");
	if (failure == FAILURE_WRONG_RANGE || (failure == FAILURE_TOO_LARGE && request->range.length))
		transfer_raise(transfer, ERRCODE_PROTOCOL_VIOLATION,
					   "the reply does not hold the range of bytes that was asked for",
					   "The store, and any proxy before it, must honor the Range header.");
	if (failure == FAILURE_TOO_LARGE)
		transfer_raise(transfer, ERRCODE_PROGRAM_LIMIT_EXCEEDED,
					   psprintf("the reply passes the limit of %zu MB", request->max_body >> 20),
					   NULL);
	transfer_raise(transfer, ERRCODE_CONNECTION_FAILURE, cause, NULL);
}

bool
http_error_is_outage(int sqlstate)
{
	return sqlstate == ERRCODE_SQLCLIENT_UNABLE_TO_ESTABLISH_SQLCONNECTION ||
		   sqlstate == ERRCODE_CONNECTION_FAILURE;
}

static int
sqlstate_of_status(int status)
{
	if (status == HTTP_UNAUTHORIZED || status == HTTP_AUTHENTICATION_TIMEOUT)
		return ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION;
	if (status == HTTP_FORBIDDEN)
		return ERRCODE_INSUFFICIENT_PRIVILEGE;
	if (status == 408 || status == 429 || status >= 500)
		return ERRCODE_CONNECTION_FAILURE;
	return ERRCODE_FDW_ERROR;
}

void
http_refuse(HttpRequest *request, int sqlstate, const char *message, const char *hint)
{
	const Transfer *transfer = (const Transfer *) request;
	const HttpReply *reply = &transfer->reply;

	/* A reply that is no refusal may hold credentials. */
	const char *body = reply->status / 100 != 2 ? (const char *) reply->body.data : "";
	const char *words = text_masked(request, message != NULL ? message : body);

	if (hint == NULL && reply->redirect != NULL)
		hint = psprintf("The redirect to %s is not followed.  If you trust that address, put it in "
						"the server's options.",
						url_masked(request, reply->redirect));
	transfer_raise(transfer, sqlstate != 0 ? sqlstate : sqlstate_of_status(reply->status),
				   psprintf("HTTP %d%s%s", reply->status, words[0] != '\0' ? ": " : "", words),
				   hint);
}
