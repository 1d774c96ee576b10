/*
 * store_reply.h
 *		The listings and errors that object stores send.  This needs no server.
 */
#ifndef ICE_STORE_REPLY_H
#define ICE_STORE_REPLY_H

#include "nodes/pg_list.h"

#include "base/bytes.h"

/* Each member may be NULL. */
typedef struct StoreError
{
	const char *code;
	const char *message;
	const char *details;
	const char *region;
} StoreError;

/* The error of S3, Azure, Google Cloud Storage or STS; all NULL if the reply is none. */
extern StoreError store_error_parse(Bytes reply);

/* NULL if it has no code. */
extern char *store_error_text(StoreError error);

typedef struct ListedObject
{
	const char *key; /* that of a folder ends with a slash */
	const char *etag;
	int64 size;
	int64 modified; /* microseconds since 1970, or 0 */
} ListedObject;

typedef struct ListingPage
{
	List *objects; /* of ListedObject */
	bool is_truncated;
	const char *next_token; /* may be empty */
	bool has_encoded_keys;	/* as in a form: percent signs, and a plus for a space */
} ListingPage;

/* False if the reply is no such listing. */
extern bool s3_listing_parse(Bytes reply, ListingPage *page);
extern bool azure_listing_parse(Bytes reply, ListingPage *page);

/* A time in UTC, in ISO 8601 or as in HTTP's headers, as microseconds since 1970; else 0. */
extern int64 store_time_parse(const char *text);

#endif
