/*
 * ice_table.h
 *		A foreign table with everything that PostgreSQL's catalogs say about reaching it.
 */
#ifndef ICE_ICE_TABLE_H
#define ICE_ICE_TABLE_H

#include "options/options.h"

typedef struct IceTable
{
	Oid relid;		  /* InvalidOid for a table that is about to be imported */
	const char *name; /* qualified, for messages */
	Oid user;		  /* whose mapping is used: the caller, or the owner of a view */
	const ServerOptions *server;
	const MappingOptions *mapping;
	const TableOptions *options;
} IceTable;

/*
 * Reads the options of a relation that the caller has locked, and checks no privilege.  An error
 * if it is not an Iceberg foreign table, or if it is a `$` view.
 */
extern IceTable *ice_table_open(Oid relid, Oid user);

/* For SQL functions: locks the relation, requires SELECT on it, and opens it for the caller. */
extern IceTable *ice_table_open_checked(Oid relid);

/* A table of a server's catalog, by UTF-8 names, that has no foreign table yet; for the caller. */
extern IceTable *ice_table_for_name(Oid server, List *namespace_levels, const char *table);

/* The same table for the same user, with all its parts in the current memory context. */
extern IceTable *ice_table_reopen(const IceTable *table);

/* The foreign table's name as a SQL literal, for a hint that shows a call. */
extern const char *ice_table_literal(const IceTable *table);

/* The foreign table, now locked, that a `$` view belongs to; InvalidOid if `relid` is no view. */
extern Oid ice_table_behind_view(Oid relid, MetadataView *view);

/* Raises the usual permission error unless the user may read the whole table. */
extern void ice_table_require_select(Oid relid, Oid user);

/*
 * Whether the table is reached through another role's view or SECURITY DEFINER function, or a
 * parent's row security, by a caller who could not read it directly.  Such a caller's settings must
 * not widen what is shown.
 */
extern bool ice_table_is_read_by_proxy(const IceTable *table);

#endif
