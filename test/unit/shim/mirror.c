/*
 * mirror.c
 *		Stands in for a table: a schema made after a file's own.
 */
#include "postgres.h"

#include "shim/shim.h"

static bool
has_binary_child(const FileField *stored, const char *name)
{
	for (int i = 0; i < stored->child_count; i++)
		if (strcmp(stored->children[i].name, name) == 0)
			return stored->children[i].type.kind == ICE_BINARY;
	return false;
}

/* Makes the field that reads `stored`, and gives both a new id.  False if there is none. */
static bool
field_mirror(FileField *stored, IceField *field, IceType any_time, int32 *last_id)
{
	*field = (IceField){.id = ++*last_id, .name = stored->name, .type = stored->type};
	stored->id = field->id;
	if (stored->any_time_unit && any_time.kind != ICE_UNKNOWN)
		field->type = any_time;
	if (stored->type.kind == ICE_STRUCT && field->id > 0 && has_binary_child(stored, "metadata"))
	{
		field->type = ICE_TYPE(ICE_VARIANT);
		return true;
	}
	field->children = palloc(sizeof(IceField) * stored->child_count);
	for (int i = 0; i < stored->child_count; i++)
		field->child_count += field_mirror(&stored->children[i],
										   &field->children[field->child_count], any_time, last_id);
	return stored->unsupported == NULL &&
		   (stored->type.kind == ICE_STRUCT || field->child_count == stored->child_count);
}

IceField
shim_mirror_schema(const FileReader *reader, IceType any_time)
{
	IceField schema;
	int32 last_id = -1;

	field_mirror((FileField *) &file_reader_info(reader)->schema, &schema, any_time, &last_id);
	return schema;
}
