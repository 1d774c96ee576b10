/*
 * catalog_internal.h
 *		What each kind of catalog implements, and what the kinds share.
 */
#ifndef ICE_CATALOG_INTERNAL_H
#define ICE_CATALOG_INTERNAL_H

#include "catalog/catalog.h"

/* Each runs in a memory context of its own, from which catalog.c copies the result. */
typedef struct CatalogOps
{
	List *(*list_tables)(const Catalog *catalog, const List *namespace_levels);
	TablePointer (*load_pointer)(const Catalog *catalog, const TableOptions *table,
								 const TablePointer *known);

	/* Passes on what the catalog has vended.  Runs in the storage's context; may be NULL. */
	void (*grant_access)(const Catalog *catalog, const TableOptions *table,
						 const TablePointer *pointer, Storage *storage);
} CatalogOps;

struct Catalog
{
	const CatalogOps *ops;
	const ServerOptions *server;
	const MappingOptions *mapping;
	MetadataLookup lookup; /* or NULL */
	void *lookup_arg;
};

extern const CatalogOps rest_catalog_ops;
extern const CatalogOps filesystem_catalog_ops;

/* `namespace.table`, for messages. */
extern const char *catalog_table_label(const TableOptions *table);

/* An error unless the name can be one step of a path, whether in a folder or in a URL. */
extern void catalog_check_name(const char *name, const char *forbidden_characters);

/* The table UUID in a metadata file's content; NULL if it has none or is damaged. */
extern const char *metadata_find_uuid(Bytes file);

#endif
