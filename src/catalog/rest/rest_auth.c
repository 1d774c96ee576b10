/*
 * rest_auth.c
 *		The credentials of a call to a REST catalog: a bearer token, which is the mapping's own or
 *		comes from OAuth2, and an AWS signature.
 */
#include "postgres.h"

#include "catalog/rest/rest.h"
#include "storage/aws/aws_credentials.h"
#include "storage/http/oauth2.h"
#include "storage/http/url.h"

#define TOKEN_PURPOSE "catalog"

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

/* The secret goes only where the server's options say, whatever the configuration does. */
static Token
token_fetch(const ServerOptions *server, const MappingOptions *mapping, void *catalog)
{
	const char *url = server->oauth2_server_uri != NULL
						  ? server->oauth2_server_uri
						  : psprintf("%s/v1/oauth/tokens", server->uri);
	HttpRequest *request = catalog_request(
		catalog, url, psprintf("obtain an OAuth2 token for server \"%s\"", server->name));

	if (rest_trusts(server, url))
		request->headers = list_concat(request->headers, server->rest_headers);
	request->secrets = list_make1(pstrdup(mapping->client_secret));
	return oauth2_fetch(request, token_form(catalog),
						"Check \"client_id\" and \"client_secret\" in the user mapping, and the "
						"server's \"oauth2_scope\".",
						"Check the server's option \"oauth2_server_uri\".");
}

/* The token to send now, or NULL if the mapping has none. */
static const char *
token_get(const Catalog *catalog)
{
	if (catalog->mapping->client_secret == NULL)
		return catalog->mapping->token;
	return token_cache_get(catalog->server, catalog->mapping, TOKEN_PURPOSE, token_fetch,
						   unconstify(Catalog *, catalog));
}

void
rest_forget_token(const Catalog *catalog)
{
	token_cache_discard(catalog->server, catalog->mapping, TOKEN_PURPOSE, "");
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

	token_cache_discard(catalog->server, catalog->mapping, TOKEN_PURPOSE, token);
	PG_TRY();
	{
		(void) token_get(catalog);
	}
	PG_CATCH();
	{
		if (!http_error_is_outage(geterrcode()))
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
