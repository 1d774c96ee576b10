/*
 * schema.c
 *		Turning Parquet's list of schema elements into a tree in Iceberg's shape.
 *
 * The wrapper groups of lists and maps disappear here, in their standard and their legacy forms.
 */
#include "postgres.h"

#include "format/parquet/schema.h"

typedef struct SchemaWalk
{
	const SchemaElement *next;
	const SchemaElement *end;
	int leaf_count;
	int64 promised; /* children that groups have announced and that are yet to be taken */
} SchemaWalk;

/* The levels at which a node's parent is present, and how deep the node lies. */
typedef struct Nesting
{
	int repetition;
	int row_definition;
	int definition;
	int depth;
	bool in_variant;
} Nesting;

static void build_value(SchemaWalk *walk, const SchemaElement *element, Nesting nesting,
						FileField *field);
static void build_field(SchemaWalk *walk, Nesting nesting, FileField *field);

static bool
is_group(const SchemaElement *element)
{
	return element->child_count > 0 || element->physical == PARQUET_ABSENT;
}

static const SchemaElement *
walk_take(SchemaWalk *walk)
{
	const SchemaElement *element = walk->next++;

	walk->promised += (int64) element->child_count - 1;
	ice_check(element->child_count >= 0 && walk->promised <= walk->end - walk->next,
			  "Parquet schema has a group with more fields than the schema holds");
	return element;
}

static Nesting
nesting_repeated(Nesting nesting)
{
	nesting.repetition++;
	nesting.row_definition = ++nesting.definition;
	return nesting;
}

static void
field_init(FileField *field, const SchemaElement *element, Nesting nesting)
{
	ParquetNode *node = palloc(sizeof(ParquetNode));

	if (nesting.depth > ICE_MAX_DEPTH)
		ice_too_large("Parquet schema is nested more than %d levels deep", ICE_MAX_DEPTH);
	*node = (ParquetNode){
		.repetition = nesting.repetition,
		.row_definition = nesting.row_definition,
		.definition = nesting.definition,
		.in_variant = nesting.in_variant,
		.element = element,
	};
	*field = (FileField){
		.id = element->field_id,
		.name = bytes_to_string(element->name),
		.format_data = node,
	};
}

static void
field_make_nested(FileField *field, IceKind kind, int child_count)
{
	field->type = ICE_TYPE(kind);
	field->child_count = child_count;
	field->children = palloc(sizeof(FileField) * child_count);
}

static void
build_struct(SchemaWalk *walk, const SchemaElement *group, Nesting nesting, FileField *field)
{
	field_make_nested(field, ICE_STRUCT, group->child_count);
	for (int i = 0; i < group->child_count; i++)
		build_field(walk, nesting, &field->children[i]);
}

/* Whether a list's repeated field is the element itself, not a wrapper around it. */
static bool
repeated_is_element(const SchemaElement *list, const SchemaElement *repeated)
{
	const Bytes suffix = bytes_of_string("_tuple");
	Bytes name = repeated->name;

	if (repeated->child_count != 1 || repeated[1].repetition == REPETITION_REPEATED)
		return true;
	return bytes_equal(name, bytes_of_string("array")) ||
		   (bytes_start_with(name, list->name) &&
			bytes_equal(bytes_make(name.data + list->name.length, name.length - list->name.length),
						suffix));
}

static void
build_list(SchemaWalk *walk, const SchemaElement *list, Nesting nesting, FileField *field)
{
	const SchemaElement *repeated = walk_take(walk);

	field_make_nested(field, ICE_LIST, 1);
	if (repeated_is_element(list, repeated))
		build_value(walk, repeated, nesting_repeated(nesting), field->children);
	else
		build_field(walk, nesting_repeated(nesting), field->children);
}

static void
build_map(SchemaWalk *walk, Nesting nesting, FileField *field)
{
	static const SchemaElement no_value = {
		.name = {(const uint8 *) "value", sizeof("value") - 1},
		.field_id = ICE_NO_FIELD_ID,
	};
	const SchemaElement *entry = walk_take(walk);

	nesting = nesting_repeated(nesting);
	field_make_nested(field, ICE_MAP, 2);
	build_field(walk, nesting, &field->children[0]);
	if (entry->child_count == 2)
		build_field(walk, nesting, &field->children[1]);
	else
		field_init(&field->children[1], &no_value, nesting);
}

static void
build_group(SchemaWalk *walk, const SchemaElement *group, Nesting nesting, FileField *field)
{
	const SchemaElement *inner = walk->next;
	bool wraps = group->child_count == 1 && inner->repetition == REPETITION_REPEATED;
	int leaves_before = walk->leaf_count;

	/* A repeated field with one child is looked into before it is taken. */
	ice_check(!wraps || inner->child_count < walk->end - inner,
			  "Parquet schema has a group with more fields than the schema holds");
	if (wraps && group->logical.kind == LOGICAL_LIST)
		build_list(walk, group, nesting, field);
	else if (wraps && group->logical.kind == LOGICAL_MAP &&
			 (inner->child_count == 1 || inner->child_count == 2))
		build_map(walk, nesting, field);
	else
		build_struct(walk, group, nesting, field);
	if (walk->leaf_count == leaves_before)
		field->unsupported = "group without columns";
}

/* Not every writer annotates a variant. */
static bool
may_be_variant(const SchemaWalk *walk, const SchemaElement *group)
{
	for (int i = 0; i < Min(group->child_count, 2); i++)
		if (bytes_equal(walk->next[i].name, bytes_of_string("metadata")))
			return true;
	return group->logical.kind == LOGICAL_VARIANT;
}

/* Builds an element whose own repetition is already counted in `nesting`. */
static void
build_value(SchemaWalk *walk, const SchemaElement *element, Nesting nesting, FileField *field)
{
	ParquetNode *node;

	field_init(field, element, nesting);
	if (is_group(element))
	{
		nesting.depth++;
		nesting.in_variant |= may_be_variant(walk, element);
		build_group(walk, element, nesting, field);
		return;
	}
	node = parquet_node(field);
	node->is_leaf = true;
	node->leaf_number = walk->leaf_count++;
	node->leaf = leaf_type_resolve(element, field);
}

static void
build_field(SchemaWalk *walk, Nesting nesting, FileField *field)
{
	const SchemaElement *element = walk_take(walk);

	ice_check(element->repetition >= REPETITION_REQUIRED &&
				  element->repetition <= REPETITION_REPEATED,
			  "Parquet schema has a field of unknown repetition %d", element->repetition);
	if (element->repetition != REPETITION_REPEATED)
	{
		nesting.definition += element->repetition == REPETITION_OPTIONAL;
		build_value(walk, element, nesting, field);
		return;
	}

	/* Outside a list or map, a repeated field is a required list of required elements. */
	field_init(field, element, nesting);
	field_make_nested(field, ICE_LIST, 1);
	nesting.depth++;
	build_value(walk, element, nesting_repeated(nesting), field->children);
	field->children->id = ICE_NO_FIELD_ID;
	field->children->name = "element";
	if (field->children->unsupported != NULL)
		field->unsupported = field->children->unsupported;
}

int
parquet_schema_build(const ParquetFooter *footer, FileField *root)
{
	SchemaWalk walk = {footer->elements, footer->elements + footer->element_count, 0, 1};
	const SchemaElement *element = walk_take(&walk);

	field_init(root, element, (Nesting){0});
	root->id = ICE_NO_FIELD_ID;
	build_struct(&walk, element, (Nesting){.depth = 1}, root);
	ice_check(walk.next == walk.end, "Parquet schema has fields outside its root");
	return walk.leaf_count;
}
