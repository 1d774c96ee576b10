/*
 * option_table.c
 *		Every option: where it belongs, how it is written and where it is stored.
 */
#include "postgres.h"

#include <limits.h>

#include "catalog/pg_attribute.h"
#include "catalog/pg_foreign_server.h"
#include "catalog/pg_foreign_table.h"
#include "catalog/pg_user_mapping.h"
#include "commands/defrem.h"
#include "common/hashfn.h"
#include "utils/varlena.h"

#include "options/option_table.h"

typedef enum OptionKind
{
	OPTION_NAME,	/* kept exactly, in UTF-8 */
	OPTION_PG_NAME, /* kept exactly, in the database's encoding */
	OPTION_TEXT,
	OPTION_SECRET,
	OPTION_URL,
	OPTION_REGION,
	OPTION_SERVICE,
	OPTION_HOSTS,
	OPTION_HEADERS,
	OPTION_LOCAL_PATH,
	OPTION_LOCATION,
	OPTION_RELATIVE_LOCATION,
	OPTION_BOOLEAN,
	OPTION_DURATION,
	OPTION_SNAPSHOT_ID,
	OPTION_FIELD_ID,
	OPTION_TIMESTAMP,
	OPTION_NAMESPACE,
	OPTION_CATALOG,
	OPTION_DELEGATION,
	OPTION_NAME_CASE,
	OPTION_VIEW,
	OPTION_VIEW_SET,
	OPTION_METADATA_COLUMN
} OptionKind;

typedef struct OptionSpec
{
	const char *name;
	Oid object;
	OptionKind kind;
	size_t offset;
	bool decides_reach; /* a change makes what was cached useless */
} OptionSpec;

#define SERVER(kind, member) ForeignServerRelationId, kind, offsetof(ServerOptions, member)
#define MAPPING(kind, member) UserMappingRelationId, kind, offsetof(MappingOptions, member)
#define TABLE(kind, member) ForeignTableRelationId, kind, offsetof(TableOptions, member)
#define COLUMN(kind, member) AttributeRelationId, kind, offsetof(ColumnOptions, member)

