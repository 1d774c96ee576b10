/*
 * column_match.c
 *		Finding a column's field by id or by name.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "utils/formatting.h"

#include "exec/column_match.h"

bool
table_has_other_uuid(const IceTable *table, const char *uuid)
{
	const char *stored = table->options->table_uuid;

	return stored != NULL && pg_strcasecmp(stored, uuid) != 0;
}

bool
table_was_recreated(const IceTable *table, const TableMetadata *metadata)
{
	return table_has_other_uuid(table, table_metadata_uuid(metadata));
}

static bool
is_ascii(const char *text)
{
	while (*text != '\0' && !IS_HIGHBIT_SET(*text))
		text++;
	return *text == '\0';
}

static const char *
fold_case(const char *utf8)
{
	const char *name = string_from_utf8(utf8);

	return str_tolower(name, strlen(name), DEFAULT_COLLATION_OID);
}

/* Letters beyond ASCII are folded by the database's locale. */
static bool
equal_ignoring_case(const char *a, const char *b)
{
	if (pg_strcasecmp(a, b) == 0)
		return true;
	return !is_ascii(a) && !is_ascii(b) && strcmp(fold_case(a), fold_case(b)) == 0;
}

const IceField *
column_match(const IceField *schema, const ColumnOptions *column, bool by_name)
{
	const IceField *found = NULL;

	if (column->field_id != ICE_NO_FIELD_ID && !by_name)
		return ice_field_child(schema, column->field_id);
	for (int i = 0; i < schema->child_count; i++)
	{
		if (strcmp(schema->children[i].name, column->column_name) == 0)
			return &schema->children[i];
	}
	for (int i = 0; i < schema->child_count; i++)
	{
		if (!equal_ignoring_case(schema->children[i].name, column->column_name))
			continue;
		if (found != NULL)
			return NULL;
		found = &schema->children[i];
	}
	return found;
}
