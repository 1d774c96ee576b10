/*
 * s3.c
 *		Amazon S3 and the stores that speak its protocol: addresses, keys, errors and listings.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "base/value_text.h"
#include "storage/aws_credentials.h"
#include "storage/path.h"
#include "storage/storage_internal.h"
#include "storage/url.h"
#include "storage/xml.h"

#define DEFAULT_REGION "us-east-1"
#define HOST_LABEL_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-"
#define NAME_CHARACTERS HOST_LABEL_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ_"
#define MAX_LISTING_PAGE ((size_t) 16 * 1024 * 1024)

/* These stop a store that never ends its listing. */
#define MAX_LISTING_PAGES 10000
#define MAX_LISTING_ENTRIES 5000000

typedef struct S3Object
{
	const char *bucket;
	const char *key;
} S3Object;

/* How one object is reached. */
typedef struct S3Access
{
	const char *endpoint;	/* NULL for Amazon's */
	const char *path_style; /* a boolean as text, or NULL */
	AwsSigner signer;		/* without keys for anonymous access */
} S3Access;

static bool
consists_of(const char *text, const char *characters)
{
	return text[0] != '\0' && text[strspn(text, characters)] == '\0';
}

static const char *
either(const char *preferred, const char *other)
{
	return preferred != NULL ? preferred : other;
}

/* The bucket's name becomes part of a host name or a path, so it must be only a name. */
static S3Object
s3_object(const Location *location)
{
	const char *start = location->path + strlen("s3:/");
	size_t length = strcspn(start + (*start == '/'), "/");
	S3Object object = {*start == '/' ? pnstrdup(start + 1, length) : "", ""};

	if (!consists_of(object.bucket, NAME_CHARACTERS ".") || object.bucket[0] == '.')
		ereport(ERROR, errcode(ERRCODE_FDW_INVALID_ATTRIBUTE_VALUE),
				errmsg("path \"%s\" does not start with a valid bucket name", location->shown));
	if (start[1 + length] == '/')
		object.key = start + 1 + length + 1;
	return object;
}

static const char *
vended(const Storage *storage, const char *prefix, const char *key)
{
	return either(grant_lookup(&storage->grant, prefix, key),
				  grant_lookup(&storage->grant, "", key));
}

/* Keys come from one place together: the longest prefix that has any, or else the mapping. */
static void
s3_choose_keys(ObjectRequest *request, AwsSigner *signer)
{
	const Storage *storage = request->location.storage;
	const StorageGrant *grant = &storage->grant;
	const char *prefix = grant_longest_prefix(grant, request->location.path, "s3.access-key-id");

	signer->access_key_id = grant_lookup(grant, prefix, "s3.access-key-id");
	signer->secret_access_key = grant_lookup(grant, prefix, "s3.secret-access-key");
	signer->session_token = grant_lookup(grant, prefix, "s3.session-token");
	request->uses_grant = signer->access_key_id != NULL && signer->secret_access_key != NULL;
	request->key_hint = "The catalog vended the credentials: check what it grants on the table.";
	if (request->uses_grant)
		return;
	request->key_hint = aws_credentials_get(storage->server, storage->mapping, signer)
							? "Check the keys in the user mapping, and what they may read and list."
							: "No keys were sent.  Give \"aws_access_key_id\" and "
							  "\"aws_secret_access_key\" in a user mapping.";
}

/* What the catalog says goes with its own keys; with others, the server's options come first. */
static const char *
s3_setting(const ObjectRequest *request, const char *option, const char *property)
{
	return request->uses_grant ? either(property, option) : either(option, property);
}

static S3Access *
s3_access(ObjectRequest *request)
{
	const Storage *storage = request->location.storage;
	const ServerOptions *server = storage->server;
	const char *prefix = grant_longest_prefix(&storage->grant, request->location.path, "");
	const char *region =
		either(vended(storage, prefix, "client.region"), vended(storage, prefix, "s3.region"));
	const char *path_style = server->s3_path_style ? "true" : "false";
	const char *signs_remotely = vended(storage, prefix, "s3.remote-signing-enabled");
	S3Access *access = palloc0(sizeof(S3Access));

	s3_choose_keys(request, &access->signer);
	access->signer.service = "s3";
	access->signer.region = either(s3_setting(request, server->s3_region, region), DEFAULT_REGION);
	access->endpoint =
		s3_setting(request, server->s3_endpoint, vended(storage, prefix, "s3.endpoint"));
	access->path_style = s3_setting(request, server->has_s3_path_style ? path_style : NULL,
									vended(storage, prefix, "s3.path-style-access"));

	if (access->signer.access_key_id == NULL && signs_remotely != NULL &&
		pg_strcasecmp(signs_remotely, "true") == 0)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("remote signing, which the catalog asks for, is not supported"),
				errhint("Have the catalog vend credentials, or give S3 keys in the user mapping."));

	/* A catalog must not be able to draw the mapping's keys to a host of its choice. */
	if (!request->uses_grant && access->endpoint != server->s3_endpoint &&
		access->signer.access_key_id != NULL)
	{
		access->signer.access_key_id = NULL;
		request->key_hint = "The user mapping's keys are not sent to an endpoint that only the "
							"catalog names.  To use them there, set the server's \"s3_endpoint\".";
	}
	return access;
}

