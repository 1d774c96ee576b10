/*
 * s3.c
 *		Amazon S3 and the stores that speak its protocol: endpoints, regions, and who signs.
 */
#include "postgres.h"

#include "common/string.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "storage/aws/aws_credentials.h"
#include "storage/http/url.h"
#include "storage/object/object_store.h"

#define REGION_HEADER "x-amz-bucket-region"
#define ENCRYPTION_HEADER "x-amz-server-side-encryption"

#define MAX_REGION_LENGTH 40
#define MAX_KNOWN_REGIONS 256

/* Of NameValue: where the buckets are that turned out to lie in another region. */
static List *known_regions;

static char *
bucket_identity(const Location *location)
{
	const ServerOptions *server = location->storage->server;

	return psprintf("%u " UINT64_FORMAT " %s", server->oid, server->hash, object_bucket(location));
}

static NameValue *
known_region_find(const Location *location)
{
	const char *identity = known_regions != NIL ? bucket_identity(location) : "";
	ListCell *cell;

	foreach (cell, known_regions)
		if (strcmp(((NameValue *) lfirst(cell))->name, identity) == 0)
			return lfirst(cell);
	return NULL;
}

static void
known_region_add(const Location *location, const char *region)
{
	NameValue *replaced = known_region_find(location);
	const char *identity = bucket_identity(location);
	MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);

	known_regions = lappend(known_regions, name_value(pstrdup(identity), pstrdup(region)));
	MemoryContextSwitchTo(previous);
	if (replaced == NULL && list_length(known_regions) > MAX_KNOWN_REGIONS)
		replaced = linitial(known_regions);
	if (replaced == NULL)
		return;
	known_regions = list_delete_ptr(known_regions, replaced);
	pfree(unconstify(char *, replaced->name));
	pfree(unconstify(char *, replaced->value));
	pfree(replaced);
}

/* Keys come from one place together: the longest prefix that has any. */
static bool
vended_keys(const Location *location, AwsSigner *signer)
{
	const StorageGrant *grant = &location->storage->grant;
	const char *prefix = grant_longest_prefix(grant, location->path, "s3.access-key-id");

	signer->access_key_id = grant_lookup(grant, prefix, "s3.access-key-id");
	signer->secret_access_key = grant_lookup(grant, prefix, "s3.secret-access-key");
	signer->session_token = grant_lookup(grant, prefix, "s3.session-token");
	return signer->access_key_id != NULL && signer->secret_access_key != NULL;
}

static const char *
s3_setting(const ObjectRequest *request, const char *option, const char *key)
{
	return object_setting(request, option, grant_setting(&request->location, key));
}

static const char *
s3_region(const ObjectRequest *request)
{
	const Location *location = &request->location;
	const NameValue *known = known_region_find(location);
	const char *key = grant_setting(location, "client.region") ? "client.region" : "s3.region";
	const char *region =
		either(s3_setting(request, location->storage->server->s3_region, key), AWS_DEFAULT_REGION);

	if (!consists_of(region, NAME_CHARACTERS))
		ereport(
			ERROR, errcode(ERRCODE_FDW_INVALID_ATTRIBUTE_VALUE),
			errmsg("the catalog names an invalid S3 region \"%s\"", string_for_message(region)));
	return known != NULL ? pstrdup(known->value) : region;
}

/* NULL for Amazon's. */
static const char *
s3_endpoint(const ObjectRequest *request)
{
	return s3_setting(request, request->location.storage->server->s3_endpoint, "s3.endpoint");
}

/* No certificate covers a bucket with a dot, and an address takes no name in front. */
static bool
bucket_fits_host(const char *bucket, const char *service_url)
{
	Url url;

	return url_parse(service_url, &url) && !url_has_address(&url) &&
		   consists_of(bucket, url.is_https ? HOST_LABEL_CHARACTERS : HOST_LABEL_CHARACTERS ".");
}

/* Unless told, only Amazon gets the bucket in the host name. */
static bool
s3_wants_path_style(const ObjectRequest *request)
{
	const ServerOptions *server = request->location.storage->server;
	const char *option = server->s3_path_style ? "true" : "false";
	const char *setting =
		s3_setting(request, server->has_s3_path_style ? option : NULL, "s3.path-style-access");
	bool path_style;

	if (setting != NULL && parse_bool(setting, &path_style))
		return path_style;
	return s3_endpoint(request) != NULL;
}

static char *
s3_bucket_url(const ObjectRequest *request)
{
	const char *bucket = object_bucket(&request->location);
	const char *endpoint = s3_endpoint(request);
	const char *url =
		endpoint != NULL ? object_endpoint(endpoint, "S3") : aws_service_url("s3", request->region);
	int scheme_length = (int) (strcspn(url, ":") + strlen("://"));

	if (pg_str_endswith(bucket, "--x-s3"))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("directory bucket \"%s\" of S3 Express is not supported", bucket),
				errhint("Keep the table in a general purpose bucket or a table bucket."));
	if (s3_wants_path_style(request) || !bucket_fits_host(bucket, url))
		return psprintf("%s/%s", url, bucket);
	return psprintf("%.*s%s.%s", scheme_length, url, bucket, url + scheme_length);
}

/* A HEAD of a bucket tells its region to anyone, also where it is refused.  NULL if it does not. */
static const char *
region_ask(const ObjectRequest *refused)
{
	const NameValue *known = known_region_find(&refused->location);
	HttpRequest *request;

	/* Of many requests that were refused together, only the first asks. */
	if (known != NULL && strcmp(known->value, refused->region) != 0)
		return pstrdup(known->value);
	request = http_create(HTTP_PEER_STORAGE);
	http_route(request, refused->location.storage->server);
	request->method = HTTP_HEAD;
	request->url = s3_bucket_url(refused);
	request->subject = refused->http->subject;
	return http_try_wait(request) != NULL ? http_reply_header(request, REGION_HEADER) : NULL;
}

