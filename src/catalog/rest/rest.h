/*
 * rest.h
 *		What the files of the REST catalog share.
 *
 * rest.c loads tables, rest_listing.c lists them, rest_session.c keeps the catalog's configuration,
 * rest_call.c makes the calls, rest_auth.c gives them credentials, rest_notes.c keeps what is
 * vended for a table, and rest_signer.c has requests to S3 signed.
 */
#ifndef ICE_REST_H
#define ICE_REST_H

#include "catalog/request.h"
#include "catalog/rest/rest_reply.h"

/* What this process remembers about one catalog under one user mapping. */
typedef struct RestSession
{
	MemoryContext context;
	Oid server;
	Oid mapping;
	uint64 server_hash;
	uint64 mapping_hash;

	MemoryContext config_context; /* NULL until the configuration has been fetched */
	RestConfig config;
	bool has_one_level; /* the catalog has said that its namespaces do not nest */

	List *renewals; /* rest_notes.c's */
} RestSession;

typedef struct RestCall
{
	const char *subject; /* as in HttpRequest */
	size_t max_body;	 /* or 0 for MAX_SMALL_REPLY */
	List *headers;

	/* The URL: base, then `namespaces` and these levels, then `rest`, which is encoded. */
	const List *namespace_levels;
	const char *rest;
	const List *parent_levels; /* if any, they join the query as `parent` */
	const char *url;		   /* if set, in place of all that */

	const char *body;  /* if set, this is a POST of that JSON text */
	const char *token; /* if set, a vended one to send in place of the mapping's credentials */

	/* As in HttpRequest. */
	bool must_not_repeat;
	bool (*has_enough)(Bytes beginning, const void *arg);
	const void *has_enough_arg;
} RestCall;

/* rest_session.c.  A session must be looked up anew after each wait: other tasks may end it. */
extern RestSession *rest_session(const Catalog *catalog);

/* The catalog's configuration, fetched if need be.  It lasts until the next call. */
extern const RestConfig *rest_config(const Catalog *catalog);

/* A finished request, whatever its status, or without a reply: see http_try_wait(). */
extern HttpRequest *rest_call(const Catalog *catalog, const RestCall *call);

extern const char *rest_connect(const Catalog *catalog);
extern const char *rest_log_in(const Catalog *catalog);

/* rest_call.c.  Like rest_call(), to that URL and without a session. */
extern HttpRequest *rest_send(const Catalog *catalog, const char *url, const RestCall *call);

/* As http_refuse(), in the catalog's own words. */
extern void rest_refuse(const Catalog *catalog, HttpRequest *request, int sqlstate,
						const char *hint) __attribute__((noreturn));

#define NOT_REST_HINT "Check that the server's \"uri\" is that of an Iceberg REST catalog."

/* The JSON object in a reply of 200. */
extern JsonNode *rest_parse_reply(HttpRequest *request);

/* rest_listing.c */
extern List *rest_list_namespaces(const Catalog *catalog, const List *parent_levels);
extern List *rest_list_tables(const Catalog *catalog, const List *namespace_levels);

/* rest_auth.c.  Whether the server's options name the URL's host as the catalog's. */
extern bool rest_trusts(const ServerOptions *server, const char *url);

/* Gives a complete request the mapping's credentials.  Returns the bearer token, or NULL. */
extern const char *rest_authorize(const Catalog *catalog, HttpRequest *request);
extern void rest_add_token(HttpRequest *request, const char *header, const char *token);

/* Whether a finished request's credentials were refused, as opposed to its action. */
extern bool rest_is_unauthorized(HttpRequest *request);

/* Replaces the credentials of such a request, which bore that token.  False if there are none. */
extern bool rest_reauthorize(const Catalog *catalog, HttpRequest *refused, const char *token);

/* What the mapping logs in with, in words. */
extern const char *rest_login_kind(const Catalog *catalog);

/* Makes the next call log in anew. */
extern void rest_forget_token(const Catalog *catalog);

/* What is kept with a table's pointer. */
typedef struct RestNotes
{
	const char *etag;  /* empty if there is none */
	int64 received_at; /* a TimestampTz */
	StorageGrant grant;
} RestNotes;

/* rest_notes.c */
extern RestNotes rest_notes_make(const Catalog *catalog, const char *etag, const TableReply *reply);
extern Bytes rest_notes_write(const RestNotes *notes);
extern RestNotes rest_notes_read(Bytes bytes);
extern bool rest_notes_are_fresh(const RestNotes *notes);
extern void rest_renewal_remember(RestSession *session, const char *table, const RestNotes *notes);
extern bool rest_renewal_recall(const RestSession *session, const char *table, RestNotes *notes);

/* rest_signer.c */
typedef struct RestSigner RestSigner;

/* Has the catalog sign the storage's requests if it offers to, and should.  Else NULL. */
extern RestSigner *rest_signer_attach(const Catalog *catalog, const TableOptions *table,
									  const StorageGrant *grant, Storage *storage);
extern void rest_signer_forget(RestSigner *signer);

#endif
