/*
 * glue_call.c
 *		Glue's protocol: each action is a signed POST of one JSON object.
 */
#include "postgres.h"

#include "base/value_text.h"
#include "catalog/glue/glue.h"
#include "storage/aws/aws_credentials.h"

#define GLUE_CONTENT_TYPE "application/x-amz-json-1.1"
#define GLUE_URI_HINT "Check that the server's \"uri\" is Glue's own endpoint, or leave it out."

GlueCall
glue_call_make(const Catalog *catalog, const char *action, const char *subject)
{
	GlueCall call = {action, subject};

	initStringInfo(&call.members);
	glue_call_add(&call, "CatalogId", catalog->server->glue_catalog_id);
	return call;
}

void
glue_call_add_json(GlueCall *call, const char *key, const char *json)
{
	appendStringInfo(&call->members, "%s\"%s\":%s", call->members.len > 0 ? "," : "", key, json);
}

void
glue_call_add(GlueCall *call, const char *key, const char *text)
{
	if (text != NULL)
		glue_call_add_json(call, key, json_quote(text));
}

static HttpRequest *
request_make(const Catalog *catalog, const GlueCall *call)
{
	const ServerOptions *server = catalog->server;
	const char *uri =
		server->uri != NULL ? server->uri : aws_service_url("glue", server->sigv4_region);
	HttpRequest *request = catalog_request(catalog, psprintf("%s/", uri), call->subject);

	http_set_post(request, GLUE_CONTENT_TYPE, psprintf("{%s}", call->members.data));
	request->headers = lappend(request->headers,
							   http_header("X-Amz-Target", psprintf("AWSGlue.%s", call->action)));
	request->max_body = MAX_LISTING_REPLY;
	request->must_not_repeat = call->must_not_repeat;
	return request;
}

/* Temporary keys that were refused are replaced once. */
HttpRequest *
glue_send(const Catalog *catalog, const GlueCall *call)
{
	for (bool renewed = false;; renewed = true)
	{
		HttpRequest *request = request_make(catalog, call);
		const HttpReply *reply;

		catalog_request_sign(catalog, request);
		reply = http_try_wait(request);
		if (renewed || reply == NULL || reply->status / 100 != 4 ||
			!aws_error_is_about_keys(catalog_request_error(request)) ||
			!aws_credentials_discard(catalog->server, catalog->mapping))
			return request;
		http_release(request);
	}
}

bool
glue_failed_with(HttpRequest *request, const char *type)
{
	return http_wait(request)->status != HTTP_OK &&
		   strcmp(catalog_request_error(request).type, type) == 0;
}

/* Nearly every refusal has the status 400, so its type must tell what kind it is. */
void
glue_refuse(HttpRequest *request, int sqlstate, const char *hint)
{
	ServiceError error = catalog_request_error(request);
	const char *words = service_error_words(error);

	if (aws_error_is_about_keys(error))
		http_refuse(request, ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION, words, AWS_KEYS_HINT);
	if (strcmp(error.type, "AccessDeniedException") == 0)
		http_refuse(request, ERRCODE_INSUFFICIENT_PRIVILEGE, words,
					"Check what IAM and Lake Formation allow the keys in the user mapping.");
	if (request->is_throttled(http_wait(request)) ||
		strcmp(error.type, "OperationTimeoutException") == 0 ||
		strcmp(error.type, "InternalServiceException") == 0)
		http_refuse(request, ERRCODE_CONNECTION_FAILURE, words,
					"Try again.  A longer \"metadata_cache_ttl\" makes for fewer calls.");
	if (words == NULL && http_wait(request)->status / 100 == 4)
		hint = GLUE_URI_HINT;
	http_refuse(request, sqlstate, words, hint);
}

JsonNode *
glue_result(HttpRequest *request)
{
	if (http_wait(request)->status != HTTP_OK)
		glue_refuse(request, 0, NULL);
	return catalog_request_json(request, GLUE_URI_HINT);
}

const char *
glue_connect(const Catalog *catalog)
{
	GlueCall call = glue_call_make(catalog, "GetDatabases",
								   psprintf("connect to server \"%s\"", catalog->server->name));

	glue_call_add_json(&call, "MaxResults", "1");
	return catalog_request_probe(request_make(catalog, &call));
}