static Url
s3_endpoint(const S3Access *access)
{
	const char *region = access->signer.region;
	Url url = {.is_https = true, .path = ""};

	if (!consists_of(region, NAME_CHARACTERS))
		ereport(
			ERROR, errcode(ERRCODE_FDW_INVALID_ATTRIBUTE_VALUE),
			errmsg("the catalog names an invalid S3 region \"%s\"", string_for_message(region)));
	if (access->endpoint == NULL)
		url.host =
			psprintf("s3.%s.amazonaws.com%s", region, strncmp(region, "cn-", 3) == 0 ? ".cn" : "");
	else if (!url_parse(access->endpoint, &url) || url.query[0] != '\0')
		ereport(ERROR, errcode(ERRCODE_FDW_INVALID_ATTRIBUTE_VALUE),
				errmsg("the catalog names an S3 endpoint that is not a plain http or https URL"));
	return url;
}

/* Unless told, only Amazon gets the bucket in the host name, and only if its certificate fits. */
static bool
s3_uses_path_style(const S3Access *access, const char *bucket)
{
	bool path_style;

	if (access->path_style != NULL && parse_bool(access->path_style, &path_style))
		return path_style;
	return access->endpoint != NULL || !consists_of(bucket, HOST_LABEL_CHARACTERS);
}

static void
s3_address(ObjectRequest *request)
{
	S3Object object = s3_object(&request->location);
	S3Access *access = s3_access(request);
	Url endpoint = s3_endpoint(access);
	const char *scheme = endpoint.is_https ? "https" : "http";
	const char *folder = path_join(endpoint.path, "");
	const char *rest =
		request->query != NULL ? psprintf("?%s", request->query) : url_encode(object.key, "/");

	if (object.key[0] == '\0' && request->query == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_FILE),
				errmsg("path \"%s\" names a bucket, not a file", request->location.shown));
	if (s3_uses_path_style(access, object.bucket))
		request->http->url = psprintf("%s://%s%s%s%s%s", scheme, endpoint.host, folder,
									  object.bucket, request->query != NULL ? "" : "/", rest);
	else
		request->http->url =
			psprintf("%s://%s.%s%s%s", scheme, object.bucket, endpoint.host, folder, rest);
	if (access->signer.access_key_id != NULL)
		sigv4_attach(request->http, &access->signer);
}

static bool
s3_is_missing(const HttpReply *reply)
{
	return reply->status == HTTP_NOT_FOUND &&
		   strcmp(either(xml_child_text(xml_parse(reply->body), "Code"), ""), "NoSuchBucket") != 0;
}

static bool
code_means_bad_keys(const char *code)
{
	static const char *const codes[] = {"InvalidAccessKeyId", "SignatureDoesNotMatch",
										"ExpiredToken",		  "InvalidToken",
										"InvalidTokenId",	  "TokenRefreshRequired"};

	for (size_t i = 0; code != NULL && i < lengthof(codes); i++)
		if (strcmp(code, codes[i]) == 0)
			return true;
	return false;
}

/* Only the code and the message are shown: the other elements repeat the request's headers. */
static void
s3_refuse(ObjectRequest *request, const HttpReply *reply)
{
	List *error = xml_parse(reply->body);
	const char *code = xml_child_text(error, "Code");
	const char *words = either(xml_child_text(error, "Message"), "no message");
	const char *message = code != NULL ? psprintf("%s: %s", code, words) : NULL;
	const char *region =
		either(xml_child_text(error, "Region"),
			   either(http_reply_header(request->http, "x-amz-bucket-region"), ""));
	bool wrong_region = (reply->status / 100 == 3 || reply->status == HTTP_BAD_REQUEST) &&
						consists_of(region, NAME_CHARACTERS);

	if (reply->status == HTTP_NOT_FOUND)
		http_refuse(request->http, ERRCODE_UNDEFINED_FILE, message, NULL);
	if (code_means_bad_keys(code))
		http_refuse(request->http, ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION, message,
					request->key_hint);
	if (reply->status == HTTP_FORBIDDEN || reply->status == HTTP_UNAUTHORIZED)
		http_refuse(request->http, 0, message, request->key_hint);
	http_refuse(
		request->http, 0, message,
		wrong_region
			? psprintf("The store's region is \"%.40s\": check option \"s3_region\".", region)
			: NULL);
}

