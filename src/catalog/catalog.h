/*
 * catalog.h
 *		One interface to every kind of catalog.  Names are UTF-8.
 */
#ifndef ICE_CATALOG_H
#define ICE_CATALOG_H

#include "catalog/catalog_entry.h"
#include "options/options.h"
#include "storage/storage.h"

typedef struct Catalog Catalog;

/* The origin of a pointer that the transaction's snapshot still shows, though it was replaced. */
#define ORIGIN_TRANSACTION "transaction"

/*
 * Whether pointers are rows of this database.  Those are read under the active snapshot, so they
 * are true for one statement only and are never cached.
 */
static inline bool
catalog_is_transactional(const ServerOptions *server)
{
	return server->catalog == CATALOG_JDBC;
}

/* Which metadata file is current: the only fact about a table that changes. */
typedef struct TablePointer
{
	const char *metadata_location;

	/*
	 * With the location, identifies the metadata's content: a table that is dropped and created
	 * again may use a path twice.  The table's UUID, or the file's ETag or modification time.
	 */
	const char *version;

	const char *origin; /* how it was found: "catalog", "version file", "listing" or "pinned" */

	/*
	 * The catalog's own notes, such as an ETag and vended credentials, as position-independent
	 * bytes.  They are kept with the pointer, and may hold secrets.
	 */
	Bytes notes;

	/* The metadata file's content if it came with the reply, or else empty.  Not to be kept. */
	Bytes metadata;
} TablePointer;

/* Makes no request.  Lives in the current memory context; connections and tokens live longer. */
extern Catalog *catalog_open(const ServerOptions *server, const MappingOptions *mapping);

/*
 * Is asked before a catalog reads a metadata file only to learn its table's UUID.  Returns that
 * ("" if it has none) if the caller has the file already, and else NULL.
 */
typedef const char *(*MetadataLookup)(const TablePointer *pointer, void *arg);

/*
 * From now on, pointers may come without older snapshots and without access to the table's files,
 * which costs a REST catalog less.  They must not be cached for scans.
 */
extern void catalog_want_schema_only(Catalog *catalog);

/* Holds for the next catalog_load_pointer(). */
extern void catalog_set_lookup(Catalog *catalog, MetadataLookup lookup, void *arg);

/*
 * Listings are whole, sorted bytewise and free of repeats, or else an error.  That is
 * ERRCODE_FDW_SCHEMA_NOT_FOUND if, and only if, the catalog says that there is no such namespace.
 */

/* The last levels (char *) of the namespaces right below one, or of the top ones for NIL. */
extern List *catalog_list_namespaces(Catalog *catalog, const List *parent_levels);

/* All namespaces below one, at any depth, each a List of levels and ahead of its children. */
extern List *catalog_walk_namespaces(Catalog *catalog, const List *parent_levels);

/* A namespace's tables as CatalogEntry, with those that are not Iceberg's. */
extern List *catalog_list_entries(Catalog *catalog, const List *namespace_levels);

/* The names (char *) of only its Iceberg tables. */
extern List *catalog_list_tables(Catalog *catalog, const List *namespace_levels);

/* Runs one of the above.  False, and no error, if there is no such namespace. */
typedef List *(*CatalogLister)(Catalog *catalog, const List *levels);

extern bool catalog_try_list(Catalog *catalog, const List *levels, CatalogLister list,
							 List **result);

/* The NOTICE for an entry that has an `other_kind`. */
extern void catalog_notice_skipped(const List *namespace_levels, const CatalogEntry *entry);

/*
 * Raises an error unless the table's options, and its server's, may reach what they name.  It
 * makes no request, and is called for every use of a table, cached or not.
 */
extern void catalog_check_access(Catalog *catalog, const TableOptions *table);

/*
 * Asks for the table's pointer, now.  `known` is an earlier answer that may make this cheaper,
 * or NULL.  A table that is missing, or not Iceberg's, is ERRCODE_FDW_TABLE_NOT_FOUND.  The result
 * is palloc'd.
 */
extern TablePointer *catalog_load_pointer(Catalog *catalog, const TableOptions *table,
										  const TablePointer *known);

/* For diagnosis: each takes that step anew, and says in words what it found, or raises an error. */
extern const char *catalog_connect(Catalog *catalog);
extern const char *catalog_log_in(Catalog *catalog);

/* Whether an error is an answer, and that is no: the table is not there, or not for this user. */
extern bool catalog_error_is_refusal(int sqlstate);

/* Access to the table's files, which renews vended credentials by itself.  Makes no request. */
extern Storage *catalog_table_storage(Catalog *catalog, const TableOptions *table,
									  const TablePointer *pointer);

/* The table UUID in a metadata file's content; NULL if it has none or is damaged. */
extern const char *metadata_find_uuid(Bytes file);

#endif