static const OptionSpec option_specs[] = {
	{"catalog", SERVER(OPTION_CATALOG, catalog), true},
	{"uri", SERVER(OPTION_TEXT, uri), true},
	{"warehouse", SERVER(OPTION_TEXT, warehouse), true},
	{"prefix", SERVER(OPTION_TEXT, prefix), true},
	{"catalog_schema", SERVER(OPTION_PG_NAME, catalog_schema), true},
	{"catalog_name", SERVER(OPTION_NAME, catalog_name), true},
	{"oauth2_server_uri", SERVER(OPTION_URL, oauth2_server_uri), true},
	{"oauth2_scope", SERVER(OPTION_TEXT, oauth2_scope), true},
	{"oauth2_audience", SERVER(OPTION_TEXT, oauth2_audience), true},
	{"sigv4_service", SERVER(OPTION_SERVICE, sigv4_service), true},
	{"sigv4_region", SERVER(OPTION_REGION, sigv4_region), true},
	{"glue_catalog_id", SERVER(OPTION_TEXT, glue_catalog_id), true},
	{"rest_headers", SERVER(OPTION_HEADERS, rest_headers), true},
	{"trusted_hosts", SERVER(OPTION_HOSTS, trusted_hosts), true},
	{"ca_file", SERVER(OPTION_LOCAL_PATH, ca_file), true},
	{"http_proxy", SERVER(OPTION_URL, http_proxy), true},
	{"access_delegation", SERVER(OPTION_DELEGATION, access_delegation), true},
	{"s3_endpoint", SERVER(OPTION_URL, s3_endpoint), true},
	{"s3_region", SERVER(OPTION_REGION, s3_region), true},
	{"s3_path_style", SERVER(OPTION_BOOLEAN, s3_path_style), true},
	{"azure_endpoint", SERVER(OPTION_URL, azure_endpoint), true},
	{"azure_authority_host", SERVER(OPTION_URL, azure_authority_host), true},
	{"gcs_endpoint", SERVER(OPTION_URL, gcs_endpoint), true},
	{"gcs_token_uri", SERVER(OPTION_URL, gcs_token_uri), true},
	{"local_root", SERVER(OPTION_LOCAL_PATH, local_root), true},
	{"name_case", SERVER(OPTION_NAME_CASE, preserve_case)},
	{"metadata_views", SERVER(OPTION_VIEW_SET, metadata_views)},
	{"metadata_cache_ttl", SERVER(OPTION_DURATION, metadata_cache_ttl)},
	{"stale_if_error", SERVER(OPTION_DURATION, freshness.stale_if_error)},
	{"refresh_interval", SERVER(OPTION_DURATION, freshness.refresh_interval)},
	{"visibility_sla", SERVER(OPTION_DURATION, freshness.visibility_sla)},
	{"max_snapshot_age", SERVER(OPTION_DURATION, freshness.max_snapshot_age)},
	{"time_travel", SERVER(OPTION_BOOLEAN, time_travel)},
	{"updatable", SERVER(OPTION_BOOLEAN, updatable)},

	{"token", MAPPING(OPTION_SECRET, token), true},
	{"client_id", MAPPING(OPTION_SECRET, client_id), true},
	{"client_secret", MAPPING(OPTION_SECRET, client_secret), true},
	{"aws_access_key_id", MAPPING(OPTION_SECRET, aws_access_key_id), true},
	{"aws_secret_access_key", MAPPING(OPTION_SECRET, aws_secret_access_key), true},
	{"aws_session_token", MAPPING(OPTION_SECRET, aws_session_token), true},
	{"use_ambient_credentials", MAPPING(OPTION_BOOLEAN, use_ambient_credentials), true},
	{"azure_account_name", MAPPING(OPTION_SECRET, azure_account_name), true},
	{"azure_account_key", MAPPING(OPTION_SECRET, azure_account_key), true},
	{"azure_sas_token", MAPPING(OPTION_SECRET, azure_sas_token), true},
	{"azure_tenant_id", MAPPING(OPTION_SECRET, azure_tenant_id), true},
	{"azure_client_id", MAPPING(OPTION_SECRET, azure_client_id), true},
	{"azure_client_secret", MAPPING(OPTION_SECRET, azure_client_secret), true},
	{"gcs_token", MAPPING(OPTION_SECRET, gcs_token), true},
	{"gcs_service_account_key", MAPPING(OPTION_TEXT, gcs_service_account_key), true},
	{"gcs_access_key_id", MAPPING(OPTION_SECRET, gcs_access_key_id), true},
	{"gcs_secret_access_key", MAPPING(OPTION_SECRET, gcs_secret_access_key), true},

	{"namespace", TABLE(OPTION_NAMESPACE, namespace_levels)},
	{"table", TABLE(OPTION_NAME, table)},
	{"location", TABLE(OPTION_LOCATION, location)},
	{"metadata_location", TABLE(OPTION_RELATIVE_LOCATION, metadata_location)},
	{"original_location", TABLE(OPTION_TEXT, original_location)},
	{"table_uuid", TABLE(OPTION_TEXT, table_uuid)},
	{"linked", TABLE(OPTION_BOOLEAN, linked)},
	{"snapshot_id", TABLE(OPTION_SNAPSHOT_ID, snapshot_id)},
	{"as_of", TABLE(OPTION_TIMESTAMP, as_of)},
	{"ref", TABLE(OPTION_TEXT, ref)},
	{"metadata_cache_ttl", TABLE(OPTION_DURATION, metadata_cache_ttl)},
	{"stale_if_error", TABLE(OPTION_DURATION, freshness.stale_if_error)},
	{"refresh_interval", TABLE(OPTION_DURATION, freshness.refresh_interval)},
	{"visibility_sla", TABLE(OPTION_DURATION, freshness.visibility_sla)},
	{"max_snapshot_age", TABLE(OPTION_DURATION, freshness.max_snapshot_age)},
	{"time_travel", TABLE(OPTION_BOOLEAN, time_travel)},
	{"updatable", TABLE(OPTION_BOOLEAN, updatable)},
	{"metadata_views", TABLE(OPTION_VIEW_SET, metadata_views)},
	{"metadata_view", TABLE(OPTION_VIEW, metadata_view)},
	{"metadata_of", TABLE(OPTION_PG_NAME, metadata_of)},

	{"column_name", COLUMN(OPTION_NAME, column_name)},
	{"field_id", COLUMN(OPTION_FIELD_ID, field_id)},
	{"metadata_column", COLUMN(OPTION_METADATA_COLUMN, metadata_column)},
};

const char *const catalog_kind_names[] = {"rest", "filesystem", "glue", "hive", "jdbc", NULL};
static const char *const delegations[] = {"vended-credentials", "remote-signing", "none", NULL};
static const char *const name_cases[] = {"lower", "preserve", NULL};
static const char *const metadata_columns[] = {
	"file", "pos", "partition", "snapshot_id", "row_id", "last_updated_sequence_number", NULL};

const char *
access_delegation_name(AccessDelegation delegation)
{
	return delegations[delegation];
}

static const char *
object_name(Oid object)
{
	switch (object)
	{
		case ForeignServerRelationId:
			return "server";
		case UserMappingRelationId:
			return "user mapping";
		case ForeignTableRelationId:
			return "foreign table";
		case AttributeRelationId:
			return "column";
		default:
			return "foreign-data wrapper";
	}
}

/* Edit distance, except that a name inside another (`endpoint`, `s3_endpoint`) is close to it. */
static int
name_distance(const char *given, const char *valid)
{
	int distance = varstr_levenshtein(given, (int) strlen(given), valid, (int) strlen(valid), 10,
									  10, 10, true);

	if (strlen(given) > 3 && (strstr(valid, given) != NULL || strstr(given, valid) != NULL))
		return Min(distance, 15 + distance / 10);
	return distance;
}

