/*
 * command.c
 *		Running generated DDL.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_class.h"
#include "catalog/pg_foreign_server.h"
#include "commands/defrem.h"
#include "executor/spi.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "ddl/command.h"

void
command_run(const char *sql)
{
	int result;

	if (SPI_connect() != SPI_OK_CONNECT)
		elog(ERROR, "SPI_connect failed");
	result = SPI_execute(sql, false, 0);
	if (result != SPI_OK_UTILITY)
		elog(ERROR, "could not run \"%s\": %s", sql, SPI_result_code_string(result));
	SPI_finish();
}

char *
relation_sql_name(Oid relid)
{
	const char *name = get_rel_name(relid);

	if (name == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation with OID %u does not exist", relid));
	return quote_qualified_identifier(get_namespace_name(get_rel_namespace(relid)), name);
}

void
command_alter(Oid relid, const char *action)
{
	command_run(psprintf("ALTER FOREIGN TABLE %s %s", relation_sql_name(relid), action));
}

const char *
option_list_value(const List *options, const char *name)
{
	ListCell *cell;

	foreach (cell, options)
	{
		DefElem *option = lfirst_node(DefElem, cell);

		if (strcmp(option->defname, name) == 0)
			return defGetString(option);
	}
	return NULL;
}

/* The OPTIONS clause that makes the change, or NULL if there is none to make. */
static char *
option_change_clause(const List *options, const char *name, const char *value)
{
	const char *old = option_list_value(options, name);

	if (value == NULL)
		return old != NULL ? psprintf("OPTIONS (DROP %s)", quote_identifier(name)) : NULL;
	if (old != NULL && strcmp(old, value) == 0)
		return NULL;
	return psprintf("OPTIONS (%s %s %s)", old != NULL ? "SET" : "ADD", quote_identifier(name),
					quote_literal_cstr(value));
}

void
table_option_set(Oid relid, const char *name, const char *value)
{
	const char *clause = option_change_clause(GetForeignTable(relid)->options, name, value);

	if (clause != NULL)
		command_alter(relid, clause);
}

void
column_option_set(Oid relid, int attnum, const char *name, const char *value)
{
	const char *column = quote_identifier(get_attname(relid, (AttrNumber) attnum, false));
	const char *clause =
		option_change_clause(GetForeignColumnOptions(relid, (AttrNumber) attnum), name, value);

	if (clause != NULL)
		command_alter(relid, psprintf("ALTER COLUMN %s %s", column, clause));
}

Oid
relation_owner(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	Oid owner = InvalidOid;

	if (HeapTupleIsValid(tuple))
	{
		owner = ((Form_pg_class) GETSTRUCT(tuple))->relowner;
		ReleaseSysCache(tuple);
	}
	return owner;
}

bool
relation_is_own(Oid relid)
{
#if PG_VERSION_NUM >= 160000
	return object_ownercheck(RelationRelationId, relid, GetUserId());
#else
	return pg_class_ownercheck(relid, GetUserId());
#endif
}

void
relation_require_owner(Oid relid)
{
	/* The check lets a superuser pass even if there is no such relation. */
	(void) relation_sql_name(relid);
	if (!relation_is_own(relid))
		aclcheck_error(ACLCHECK_NOT_OWNER, get_relkind_objtype(get_rel_relkind(relid)),
					   get_rel_name(relid));
}

void
server_require_usage(Oid server, Oid role)
{
#if PG_VERSION_NUM >= 160000
	AclResult result = object_aclcheck(ForeignServerRelationId, server, role, ACL_USAGE);
#else
	AclResult result = pg_foreign_server_aclcheck(server, role, ACL_USAGE);
#endif

	if (result != ACLCHECK_OK)
		aclcheck_error(result, OBJECT_FOREIGN_SERVER, GetForeignServer(server)->servername);
}
