/*
 * request.c
 *		Creating and signing a request to a catalog, and reading its reply.
 */
#include "postgres.h"

#include "catalog/request.h"
#include "storage/aws/aws_credentials.h"

#define NOT_AN_OBJECT "the reply is not a JSON object"

HttpRequest *
catalog_request(const Catalog *catalog, const char *url, const char *subject)
{
	HttpRequest *request = http_create(HTTP_PEER_CATALOG);

	http_route(request, catalog->server);
	request->url = url;
	request->subject = subject;
	request->max_body = MAX_SMALL_REPLY;
	request->outwaits_503 = !catalog->has_fallback;
	request->headers = list_make1(http_header("Accept", "application/json"));
	return request;
}

static bool
type_is_among(Bytes type, const char *const *names)
{
	const uint8 *mark = memchr(type.data, '#', type.length);

	if (mark != NULL)
		type = bytes_make(mark + 1, type.data + type.length - mark - 1);
	while (*names != NULL && !bytes_start_with(type, bytes_of_string(*names)))
		names++;
	return *names != NULL;
}

/* AWS asks for patience with a status of 400. */
static bool
aws_is_throttled(const HttpReply *reply)
{
	static const char *const types[] = {"Throttl", "TooManyRequests", "RequestLimitExceeded",
										"FederationSourceRetryable", NULL};

	return type_is_among(reply_peek_string(reply->body, "\"__type\""), types) ||
		   type_is_among(reply_peek_string(reply->body, "\"type\""), types);
}

bool
aws_error_is_about_keys(ServiceError error)
{
	static const char *const types[] = {
		"ExpiredToken",		"UnrecognizedClient",		  "InvalidClientTokenId",
		"InvalidSignature", "IncompleteSignature",		  "SignatureDoesNotMatch",
		"RequestExpired",	"MissingAuthenticationToken", NULL};

	return type_is_among(bytes_of_string(error.type), types);
}

void
catalog_request_sign(const Catalog *catalog, HttpRequest *request)
{
	const ServerOptions *server = catalog->server;
	AwsSigner signer = {0};

	if (!aws_credentials_get(server, catalog->mapping, &signer))
		ereport(ERROR, errcode(ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION),
				errmsg("could not %s: there are no AWS keys to sign with", request->subject),
				errhint("Give \"aws_access_key_id\" and \"aws_secret_access_key\", or "
						"\"use_ambient_credentials\", in a user mapping."));
	signer.service = server->sigv4_service;
	signer.region = server->sigv4_region;
	request->is_throttled = aws_is_throttled;
	sigv4_attach(request, &signer);
}

ServiceError
catalog_request_error(HttpRequest *request)
{
	ServiceError error = reply_error(http_wait(request)->body);
	const char *header = http_reply_header(request, "x-amzn-errortype");

	if (error.type[0] == '\0' && header != NULL)
		error.type = pnstrdup(header, strcspn(header, ":"));
	return error;
}

JsonNode *
catalog_request_json(HttpRequest *request, const char *hint)
{
	JsonNode *body = json_tree_try_parse(http_wait(request)->body);

	if (json_node_kind(body) != JSON_KIND_OBJECT)
		http_refuse(request, ERRCODE_PROTOCOL_VIOLATION, NOT_AN_OBJECT, hint);
	return body;
}

Bytes
catalog_request_json_text(HttpRequest *request, const char *hint)
{
	Bytes body = http_wait(request)->body;

	if (!json_text_is_braced(body))
		http_refuse(request, ERRCODE_PROTOCOL_VIOLATION, NOT_AN_OBJECT, hint);
	return body;
}

const char *
catalog_request_probe(HttpRequest *request)
{
	request->outwaits_503 = false;

	/* A gateway's answer does not show that the catalog is there. */
	if (http_wait(request)->status > 500)
		http_refuse(request, 0, service_error_words(catalog_request_error(request)),
					"Check that the catalog is running, and the server's \"uri\".");
	return psprintf("%s answers", string_for_message(request->url));
}
