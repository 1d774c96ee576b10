/*
 * command.h
 *		Running generated DDL.
 *
 * Commands run as the current user, with every check that they would get if typed.  They name
 * each object with its schema and hold no operator, so the search_path does not matter.
 */
#ifndef ICE_COMMAND_H
#define ICE_COMMAND_H

#include "nodes/pg_list.h"

extern void command_run(const char *sql);

/* Runs ALTER FOREIGN TABLE on this table. */
extern void command_alter(Oid relid, const char *action);

/* The name with its schema, quoted for SQL. */
extern char *relation_sql_name(Oid relid);

/* Each gives an option a value, or removes it if `value` is NULL, unless that is so already. */
extern void table_option_set(Oid relid, const char *name, const char *value);
extern void column_option_set(Oid relid, int attnum, const char *name, const char *value);

/* The value of an option in a list of DefElems, or NULL. */
extern const char *option_list_value(const List *options, const char *name);

/* InvalidOid if the relation has been dropped. */
extern Oid relation_owner(Oid relid);

/* Raises the usual error unless the current user has the privileges of the relation's owner. */
extern void relation_require_owner(Oid relid);
extern bool relation_is_own(Oid relid);

extern void server_require_usage(Oid server, Oid role);

#endif