/* The object's option that is closest to `name`, or NULL if it has none. */
static const char *
closest_option(const char *name, Oid object)
{
	const char *closest = NULL;
	int least = INT_MAX;

	for (size_t i = 0; i < lengthof(option_specs); i++)
	{
		int distance = name_distance(name, option_specs[i].name);

		if (option_specs[i].object == object && distance < least)
		{
			least = distance;
			closest = option_specs[i].name;
		}
	}
	return closest;
}

/* What to do about an option that the object does not take. */
static const char *
invalid_option_hint(const char *name, Oid object)
{
	const char *home = NULL;
	const char *closest = closest_option(name, object);

	for (size_t i = 0; i < lengthof(option_specs); i++)
	{
		const char *place = object_name(option_specs[i].object);

		if (strcmp(option_specs[i].name, name) == 0)
			home = home == NULL ? place : psprintf("%s or the %s", home, place);
	}
	if (home != NULL)
		return psprintf("Option \"%s\" belongs on the %s.", name, home);
	if (closest != NULL)
		return psprintf("Perhaps you meant the option \"%s\".", closest);
	return "Give options to the server, the user mapping, the foreign table or its columns.";
}

static const OptionSpec *
option_spec_find(const char *name, Oid object)
{
	for (size_t i = 0; i < lengthof(option_specs); i++)
	{
		const OptionSpec *spec = &option_specs[i];

		if (strcmp(spec->name, name) != 0)
			continue;
		if (spec->object == object)
			return spec;
	}
	ereport(ERROR, errcode(ERRCODE_FDW_INVALID_OPTION_NAME),
			errmsg("invalid option \"%s\" for a %s", name, object_name(object)),
			errhint("%s", invalid_option_hint(name, object)));
}

static MetadataView
option_view(DefElem *option)
{
	MetadataView view = metadata_view_by_name(option_text(option));

	if (view == VIEW_NONE)
		option_refuse(option,
					  psprintf("Valid values are: %s.", metadata_views_format(ALL_METADATA_VIEWS)));
	return view;
}

static const char *
option_string(DefElem *option, OptionKind kind)
{
	switch (kind)
	{
		case OPTION_NAME:
			return string_to_utf8(option_name(option));
		case OPTION_PG_NAME:
			return option_name(option);
		case OPTION_SECRET:
			return option_secret(option);
		case OPTION_URL:
			return option_url(option);
		case OPTION_REGION:
			return option_region(option);
		case OPTION_SERVICE:
			return option_service(option);
		case OPTION_LOCAL_PATH:
			return option_path(option, false, false);
		case OPTION_LOCATION:
			return option_path(option, true, false);
		case OPTION_RELATIVE_LOCATION:
			return option_path(option, true, true);
		default:
			return string_to_utf8(option_text(option));
	}
}

static void
option_store(DefElem *option, OptionKind kind, void *member)
{
	switch (kind)
	{
		case OPTION_BOOLEAN:
			*(bool *) member = option_boolean(option);
			break;
		case OPTION_DURATION:
			*(int64 *) member = option_duration(option);
			break;
		case OPTION_SNAPSHOT_ID:
			*(int64 *) member = option_integer(option, PG_INT64_MIN, PG_INT64_MAX);
			break;
		case OPTION_FIELD_ID:
			*(int32 *) member = (int32) option_integer(option, 0, PG_INT32_MAX);
			break;
		case OPTION_TIMESTAMP:
			*(int64 *) member = option_timestamp(option);
			break;
		case OPTION_NAMESPACE:
			*(List **) member = namespace_parse(string_to_utf8(option_name(option)));
			break;
		case OPTION_CATALOG:
			*(CatalogKind *) member = option_choice(option, catalog_kind_names);
			break;
		case OPTION_DELEGATION:
			*(AccessDelegation *) member = option_choice(option, delegations);
			break;
		case OPTION_HOSTS:
			*(List **) member = option_hosts(option);
			break;
		case OPTION_HEADERS:
			*(List **) member = option_headers(option);
			break;
		case OPTION_NAME_CASE:
			*(bool *) member = option_choice(option, name_cases) == 1;
			break;
		case OPTION_VIEW:
			*(MetadataView *) member = option_view(option);
			break;
		case OPTION_VIEW_SET:
			*(MetadataViewSet *) member = metadata_views_parse(defGetString(option));
			break;
		case OPTION_METADATA_COLUMN:
			*(MetadataColumn *) member =
				METADATA_COLUMN_FILE + option_choice(option, metadata_columns);
			break;
		default:
			*(const char **) member = option_string(option, kind);
			break;
	}
}

static uint64
hash_string(const char *text, uint64 seed)
{
	return hash_bytes_extended((const unsigned char *) text, (int) strlen(text), seed);
}

uint64
option_list_apply(const List *options, Oid object, void *target)
{
	uint64 hash = 0;
	ListCell *cell;

	foreach (cell, options)
	{
		DefElem *option = lfirst(cell);
		const OptionSpec *spec = option_spec_find(option->defname, object);

		option_store(option, spec->kind, (char *) target + spec->offset);

		/* A sum, so that the options' order does not matter. */
		if (spec->decides_reach)
			hash += hash_string(defGetString(option), hash_string(spec->name, 0));
	}
	return hash;
}
