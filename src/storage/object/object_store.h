/*
 * object_store.h
 *		Requests to object stores, and what each kind of store has to supply.
 *
 * A store says only how a request is addressed and signed, and its protocol how listings and
 * uploads are spelled.  Sending, renewing credentials, errors, paging, reading ahead and cutting a
 * file into parts are the same for all.
 */
#ifndef ICE_OBJECT_STORE_H
#define ICE_OBJECT_STORE_H

#include "storage/http/token_cache.h"
#include "storage/object/store_reply.h"
#include "storage/storage_internal.h"

#define HOST_LABEL_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-"
#define NAME_CHARACTERS HOST_LABEL_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ_"

#define XML_TYPE "application/xml"

#define VENDED_KEY_HINT "The catalog vended the credentials: check what it grants on the table."

typedef enum ObjectAction
{
	OBJECT_READ,
	OBJECT_LIST, /* goes to the bucket rather than to an object */
	OBJECT_WRITE,
	OBJECT_DELETE
} ObjectAction;

/* What is asked.  Its strings and body must outlive the request. */
typedef struct ObjectCall
{
	ObjectAction action;
	HttpMethod method;
	const char *query; /* encoded, or NULL */
	List *headers;
	Bytes body;
	const char *content_type; /* NULL for a file's bytes */
	ByteRange range;
	int64 expected_size; /* for a range at the file's end: a hint that may be wrong */
	size_t max_body;	 /* 0 for a short reply */
} ObjectCall;

typedef struct ObjectRequest
{
	Location location;
	ObjectCall call;
	MemoryContext context;
	HttpRequest *http;
	int grant_number;  /* with which it was made */
	bool was_in_doubt; /* an earlier `http` was */

	/* Set by the store. */
	bool uses_grant;		   /* the catalog's credentials or signature are on it */
	const char *token_purpose; /* if its credentials are from the token cache */
	const char *token;		   /* and how they begin there */
	const char *region;
	const char *key_hint; /* what to do if access is denied */
} ObjectRequest;

/* One page to ask for. */
typedef struct PageRequest
{
	const char *prefix;
	const char *after; /* a key, or NULL; the store may ignore it */
	const char *token; /* from the page before, or NULL */
	int limit;		   /* or 0 */
	bool is_recursive;
	bool wants_encoded_keys; /* the store may ignore it */
} PageRequest;

typedef struct ObjectProtocol
{
	bool has_suffix_ranges;
	char *(*listing_query)(const PageRequest *page);
	bool (*listing_parse)(Bytes reply, ListingPage *page);

	/* The header line that the PUT of a whole file needs, or NULL. */
	const char *whole_file_header;

	/* An upload in parts, which count from 1.  Without a query to open it, it has no id. */
	const char *open_query;
	char *(*part_query)(const char *upload, int number);
	ObjectCall (*completion)(const char *upload, const List *etags);
	char *(*abort_query)(const char *upload);
} ObjectProtocol;

struct ObjectStore
{
	const char *const *schemes; /* ends with NULL */
	const ObjectProtocol *protocol;
	const char *if_absent_header;
	const char *endpoint_hint;

	/* Fills in the URL and the credentials of request->http, in that request's memory context. */
	void (*address)(ObjectRequest *request);

	/* If set, learns from a refusal; true if the request would now be addressed differently. */
	bool (*adapt)(ObjectRequest *request, const HttpReply *reply);
};

extern const ObjectProtocol s3_protocol;
extern const ObjectStore s3_store;
extern const ObjectStore azure_store;
extern const ObjectStore gcs_store;

static inline bool
consists_of(const char *text, const char *characters)
{
	return text[0] != '\0' && text[strspn(text, characters)] == '\0';
}

static inline const char *
either(const char *preferred, const char *other)
{
	return preferred != NULL ? preferred : other;
}

/* The two parts of `scheme://authority/key`. */
typedef struct ObjectName
{
	const char *authority;
	const char *key;
} ObjectName;

/* object_address.c */
extern ObjectName object_name(const char *path);
extern const char *object_bucket(const Location *location);
extern const char *object_endpoint(const char *endpoint, const char *store_name);
extern void object_set_url(ObjectRequest *request, const char *bucket_url);
extern const char *object_setting(const ObjectRequest *request, const char *option,
								  const char *property);
extern char *object_withheld_hint(const char *endpoint_option);
extern const char *object_log_in(ObjectRequest *request, const char *purpose, TokenFetch fetch);
extern void object_set_bearer(ObjectRequest *request, const char *token);

/* object.c; a request that is started must be polled or waited for to be sent */
extern ObjectRequest *object_start(const Location *location, ObjectCall call);
extern const HttpReply *object_try_wait(ObjectRequest *request);
extern const HttpReply *object_wait(ObjectRequest *request, bool missing_ok);
extern bool object_is_in_doubt(const ObjectRequest *request);
extern void object_release(ObjectRequest *request);

/* object_error.c */
extern bool reply_is_missing(const HttpReply *reply);
extern bool reply_is_throttled(const HttpReply *reply);
extern bool reply_rejects_credentials(const HttpReply *reply);
extern void object_refuse(ObjectRequest *request, const HttpReply *reply) __attribute__((noreturn));

/* grant.c */
extern const char *grant_lookup(const StorageGrant *grant, const char *prefix, const char *key);
extern const char *grant_longest_prefix(const StorageGrant *grant, const char *path,
										const char *key_start);
extern const char *grant_setting(const Location *location, const char *key);

/* object_listing.c */
extern Listing object_list(const Location *folder, ListingScope scope);
extern void object_walk(const Location *folder, const char *as_given, StorageVisitor visit,
						void *arg);

/* object_write.c */
extern ByteSink *object_create(const Location *location);
extern void object_write(const Location *location, Bytes content);
extern bool object_write_if_absent(const Location *location, Bytes content,
								   volatile bool *is_in_doubt);
extern ObjectRequest *object_start_abort(const Location *location);

#endif
