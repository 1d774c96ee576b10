/*
 * azure.c
 *		Azure Blob Storage and Data Lake Storage: which host a path leads to, and who may be sent
 *		which credentials.
 *
 * Unlike a bucket, a path here names a host, and anyone can own an account.  So a mapping's
 * credentials are for one account, which options name, never metadata.  Every account is reached
 * through its Blob service, over TLS unless an endpoint says otherwise.
 */
#include "postgres.h"

#include "storage/azure/azure.h"
#include "storage/http/url.h"

#define PUBLIC_CLOUD "core.windows.net"

typedef struct AzureAccount
{
	const char *name;  /* NULL if none is known */
	const char *cloud; /* what follows the service in its host name */
} AzureAccount;

typedef struct AzurePath
{
	const char *container;
	const char *host; /* as it is spelled; may be empty */
	AzureAccount account;
} AzurePath;

/* `account.dfs.cloud` or `account.blob.cloud`, or only the account of the public cloud. */
static AzureAccount
account_of_host(const char *host)
{
	char *name = pnstrdup(host, strcspn(host, "."));
	const char *rest = host + strlen(name);

	if (!consists_of(name, HOST_LABEL_CHARACTERS))
		return (AzureAccount){0};
	if (strncmp(rest, ".dfs.", strlen(".dfs.")) == 0 ||
		strncmp(rest, ".blob.", strlen(".blob.")) == 0)
		return (AzureAccount){name, strchr(rest + 1, '.') + 1};
	return (AzureAccount){name, rest[0] == '\0' ? PUBLIC_CLOUD : rest};
}

static AzurePath
path_split(const char *path)
{
	const char *authority = object_name(path).authority;
	size_t length = strcspn(authority, "@");
	const char *host = authority + length + (authority[length] == '@');

	return (AzurePath){pnstrdup(authority, length), host, account_of_host(host)};
}

static bool
cloud_is_azure(const char *cloud)
{
	static const char *const clouds[] = {PUBLIC_CLOUD, "core.usgovcloudapi.net",
										 "core.chinacloudapi.cn", "fabric.microsoft.com"};

	for (size_t i = 0; i < lengthof(clouds); i++)
		if (strcmp(cloud, clouds[i]) == 0)
			return true;
	return false;
}

/* An emulator is reached by address, and takes the account from the path, as in Azure's clients. */
static bool
endpoint_is_emulator(const char *endpoint)
{
	Url url;

	return url_parse(endpoint, &url) && url.path[0] == '\0' &&
		   (url_has_address(&url) ||
			strcmp(pnstrdup(url.host, strcspn(url.host, ":")), "localhost") == 0);
}

/* The account that an endpoint's URL spells out, or NULL. */
static const char *
endpoint_account(const char *endpoint)
{
	Url url;

	if (endpoint == NULL || !url_parse(endpoint, &url))
		return NULL;
	if (url.path[0] != '\0')
		return strrchr(url.path, '/') + 1;
	if (strstr(url.host, ".blob.") != NULL || strstr(url.host, ".dfs.") != NULL)
		return pnstrdup(url.host, strcspn(url.host, "."));
	return NULL;
}

/* The account that the mapping's credentials are for. */
static AzureAccount
own_account(const Storage *storage)
{
	const TableOptions *table = storage->table;
	const char *of_endpoint = endpoint_account(storage->server->azure_endpoint);
	const char *paths[] = {storage->server->warehouse, table != NULL ? table->location : NULL,
						   table != NULL ? table->metadata_location : NULL};

	if (storage->mapping->azure_account_name != NULL)
		return account_of_host(storage->mapping->azure_account_name);
	if (of_endpoint != NULL)
		return (AzureAccount){of_endpoint, PUBLIC_CLOUD};
	for (size_t i = 0; i < lengthof(paths); i++)
		if (paths[i] != NULL && object_store_find(paths[i]) == &azure_store)
			return path_split(paths[i]).account;
	return (AzureAccount){0};
}

/* PyIceberg also writes paths that leave the account out. */
static AzurePath
azure_path(const Location *location)
{
	AzurePath path = path_split(location->path);

	if (path.host[0] == '\0')
		path.account = own_account(location->storage);
	if (!consists_of(path.container, NAME_CHARACTERS "$") || path.account.name == NULL)
		ereport(ERROR, errcode(ERRCODE_FDW_INVALID_ATTRIBUTE_VALUE),
				errmsg("path \"%s\" does not name a valid container and account", location->shown),
				errhint("The form is abfss://container@account.dfs.core.windows.net/folder."));
	return path;
}

/* The same name in another cloud may be anyone's. */
static bool
account_is(AzureAccount account, AzureAccount other)
{
	return account.name != NULL && strcmp(account.name, other.name) == 0 &&
		   strcmp(account.cloud, other.cloud) == 0;
}

/* A property that is vended for the path's host or account, as in `adls.sas-token.account`. */
static const char *
vended_for(const Location *location, const AzurePath *path, const char *key)
{
	const AzureAccount *account = &path->account;
	const char *hosts[] = {path->host, psprintf("%s.dfs.%s", account->name, account->cloud),
						   psprintf("%s.blob.%s", account->name, account->cloud), account->name};
	const char *value = NULL;

	for (size_t i = 0; value == NULL && i < lengthof(hosts); i++)
		if (account_is(account_of_host(hosts[i]), *account))
			value = grant_setting(location, psprintf("%s.%s", key, hosts[i]));
	return value;
}

