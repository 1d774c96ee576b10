/*
 * mapping_repair.c
 *		Detecting and renumbering a name mapping that contradicts its table's schema.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "table/mapping_repair.h"

/* A mapping is mostly in its schema's order, so the search begins at the entry's own place. */
static const FlatField *
child_by_id(const FlatField *parent, int32 id, uint32 place)
{
	uint32 count = parent->children.count;

	for (uint32 i = 0; i < count; i++)
	{
		const FlatField *child =
			(const FlatField *) flat_array(&parent->children) + (place + i) % count;

		if (child->id == id)
			return child;
	}
	return NULL;
}

static const FlatField *
child_by_names(const FlatField *parent, const FlatMapping *entry)
{
	const FlatRef *names = flat_array(&entry->names);

	for (uint32 i = 0; parent != NULL && i < parent->children.count; i++)
	{
		const FlatField *child = (const FlatField *) flat_array(&parent->children) + i;

		for (uint32 n = 0; n < entry->names.count; n++)
		{
			if (bytes_equal(flat_bytes(&child->name), flat_bytes(&names[n])))
				return child;
		}
	}
	return NULL;
}

/* `field` is the schema's counterpart of `node`. */
static bool
contradicts(const FlatMapping *node, const FlatField *field, const FlatField *schema)
{
	const FlatMapping *entries = flat_array(&node->children);

	for (uint32 i = 0; i < node->children.count; i++)
	{
		const FlatField *child = child_by_id(field, entries[i].id, i);

		CHECK_FOR_INTERRUPTS();
		if (child == NULL ? flat_field_find(schema, entries[i].id) != NULL
						  : contradicts(&entries[i], child, schema))
			return true;
	}
	return false;
}

static void
renumber(FlatMapping *node, const FlatField *field)
{
	FlatMapping *entries = (FlatMapping *) flat_array(&node->children);

	for (uint32 i = 0; i < node->children.count; i++)
	{
		const FlatField *child = child_by_names(field, &entries[i]);

		CHECK_FOR_INTERRUPTS();
		entries[i].id = child != NULL ? child->id : ICE_NO_FIELD_ID;
		renumber(&entries[i], child);
	}
}

void
name_mapping_repair(FlatMapping *root, const FlatField *first_schema)
{
	if (contradicts(root, first_schema, first_schema))
		renumber(root, first_schema);
}