/* Microseconds since 1970, or 0. */
static int64
s3_parse_time(const char *text)
{
	char *plain = pnstrdup(text, strcspn(text, "Z+"));
	IceValue value;

	if (!ice_value_parse(ICE_TYPE(ICE_TIMESTAMP), bytes_of_string(plain), &value))
		return 0;
	return (int64) value.integer;
}

/* Adds a key or a common prefix, unless it is only the marker of the folder itself. */
static void
listing_add(Listing *listing, const char *prefix, StorageEntry found, MemoryContext context)
{
	MemoryContext previous;
	StorageEntry *entry;
	size_t length;

	listing->exists = true;
	if (found.name == NULL || strncmp(found.name, prefix, strlen(prefix)) != 0)
		return;
	found.name += strlen(prefix);
	length = strcspn(found.name, "/");
	if (length == 0)
		return;
	previous = MemoryContextSwitchTo(context);
	entry = palloc(sizeof(StorageEntry));
	*entry = (StorageEntry){pnstrdup(found.name, length), found.name[length] == '/',
							psprintf("%s " INT64_FORMAT, either(found.version, ""), found.modified),
							found.modified};
	listing->entries = lappend(listing->entries, entry);
	MemoryContextSwitchTo(previous);
}

static void
listing_add_page(Listing *listing, const char *prefix, const List *page, MemoryContext context)
{
	StorageEntry found = {0};
	ListCell *cell;

	foreach (cell, page)
	{
		const XmlElement *element = lfirst(cell);
		const char *name = element->name;

		if (element->depth == 2 && (strcmp(name, "Key") == 0 || strcmp(name, "Prefix") == 0))
			found.name = element->text;
		else if (element->depth == 2 && strcmp(name, "ETag") == 0)
			found.version = element->text;
		else if (element->depth == 2 && strcmp(name, "LastModified") == 0)
			found.modified = s3_parse_time(element->text);
		else if (strcmp(name, "Contents") == 0 || strcmp(name, "CommonPrefixes") == 0)
			listing_add(listing, prefix, found, context);
		if (element->depth == 1)
			found = (StorageEntry){0};
	}
}

/* A query's parameters are signed in the order of their names. */
static char *
listing_query(const char *prefix, ListingScope scope, const char *token)
{
	StringInfoData query;

	initStringInfo(&query);
	if (token != NULL)
		appendStringInfo(&query, "continuation-token=%s&", url_encode(token, ""));
	appendStringInfoString(&query, "delimiter=%2F&list-type=2");
	if (scope.limit > 0)
		appendStringInfo(&query, "&max-keys=%d", scope.limit);
	appendStringInfo(&query, "&prefix=%s", url_encode(prefix, ""));
	if (scope.after != NULL)
		appendStringInfo(&query, "&start-after=%s%s", url_encode(prefix, ""),
						 url_encode(scope.after, ""));
	return query.data;
}

static void __attribute__((noreturn)) listing_fail(const Location *folder, const char *problem)
{
	ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION),
			errmsg("could not list folder \"%s\": %s", folder->shown, problem),
			errhint("Check that \"s3_endpoint\" and \"s3_path_style\" fit the store."));
}

static List *
listing_fetch_page(const Location *folder, const char *query)
{
	ObjectRequest *request = object_start(folder, (ByteRange){0}, MAX_LISTING_PAGE, query);
	List *page = xml_parse(object_wait(request, false)->body);

	if (page == NIL || strcmp(((XmlElement *) llast(page))->name, "ListBucketResult") != 0)
		listing_fail(folder, "the reply is not an S3 listing");
	return page;
}

static Listing
s3_list(const Location *folder, ListingScope scope)
{
	const char *key = s3_object(folder).key;
	const char *prefix = key[0] != '\0' ? path_join(key, "") : "";
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch =
		AllocSetContextCreate(caller, "iceberg_fdw listing", ALLOCSET_DEFAULT_SIZES);
	Listing listing = {0};
	const char *token = NULL;

	for (int pages = 1;; pages++)
	{
		List *page;
		const char *next;

		MemoryContextSwitchTo(scratch);
		page = listing_fetch_page(folder, listing_query(prefix, scope, token));
		listing_add_page(&listing, prefix, page, caller);
		MemoryContextSwitchTo(caller);
		next = either(xml_child_text(page, "NextContinuationToken"), "");
		listing.is_truncated = strcmp(either(xml_child_text(page, "IsTruncated"), ""), "true") == 0;
		if (!listing.is_truncated || scope.limit > 0)
			break;
		if (next[0] == '\0' || strcmp(next, either(token, "")) == 0 || pages >= MAX_LISTING_PAGES ||
			list_length(listing.entries) >= MAX_LISTING_ENTRIES)
			listing_fail(folder, "the listing does not come to an end");
		token = pstrdup(next);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
	return listing;
}

const ObjectStore s3_store = {"s3", s3_address, s3_is_missing, s3_refuse, s3_list};
