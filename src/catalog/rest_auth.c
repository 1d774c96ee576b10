/*
 * rest_auth.c
 *		The credentials of a call to a REST catalog: a bearer token, which is the mapping's own or
 *		comes from OAuth2, and an AWS signature.
 */
#include "postgres.h"

#include <float.h>

#include "utils/memutils.h"

#include "catalog/rest.h"
#include "storage/aws_credentials.h"
#include "storage/url.h"

/* A token is renewed when this share of its life is left, but no more than this long before. */
#define RENEWAL_SHARE 0.2
#define MAX_RENEWAL_LEAD_MS (5 * 60 * 1000.0)

bool
rest_trusts(const ServerOptions *server, const char *url)
{
	Url own;
	Url other;
	ListCell *cell;

	if (!url_parse(server->uri, &own) || !url_parse(url, &other) ||
		(own.is_https && !other.is_https))
		return false;
	foreach (cell, server->trusted_hosts)
		if (pg_strcasecmp(lfirst(cell), other.host) == 0)
			return true;
	return pg_strcasecmp(own.host, other.host) == 0;
}

static const char *
token_form(const Catalog *catalog)
{
	const MappingOptions *mapping = catalog->mapping;
	const char *scope = catalog->server->oauth2_scope;
	const char *form = psprintf("grant_type=client_credentials&scope=%s&client_secret=%s",
								url_encode(scope != NULL ? scope : "catalog", ""),
								url_encode(mapping->client_secret, ""));

	if (catalog->server->oauth2_audience != NULL)
		form = psprintf("%s&audience=%s", form, url_encode(catalog->server->oauth2_audience, ""));
	if (mapping->client_id == NULL)
		return form;
	return psprintf("%s&client_id=%s", form, url_encode(mapping->client_id, ""));
}

/* Only the documented members are shown: any other text could repeat the secret in some form. */
static void __attribute__((noreturn)) token_refuse(HttpRequest *request, const HttpReply *reply)
{
	JsonNode *body = json_tree_try_parse(reply->body);
	const char *code = reply_text(body, "error");
	const char *words = reply_text(body, "error_description");
	const char *message = reply_text(json_node_get(body, "error"), "message");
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
	const char *seconds = reply_text(grant, "expires_in");
	double life_ms = seconds != NULL ? strtod(seconds, NULL) * 1000 : 0;

	if (!(life_ms > 0))
		return DBL_MAX;
	return sent_at + life_ms - Min(life_ms * RENEWAL_SHARE, MAX_RENEWAL_LEAD_MS);
}

/* The secret goes only where the server's options say, whatever the configuration does. */
static void
token_fetch(const Catalog *catalog)
{
	const ServerOptions *server = catalog->server;
	const char *url = server->oauth2_server_uri != NULL
						  ? server->oauth2_server_uri
						  : psprintf("%s/v1/oauth/tokens", server->uri);
	HttpRequest *request = catalog_request(
		catalog, url, psprintf("obtain an OAuth2 token for server \"%s\"", server->name));
	double sent_at = http_clock();
	const HttpReply *reply;
	JsonNode *grant;
	const char *token;
	RestSession *session;

	if (rest_trusts(server, url))
		request->headers = list_concat(request->headers, server->rest_headers);
	request->secrets = list_make1(pstrdup(catalog->mapping->client_secret));
	http_set_post(request, HTTP_FORM_TYPE, token_form(catalog));
	reply = http_wait(request);
	grant = json_tree_try_parse(reply->body);
	token = reply_text(grant, "access_token");
	if (reply->status != HTTP_OK || token == NULL || token[0] == '\0')
		token_refuse(request, reply);
	(void) http_header("Authorization", token);

	/* Another task may have fetched one meanwhile. */
	rest_forget_token(catalog, NULL);
	session = rest_session(catalog);
	session->token_renew_at = token_renewal_time(grant, sent_at);
	session->token = MemoryContextStrdup(session->context, token);
	http_release(request);
}

