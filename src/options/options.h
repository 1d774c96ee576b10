/*
 * options.h
 *		The options of servers, user mappings, tables and columns, parsed into structs.
 *
 * An absent string is NULL and an absent duration -1.  Strings that go to a catalog or store, or
 * that are compared with metadata, are UTF-8; PostgreSQL's own names are in the database's
 * encoding.  Everything is allocated in the current memory context.
 */
#ifndef ICE_OPTIONS_H
#define ICE_OPTIONS_H

#include "nodes/pg_list.h"

#include "base/type.h"

typedef enum CatalogKind
{
	CATALOG_REST,
	CATALOG_FILESYSTEM,
	CATALOG_GLUE,
	CATALOG_HIVE,
	CATALOG_JDBC,
	CATALOG_KIND_COUNT
} CatalogKind;

typedef enum AccessDelegation
{
	DELEGATION_VENDED_CREDENTIALS,
	DELEGATION_REMOTE_SIGNING,
	DELEGATION_NONE
} AccessDelegation;

typedef enum MetadataView
{
	VIEW_NONE = -1,
	VIEW_SNAPSHOTS,
	VIEW_FILES,
	VIEW_PARTITIONS,
	VIEW_HISTORY,
	VIEW_MANIFESTS,
	VIEW_REFS,
	VIEW_PROPERTIES,
	VIEW_METADATA_LOG_ENTRIES,
	METADATA_VIEW_COUNT
} MetadataView;

/* A bit for each MetadataView. */
typedef int32 MetadataViewSet;

#define DEFAULT_METADATA_VIEWS ((1 << VIEW_SNAPSHOTS) | (1 << VIEW_FILES) | (1 << VIEW_PARTITIONS))

#define ALL_METADATA_VIEWS ((1 << METADATA_VIEW_COUNT) - 1)

typedef enum MetadataColumn
{
	METADATA_COLUMN_NONE,
	METADATA_COLUMN_FILE,
	METADATA_COLUMN_POS,
	METADATA_COLUMN_PARTITION,
	METADATA_COLUMN_SNAPSHOT_ID,
	METADATA_COLUMN_ROW_ID,
	METADATA_COLUMN_LAST_UPDATED_SEQUENCE_NUMBER
} MetadataColumn;

/* Durations in ms that both a server and a table may give.  The table's value wins. */
typedef struct FreshnessOptions
{
	int64 stale_if_error;
	int64 refresh_interval;
	int64 visibility_sla;
	int64 max_snapshot_age;
} FreshnessOptions;

#define NO_FRESHNESS_OPTIONS ((FreshnessOptions){-1, -1, -1, -1})

typedef struct ServerOptions
{
	Oid oid;
	Oid owner;
	const char *name;
	uint64 hash; /* of the options that decide what is reached, and how */

	CatalogKind catalog;
	const char *uri;
	const char *warehouse;
	const char *prefix;
	List *metastores;			/* hive: `uri` as "host:port" strings */
	const char *catalog_schema; /* jdbc: a PostgreSQL name; both have their defaults applied */
	const char *catalog_name;
	const char *oauth2_server_uri;
	const char *oauth2_scope;
	const char *oauth2_audience;
	const char *sigv4_service; /* these two are set if calls to the catalog are signed */
	const char *sigv4_region;
	const char *glue_catalog_id;
	List *rest_headers;	 /* lines */
	List *trusted_hosts; /* of char * */
	const char *ca_file;
	const char *http_proxy;
	AccessDelegation access_delegation;
	const char *s3_endpoint;
	const char *s3_region;
	bool has_s3_path_style;
	bool s3_path_style;
	const char *azure_endpoint;
	const char *azure_authority_host;
	const char *gcs_endpoint;
	const char *gcs_token_uri;
	const char *local_root;
	bool preserve_case;
	MetadataViewSet metadata_views;
	int64 metadata_cache_ttl; /* ms */
	FreshnessOptions freshness;
	bool time_travel;
	bool updatable;
} ServerOptions;

typedef struct MappingOptions
{
	Oid oid; /* InvalidOid when the user has no mapping */
	uint64 hash;

	const char *token;
	const char *client_id;
	const char *client_secret;
	const char *aws_access_key_id;
	const char *aws_secret_access_key;
	const char *aws_session_token;
	bool use_ambient_credentials;
	const char *azure_account_name;
	const char *azure_account_key;
	const char *azure_sas_token;
	const char *azure_tenant_id;
	const char *azure_client_id;
	const char *azure_client_secret;
	const char *gcs_token;
	const char *gcs_service_account_key;
	const char *gcs_access_key_id;
	const char *gcs_secret_access_key;
} MappingOptions;

typedef struct TableOptions
{
	Oid owner;
	List *namespace_levels; /* of char *; defaults applied, unless there is a location */
	const char *table;
	const char *location;
	const char *metadata_location;
	const char *original_location;
	const char *table_uuid;
	bool linked; /* a link made it, and keeps it current */

	bool has_snapshot_id;
	int64 snapshot_id;
	bool has_as_of;
	int64 as_of; /* a TimestampTz */
	const char *ref;

	int64 metadata_cache_ttl;	/* ms; the table's own */
	FreshnessOptions freshness; /* the table's own */
	bool time_travel;			/* the table's own */
	bool updatable;				/* the table's own */

	/* The `$` views that were made for the table, or -1 if that is still to be done. */
	MetadataViewSet metadata_views;

	MetadataView metadata_view; /* if not VIEW_NONE, this is that view of `metadata_of` */
	const char *metadata_of;	/* a PostgreSQL name */
} TableOptions;

typedef struct ColumnOptions
{
	const char *column_name; /* defaults to the column's own */
	int32 field_id;			 /* or ICE_NO_FIELD_ID */
	MetadataColumn metadata_column;
} ColumnOptions;

/* An error if the server belongs to another wrapper. */
extern ServerOptions *server_options_get(Oid server);

/* The user's mapping, else PUBLIC's, else an empty one. */
extern MappingOptions *mapping_options_get(Oid server, Oid user);

/* Whether it gives AWS keys, or a way to find some. */
extern bool mapping_has_aws_keys(const MappingOptions *mapping);

extern TableOptions *table_options_get(Oid relation);
extern ColumnOptions *column_options_get(Oid relation, int attribute_number);

/* What applies to a table: each is its own value, else its server's, else -1. */
extern FreshnessOptions freshness_options_of(const ServerOptions *server,
											 const TableOptions *table);

/* Whether it is one of our servers, or a foreign table on one. */
extern bool server_is_iceberg(Oid server);
extern bool relation_is_iceberg(Oid relation);

/* As in the option, and in the REST protocol. */
extern const char *access_delegation_name(AccessDelegation delegation);

/* "snapshots", and the inverse, which gives VIEW_NONE for an unknown name. */
extern const char *metadata_view_name(MetadataView view);
extern MetadataView metadata_view_by_name(const char *name);

/* The value of a metadata_views option, both ways. */
extern MetadataViewSet metadata_views_parse(const char *text);
extern char *metadata_views_format(MetadataViewSet views);

/* The value of a namespace option, both ways, without any change of encoding. */
extern List *namespace_parse(const char *text);
extern char *namespace_format(const List *levels);

/* A copy without the white space around it. */
extern char *string_trim(const char *text);

/* Between the database's encoding and UTF-8.  The result may be the argument. */
extern const char *string_to_utf8(const char *text);
extern const char *string_from_utf8(const char *text);

/* UTF-8 from outside, made safe for a message in any database.  It may be the argument. */
extern const char *string_for_message(const char *text);

#endif
