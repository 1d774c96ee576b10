/*
 * commit.c
 *		commit.h for the catalogs that keep only a pointer, or only folders.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "catalog/catalog_internal.h"
#include "catalog/filesystem/filesystem.h"
#include "storage/path.h"

CommitOutcome
catalog_swap_pointer(Catalog *catalog, const TableOptions *table, const PointerSwap *swap)
{
	CommitOutcome outcome;

	storage_check_access(catalog->server, table);
	PushActiveSnapshot(GetTransactionSnapshot());
	outcome = catalog->ops->swap_pointer(catalog, table, swap);
	PopActiveSnapshot();
	return outcome;
}

const char *
catalog_place_table(Catalog *catalog, const TableOptions *table)
{
	const ServerOptions *server = catalog->server;
	const char *folder;
	ListCell *cell;

	storage_check_access(server, table);
	if (server->catalog == CATALOG_FILESYSTEM)
		return linitial(filesystem_table_folders(server, table));
	catalog_check_name(table->table, "/");
	foreach (cell, table->namespace_levels)
		catalog_check_name(lfirst(cell), "/");
	folder = catalog->ops->create_namespace(catalog, table->namespace_levels);
	if (folder == NULL && server->warehouse != NULL)
		folder = path_join(server->warehouse,
						   psprintf("%s.db", namespace_format(table->namespace_levels)));
	return folder != NULL ? path_join(folder, table->table) : NULL;
}
