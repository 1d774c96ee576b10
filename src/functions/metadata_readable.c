/*
 * metadata_readable.c
 *		What of a table's metadata a `$` view may show to its reader.
 *
 * SELECT on a foreign table gives only the columns that it declares, while metadata holds values of
 * all fields, also of dropped ones.  The table's owner could declare any, and so sees all.
 */
#include "postgres.h"

#include "access/table.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/rel.h"

#include "exec/column_match.h"
#include "functions/metadata_view_kind.h"
#include "resolve/state.h"

/* The current schema without the top-level fields that no column stands for. */
static const IceField *
schema_of_columns(const IceTable *table, const TableMetadata *metadata)
{
	const IceField *whole = table_metadata_current_schema(metadata);
	bool by_name = table_was_recreated(table, metadata);
	Relation relation = table_open(table->relid, NoLock);
	IceField *schema = palloc(sizeof(IceField));
	Bitmapset *declared = NULL;
	int child = -1;

	for (int i = 0; i < RelationGetNumberOfAttributes(relation); i++)
	{
		const ColumnOptions *column;
		const IceField *field;

		if (TupleDescAttr(RelationGetDescr(relation), i)->attisdropped)
			continue;
		column = column_options_get(table->relid, i + 1);
		field = column_match(whole, column, by_name);
		if (field != NULL && column->metadata_column == METADATA_COLUMN_NONE)
			declared = bms_add_member(declared, (int) (field - whole->children));
	}
	table_close(relation, NoLock);

	*schema = *whole;
	schema->children = palloc(sizeof(IceField) * bms_num_members(declared));
	schema->child_count = 0;
	while ((child = bms_next_member(declared, child)) >= 0)
		schema->children[schema->child_count++] = whole->children[child];
	return schema;
}

Readable
readable_of(const TableState *state)
{
	const IceTable *table = ice_table_open(held_state_of(state)->relid, GetUserId());

	if (has_privs_of_role(table->user, table->options->owner))
		return (Readable){true, table_metadata_current_schema(state->metadata)};
	return (Readable){false, schema_of_columns(table, state->metadata)};
}

bool
readable_has_field(const Readable *readable, int32 field_id)
{
	return readable->is_all || ice_field_find(readable->schema, field_id) != NULL;
}

bool
readable_has_partitions(const Readable *readable, const IcePartitionSpec *spec)
{
	for (int i = 0; i < spec->field_count; i++)
	{
		if (spec->fields[i].transform != TRANSFORM_VOID &&
			!readable_has_field(readable, spec->fields[i].source_id))
			return false;
	}
	return true;
}
