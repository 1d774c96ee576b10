/*
 * rest_auth.c
 *		The bearer token for a REST catalog: the mapping's own, or one from OAuth2.
 */
#include "postgres.h"

#include <float.h>

#include "utils/memutils.h"

#include "catalog/rest.h"
#include "storage/url.h"

/* A token is renewed when this share of its life is left, but no more than this long before. */
#define RENEWAL_SHARE 0.2
#define MAX_RENEWAL_LEAD_MS (5 * 60 * 1000.0)

/* A request with what all requests to the catalog and its login service have in common. */
HttpRequest *
rest_request_create(const Catalog *catalog, const char *url, const char *subject)
{
	HttpRequest *request = http_create(HTTP_PEER_CATALOG);

	request->url = url;
	request->subject = subject;
	http_route(request, catalog->server);
	request->max_body = MAX_SMALL_REPLY;
	request->headers = list_make1(http_header("Accept", "application/json"));
	if (catalog->mapping->client_secret != NULL)
		request->secrets = list_make1(pstrdup(catalog->mapping->client_secret));
	return request;
}

static const char *
token_form(const Catalog *catalog)
{
	const MappingOptions *mapping = catalog->mapping;
	const char *scope = catalog->server->oauth2_scope;
	const char *form = psprintf("grant_type=client_credentials&scope=%s&client_secret=%s",
								url_encode(scope != NULL ? scope : "catalog", ""),
								url_encode(mapping->client_secret, ""));

	if (mapping->client_id == NULL)
		return form;
	return psprintf("%s&client_id=%s", form, url_encode(mapping->client_id, ""));
}

/* Only the documented members are shown: any other text could repeat the secret in some form. */
static void __attribute__((noreturn)) token_refuse(HttpRequest *request, const HttpReply *reply)
{
	JsonNode *body = json_tree_try_parse(reply->body);
	const char *code = rest_property(body, "error");
	const char *words = rest_property(body, "error_description");
	const char *message = rest_property(json_node_get(body, "error"), "message");
	bool is_rejected = reply->status == HTTP_BAD_REQUEST || reply->status == HTTP_UNAUTHORIZED;

	if (code != NULL)
		message = words != NULL ? psprintf("%s: %s", code, words) : code;
	if (message == NULL)
		message = reply->status == HTTP_OK ? "the reply holds no access token" : "";
	if (is_rejected)
		http_refuse(request, ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION, message,
					"Check \"client_id\" and \"client_secret\" in the user mapping, and the "
					"server's \"oauth2_scope\".");
	http_refuse(request, 0, message,
				reply->status < 500 && reply->redirect == NULL
					? "Check the server's option \"oauth2_server_uri\"."
					: NULL);
}

/* `expires_in` may be a number or a string, or be absent. */
static double
token_renewal_time(const JsonNode *grant, double sent_at)
{
	const char *seconds = rest_property(grant, "expires_in");
	double life_ms = seconds != NULL ? strtod(seconds, NULL) * 1000 : 0;

	if (!(life_ms > 0))
		return DBL_MAX;
	return sent_at + life_ms - Min(life_ms * RENEWAL_SHARE, MAX_RENEWAL_LEAD_MS);
}

/* The secret goes only where the server's options say, whatever the configuration does. */
static void
token_fetch(const Catalog *catalog, RestSession *session)
{
	const ServerOptions *server = catalog->server;
	const char *url = server->oauth2_server_uri != NULL
						  ? server->oauth2_server_uri
						  : psprintf("%s/v1/oauth/tokens", server->uri);
	HttpRequest *request = rest_request_create(
		catalog, url, psprintf("obtain an OAuth2 token for server \"%s\"", server->name));
	double sent_at = http_clock();
	const HttpReply *reply;
	JsonNode *grant;
	const char *token;

	http_set_post(request, HTTP_FORM_TYPE, token_form(catalog));
	reply = http_wait(request);
	grant = json_tree_try_parse(reply->body);
	token = rest_property(grant, "access_token");
	if (reply->status != HTTP_OK || token == NULL || token[0] == '\0')
		token_refuse(request, reply);
	(void) http_header("Authorization", token);

	/* Another task may have fetched one meanwhile. */
	(void) rest_token_discard(session);
	session->token_renew_at = token_renewal_time(grant, sent_at);
	session->token = MemoryContextStrdup(session->context, token);
	http_release(request);
}

/* A copy of the token to send now, or NULL if the mapping has no credentials. */
const char *
rest_token(const Catalog *catalog, RestSession *session)
{
	if (catalog->mapping->client_secret == NULL)
		return catalog->mapping->token;
	if (http_clock() >= session->token_renew_at)
		rest_token_discard(session);
	if (session->token == NULL)
		token_fetch(catalog, session);
	return pstrdup(session->token);
}

/* Forgets the OAuth2 token.  False if there was none, so that no other can be had. */
bool
rest_token_discard(RestSession *session)
{
	if (session->token == NULL)
		return false;
	pfree(session->token);
	session->token = NULL;
	return true;
}