/* Only the region's name is taken from the reply, never a host. */
static bool
s3_adapt(ObjectRequest *request, const HttpReply *reply)
{
	StoreError error;
	const char *region;

	if (reply->status / 100 != 3 && reply->status != HTTP_BAD_REQUEST)
		return false;
	error = store_error_parse(reply->body);
	region = either(http_reply_header(request->http, REGION_HEADER), error.region);
	if (region == NULL && error.code != NULL &&
		(strcmp(error.code, "PermanentRedirect") == 0 ||
		 strcmp(error.code, "IllegalLocationConstraintException") == 0))
		region = region_ask(request);
	if (region == NULL || !consists_of(region, HOST_LABEL_CHARACTERS) ||
		strlen(region) > MAX_REGION_LENGTH || strcmp(region, request->region) == 0)
		return false;
	known_region_add(&request->location, region);
	return true;
}

/* What S3 calls the encryption that Iceberg calls `type`. */
static const char *
encryption_name(const char *type)
{
	static const NameValue names[] = {
		{"s3", "AES256"}, {"kms", "aws:kms"}, {"dsse-kms", "aws:kms:dsse"}};

	for (size_t i = 0; i < lengthof(names); i++)
		if (pg_strcasecmp(type, names[i].name) == 0)
			return names[i].value;
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("S3 encryption of type \"%s\", which the catalog asks for, is not supported",
				   string_for_message(type)),
			errhint("Have the catalog set \"s3.sse.type\" to \"s3\", \"kms\" or \"dsse-kms\"."));
}

/* The catalog's choice goes on the request that starts a file; S3 refuses it on any other. */
static void
encryption_attach(ObjectRequest *request)
{
	const ObjectCall *call = &request->call;
	HttpRequest *http = request->http;
	const char *type;
	const char *key;

	if (call->action != OBJECT_WRITE ||
		(call->query != NULL && call->query != s3_protocol.open_query))
		return;
	type = grant_setting(&request->location, "s3.sse.type");
	key = grant_setting(&request->location, "s3.sse.key");
	if (type == NULL || pg_strcasecmp(type, "none") == 0)
		return;
	http->headers = lappend(http->headers, http_header(ENCRYPTION_HEADER, encryption_name(type)));
	if (key != NULL && pg_strcasecmp(type, "s3") != 0)
		http->headers =
			lappend(http->headers, http_header(ENCRYPTION_HEADER "-aws-kms-key-id", key));
}

static void
sign_remotely(ObjectRequest *request)
{
	const Storage *storage = request->location.storage;
	HttpRequest *http = request->http;
	const List *own_headers = http->headers;
	RemoteSigning signing = {.method = http_method_name(http->method),
							 .url = http->url,
							 .region = request->region,
							 .headers = list_copy(http->headers),
							 .grant = &storage->grant,
							 .path = request->location.path};
	ListCell *cell;

	storage->signer(&signing, storage->signer_arg);
	http->url = signing.url;
	http->headers = list_copy(signing.headers);
	foreach (cell, header_lines_split(signing.headers, ""))
	{
		const NameValue *header = lfirst(cell);

		if (strcmp(header->name, "authorization") == 0 || strstr(header->name, "token") != NULL)
			http->secrets = lappend(http->secrets, pstrdup(header->value));
	}

	/* A condition or an encryption must go out whether or not the catalog repeats it. */
	foreach (cell, header_lines_split(own_headers, ""))
	{
		const NameValue *header = lfirst(cell);

		if (header_lines_split(signing.headers, header->name) == NIL)
			http->headers = lappend(http->headers, http_header(header->name, header->value));
	}
}

static void
sign_with_mapping(ObjectRequest *request, AwsSigner *signer)
{
	const Storage *storage = request->location.storage;
	const MappingOptions *mapping = storage->mapping;

	if (!mapping_has_aws_keys(mapping))
		request->key_hint = "No keys were sent.  Give \"aws_access_key_id\" and "
							"\"aws_secret_access_key\" in a user mapping.";
	else if (s3_endpoint(request) != storage->server->s3_endpoint)
		request->key_hint = object_withheld_hint("s3_endpoint");
	else if (aws_credentials_get(storage->server, mapping, signer))
	{
		bool is_ambient = mapping->use_ambient_credentials;

		sigv4_attach(request->http, signer);
		request->token_purpose = is_ambient ? AWS_AMBIENT_PURPOSE : NULL;
		request->token = signer->access_key_id;
		request->key_hint = is_ambient
								? "Check what the identity of the database server's process may do."
								: "Check the keys in the user mapping, and what they may do.";
	}
}

static void
s3_address(ObjectRequest *request)
{
	const Storage *storage = request->location.storage;
	AwsSigner signer = {"s3"};
	bool has_vended_keys = vended_keys(&request->location, &signer);

	request->uses_grant = has_vended_keys || storage->signer != NULL;
	request->key_hint = VENDED_KEY_HINT;
	request->region = signer.region = s3_region(request);
	object_set_url(request, s3_bucket_url(request));
	encryption_attach(request);
	if (has_vended_keys)
		sigv4_attach(request->http, &signer);
	else if (storage->signer != NULL)
		sign_remotely(request);
	else
		sign_with_mapping(request, &signer);
}

const ObjectStore s3_store = {
	.schemes = (const char *const[]){"s3", NULL},
	.protocol = &s3_protocol,
	.if_absent_header = "If-None-Match: *",
	.endpoint_hint = "Check that \"s3_endpoint\" and \"s3_path_style\" fit the store.",
	.address = s3_address,
	.adapt = s3_adapt,
};
