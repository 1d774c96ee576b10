/*
 * rest.h
 *		What the files of the REST catalog share.
 *
 * rest.c asks about tables, rest_session.c keeps the catalog's configuration and makes the calls,
 * rest_auth.c obtains tokens, and rest_notes.c keeps what is vended for a table.
 */
#ifndef ICE_REST_H
#define ICE_REST_H

#include "base/json.h"
#include "catalog/catalog_internal.h"
#include "storage/http.h"

/* For replies other than a table or a listing. */
#define MAX_SMALL_REPLY ((size_t) 4 * 1024 * 1024)

/* What this process remembers about one catalog under one user mapping. */
typedef struct RestSession
{
	MemoryContext context;
	Oid server;
	Oid mapping;
	uint64 server_hash;
	uint64 mapping_hash;
	int calls; /* under way, in several tasks */

	char *token;		   /* from OAuth2, or NULL */
	double token_renew_at; /* on http_clock() */

	/* From the configuration, in a context of its own; NULL until that has been fetched. */
	MemoryContext config_context;
	const char *base_url; /* up to and with the prefix */
	const char *separator;
	List *properties; /* of StorageProperty */
	bool plans_on_server;

	List *renewals; /* rest_notes.c's */
} RestSession;

typedef struct RestCall
{
	const char *subject; /* as in HttpRequest */
	size_t max_body;
	List *headers;

	/* The URL: base, then `namespaces/` and these levels, then `rest`, which is encoded. */
	const List *namespace_levels;
	const char *rest;

	/* As in HttpRequest. */
	bool (*has_enough)(Bytes beginning, const void *arg);
	const void *has_enough_arg;

	const List *parent_levels; /* if any, they join the query as `parent` */
} RestCall;

/* rest_session.c.  A session must be looked up anew after anything else may have used it. */
extern RestSession *rest_session(const Catalog *catalog);
extern HttpRequest *rest_call(const Catalog *catalog, const RestCall *call);
extern void rest_refuse(HttpRequest *request, int sqlstate, const char *hint)
	__attribute__((noreturn));
extern JsonNode *rest_parse_reply(HttpRequest *request);

/* rest_listing.c */
extern List *rest_list_namespaces(const Catalog *catalog, const List *parent_levels);
extern List *rest_list_tables(const Catalog *catalog, const List *namespace_levels);

/* rest_auth.c */
extern HttpRequest *rest_request_create(const Catalog *catalog, const char *url,
										const char *subject);
extern const char *rest_token(const Catalog *catalog, RestSession *session);
extern bool rest_token_discard(RestSession *session);

/* What is kept with a table's pointer. */
typedef struct RestNotes
{
	const char *etag;  /* empty if there is none */
	int64 received_at; /* a TimestampTz */
	StorageGrant grant;
} RestNotes;

/* rest_notes.c */
extern const char *rest_property(const JsonNode *properties, const char *key);
extern List *rest_add_properties(List *list, const char *prefix, const JsonNode *properties);
extern RestNotes rest_notes_make(const char *etag, List *properties);
extern Bytes rest_notes_write(const RestNotes *notes);
extern RestNotes rest_notes_read(Bytes bytes);
extern bool rest_notes_are_fresh(const RestNotes *notes);
extern void rest_renewal_remember(RestSession *session, const char *table, const RestNotes *notes);
extern bool rest_renewal_recall(const RestSession *session, const char *table, RestNotes *notes);

#endif
