/*
 * reply.h
 *		What the JSON replies of all catalogs have in common.  Needs no server.
 */
#ifndef ICE_REPLY_H
#define ICE_REPLY_H

#include "base/json.h"

/* For replies other than a table or a listing. */
#define MAX_SMALL_REPLY ((size_t) 4 * 1024 * 1024)

/* A member as text, if it is a string, a number or a boolean; else NULL. */
extern const char *reply_text(const JsonNode *object, const char *key);

/*
 * The text from the value of the first member of that name (quotes included) on, at any depth;
 * empty if there is none.  Unlike a parser, this neither allocates nor raises an error.
 */
extern Bytes reply_peek(Bytes text, const char *quoted_name);

/* The content of the string that such a text starts with, as it is written; else empty. */
extern Bytes reply_peek_string(Bytes text, const char *quoted_name);

/* A refusal in the service's own words.  Both are empty if it has none. */
typedef struct ServiceError
{
	const char *type; /* such as "NoSuchTableException" */
	const char *message;
} ServiceError;

/* Knows the forms of Iceberg, AWS and Databricks. */
extern ServiceError reply_error(Bytes body);

/* Both parts as one text, or NULL. */
extern const char *service_error_words(ServiceError error);

/*
 * The array of a page of a listing.  A server may leave out an empty one, but a reply that has
 * other members instead is about something else, and must not pass for an empty listing.
 */
extern const JsonNode *reply_page_items(const JsonNode *page, const char *items, const char *token);
extern void reply_refuse_page(const char *items);

#endif
