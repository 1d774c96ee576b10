/*
 * catalog_entry.h
 *		The entries of a listing, apart from catalog.h so that parsers need no server.
 */
#ifndef ICE_CATALOG_ENTRY_H
#define ICE_CATALOG_ENTRY_H

#include "nodes/pg_list.h"

/* A table or a namespace, by its name within its namespace. */
typedef struct CatalogEntry
{
	char *name;

	/* What a table is if it is not Iceberg's, in the catalog's words ("VIRTUAL_VIEW"); or NULL. */
	const char *other_kind;
} CatalogEntry;

typedef struct CatalogPage
{
	List *entries;			/* of CatalogEntry */
	const char *next_token; /* NULL or empty on the last page */
} CatalogPage;

/* Copies the strings. */
static inline CatalogEntry *
catalog_entry_make(const char *name, const char *other_kind)
{
	CatalogEntry *entry = palloc(sizeof(CatalogEntry));

	*entry = (CatalogEntry){pstrdup(name), other_kind != NULL ? pstrdup(other_kind) : NULL};
	return entry;
}

#endif
