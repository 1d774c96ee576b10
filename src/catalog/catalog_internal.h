/*
 * catalog_internal.h
 *		What each kind of catalog implements, and what the kinds share.
 */
#ifndef ICE_CATALOG_INTERNAL_H
#define ICE_CATALOG_INTERNAL_H

#include "catalog/commit.h"

/* Each runs in a memory context of its own, from which catalog.c copies the result. */
typedef struct CatalogOps
{
	/*
	 * Both give CatalogEntry, in any order and perhaps twice.  Whoever raises
	 * ERRCODE_FDW_SCHEMA_NOT_FOUND must hold nothing but memory: it is caught without a
	 * subtransaction.
	 */
	List *(*list_namespaces)(const Catalog *catalog, const List *parent_levels);
	List *(*list_tables)(const Catalog *catalog, const List *namespace_levels);
	bool has_one_level; /* namespaces do not nest, so a walk need not ask */

	TablePointer (*load_pointer)(const Catalog *catalog, const TableOptions *table,
								 const TablePointer *known);

	/* Passes on what the catalog has vended.  Runs in the storage's context; may be NULL. */
	void (*grant_access)(const Catalog *catalog, const TableOptions *table,
						 const TablePointer *pointer, Storage *storage);

	/* As in catalog.h.  Without the first, the namespaces are listed; the second may be NULL. */
	const char *(*connect)(const Catalog *catalog);
	const char *(*log_in)(const Catalog *catalog);

	/*
	 * For catalogs that keep only a pointer.  Moves it atomically, under the rules of commit.h.  A
	 * table that has gone is a conflict.  A snapshot of PostgreSQL's is active, taken just now.
	 */
	CommitOutcome (*swap_pointer)(const Catalog *catalog, const TableOptions *table,
								  const PointerSwap *swap);

	/*
	 * For the same catalogs.  Creates the namespace unless it exists, and returns the folder in
	 * which its new tables go, or NULL for `<warehouse>/<namespace>.db`.
	 */
	const char *(*create_namespace)(const Catalog *catalog, const List *namespace_levels);
} CatalogOps;

struct Catalog
{
	const CatalogOps *ops;
	const ServerOptions *server;
	const MappingOptions *mapping;
	MetadataLookup lookup; /* or NULL */
	void *lookup_arg;
	bool wants_schema_only;
	bool has_fallback; /* while a pointer is loaded for which stale_if_error may stand in */
};

extern const CatalogOps rest_catalog_ops;
extern const CatalogOps filesystem_catalog_ops;
extern const CatalogOps glue_catalog_ops;
extern const CatalogOps hive_catalog_ops;
extern const CatalogOps jdbc_catalog_ops;

#define MAX_LISTING_REPLY ((size_t) 64 * 1024 * 1024)

#define NAMESPACE_HINT "Case matters, and dots separate the levels of a namespace."

/* A short-lived context below the current one. */
extern MemoryContext catalog_work_context(void);

/* All pages' entries, or an error.  `token` is NULL for the first page. */
typedef CatalogPage (*PageFetch)(const Catalog *catalog, const List *levels, const char *token);

extern List *catalog_list_pages(const Catalog *catalog, const List *namespace_levels,
								PageFetch fetch);

/* What follows "could not" in the errors of a load, and of a listing. */
extern const char *catalog_load_subject(const Catalog *catalog, const TableOptions *table);
extern const char *catalog_listing_subject(const Catalog *catalog, const List *namespace_levels);

/* `detail` is a sentence, or NULL. */
extern void catalog_refuse_missing_namespace(const Catalog *catalog, const List *levels,
											 const char *detail) __attribute__((noreturn));

/* For loading a table that is not Iceberg's; `other_kind` is as in CatalogEntry. */
extern void catalog_refuse_other_table(const Catalog *catalog, const TableOptions *table,
									   const char *other_kind) __attribute__((noreturn));

/* `namespace.table`, for messages. */
extern const char *catalog_table_label(const TableOptions *table);

/* An error unless the name can be one step of a path, whether in a folder or in a URL. */
extern void catalog_check_name(const char *name, const char *forbidden_characters);

#endif
