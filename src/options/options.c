/*
 * options.c
 *		The options of each kind of object as a whole: defaults, combinations and the validator.
 *
 * The validator and the getters share one parser, so what was accepted can be read.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/reloptions.h"
#include "catalog/pg_attribute.h"
#include "catalog/pg_class.h"
#include "catalog/pg_foreign_server.h"
#include "catalog/pg_foreign_table.h"
#include "catalog/pg_user_mapping.h"
#include "fmgr.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "options/option_table.h"

static DefElem *
option_find(const List *options, const char *name)
{
	ListCell *cell;

	foreach (cell, options)
		if (strcmp(lfirst_node(DefElem, cell)->defname, name) == 0)
			return lfirst(cell);
	return NULL;
}

static void
options_exclude(const List *options, const char *first, const char *second, const char *hint)
{
	if (option_find(options, first) != NULL && option_find(options, second) != NULL)
		ereport(ERROR, errcode(ERRCODE_FDW_INVALID_OPTION_NAME),
				errmsg("options \"%s\" and \"%s\" cannot be used together", first, second),
				errhint("%s", hint));
}

static void
option_requires(const List *options, const char *name, const char *required)
{
	if (option_find(options, name) != NULL && option_find(options, required) == NULL)
		ereport(ERROR, errcode(ERRCODE_FDW_OPTION_NAME_NOT_FOUND),
				errmsg("option \"%s\" needs option \"%s\"", name, required),
				errhint("Give both, or neither."));
}

/* Refuses an option that the server's kind of catalog would ignore. */
static void
server_check_kind(const List *options, CatalogKind kind)
{
	static const struct
	{
		const char *name;
		int kinds;
		const char *hint;
	} specific[] = {
		{"uri", 1 << CATALOG_REST | 1 << CATALOG_GLUE | 1 << CATALOG_HIVE,
		 "Give the root folder or URL as \"warehouse\"."},
		{"prefix", 1 << CATALOG_REST},
		{"oauth2_server_uri", 1 << CATALOG_REST},
		{"oauth2_scope", 1 << CATALOG_REST},
		{"oauth2_audience", 1 << CATALOG_REST},
		{"rest_headers", 1 << CATALOG_REST},
		{"trusted_hosts", 1 << CATALOG_REST},
		{"sigv4_service", 1 << CATALOG_REST},
		{"sigv4_region", 1 << CATALOG_REST | 1 << CATALOG_GLUE},
		{"glue_catalog_id", 1 << CATALOG_GLUE},
		{"catalog_schema", 1 << CATALOG_JDBC},
		{"catalog_name", 1 << CATALOG_JDBC},
	};

	for (size_t i = 0; i < lengthof(specific); i++)
		if (!(specific[i].kinds & 1 << kind) && option_find(options, specific[i].name) != NULL)
			ereport(ERROR, errcode(ERRCODE_FDW_INVALID_OPTION_NAME),
					errmsg("option \"%s\" does not apply to a %s catalog", specific[i].name,
						   catalog_kind_names[kind]),
					errhint("%s", specific[i].hint != NULL
									  ? specific[i].hint
									  : "Remove it, or check the option \"catalog\"."));
}

/* What `uri` and `warehouse` may be depends on the kind of catalog. */
static void
server_parse_places(const List *options, ServerOptions *server)
{
	DefElem *uri = option_find(options, "uri");

	if (uri == NULL && server->catalog == CATALOG_REST)
		ereport(ERROR, errcode(ERRCODE_FDW_OPTION_NAME_NOT_FOUND),
				errmsg("a REST catalog needs option \"uri\""),
				errhint("Give the catalog's URL, or catalog 'filesystem' for tables in folders."));
	if (uri == NULL && server->catalog == CATALOG_HIVE)
		ereport(ERROR, errcode(ERRCODE_FDW_OPTION_NAME_NOT_FOUND),
				errmsg("a Hive catalog needs option \"uri\""),
				errhint("Give the metastore's address as thrift://host:port."));
	if (server->catalog == CATALOG_HIVE)
		server->metastores = option_thrift_addresses(uri);
	else if (uri != NULL)
		server->uri = option_url(uri);
	if (server->warehouse != NULL && server->catalog != CATALOG_REST)
		server->warehouse = option_path(option_find(options, "warehouse"), true, false);
}

static ServerOptions *
server_options_parse(const List *options)
{
	ServerOptions *server = palloc(sizeof(ServerOptions));

	*server = (ServerOptions){.catalog = CATALOG_REST,
							  .catalog_schema = "iceberg_catalog",
							  .metadata_views = DEFAULT_METADATA_VIEWS,
							  .metadata_cache_ttl = -1,
							  .freshness = NO_FRESHNESS_OPTIONS,
							  .time_travel = true};
	server->hash = option_list_apply(options, ForeignServerRelationId, server);
	server->has_s3_path_style = option_find(options, "s3_path_style") != NULL;
	server_check_kind(options, server->catalog);
	server_parse_places(options, server);
	if (server->catalog == CATALOG_REST)
		option_requires(options, "sigv4_region", "sigv4_service");
	server_complete_aws(server);
	return server;
}

