/*
 * objects.h
 *		Creating, altering and dropping a link's schemas and tables.  For this folder only.
 *
 * All runs as the link's role, under the namespace's lock.  Nothing cascades, and nothing waits
 * long for a lock that readers would queue behind.
 */
#ifndef ICE_LINK_OBJECTS_H
#define ICE_LINK_OBJECTS_H

#include "link/members.h"
#include "link/namespaces.h"
#include "table/metadata.h"

typedef struct Namespace
{
	const char *key;
	const List *levels;		   /* UTF-8 */
	const char *wanted_schema; /* see schema_name_choose() */
} Namespace;

/* An Iceberg table as the catalog has just given it. */
typedef struct FoundTable
{
	const Namespace *namespace;
	const char *name;		 /* UTF-8 */
	const char *wanted_name; /* see table_name_choose() */
	const TableMetadata *metadata;
} FoundTable;

/* InvalidOid if there is none of that name, which may be NULL. */
extern Oid schema_by_name(const char *name);

/* The namespace's schema, created if need be. */
extern Oid schema_ensure(const Link *link, const Namespace *namespace);

/* Does nothing if there is none of that name, which may be NULL. */
extern void schema_drop(const char *name);

/*
 * The member's foreign table, now locked as for reading.  InvalidOid if there is no member, or its
 * table has been dropped, released or pointed elsewhere.
 */
extern Oid member_open(const Link *link, const Member *member);

extern Oid linked_table_create(const Link *link, const FoundTable *found);

/* The next ones take what member_open() gave.  Commit soon after one has changed the table. */

extern bool linked_table_differs(Oid relid, const TableMetadata *metadata);

/* Brings the columns in line. */
extern void linked_table_update(const Link *link, const Member *member,
								const TableMetadata *metadata);

/* Follows a rename in the catalog.  A name or schema that the user chose stays. */
extern void linked_table_move(const Link *link, const Member *member, const FoundTable *found);

extern void linked_table_drop(const Link *link, const Member *member);

/* Leaves it as an ordinary foreign table. */
extern void linked_table_release(const Link *link, const Member *member);

#endif
