/*
 * azure_auth.c
 *		Azure's three kinds of credentials: a shared access signature, an account key, a token.
 */
#include "postgres.h"

#include "storage/azure/azure.h"
#include "storage/crypto.h"
#include "storage/http/oauth2.h"
#include "storage/http/url.h"

/* The first in which listings tell directories from files. */
#define API_VERSION "2020-10-02"

#define DEFAULT_AUTHORITY "https://login.microsoftonline.com"
#define STORAGE_SCOPE "https://storage.azure.com/.default"
#define TOKEN_PURPOSE "azure"

typedef struct SharedKey
{
	const char *account;
	Bytes key;
	const char *resource; /* canonical */
} SharedKey;

static List *
date_lines(const HttpRequest *request)
{
	return list_make1(http_header("x-ms-date", http_time_text("%a, %d %b %Y %H:%M:%S GMT")));
}

static char *
canonical_resource(const char *account, const char *url_text)
{
	char *resource;
	ListCell *cell;
	Url url;

	if (!url_parse(url_text, &url))
		elog(ERROR, "cannot sign an invalid URL");
	resource = psprintf("/%s%s", account, url.path);
	foreach (cell, name_values_sort(url_query_split(url.query)))
	{
		const NameValue *parameter = lfirst(cell);

		resource = psprintf("%s\n%s:%s", resource, parameter->name, url_decode(parameter->value));
	}
	return resource;
}

/* The method and eleven standard headers, of which we send four. */
static char *
standard_lines(const HttpRequest *request)
{
	List *condition = header_lines_split(request->headers, "if-none-match");

	return psprintf("%s\n\n\n%s\n\n%s\n\n\n\n%s\n\n%s\n", http_method_name(request->method),
					request->body.length > 0 ? psprintf("%zu", request->body.length) : "",
					either(request->content_type, ""),
					condition != NIL ? ((NameValue *) linitial(condition))->value : "",
					either(http_range_text(request), ""));
}

static List *
shared_key_sign(const HttpRequest *request)
{
	const SharedKey *signer = request->sign_arg;
	List *lines = date_lines(request);
	const char *text = standard_lines(request);
	ListCell *cell;

	foreach (cell, name_values_sort(
					   header_lines_split(list_concat_copy(lines, request->headers), "x-ms-")))
		text = psprintf("%s%s:%s\n", text, ((NameValue *) lfirst(cell))->name,
						((NameValue *) lfirst(cell))->value);
	text = base64_of(hmac_sha256(signer->key, psprintf("%s%s", text, signer->resource)));
	return lappend(
		lines, http_header("Authorization", psprintf("SharedKey %s:%s", signer->account, text)));
}

static void
shared_key_attach(ObjectRequest *request, const char *account, const char *key)
{
	SharedKey *signer = palloc(sizeof(SharedKey));

	*signer = (SharedKey){account, .resource = canonical_resource(account, request->http->url)};
	if (!base64_parse(key, &signer->key))
		ereport(ERROR, errcode(ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION),
				errmsg("the key of Azure account \"%s\" is not in base64", account),
				errhint("%s", request->key_hint));
	request->http->sign = shared_key_sign;
	request->http->sign_arg = signer;
}

/* Tools print a signature with or without its `?`, and some leave it unencoded. */
static void
sas_attach(HttpRequest *http, const char *sas)
{
	const char *query = url_encode_once(sas + (sas[0] == '?'), "&=:,");
	ListCell *cell;

	http->url = psprintf("%s%c%s", http->url, strchr(http->url, '?') != NULL ? '&' : '?', query);
	foreach (cell, url_query_split(query))
	{
		const NameValue *parameter = lfirst(cell);

		if (strcmp(parameter->name, "sig") == 0)
			http->secrets = list_concat(
				http->secrets, list_make2(pstrdup(parameter->value), url_decode(parameter->value)));
	}
}

void
azure_authorize(ObjectRequest *request, const char *account, AzureCredentials credentials)
{
	HttpRequest *http = request->http;

	http->headers = lappend(http->headers, http_header("x-ms-version", API_VERSION));
	http->sign = date_lines;
	if (credentials.sas != NULL)
		sas_attach(http, credentials.sas);
	else if (credentials.account_key != NULL)
		shared_key_attach(request, account, credentials.account_key);
	else if (credentials.bearer_token != NULL)
		object_set_bearer(request, credentials.bearer_token);
}

static Token
principal_log_in(const ServerOptions *server, const MappingOptions *mapping, void *arg)
{
	HttpRequest *request = http_create(HTTP_PEER_STORAGE);

	if (!consists_of(mapping->azure_tenant_id, NAME_CHARACTERS ".") ||
		mapping->azure_tenant_id[0] == '.')
		ereport(ERROR, errcode(ERRCODE_FDW_INVALID_ATTRIBUTE_VALUE),
				errmsg("invalid value for option \"azure_tenant_id\""),
				errhint("Give the directory's id or its domain name."));
	http_route(request, server);
	request->url =
		psprintf("%s/%s/oauth2/v2.0/token", either(server->azure_authority_host, DEFAULT_AUTHORITY),
				 mapping->azure_tenant_id);
	request->subject = psprintf("obtain an Azure token for server \"%s\"", server->name);
	request->secrets = list_make1(pstrdup(mapping->azure_client_secret));
	return oauth2_fetch(
		request,
		psprintf("grant_type=client_credentials&client_id=%s&client_secret=%s&scope=%s",
				 url_encode(mapping->azure_client_id, ""),
				 url_encode(mapping->azure_client_secret, ""), url_encode(STORAGE_SCOPE, "")),
		"Check \"azure_tenant_id\", \"azure_client_id\" and \"azure_client_secret\" in the user "
		"mapping.",
		"Check the server's option \"azure_authority_host\".");
}

AzureCredentials
azure_mapping_credentials(ObjectRequest *request)
{
	const MappingOptions *mapping = request->location.storage->mapping;

	request->key_hint = "Check the Azure credentials in the user mapping, and what they may do.";
	return (AzureCredentials){mapping->azure_sas_token, mapping->azure_account_key,
							  mapping->azure_client_secret != NULL
								  ? object_log_in(request, TOKEN_PURPOSE, principal_log_in)
								  : NULL};
}
