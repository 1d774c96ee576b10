/*
 * table_create.c
 *		Creating the foreign table for an Iceberg table, as an import and a link do.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "commands/defrem.h"
#include "foreign/foreign.h"
#include "lib/stringinfo.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "ddl/command.h"
#include "ddl/schema_sync.h"
#include "ddl/table_create.h"

static char *
create_command(const IceTable *table, const SchemaDrift *drift, NewTable target)
{
	const char *levels = string_from_utf8(namespace_format(table->options->namespace_levels));
	StringInfoData sql;
	ListCell *cell;

	initStringInfo(&sql);
	appendStringInfo(&sql, "CREATE FOREIGN TABLE %s (",
					 quote_qualified_identifier(get_namespace_name(target.schema), target.name));
	foreach (cell, drift->columns)
	{
		const ColumnPlan *column = ((const ColumnDrift *) lfirst(cell))->plan;

		appendStringInfo(&sql, "%s%s %s", foreach_current_index(cell) > 0 ? ", " : "",
						 quote_identifier(column->name), sql_type_name(column->type));
	}
	appendStringInfo(&sql, ") SERVER %s OPTIONS (namespace %s, \"table\" %s",
					 quote_identifier(table->server->name), quote_literal_cstr(levels),
					 quote_literal_cstr(string_from_utf8(table->options->table)));
	if (drift->table_uuid != NULL)
		appendStringInfo(&sql, ", table_uuid %s", quote_literal_cstr(drift->table_uuid));
	appendStringInfo(&sql, ", metadata_views '%s'%s)", metadata_views_format(target.views),
					 target.is_linked ? ", linked 'true'" : "");
	return sql.data;
}

static DefElem *
option_make(char *name, const char *value)
{
	return makeDefElem(name, (Node *) makeString(pstrdup(value)), -1);
}

/* As pg_attribute holds them, and validated as they will be when a dump is restored. */
static Datum
column_options(const ColumnPlan *column, Oid validator)
{
	const char *field_name = column_plan_name_option(column);
	List *options = list_make1(option_make("field_id", psprintf("%d", column->field_id)));

	if (field_name != NULL)
		options = lappend(options, option_make("column_name", field_name));
	return transformGenericOptions(AttributeRelationId, (Datum) 0, options, validator);
}

/*
 * Given in the command, each column's options would be an ALTER TABLE of their own, after which
 * PostgreSQL reads the whole table's definition again.  That costs as much as all the rest.  So
 * this makes the update that ALTER TABLE would, on a table that no other connection can see yet.
 */
static void
columns_set_options(Oid relid, const List *columns)
{
	const ForeignServer *server = GetForeignServer(GetForeignTable(relid)->serverid);
	Oid validator = GetForeignDataWrapper(server->fdwid)->fdwvalidator;
	Relation attributes = table_open(AttributeRelationId, RowExclusiveLock);
	CatalogIndexState indexes = CatalogOpenIndexes(attributes);
	int changed = Anum_pg_attribute_attfdwoptions;
	bool is_null = false;
	ListCell *cell;

	foreach (cell, columns)
	{
		Datum options = column_options(((const ColumnDrift *) lfirst(cell))->plan, validator);
		HeapTuple old = SearchSysCacheAttNum(relid, (int16) (foreach_current_index(cell) + 1));
		HeapTuple new;

		if (!HeapTupleIsValid(old))
			elog(ERROR, "cache lookup failed for a column of relation %u", relid);
		new = heap_modify_tuple_by_cols(old, RelationGetDescr(attributes), 1, &changed, &options,
										&is_null);
		ReleaseSysCache(old);
		CatalogTupleUpdateWithInfo(attributes, &new->t_self, new, indexes);
	}
	CatalogCloseIndexes(indexes);
	table_close(attributes, RowExclusiveLock);
	CommandCounterIncrement();
}

Oid
table_create(const IceTable *table, const TableMetadata *metadata, NewTable target)
{
	const SchemaDrift *drift = schema_drift_find(table, metadata);
	Oid relid;

	command_run(create_command(table, drift, target));
	relid = get_relname_relid(target.name, target.schema);
	columns_set_options(relid, drift->columns);
	schema_sync_comment(relid, drift);
	return relid;
}
