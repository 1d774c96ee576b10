/*
 * object_address.c
 *		From a path to a store, and the steps toward a URL that all stores share.
 */
#include "postgres.h"

#include "storage/http/url.h"
#include "storage/object/object_store.h"
#include "storage/path.h"

static const ObjectStore *const object_stores[] = {&s3_store, &azure_store, &gcs_store};

/* NULL if no store has the path's scheme. */
const ObjectStore *
object_store_find(const char *path)
{
	Bytes scheme = bytes_make(path, path_scheme_length(path));

	for (size_t i = 0; i < lengthof(object_stores); i++)
		for (const char *const *name = object_stores[i]->schemes; *name != NULL; name++)
			if (bytes_equal(scheme, bytes_of_string(*name)))
				return object_stores[i];
	return NULL;
}

/* Both parts are empty unless two slashes follow the scheme. */
ObjectName
object_name(const char *path)
{
	const char *start = path + path_scheme_length(path);
	size_t length;

	if (strncmp(start, "://", strlen("://")) != 0)
		return (ObjectName){"", ""};
	start += strlen("://");
	length = strcspn(start, "/");
	return (ObjectName){pnstrdup(start, length), start + length + (start[length] == '/')};
}

/* The bucket's name becomes part of a host name or a path, so it must be only a name. */
const char *
object_bucket(const Location *location)
{
	const char *bucket = object_name(location->path).authority;

	if (!consists_of(bucket, NAME_CHARACTERS ".") || bucket[0] == '.')
		ereport(ERROR, errcode(ERRCODE_FDW_INVALID_ATTRIBUTE_VALUE),
				errmsg("path \"%s\" does not start with a valid bucket name", location->shown));
	return bucket;
}

/* An endpoint that may come from a catalog, checked and without a trailing slash. */
const char *
object_endpoint(const char *endpoint, const char *store_name)
{
	size_t length = strlen(endpoint);
	Url url;

	if (!url_parse(endpoint, &url) || strchr(endpoint, '?') != NULL)
		ereport(ERROR, errcode(ERRCODE_FDW_INVALID_ATTRIBUTE_VALUE),
				errmsg("the catalog names an endpoint for %s that is not a plain http or https URL",
					   store_name));
	while (endpoint[length - 1] == '/')
		length--;
	return pnstrdup(endpoint, length);
}

/* Appends the key and the query to the URL of the bucket. */
void
object_set_url(ObjectRequest *request, const char *bucket_url)
{
	const char *key = object_name(request->location.path).key;
	const char *query = request->call.query;
	const char *url = bucket_url;
	Url parts;

	if (request->call.action != OBJECT_LIST && key[0] == '\0')
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_FILE),
				errmsg("path \"%s\" names a bucket, not a file", request->location.shown));
	if (request->call.action != OBJECT_LIST)
		url = psprintf("%s/%s", url, url_encode(key, "/"));
	else if (url_parse(url, &parts) && parts.path[0] == '\0')
		url = psprintf("%s/", url);
	request->http->url = query != NULL ? psprintf("%s?%s", url, query) : url;
}

/* What the catalog says goes with its own credentials; with others, the server's option wins. */
const char *
object_setting(const ObjectRequest *request, const char *option, const char *property)
{
	return request->uses_grant ? either(property, option) : either(option, property);
}

/* A catalog must not be able to draw the mapping's credentials to a host of its choice. */
char *
object_withheld_hint(const char *endpoint_option)
{
	return psprintf("The user mapping's credentials are not sent to an endpoint that only the "
					"catalog names.  To use them there, set the server's \"%s\".",
					endpoint_option);
}

/* The mapping's token for the request, which is replaced once if the store rejects it. */
const char *
object_log_in(ObjectRequest *request, const char *purpose, TokenFetch fetch)
{
	const Storage *storage = request->location.storage;

	request->token = token_cache_get(storage->server, storage->mapping, purpose, fetch, NULL);
	request->token_purpose = purpose;
	return request->token;
}

void
object_set_bearer(ObjectRequest *request, const char *token)
{
	HttpRequest *http = request->http;

	http->secrets = lappend(http->secrets, pstrdup(token));
	http->headers =
		lappend(http->headers, http_header("Authorization", psprintf("Bearer %s", token)));
}