/* Each store takes one kind of credentials, with all of its parts. */
static void
mapping_check_stores(const List *options, const MappingOptions *mapping)
{
	static const char *const kinds[][3] = {
		{"azure_account_key", "azure_sas_token", "azure_client_secret"},
		{"gcs_token", "gcs_service_account_key", "gcs_access_key_id"}};
	const char *hint = "Give one kind of credentials for each store.";

	for (size_t store = 0; store < lengthof(kinds); store++)
		for (size_t i = 0; i < 3; i++)
			options_exclude(options, kinds[store][i], kinds[store][(i + 1) % 3], hint);
	if (mapping->use_ambient_credentials)
		options_exclude(options, "use_ambient_credentials", "aws_access_key_id", hint);
	option_requires(options, "azure_tenant_id", "azure_client_id");
	option_requires(options, "azure_client_id", "azure_client_secret");
	option_requires(options, "azure_client_secret", "azure_tenant_id");
	option_requires(options, "gcs_access_key_id", "gcs_secret_access_key");
	option_requires(options, "gcs_secret_access_key", "gcs_access_key_id");
}

static MappingOptions *
mapping_options_parse(const List *options)
{
	MappingOptions *mapping = palloc0(sizeof(MappingOptions));

	mapping->hash = option_list_apply(options, UserMappingRelationId, mapping);
	options_exclude(options, "token", "client_secret",
					"Give a bearer token or OAuth2 client credentials.");
	option_requires(options, "client_id", "client_secret");
	option_requires(options, "aws_access_key_id", "aws_secret_access_key");
	option_requires(options, "aws_secret_access_key", "aws_access_key_id");
	option_requires(options, "aws_session_token", "aws_access_key_id");
	mapping_check_stores(options, mapping);
	return mapping;
}

/* A role may alter its own mapping, and must not gain the server's identity by that. */
static void
mapping_options_validate(const List *options)
{
	if (mapping_options_parse(options)->use_ambient_credentials && !superuser())
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied to set option \"use_ambient_credentials\""),
				errdetail("Only a superuser may create or alter a user mapping that has it."));
}

static void
table_options_check(const List *options, const TableOptions *table)
{
	const char *one_name = "Name the table by its folder, or by its namespace and name.";
	const char *one_pin = "Give one of \"snapshot_id\", \"as_of\" and \"ref\".";
	ListCell *cell;

	options_exclude(options, "location", "namespace", one_name);
	options_exclude(options, "location", "table", one_name);
	options_exclude(options, "snapshot_id", "as_of", one_pin);
	options_exclude(options, "snapshot_id", "ref", one_pin);
	options_exclude(options, "as_of", "ref", one_pin);
	option_requires(options, "original_location", "location");
	option_requires(options, "metadata_view", "metadata_of");
	option_requires(options, "metadata_of", "metadata_view");
	if (table->metadata_location != NULL && table->location == NULL)
		(void) option_path(option_find(options, "metadata_location"), true, false);
	foreach (cell, options)
	{
		const char *name = lfirst_node(DefElem, cell)->defname;

		if (strcmp(name, "metadata_view") != 0 && strcmp(name, "metadata_of") != 0)
			options_exclude(options, "metadata_view", name,
							"Set the option on the table that the view belongs to.");
	}
}

static TableOptions *
table_options_parse(const List *options)
{
	TableOptions *table = palloc(sizeof(TableOptions));

	*table = (TableOptions){.metadata_cache_ttl = -1,
							.freshness = NO_FRESHNESS_OPTIONS,
							.time_travel = true,
							.updatable = true,
							.metadata_views = -1,
							.metadata_view = VIEW_NONE};
	option_list_apply(options, ForeignTableRelationId, table);
	table->has_snapshot_id = option_find(options, "snapshot_id") != NULL;
	table->has_as_of = option_find(options, "as_of") != NULL;
	table_options_check(options, table);
	return table;
}

static ColumnOptions *
column_options_parse(const List *options)
{
	const char *hint = "A metadata column stands for no field of the table.";
	ColumnOptions *column = palloc(sizeof(ColumnOptions));

	*column = (ColumnOptions){.field_id = ICE_NO_FIELD_ID};
	option_list_apply(options, AttributeRelationId, column);
	options_exclude(options, "metadata_column", "column_name", hint);
	options_exclude(options, "metadata_column", "field_id", hint);
	return column;
}

/* A statement whose options are refused may hold a secret, also in the wrong place. */
static void
statement_keep_from_log(void *unused)
{
	errhidestmt(true);
	errhidecontext(true);
}