/* A secret whose key names no account counts if its prefix, a property or an option does. */
static const char *
vended_secret(const Location *location, const AzurePath *path, const char *key)
{
	const Storage *storage = location->storage;
	const char *prefix = grant_longest_prefix(&storage->grant, location->path, key);
	const char *name = either(grant_setting(location, "adls.auth.shared-key.account.name"),
							  grant_setting(location, "adls.account-name"));

	if (account_is(path_split(prefix).account, path->account))
		return grant_lookup(&storage->grant, prefix, key);
	if (account_is(name != NULL ? account_of_host(name) : own_account(storage), path->account))
		return grant_setting(location, key);
	return NULL;
}

static AzureCredentials
vended_credentials(const Location *location, const AzurePath *path)
{
	return (AzureCredentials){
		either(vended_for(location, path, "adls.sas-token"),
			   vended_secret(location, path, "adls.sas-token")),
		either(vended_secret(location, path, "adls.auth.shared-key.account.key"),
			   vended_secret(location, path, "adls.account-key")),
		vended_secret(location, path, "adls.token")};
}

/* Despite its name, Iceberg's clients take this property as a URL, whose query is a SAS. */
static const char *
vended_endpoint(const Location *location, const AzurePath *path, AzureCredentials *credentials)
{
	const char *url = vended_for(location, path, "adls.connection-string");
	const char *query;

	if (url == NULL)
		return NULL;
	query = url + strcspn(url, "?");
	if (strstr(query, "sig=") != NULL)
		credentials->sas = query;
	return object_endpoint(pnstrdup(url, query - url), "Azure");
}

static void __attribute__((noreturn))
refuse_account(const Location *location, const char *detail, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied for the Azure account of \"%s\"", location->shown),
			errdetail("%s", detail), errhint("%s", hint));
}

/* The same container and key in another account would be another file. */
static void
check_endpoint_serves(const Location *location, const AzurePath *path)
{
	const char *served = endpoint_account(location->storage->server->azure_endpoint);

	if (served == NULL)
		served = own_account(location->storage).name;
	if (served != NULL && strcmp(served, path->account.name) != 0)
		refuse_account(location,
					   psprintf("The server's \"azure_endpoint\" is that of account \"%s\".",
								string_for_message(served)),
					   "Use a server for each account.");
}

static void
check_account_is_own(const Location *location, const AzurePath *path)
{
	AzureAccount own = own_account(location->storage);
	bool has_endpoint = location->storage->server->azure_endpoint != NULL;

	if (own.name == NULL && !has_endpoint)
		refuse_account(location,
					   "No option says which account the user mapping's credentials are for.",
					   "Give \"azure_account_name\" in the user mapping.");
	if (own.name != NULL && (strcmp(own.name, path->account.name) != 0 ||
							 (!has_endpoint && strcmp(own.cloud, path->account.cloud) != 0)))
		refuse_account(location,
					   psprintf("The user mapping's credentials are for account \"%s\" of %s.",
								string_for_message(own.name), string_for_message(own.cloud)),
					   "Use a server for each account, or have the catalog vend credentials.");
}

static const char *
account_url(const Location *location, const AzurePath *path, const char *endpoint)
{
	const char *dfs = endpoint != NULL ? strstr(endpoint, ".dfs.") : NULL;

	if (endpoint == NULL && !cloud_is_azure(path->account.cloud))
		refuse_account(location, "Its host is not one of Azure's.",
					   "If you trust that host, give its URL as the server's \"azure_endpoint\".");
	if (endpoint == NULL)
		return psprintf("https://%s.blob.%s", path->account.name, path->account.cloud);
	if (dfs != NULL)
		return psprintf("%.*s.blob.%s", (int) (dfs - endpoint), endpoint, dfs + strlen(".dfs."));
	if (endpoint_is_emulator(endpoint))
		return psprintf("%s/%s", endpoint, path->account.name);
	return endpoint;
}

/* For a request that no vended credentials apply to. */
static AzureCredentials
mapping_credentials(ObjectRequest *request, const AzurePath *path, const char *endpoint)
{
	const Storage *storage = request->location.storage;
	const MappingOptions *mapping = storage->mapping;

	if (mapping->azure_sas_token == NULL && mapping->azure_account_key == NULL &&
		mapping->azure_client_secret == NULL)
		request->key_hint = "No credentials were sent.  Give \"azure_account_key\", "
							"\"azure_sas_token\" or a service principal in a user mapping.";
	else if (endpoint != storage->server->azure_endpoint)
		request->key_hint = object_withheld_hint("azure_endpoint");
	else
	{
		check_account_is_own(&request->location, path);
		return azure_mapping_credentials(request);
	}
	return (AzureCredentials){0};
}

static void
azure_address(ObjectRequest *request)
{
	const Location *location = &request->location;
	const char *option = location->storage->server->azure_endpoint;
	AzurePath path = azure_path(location);
	AzureCredentials credentials = vended_credentials(location, &path);
	const char *endpoint = vended_endpoint(location, &path, &credentials);

	request->uses_grant = credentials.sas != NULL || credentials.account_key != NULL ||
						  credentials.bearer_token != NULL;
	request->key_hint = VENDED_KEY_HINT;
	endpoint = object_setting(request, option, endpoint);
	if (endpoint != NULL && endpoint == option)
		check_endpoint_serves(location, &path);
	object_set_url(request,
				   psprintf("%s/%s", account_url(location, &path, endpoint), path.container));
	if (!request->uses_grant)
		credentials = mapping_credentials(request, &path, endpoint);
	azure_authorize(request, path.account.name, credentials);
}

const ObjectStore azure_store = {
	.schemes = (const char *const[]){"abfss", "abfs", "wasbs", "wasb", NULL},
	.protocol = &azure_protocol,
	.if_absent_header = "If-None-Match: *",
	.endpoint_hint = "Check that \"azure_endpoint\" is the URL of the account's Blob service.",
	.address = azure_address,
};
