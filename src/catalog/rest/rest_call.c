/*
 * rest_call.c
 *		One call to a REST catalog, with its second try and its redirects, and its refusal.
 */
#include "postgres.h"

#include "catalog/rest/rest.h"
#include "storage/http/url.h"

#define MAX_REDIRECTS 3

#define HTTP_TEMPORARY_REDIRECT 307
#define HTTP_PERMANENT_REDIRECT 308

static HttpRequest *
request_make(const Catalog *catalog, const char *url, const RestCall *call)
{
	HttpRequest *request = catalog_request(catalog, url, call->subject);

	if (call->max_body > 0)
		request->max_body = call->max_body;
	if (call->body != NULL)
		http_set_post(request, "application/json", call->body);
	request->must_not_repeat = call->must_not_repeat;
	request->has_enough = call->has_enough;
	request->has_enough_arg = call->has_enough_arg;
	request->headers = list_concat(request->headers, call->headers);
	if (rest_trusts(catalog->server, url))
		request->headers = list_concat(request->headers, catalog->server->rest_headers);
	return request;
}

/* Only two kinds of redirect promise that a POST has not been carried out. */
static bool
follows_redirect(const Catalog *catalog, const HttpRequest *request, const HttpReply *reply)
{
	if (reply->status == HTTP_NOT_MODIFIED || reply->redirect == NULL ||
		(request->method != HTTP_GET && reply->status != HTTP_TEMPORARY_REDIRECT &&
		 reply->status != HTTP_PERMANENT_REDIRECT))
		return false;
	return url_same_origin(request->url, reply->redirect) ||
		   rest_trusts(catalog->server, reply->redirect);
}

HttpRequest *
rest_send(const Catalog *catalog, const char *url, const RestCall *call)
{
	bool may_renew = call->token == NULL;
	int redirects = 0;

	for (;;)
	{
		HttpRequest *request = request_make(catalog, url, call);
		const char *token = call->token;
		const HttpReply *reply;

		if (token != NULL)
			rest_add_token(request, "Authorization", token);
		else
			token = rest_authorize(catalog, request);
		reply = http_try_wait(request);
		if (reply == NULL)
			return request;
		if (may_renew && rest_is_unauthorized(request) && rest_reauthorize(catalog, request, token))
			may_renew = false;
		else if (follows_redirect(catalog, request, reply) && redirects++ < MAX_REDIRECTS)
			url = pstrdup(reply->redirect);
		else
			return request;
		http_release(request);
	}
}

static const char *
login_hint(const ServerOptions *server, const HttpRequest *request)
{
	if (server->sigv4_service != NULL)
		return AWS_KEYS_HINT;
	if (http_reply_header(request, "x-amzn-errortype") != NULL)
		return "Calls to AWS must be signed: set the server's option \"sigv4_service\".";
	return "Give a valid \"token\", or \"client_id\" and \"client_secret\", in a user mapping.";
}

void
rest_refuse(const Catalog *catalog, HttpRequest *request, int sqlstate, const char *hint)
{
	const HttpReply *reply = http_wait(request);
	const char *words = service_error_words(catalog_request_error(request));

	if (rest_is_unauthorized(request))
		http_refuse(request, ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION, words,
					login_hint(catalog->server, request));
	if (request->is_throttled != NULL && request->is_throttled(reply))
		sqlstate = ERRCODE_CONNECTION_FAILURE;
	if (reply->status == HTTP_FORBIDDEN)
		hint = "Check what the catalog grants to the identity in the user mapping.";
	http_refuse(request, sqlstate, words, hint);
}

JsonNode *
rest_parse_reply(HttpRequest *request)
{
	return catalog_request_json(request, NOT_REST_HINT);
}
