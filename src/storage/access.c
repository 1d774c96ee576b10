/*
 * access.c
 *		Who may reach what, and where the paths of a moved table lead.
 *
 * Options are trusted as far as their object's owner is.  Metadata is not trusted: whoever can
 * write to a table decides which paths it names.
 */
#include "postgres.h"

#include <sys/stat.h>

#include "catalog/pg_authid.h"
#include "utils/acl.h"

#include "storage/path.h"
#include "storage/storage_internal.h"

static bool
may_write_server_files(Oid role)
{
	return has_privs_of_role(role, ROLE_PG_WRITE_SERVER_FILES);
}

static bool
may_read_server_files(Oid role)
{
	return has_privs_of_role(role, ROLE_PG_READ_SERVER_FILES);
}

static List *
roots_add(List *roots, const char *path)
{
	if (path == NULL || !path_is_local(path))
		return roots;
	return lappend(roots, path_resolve_local(path_normalize(path)));
}

static List *
server_roots(const ServerOptions *server)
{
	return roots_add(roots_add(NIL, server->warehouse), server->local_root);
}

static bool
roots_hold(const List *roots, const char *resolved)
{
	ListCell *cell;

	foreach (cell, roots)
		if (path_below(resolved, lfirst(cell)) != NULL)
			return true;
	return false;
}

/* What follows the table's original_location in a normalized path, or NULL. */
static const char *
path_below_original(const TableOptions *table, const char *path)
{
	const char *original = path_normalize(table->original_location);
	const char *rest = path_below(path, original);
	size_t scheme = path_scheme_length(original);

	/* Hadoop's writers leave out the scheme and host of their default file system. */
	if (rest == NULL && path[0] == '/' && strncmp(original, "hdfs://", strlen("hdfs://")) == 0)
	{
		const char *folder = strchr(original + scheme + strlen("://"), '/');

		return folder != NULL ? path_below(path, folder) : NULL;
	}
	return rest;
}

/* The normalized path, moved to `location` unless it lies there already. */
static const char *
path_rebase(const TableOptions *table, const char *path)
{
	const char *location;
	const char *moved;
	const char *settled;

	path = path_normalize(path);
	if (table == NULL || table->original_location == NULL)
		return path;
	location = path_normalize(table->location);
	moved = path_below_original(table, path);
	settled = path_below(path, location);

	/* One of the two folders may lie inside the other: the inner one decides. */
	if (moved == NULL || (settled != NULL && strlen(settled) <= strlen(moved)))
		return path;
	return psprintf("%s%s", location, moved);
}

const char *
storage_pinned_metadata(const TableOptions *table)
{
	const char *path = table->metadata_location;

	if (path == NULL || table->location == NULL)
		return path;
	if (path_is_relative(path))
		return path_join(table->location, path_normalize(path));
	return path_rebase(table, path);
}

static void
server_check_local_option(const ServerOptions *server, const char *option, const char *path)
{
	if (path != NULL && path_is_local(path) && !may_read_server_files(server->owner))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied to use option \"%s\" of server \"%s\"", option, server->name),
			errdetail("A local path needs a server owner with the privileges of "
					  "\"pg_read_server_files\"."),
			errhint("Give the server to such a role with ALTER SERVER ... OWNER TO."));
}

/* libcurl reads the file with no way to interrupt it, so it must be no pipe or device. */
static void
server_check_ca_file(const ServerOptions *server)
{
	struct stat status;

	if (server->ca_file == NULL)
		return;
	if (stat(path_normalize(server->ca_file), &status) != 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not open ca_file \"%s\" of server \"%s\": %m",
					   string_for_message(server->ca_file), server->name));
	if (!S_ISREG(status.st_mode))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("ca_file \"%s\" of server \"%s\" is not a regular file",
					   string_for_message(server->ca_file), server->name));
}

/* A store, or a proxy before it, may resolve dots. */
static bool
warehouse_holds_remote(const ServerOptions *server, const char *path)
{
	const char *rest =
		server->warehouse != NULL ? path_below(path, path_normalize(server->warehouse)) : NULL;

	return rest != NULL && !path_has_dots(rest);
}

static bool
table_may_name(const ServerOptions *server, const TableOptions *table, const char *path)
{
	path = path_normalize(path);
	if (path_is_local(path))
		return may_read_server_files(table->owner) ||
			   roots_hold(server_roots(server), path_resolve_local(path));
	return warehouse_holds_remote(server, path) || has_privs_of_role(table->owner, server->owner);
}

static void
table_check_option(const ServerOptions *server, const TableOptions *table, const char *option,
				   const char *path)
{
	if (path == NULL)
		return;
	if (server->catalog != CATALOG_FILESYSTEM)
		ereport(ERROR, errcode(ERRCODE_FDW_INVALID_OPTION_NAME),
				errmsg("option \"%s\" needs a server with catalog 'filesystem'", option),
				errhint("Name a table of server \"%s\" with \"namespace\" and \"table\".",
						server->name));
	if (!table_may_name(server, table, path))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for %s \"%s\"", option, string_for_message(path)),
				errdetail("It lies outside the warehouse and the local_root of server \"%s\".",
						  server->name),
				path_is_local(path) ? errhint("That needs a table owner with the privileges of "
											  "\"pg_read_server_files\".")
									: errhint("That needs a table owner who owns the server."));
}

