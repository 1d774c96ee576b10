/*
 * rest_reply.h
 *		The replies of a REST catalog, parsed.  Needs no server.
 */
#ifndef ICE_REST_REPLY_H
#define ICE_REST_REPLY_H

#include "catalog/catalog.h"
#include "catalog/reply.h"

/* Kept among a table's properties: its "remote-signing-config", as JSON text. */
#define SIGNING_CONFIG_KEY "signer.config"

typedef struct RestConfig
{
	const char *uri;	  /* up to but without /v1 */
	const char *base_url; /* up to and with the prefix */
	const char *separator;
	List *defaults; /* these two of StorageProperty */
	List *overrides;
	bool plans_on_server;
} RestConfig;

/* The server's options, and the reply to /v1/config (NULL if it is empty).  All is copied. */
extern RestConfig rest_config_parse(const JsonNode *reply, const ServerOptions *server);

typedef struct TableReply
{
	const char *metadata_location; /* or NULL */
	Bytes metadata;				   /* only stepped over: it may be large, and is often known */
	List *properties;			   /* of StorageProperty, the more binding ones later */
	bool plans_on_server;
} TableReply;

extern TableReply rest_table_parse(Bytes body, const RestConfig *config);

/*
 * Whether a reply opens with the location of `known`, a TablePointer, ahead of the metadata, and
 * with its UUID.  For HttpRequest.has_enough; a miss only costs the whole transfer.
 */
extern bool rest_table_repeats(Bytes beginning, const void *known);

/* The end of a credential's life that a property tells, in milliseconds since 1970; or 0. */
extern int64 rest_property_expiry(const StorageProperty *property);

extern CatalogPage rest_tables_parse(Bytes body);
extern CatalogPage rest_namespaces_parse(const JsonNode *reply, const List *parent_levels);

/* Whether a 404 is about a namespace, rather than about the warehouse or the way to it. */
extern bool rest_error_misses_namespace(ServiceError error);

/* Whether a refusal says that the catalog's namespaces have only one level. */
extern bool rest_error_denies_nesting(ServiceError error);

/* Header lines from an object of names and lists of values; an error if one could break out. */
extern List *rest_headers_parse(const JsonNode *headers);

#endif
