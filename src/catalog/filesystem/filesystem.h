/*
 * filesystem.h
 *		What the files of the filesystem catalog share.
 */
#ifndef ICE_FILESYSTEM_H
#define ICE_FILESYSTEM_H

#include "catalog/catalog_internal.h"

/* The two folders that writers use for a namespace: `a/b` and `a.b.db`. */
extern List *filesystem_namespace_folders(const ServerOptions *server, const List *levels);

/* The folders in which the table may be. */
extern List *filesystem_table_folders(const ServerOptions *server, const TableOptions *table);

extern const char *filesystem_connect(const Catalog *catalog);
extern const char *filesystem_log_in(const Catalog *catalog);
extern List *filesystem_list_tables(const Catalog *catalog, const List *namespace_levels);
extern List *filesystem_list_namespaces(const Catalog *catalog, const List *parent_levels);

#endif
