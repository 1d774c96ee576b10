/*
 * create_catalog.c
 *		iceberg_create_catalog(), which makes the tables of a `jdbc` catalog.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/namespace.h"
#include "fmgr.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/jdbc/jdbc.h"
#include "ddl/command.h"

PGDLLEXPORT Datum iceberg_create_catalog(PG_FUNCTION_ARGS);
PG_FUNCTION_INFO_V1(iceberg_create_catalog);

/* In bytewise order, the key's index also finds a namespace's children. */
#define KEY "varchar(255) COLLATE pg_catalog.\"C\""

/* Version 1 of the layout, which clients that only know version 0 can use too. */
static const char *const definitions[] = {
	[JDBC_TABLES] = "catalog_name " KEY ", table_namespace " KEY ", table_name " KEY ", "
					"metadata_location varchar(1000), previous_metadata_location varchar(1000), "
					"iceberg_type varchar(5), "
					"PRIMARY KEY (catalog_name, table_namespace, table_name)",
	[JDBC_NAMESPACES] = "catalog_name " KEY ", namespace " KEY ", property_key " KEY ", "
						"property_value varchar(1000), "
						"PRIMARY KEY (catalog_name, namespace, property_key)",
};

static void
table_create(const ServerOptions *server, JdbcTableKind kind, const char *owner)
{
	const char *name = quote_qualified_identifier(server->catalog_schema, jdbc_table_name(kind));
	Oid schema = get_namespace_oid(server->catalog_schema, false);

	if (!OidIsValid(get_relname_relid(jdbc_table_name(kind), schema)))
	{
		command_run(psprintf("CREATE TABLE %s (%s)", name, definitions[kind]));
		command_run(psprintf("ALTER TABLE %s OWNER TO %s", name, owner));
	}
	relation_close(jdbc_table_open(server, kind, AccessShareLock).relation, NoLock);
}

/* What exists already is only checked, since several catalogs can share the tables. */
Datum
iceberg_create_catalog(PG_FUNCTION_ARGS)
{
	const ServerOptions *server =
		server_options_get(get_foreign_server_oid(NameStr(*PG_GETARG_NAME(0)), false));
	const char *owner = quote_identifier(GetUserNameFromId(server->owner, false));

	if (!has_privs_of_role(GetUserId(), server->owner))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_FOREIGN_SERVER, server->name);
	if (server->catalog != CATALOG_JDBC)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("the catalog of server \"%s\" is not in this database", server->name),
				errhint("Only a server with catalog 'jdbc' has tables to create."));
	if (!OidIsValid(get_namespace_oid(server->catalog_schema, true)))
		command_run(psprintf("CREATE SCHEMA %s AUTHORIZATION %s",
							 quote_identifier(server->catalog_schema), owner));
	table_create(server, JDBC_TABLES, owner);
	table_create(server, JDBC_NAMESPACES, owner);
	PG_RETURN_VOID();
}
