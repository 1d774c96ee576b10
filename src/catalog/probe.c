/*
 * probe.c
 *		Connecting to a catalog and logging in, each on its own, to tell which of them fails.
 */
#include "postgres.h"

#include "catalog/catalog_internal.h"

const char *
catalog_log_in(Catalog *catalog)
{
	storage_check_access(catalog->server, NULL);
	if (catalog->ops->log_in != NULL)
		return catalog->ops->log_in(catalog);
	return "this kind of catalog has no login";
}

const char *
catalog_connect(Catalog *catalog)
{
	storage_check_access(catalog->server, NULL);
	if (catalog->ops->connect != NULL)
		return catalog->ops->connect(catalog);
	(void) catalog_list_namespaces(catalog, NIL);
	return "the catalog answers";
}
