/*
 * filesystem_listing.c
 *		The namespaces and tables of a warehouse: a folder with metadata files is a table, and any
 *		other is a namespace.
 */
#include "postgres.h"

#include "catalog/filesystem/filesystem.h"
#include "catalog/filesystem/metadata_folder.h"
#include "storage/path.h"

#define DOTTED_SUFFIX ".db"

static const char *
warehouse_of(const ServerOptions *server)
{
	if (server->warehouse == NULL)
		ereport(ERROR, errcode(ERRCODE_FDW_OPTION_NAME_NOT_FOUND),
				errmsg("server \"%s\" has no warehouse to look for tables in", server->name),
				errhint("Give the server a \"warehouse\", or the foreign table a \"location\"."));
	return server->warehouse;
}

/* `a.b.` for namespace a.b. */
static const char *
dotted_stem(const List *levels)
{
	const char *stem = "";
	ListCell *cell;

	foreach (cell, levels)
		stem = psprintf("%s%s.", stem, (char *) lfirst(cell));
	return stem;
}

List *
filesystem_namespace_folders(const ServerOptions *server, const List *levels)
{
	const char *nested = warehouse_of(server);
	ListCell *cell;

	foreach (cell, levels)
	{
		catalog_check_name(lfirst(cell), "/");
		nested = path_join(nested, lfirst(cell));
	}
	return list_make2(pstrdup(nested),
					  path_join(server->warehouse, psprintf("%sdb", dotted_stem(levels))));
}

static bool
is_named_folder(const StorageEntry *entry)
{
	return entry->is_folder && bytes_are_text(bytes_of_string(entry->name));
}

static bool
is_table(Storage *storage, const char *parent, const StorageEntry *entry)
{
	MetadataFolder folder = {storage, path_join(path_join(parent, entry->name), "metadata")};

	return metadata_folder_has_files(&folder);
}

static bool
is_dotted(const StorageEntry *entry)
{
	size_t length = strlen(entry->name);

	return length > strlen(DOTTED_SUFFIX) &&
		   strcmp(entry->name + length - strlen(DOTTED_SUFFIX), DOTTED_SUFFIX) == 0;
}

/* The children that the warehouse's folders like `a.b.db` give a namespace. */
static List *
dotted_children(Listing warehouse, const List *parent)
{
	const char *stem = dotted_stem(parent);
	List *children = NIL;
	ListCell *cell;

	foreach (cell, warehouse.entries)
	{
		const StorageEntry *entry = lfirst(cell);
		const char *rest;

		if (!is_named_folder(entry) || !is_dotted(entry) ||
			strncmp(entry->name, stem, strlen(stem)) != 0)
			continue;
		rest = entry->name + strlen(stem);
		if (rest[0] != '.' && strchr(rest, '.') != NULL)
			children =
				lappend(children, catalog_entry_make(pnstrdup(rest, strcspn(rest, ".")), NULL));
	}
	return children;
}

static Listing
warehouse_list(Storage *storage, const ServerOptions *server)
{
	return storage_list(storage, warehouse_of(server), (ListingScope){0});
}

static void __attribute__((noreturn))
refuse_missing_namespace(const Catalog *catalog, const List *levels, const List *folders)
{
	catalog_refuse_missing_namespace(catalog, levels,
									 psprintf("Neither \"%s\" nor \"%s\" exists.",
											  string_for_message(linitial(folders)),
											  string_for_message(llast(folders))));
}

List *
filesystem_list_tables(const Catalog *catalog, const List *namespace_levels)
{
	Storage *storage = storage_create(catalog->server, catalog->mapping, NULL);
	List *folders = filesystem_namespace_folders(catalog->server, namespace_levels);
	List *tables = NIL;
	bool exists = false;
	ListCell *folder;
	ListCell *cell;

	foreach (folder, folders)
	{
		Listing listing = storage_list(storage, lfirst(folder), (ListingScope){0});

		exists = exists || listing.exists;
		foreach (cell, listing.entries)
		{
			const StorageEntry *entry = lfirst(cell);

			if (is_named_folder(entry) && is_table(storage, lfirst(folder), entry))
				tables = lappend(tables, catalog_entry_make(entry->name, NULL));
		}
	}
	if (!exists &&
		dotted_children(warehouse_list(storage, catalog->server), namespace_levels) == NIL)
		refuse_missing_namespace(catalog, namespace_levels, folders);
	return tables;
}

/* Hidden folders, and the partitions of tables in other formats, are no namespaces. */
static bool
may_be_namespace(const StorageEntry *entry, const List *parent)
{
	return is_named_folder(entry) && entry->name[0] != '.' && strchr(entry->name, '=') == NULL &&
		   (parent != NIL || !is_dotted(entry));
}

List *
filesystem_list_namespaces(const Catalog *catalog, const List *parent_levels)
{
	Storage *storage = storage_create(catalog->server, catalog->mapping, NULL);
	List *folders = filesystem_namespace_folders(catalog->server, parent_levels);
	Listing warehouse = warehouse_list(storage, catalog->server);
	Listing nested = warehouse;
	List *children = dotted_children(warehouse, parent_levels);
	ListCell *cell;

	/* A folder that is not mounted must not pass for an empty catalog. */
	if (!warehouse.exists && path_is_local(path_normalize(catalog->server->warehouse)))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_FILE),
				errmsg("warehouse \"%s\" does not exist",
					   string_for_message(catalog->server->warehouse)),
				errhint("Check option \"warehouse\" of server \"%s\".", catalog->server->name));
	if (parent_levels != NIL)
		nested = storage_list(storage, linitial(folders), (ListingScope){0});
	foreach (cell, nested.entries)
	{
		const StorageEntry *entry = lfirst(cell);

		if (may_be_namespace(entry, parent_levels) && !is_table(storage, linitial(folders), entry))
			children = lappend(children, catalog_entry_make(entry->name, NULL));
	}
	if (parent_levels != NIL && children == NIL && !nested.exists &&
		!storage_list(storage, llast(folders), (ListingScope){.limit = 1}).exists)
		refuse_missing_namespace(catalog, parent_levels, folders);
	return children;
}

static bool
warehouse_is_remote(const ServerOptions *server)
{
	return server->warehouse != NULL && !path_is_local(path_normalize(server->warehouse));
}

const char *
filesystem_log_in(const Catalog *catalog)
{
	if (!warehouse_is_remote(catalog->server))
		return "no login is needed";
	(void) storage_list(storage_create(catalog->server, catalog->mapping, NULL),
						catalog->server->warehouse, (ListingScope){.limit = 1});
	return "the store lets the user mapping list the warehouse";
}

/* A store that says no has been reached. */
const char *
filesystem_connect(const Catalog *catalog)
{
	MemoryContext caller = CurrentMemoryContext;

	if (!warehouse_is_remote(catalog->server))
		return "no connection is needed";
	PG_TRY();
	{
		(void) filesystem_log_in(catalog);
	}
	PG_CATCH();
	{
		if (!catalog_error_is_refusal(geterrcode()))
			PG_RE_THROW();
		MemoryContextSwitchTo(caller);
		FlushErrorState();
	}
	PG_END_TRY();
	return "the store answers";
}
