/*
 * table_create.c
 *		Creating the foreign table for an Iceberg table, as an import and a link do.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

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
		appendStringInfo(&sql, "%s%s", foreach_current_index(cell) > 0 ? ", " : "",
						 column_plan_definition(((const ColumnDrift *) lfirst(cell))->plan));
	appendStringInfo(&sql, ") SERVER %s OPTIONS (namespace %s, \"table\" %s",
					 quote_identifier(table->server->name), quote_literal_cstr(levels),
					 quote_literal_cstr(string_from_utf8(table->options->table)));
	if (drift->table_uuid != NULL)
		appendStringInfo(&sql, ", table_uuid %s", quote_literal_cstr(drift->table_uuid));
	appendStringInfo(&sql, ", metadata_views '%s'%s)", metadata_views_format(target.views),
					 target.is_linked ? ", linked 'true'" : "");
	return sql.data;
}

Oid
table_create(const IceTable *table, const TableMetadata *metadata, NewTable target)
{
	const SchemaDrift *drift = schema_drift_find(table, metadata);
	Oid relid;

	command_run(create_command(table, drift, target));
	relid = get_relname_relid(target.name, target.schema);
	schema_sync_comment(relid, drift);
	return relid;
}