PGDLLEXPORT Datum iceberg_fdw_validator(PG_FUNCTION_ARGS);
PG_FUNCTION_INFO_V1(iceberg_fdw_validator);

Datum
iceberg_fdw_validator(PG_FUNCTION_ARGS)
{
	List *options = untransformRelOptions(PG_GETARG_DATUM(0));
	Oid object = PG_GETARG_OID(1);
	ErrorContextCallback callback = {error_context_stack, statement_keep_from_log};

	error_context_stack = &callback;
	if (object == ForeignServerRelationId)
		server_options_parse(options);
	else if (object == UserMappingRelationId)
		mapping_options_validate(options);
	else if (object == ForeignTableRelationId)
		table_options_parse(options);
	else if (object == AttributeRelationId)
		column_options_parse(options);
	else
		option_list_apply(options, object, NULL);
	error_context_stack = callback.previous;
	PG_RETURN_VOID();
}

/* By the handler, since a wrapper can be renamed. */
static bool
wrapper_is_iceberg(Oid wrapper)
{
	const char *handler = get_func_name(GetForeignDataWrapper(wrapper)->fdwhandler);

	return handler != NULL && strcmp(handler, "iceberg_fdw_handler") == 0;
}

bool
server_is_iceberg(Oid server)
{
	ForeignServer *found = GetForeignServerExtended(server, FSV_MISSING_OK);

	return found != NULL && wrapper_is_iceberg(found->fdwid);
}

bool
relation_is_iceberg(Oid relation)
{
	HeapTuple tuple = SearchSysCache1(FOREIGNTABLEREL, ObjectIdGetDatum(relation));
	Oid server;

	if (!HeapTupleIsValid(tuple))
		return false;
	server = ((Form_pg_foreign_table) GETSTRUCT(tuple))->ftserver;
	ReleaseSysCache(tuple);
	return server_is_iceberg(server);
}

ServerOptions *
server_options_get(Oid server)
{
	ForeignServer *found = GetForeignServer(server);
	ServerOptions *options;

	if (!wrapper_is_iceberg(found->fdwid))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("server \"%s\" does not belong to iceberg_fdw", found->servername));
	options = server_options_parse(found->options);
	options->oid = server;
	options->owner = found->owner;
	options->name = found->servername;
	if (options->catalog == CATALOG_JDBC && options->catalog_name == NULL)
		options->catalog_name = string_to_utf8(found->servername);
	return options;
}

static bool
mapping_exists(Oid server, Oid user)
{
	return SearchSysCacheExists2(USERMAPPINGUSERSERVER, ObjectIdGetDatum(user),
								 ObjectIdGetDatum(server));
}

MappingOptions *
mapping_options_get(Oid server, Oid user)
{
	UserMapping *found;
	MappingOptions *options;

	if (!mapping_exists(server, user) && !mapping_exists(server, InvalidOid))
		return mapping_options_parse(NIL);
	found = GetUserMapping(user, server);
	options = mapping_options_parse(found->options);
	options->oid = found->umid;
	return options;
}

bool
mapping_has_aws_keys(const MappingOptions *mapping)
{
	return mapping->aws_access_key_id != NULL || mapping->use_ambient_credentials;
}

TableOptions *
table_options_get(Oid relation)
{
	TableOptions *table = table_options_parse(GetForeignTable(relation)->options);
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relation));
	Form_pg_class class;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", relation);
	class = (Form_pg_class) GETSTRUCT(tuple);
	table->owner = class->relowner;
	if (table->location == NULL && table->table == NULL)
		table->table = string_to_utf8(pstrdup(NameStr(class->relname)));
	if (table->location == NULL && table->namespace_levels == NIL)
		table->namespace_levels =
			list_make1(pstrdup(string_to_utf8(get_namespace_name(class->relnamespace))));
	ReleaseSysCache(tuple);
	return table;
}

static int64
duration_or(int64 own, int64 inherited)
{
	return own >= 0 ? own : inherited;
}

FreshnessOptions
freshness_options_of(const ServerOptions *server, const TableOptions *table)
{
	const FreshnessOptions *own = &table->freshness;
	const FreshnessOptions *inherited = &server->freshness;

	return (FreshnessOptions){duration_or(own->stale_if_error, inherited->stale_if_error),
							  duration_or(own->refresh_interval, inherited->refresh_interval),
							  duration_or(own->visibility_sla, inherited->visibility_sla),
							  duration_or(own->max_snapshot_age, inherited->max_snapshot_age)};
}

ColumnOptions *
column_options_get(Oid relation, int attribute_number)
{
	AttrNumber attribute = (AttrNumber) attribute_number;
	ColumnOptions *column = column_options_parse(GetForeignColumnOptions(relation, attribute));

	if (column->column_name == NULL)
		column->column_name = string_to_utf8(get_attname(relation, attribute, false));
	return column;
}
