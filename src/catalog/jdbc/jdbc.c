/*
 * jdbc.c
 *		The catalog that is two tables of this database: a table's pointer is its row.
 *
 * A namespace is spelled with dots.  It exists if it, or one below it, has a table or a property.
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "catalog/jdbc/jdbc.h"

const char *
jdbc_namespace_name(const List *levels)
{
	StringInfoData name;
	ListCell *cell;

	initStringInfo(&name);
	foreach (cell, levels)
	{
		catalog_check_name(lfirst(cell), ".");
		appendStringInfo(&name, "%s%s", name.len > 0 ? "." : "", (char *) lfirst(cell));
	}
	return name.data;
}

/* Clients that know only version 0 of the layout leave the type out. */
/* What a row of JDBC_TABLES is if it is no table, such as "VIEW"; or NULL. */
static const char *
jdbc_row_other_kind(const JdbcRow *row)
{
	const char *type = row->values[JDBC_TYPE];

	if (type != NULL && strcmp(type, "TABLE") != 0)
		return type;
	return row->values[JDBC_VALUE] == NULL ? "a table without metadata_location" : NULL;
}

/* Whether a namespace exists, and the entries of those right below it. */
static bool
namespace_survey(const Catalog *catalog, const List *levels, List **children)
{
	const char *parent = jdbc_namespace_name(levels);
	const char *prefix = levels != NIL ? psprintf("%s.", parent) : "";
	List *rows = list_concat(jdbc_rows_around(catalog->server, JDBC_TABLES, parent),
							 jdbc_rows_around(catalog->server, JDBC_NAMESPACES, parent));
	bool exists = levels == NIL;
	ListCell *cell;

	*children = NIL;
	foreach (cell, rows)
	{
		const char *name = ((JdbcRow *) lfirst(cell))->values[JDBC_NAMESPACE];
		size_t length;

		exists = exists || strcmp(name, parent) == 0;
		if (strncmp(name, prefix, strlen(prefix)) != 0)
			continue;
		name += strlen(prefix);
		length = strcspn(name, ".");
		if (length > 0)
			*children = lappend(*children, catalog_entry_make(pnstrdup(name, length), NULL));
	}
	return exists || *children != NIL;
}

static List *
jdbc_list_namespaces(const Catalog *catalog, const List *parent_levels)
{
	List *children;

	if (!namespace_survey(catalog, parent_levels, &children))
		catalog_refuse_missing_namespace(
			catalog, parent_levels,
			psprintf("The server's \"catalog_name\" is \"%s\".",
					 string_for_message(catalog->server->catalog_name)));
	return children;
}

static List *
jdbc_list_tables(const Catalog *catalog, const List *namespace_levels)
{
	const char *name = jdbc_namespace_name(namespace_levels);
	List *entries = NIL;
	ListCell *cell;

	foreach (cell, jdbc_rows(catalog->server, JDBC_TABLES, name, NULL))
	{
		const JdbcRow *row = lfirst(cell);

		entries =
			lappend(entries, catalog_entry_make(row->values[JDBC_NAME], jdbc_row_other_kind(row)));
	}
	if (entries == NIL && jdbc_rows(catalog->server, JDBC_NAMESPACES, name, NULL) == NIL)
		(void) jdbc_list_namespaces(catalog, namespace_levels);
	return entries;
}

static TablePointer
jdbc_load_pointer(const Catalog *catalog, const TableOptions *table, const TablePointer *known)
{
	const ServerOptions *server = catalog->server;
	List *rows =
		jdbc_rows(server, JDBC_TABLES, jdbc_namespace_name(table->namespace_levels), table->table);
	const JdbcRow *row;

	io_counters.catalog_requests++;
	if (rows == NIL)
		ereport(ERROR, errcode(ERRCODE_FDW_TABLE_NOT_FOUND),
				errmsg("Iceberg table \"%s\" does not exist on server \"%s\"",
					   catalog_table_label(table), server->name),
				errdetail("The server's \"catalog_name\" is \"%s\".",
						  string_for_message(server->catalog_name)),
				errhint("Check the foreign table's options \"namespace\" and \"table\"; case "
						"matters."));
	if (list_length(rows) > 1)
		ereport(ERROR, errcode(ERRCODE_FDW_ERROR),
				errmsg("the catalog of server \"%s\" has %d rows for table \"%s\"", server->name,
					   list_length(rows), catalog_table_label(table)),
				errhint("Delete the wrong ones, and give \"iceberg_tables\" its primary key."));
	row = linitial(rows);
	if (jdbc_row_other_kind(row) != NULL)
		catalog_refuse_other_table(catalog, table, jdbc_row_other_kind(row));

	/* A table that is registered anew may use a path again, but never a row. */
	return (TablePointer){row->values[JDBC_VALUE], psprintf("%u", row->written_by),
						  row->is_outdated ? ORIGIN_TRANSACTION : "catalog"};
}

const CatalogOps jdbc_catalog_ops = {.list_namespaces = jdbc_list_namespaces,
									 .list_tables = jdbc_list_tables,
									 .load_pointer = jdbc_load_pointer,
									 .swap_pointer = jdbc_swap_pointer,
									 .create_namespace = jdbc_create_namespace};