/* A copy of the token to send now, or NULL if the mapping has none. */
static const char *
token_get(const Catalog *catalog)
{
	const RestSession *session = rest_session(catalog);

	if (catalog->mapping->client_secret == NULL)
		return catalog->mapping->token;
	if (session->token == NULL || http_clock() >= session->token_renew_at)
		token_fetch(catalog);
	return pstrdup(rest_session(catalog)->token);
}

void
rest_forget_token(const Catalog *catalog, const char *token)
{
	RestSession *session = rest_session(catalog);

	if (session->token == NULL || (token != NULL && strcmp(token, session->token) != 0))
		return;
	pfree(session->token);
	session->token = NULL;
}

const char *
rest_login_kind(const Catalog *catalog)
{
	if (catalog->server->sigv4_service != NULL)
		return psprintf("the AWS keys are accepted in %s", catalog->server->sigv4_region);
	if (catalog->mapping->client_secret != NULL)
		return "a new OAuth2 token is accepted";
	return catalog->mapping->token != NULL ? "the token is accepted" : "no credentials were sent";
}

void
rest_add_token(HttpRequest *request, const char *header, const char *token)
{
	request->secrets = lappend(request->secrets, pstrdup(token));
	request->headers = lappend(request->headers, http_header(header, psprintf("Bearer %s", token)));
}

static void __attribute__((noreturn)) refuse_host(const HttpRequest *request)
{
	Url url = {.host = ""};
	const char *host;

	(void) url_parse(request->url, &url);
	host = string_for_message(url.host);
	ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("could not %s: the catalog names another host, \"%s\"", request->subject, host),
			errdetail("Credentials go only to hosts that the server's options name, and never from "
					  "https to http."),
			errhint("If you trust it, add \"%s\" to the server's option \"trusted_hosts\".", host));
}

const char *
rest_authorize(const Catalog *catalog, HttpRequest *request)
{
	const MappingOptions *mapping = catalog->mapping;
	bool is_signed = catalog->server->sigv4_service != NULL;
	const char *token;

	if (!is_signed && mapping->token == NULL && mapping->client_secret == NULL)
		return NULL;
	if (!rest_trusts(catalog->server, request->url))
		refuse_host(request);
	if (mapping->client_secret != NULL)
		request->secrets = lappend(request->secrets, pstrdup(mapping->client_secret));
	token = token_get(catalog);

	/* A signature takes the usual header; Iceberg's own clients move the token to this one. */
	if (token != NULL)
		rest_add_token(request, is_signed ? "Original-Authorization" : "Authorization", token);
	if (is_signed)
		catalog_request_sign(catalog, request);
	return token;
}

bool
rest_is_unauthorized(HttpRequest *request)
{
	int status = http_wait(request)->status;

	if (status == HTTP_FORBIDDEN || status == HTTP_BAD_REQUEST)
		return aws_error_is_about_keys(catalog_request_error(request));
	return status == HTTP_UNAUTHORIZED || status == HTTP_AUTHENTICATION_TIMEOUT;
}

/* If no new token can be had for now, the refusal stands: it must not pass for an outage. */
static void
token_replace(const Catalog *catalog, HttpRequest *refused, const char *token)
{
	MemoryContext caller = CurrentMemoryContext;

	rest_forget_token(catalog, token);
	PG_TRY();
	{
		(void) token_get(catalog);
	}
	PG_CATCH();
	{
		if (!catalog_error_is_outage(geterrcode()))
			PG_RE_THROW();
		MemoryContextSwitchTo(caller);
		FlushErrorState();
		http_refuse(refused, ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION,
					"the token was refused, and the login service cannot be reached", NULL);
	}
	PG_END_TRY();
}

bool
rest_reauthorize(const Catalog *catalog, HttpRequest *refused, const char *token)
{
	bool has_other_keys = catalog->server->sigv4_service != NULL &&
						  aws_credentials_discard(catalog->server, catalog->mapping);

	if (catalog->mapping->client_secret == NULL)
		return has_other_keys;
	token_replace(catalog, refused, token);
	return true;
}