void
storage_check_access(const ServerOptions *server, const TableOptions *table)
{
	server_check_local_option(server, "warehouse", server->warehouse);
	server_check_local_option(server, "local_root", server->local_root);
	server_check_local_option(server, "ca_file", server->ca_file);
	server_check_ca_file(server);
	if (table == NULL)
		return;
	table_check_option(server, table, "location", table->location);
	table_check_option(server, table, "metadata_location", storage_pinned_metadata(table));
}

/* The folder of the table that a local metadata file belongs to. */
static char *
folder_of_metadata(const char *path)
{
	char *folder = pstrdup(path_normalize(path));
	const char *name;

	canonicalize_path(folder);
	get_parent_directory(folder);
	name = strrchr(folder, '/');
	if (name != NULL && strcmp(name, "/metadata") == 0)
		get_parent_directory(folder);
	return folder;
}

/* The server's folders, and those that a privileged owner has named for the table. */
static const List *
storage_local_roots(Storage *storage)
{
	const TableOptions *table = storage->table;
	MemoryContext previous;
	List *roots;

	if (storage->knows_local_roots)
		return storage->local_roots;
	previous = MemoryContextSwitchTo(storage->context);
	roots = server_roots(storage->server);
	storage->writable_roots =
		may_write_server_files(storage->server->owner) ? list_copy(roots) : NIL;
	if (table != NULL && may_read_server_files(table->owner))
	{
		const char *pinned = storage_pinned_metadata(table);

		roots = roots_add(roots_add(roots, table->location), pinned);
		if (table->location == NULL && pinned != NULL && path_is_local(pinned))
			roots = roots_add(roots, folder_of_metadata(pinned));
		if (may_write_server_files(table->owner))
			storage->writable_roots = roots_add(storage->writable_roots, table->location);
	}
	MemoryContextSwitchTo(previous);
	storage->local_roots = roots;
	storage->knows_local_roots = true;
	return roots;
}

/* Whether a resolved local path may be read. */
bool
storage_holds_local(Storage *storage, const char *resolved)
{
	return roots_hold(storage_local_roots(storage), resolved);
}

static void
location_resolve_local(Location *location)
{
	location->path = path_resolve_local(location->path);
	if (!storage_holds_local(location->storage, location->path))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for local file \"%s\"", location->shown),
				errdetail("With links followed, it lies outside the table's location and the "
						  "warehouse and local_root of server \"%s\".",
						  location->storage->server->name),
				errhint("Set the server's option \"local_root\" or, if the table was moved, the "
						"table's option \"original_location\"."));
}

/* A moved table reads nothing remote from elsewhere: that is where it came from. */
static void
location_check_moved(const Location *location)
{
	const TableOptions *table = location->storage->table;
	const char *pinned;

	if (table == NULL || table->original_location == NULL ||
		path_below(location->path, path_normalize(table->location)) != NULL)
		return;
	pinned = storage_pinned_metadata(table);
	if (pinned == NULL || strcmp(location->path, path_normalize(pinned)) != 0)
		ereport(ERROR, errcode(ERRCODE_FDW_INVALID_ATTRIBUTE_VALUE),
				errmsg("file \"%s\" lies outside original_location \"%s\"", location->shown,
					   string_for_message(table->original_location)),
				errhint("Set \"original_location\" to the prefix that the table's paths share, and "
						"\"location\" to the folder that stands for it."));
}

/*
 * Without a catalog to vouch for it, a table's metadata may be its owner's own work.  So it leads
 * no further than the owner's options could.
 */
static void
location_check_owner(const Location *location)
{
	const ServerOptions *server = location->storage->server;
	const TableOptions *table = location->storage->table;

	if (table != NULL && server->catalog == CATALOG_FILESYSTEM &&
		!location->storage->table_owner_owns_server &&
		!warehouse_holds_remote(server, location->path))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for file \"%s\"", location->shown),
				errdetail("It lies outside the warehouse of server \"%s\".", server->name),
				errhint("That needs a table owner who owns the server."));
}

static const ObjectStore *
object_store_of(const Location *location)
{
	size_t length = path_scheme_length(location->path);
	const ObjectStore *store = object_store_find(location->path);

	if (length == 0)
		ereport(ERROR, errcode(ERRCODE_FDW_INVALID_ATTRIBUTE_VALUE),
				errmsg("path \"%s\" is not absolute", location->shown),
				errhint("Set the table's option \"original_location\" to the prefix that stands "
						"for its \"location\"."));
	if (store != NULL)
		return store;
	ereport(
		ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		errmsg("storage scheme \"%.*s\" of file \"%s\" is not supported", (int) length,
			   location->path, location->shown),
		errhint("Local files, S3, Azure and GCS can be read.  If the table was copied there, set "
				"its option \"original_location\"."));
}

/* Raises an error unless the path may be read.  Every access to a file starts here. */
Location
location_find(Storage *storage, const char *path)
{
	Location location = {storage, NULL, pstrdup(path_rebase(storage->table, path))};

	location.shown = string_for_message(location.path);
	if (location.path[0] == '/')
		location_resolve_local(&location);
	else
	{
		location_check_moved(&location);
		location.store = object_store_of(&location);
		location_check_owner(&location);
	}
	return location;
}

/* Likewise for changing a file.  From the second time on, no system catalog is read. */
Location
location_find_writable(Storage *storage, const char *path)
{
	Location location = location_find(storage, path);

	if (location.store == NULL && !roots_hold(storage->writable_roots, location.path))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied to write local file \"%s\"", location.shown),
				errdetail("That needs the privileges of \"pg_write_server_files\" for the owner of "
						  "server \"%s\" or, outside its folders, for the table's owner.",
						  storage->server->name));
	return location;
}
