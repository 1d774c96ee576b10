/*
 * namespaces.h
 *		The rows that a link keeps of its namespaces.  For this folder only.
 *
 * They go by keys (see link/names.h).  Changing a row needs the lock of its namespace.
 */
#ifndef ICE_LINK_NAMESPACES_H
#define ICE_LINK_NAMESPACES_H

#include "link/link.h"

typedef struct LinkedNamespace
{
	const char *key;
	const char *schema_name; /* or NULL */
	int tables;
	TimestampTz retry_at; /* 0 unless it is failing */
} LinkedNamespace;

/* Of LinkedNamespace, by key. */
extern List *namespaces_of_link(const Link *link);

/* NULL if there is none. */
extern LinkedNamespace *namespace_find(const Link *link, const char *key);
extern LinkedNamespace *namespace_of_schema(const Link *link, const char *schema_name);

/* Adds to its count of tables, making its row if need be.  Returns its schema's name, or NULL. */
extern const char *namespace_add_tables(const Link *link, const char *key, int count);

extern void namespace_set_tables(const Link *link, const char *key, int count);
extern void namespace_set_schema(const Link *link, const char *key, const char *schema_name);

/* With the rows of its members. */
extern void namespace_delete(const Link *link, const char *key);

#endif
