/*
 * gcs.c
 *		Google Cloud Storage, through its XML API, which takes tokens as well as HMAC keys.
 */
#include "postgres.h"

#include <time.h>

#include "base/value_text.h"
#include "storage/aws/sigv4.h"
#include "storage/credential_text.h"
#include "storage/crypto.h"
#include "storage/http/oauth2.h"
#include "storage/http/url.h"
#include "storage/object/object_store.h"

#define DEFAULT_ENDPOINT "https://storage.googleapis.com"
#define DEFAULT_TOKEN_URI "https://oauth2.googleapis.com/token"
#define FORMER_TOKEN_ORIGIN "https://accounts.google.com"
#define STORAGE_SCOPE "https://www.googleapis.com/auth/devstorage.read_write"
#define JWT_GRANT "urn:ietf:params:oauth:grant-type:jwt-bearer"
#define ASSERTION_LIFE_S 3600
#define TOKEN_PURPOSE "gcs"

static void __attribute__((noreturn)) key_refuse(const char *detail, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_FDW_INVALID_ATTRIBUTE_VALUE),
			errmsg("invalid value for option \"gcs_service_account_key\""), errdetail("%s", detail),
			hint != NULL ? errhint("%s", hint) : 0);
}

/* Any user can write a mapping, so only the server's options may choose the host. */
static const char *
token_uri(const ServerOptions *server, const ServiceAccountKey *key)
{
	if (server->gcs_token_uri == NULL && key->token_uri != NULL &&
		!url_same_origin(key->token_uri, DEFAULT_TOKEN_URI) &&
		!url_same_origin(key->token_uri, FORMER_TOKEN_ORIGIN))
		key_refuse("Its \"token_uri\" is not Google's.",
				   "If you trust that address, give it as the server's \"gcs_token_uri\".");
	return either(server->gcs_token_uri, DEFAULT_TOKEN_URI);
}

/*
 * A JSON Web Token by which the service account asks for access.  Its audience is the same at a
 * private address of the login service.
 */
static char *
assertion_make(const ServiceAccountKey *key)
{
	int64 now = time(NULL);
	const char *key_id = key->private_key_id;
	const char *header = psprintf("{\"alg\":\"RS256\",\"typ\":\"JWT\"%s%s}",
								  key_id ? ",\"kid\":" : "", key_id ? json_quote(key_id) : "");
	const char *claims = psprintf("{\"iss\":%s,\"aud\":%s,\"scope\":\"" STORAGE_SCOPE
								  "\",\"iat\":" INT64_FORMAT ",\"exp\":" INT64_FORMAT "}",
								  json_quote(key->email), json_quote(DEFAULT_TOKEN_URI), now,
								  now + ASSERTION_LIFE_S);
	const char *text = psprintf("%s.%s", base64url_of(bytes_of_string(header)),
								base64url_of(bytes_of_string(claims)));
	Bytes signature;

	if (!rsa_sign_sha256(key->private_key, text, &signature))
		key_refuse("Its \"private_key\" is not an RSA key in PEM format without a password.", NULL);
	return psprintf("%s.%s", text, base64url_of(signature));
}

static Token
service_account_log_in(const ServerOptions *server, const MappingOptions *mapping, void *arg)
{
	ServiceAccountKey key =
		service_account_key_parse(bytes_of_string(mapping->gcs_service_account_key));
	HttpRequest *request = http_create(HTTP_PEER_STORAGE);
	char *assertion;

	if (key.email == NULL || key.private_key == NULL)
		key_refuse("It is not a JSON object with \"client_email\" and \"private_key\".",
				   "Give the content of the service account's key file, not its path.");
	http_route(request, server);
	request->url = token_uri(server, &key);
	request->subject = psprintf("obtain a Google token for server \"%s\"", server->name);
	assertion = assertion_make(&key);
	request->secrets = list_make1(assertion);
	return oauth2_fetch(
		request, psprintf("grant_type=%s&assertion=%s", url_encode(JWT_GRANT, ""), assertion),
		"Check \"gcs_service_account_key\" in the user mapping, and the database server's clock.",
		"Check the server's option \"gcs_token_uri\".");
}

static void
authorize_with_mapping(ObjectRequest *request, const char *endpoint)
{
	const Storage *storage = request->location.storage;
	const MappingOptions *mapping = storage->mapping;

	request->key_hint = "Check the Google credentials in the user mapping, and what they may do.";
	if (mapping->gcs_token == NULL && mapping->gcs_service_account_key == NULL &&
		mapping->gcs_access_key_id == NULL)
		request->key_hint = "No credentials were sent.  Give \"gcs_service_account_key\", "
							"\"gcs_token\" or HMAC keys in a user mapping.";
	else if (endpoint != storage->server->gcs_endpoint)
		request->key_hint = object_withheld_hint("gcs_endpoint");
	else if (mapping->gcs_token != NULL)
		object_set_bearer(request, mapping->gcs_token);
	else if (mapping->gcs_service_account_key != NULL)
		object_set_bearer(request, object_log_in(request, TOKEN_PURPOSE, service_account_log_in));
	else
		sigv4_attach(request->http, &(AwsSigner){"s3", "auto", mapping->gcs_access_key_id,
												 mapping->gcs_secret_access_key});
}

static void
gcs_address(ObjectRequest *request)
{
	const Location *location = &request->location;
	const char *token = grant_setting(location, "gcs.oauth2.token");
	const char *project = grant_setting(location, "gcs.user-project");
	const char *endpoint;

	request->uses_grant = token != NULL;
	request->key_hint = VENDED_KEY_HINT;
	endpoint = object_setting(request, location->storage->server->gcs_endpoint,
							  grant_setting(location, "gcs.service.host"));
	object_set_url(request,
				   psprintf("%s/%s", object_endpoint(either(endpoint, DEFAULT_ENDPOINT), "GCS"),
							object_bucket(location)));

	/* Without this, an object that is stored with gzip encoding comes unpacked, and whole. */
	if (request->call.action == OBJECT_READ)
		request->http->headers =
			lappend(request->http->headers, http_header("Accept-Encoding", "gzip"));
	if (token == NULL)
	{
		authorize_with_mapping(request, endpoint);
		return;
	}
	object_set_bearer(request, token);
	if (project != NULL)
		request->http->headers =
			lappend(request->http->headers, http_header("x-goog-user-project", project));
}

const ObjectStore gcs_store = {
	.schemes = (const char *const[]){"gs", NULL},
	.protocol = &s3_protocol,
	.if_absent_header = "x-goog-if-generation-match: 0",
	.endpoint_hint = "Check that \"gcs_endpoint\" is the URL of the XML API.",
	.address = gcs_address,
};
