/*
 * projection.c
 *		Matching fields by id at every depth, and filling in those that a file lacks.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/limits.h"
#include "format/field_default.h"
#include "format/field_index.h"
#include "format/projection.h"
#include "format/variant.h"

/* What a field is looked for in. */
typedef struct Scope
{
	const ReadRequest *request;
	FileField *parent; /* NULL if the file lacks the parent too */
	const FieldIndex *index;
} Scope;

static void project_member(Projection *projection, const IceField *field, const Scope *scope,
						   const JsonNode *parent_default);

static const NameMapping *
mapping_by_name(const NameMapping *parent, const char *name)
{
	for (int i = 0; parent != NULL && name != NULL && i < parent->child_count; i++)
	{
		for (int n = 0; n < parent->children[i].name_count; n++)
		{
			if (strcmp(parent->children[i].names[n], name) == 0)
				return &parent->children[i];
		}
	}
	return NULL;
}

/* Without ids or a mapping, any match would be a guess, and all NULLs would be wrong. */
static void
require_identifiable(const FileField *parent, const ReadRequest *request)
{
	if (request->name_mapping != NULL || parent->child_count == 0)
		return;
	for (int i = 0; i < parent->child_count; i++)
	{
		if (parent->children[i].id != ICE_NO_FIELD_ID)
			return;
	}
	ereport(ERROR, errcode(ERRCODE_FDW_COLUMN_NAME_NOT_FOUND),
			errmsg("file has no field ids, and the table has no name mapping"),
			errhint("Set the Iceberg table's property \"schema.name-mapping.default\"."));
}

static const FieldConstant *
find_constant(const ReadRequest *request, int32 id)
{
	for (int i = 0; i < request->constant_count; i++)
	{
		if (request->constants[i].id == id)
			return &request->constants[i];
	}
	return NULL;
}

static void
require_supported(const FileField *stored, const IceField *field)
{
	if (stored->unsupported != NULL)
		ice_unsupported("field \"%s\" is stored as %s, which Iceberg does not have", field->name,
						stored->unsupported);
}

static void
want_all(FileField *stored, const IceField *field)
{
	require_supported(stored, field);
	stored->wanted = true;
	for (int i = 0; i < stored->child_count; i++)
		want_all(&stored->children[i], field);
}

/* Only a leaf tells which rows of a struct are NULL, so one is read even if none is asked for. */
static bool
want_some_leaf(FileField *stored)
{
	bool found = stored->child_count == 0 && stored->unsupported == NULL;

	for (int i = 0; i < stored->child_count; i++)
		found |= stored->children[i].wanted;
	for (int i = 0; !found && stored->unsupported == NULL && i < stored->child_count; i++)
		found = want_some_leaf(&stored->children[i]);
	stored->wanted |= found;
	return found;
}

static bool
has_shape_of(const FileField *stored, const IceField *field)
{
	if (field->type.kind == ICE_VARIANT)
		return stored->type.kind == ICE_STRUCT;
	if (field->type.kind == ICE_LIST || field->type.kind == ICE_MAP)
		return stored->type.kind == field->type.kind && stored->child_count == field->child_count;
	return ice_type_reads_as(stored->type, field->type);
}

static void
project_stored(Projection *projection, const Scope *scope, int index, const NameMapping *mapping)
{
	const IceField *field = projection->field;
	FileField *stored = &scope->parent->children[index];
	Scope inner = {scope->request, stored};

	require_supported(stored, field);
	if (stored->type.kind == ICE_UNKNOWN || field->type.kind == ICE_UNKNOWN)
		return;
	if (stored->any_time_unit && !stored->wanted && ice_type_is_timestamp(field->type))
		stored->type = field->type;
	if (stored->any_scale && !stored->wanted && field->type.kind == ICE_DECIMAL)
		stored->type = field->type;
	if (stored->may_spell_uuid && !stored->wanted && field->type.kind == ICE_UUID)
		stored->type = field->type;
	if (!has_shape_of(stored, field))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("field \"%s\" has type %s, but is stored as %s", field->name,
					   ice_type_name(field->type), ice_type_name(stored->type)));
	projection->stored = stored;
	projection->stored_index = index;
	stored->wanted = true;
	if (ice_type_is_nested(field->type))
		inner.index = field_index_create(stored, mapping);

	if (field->type.kind == ICE_VARIANT)
		want_all(stored, field);
	else if (field->type.kind == ICE_STRUCT)
	{
		require_identifiable(stored, scope->request);
		for (int i = 0; i < field->child_count; i++)
			project_member(&projection->children[i], &field->children[i], &inner, NULL);
		want_some_leaf(stored);
	}
	else if (ice_type_is_nested(field->type))
	{
		/* Elements, keys and values cannot be dropped or moved, so they match by place. */
		for (int i = 0; i < field->child_count; i++)
		{
			const IceField *child = &field->children[i];
			const char *role = field->type.kind == ICE_LIST ? "element" : i == 0 ? "key" : "value";
			const NameMapping *entry = field_index_mapping(inner.index, child->id);

			projection->children[i] = (Projection){
				.field = child,
				.children = palloc0(sizeof(Projection) * child->child_count),
				.constant = ICE_NULL,
			};
			project_stored(&projection->children[i], &inner, i,
						   entry != NULL ? entry : mapping_by_name(mapping, role));
		}
		want_some_leaf(stored);
	}
	else if (!ice_type_equal(stored->type, field->type))
		projection->cast = vector_cast_create(stored->type, field->type);
}

static bool
holds_partition_value(const IceField *field, const ReadRequest *request)
{
	for (int i = 0; i < request->constant_count; i++)
	{
		if (!request->constants[i].value.is_null &&
			ice_field_find(field, request->constants[i].id) != NULL)
			return true;
	}
	return false;
}

static void
project_default(Projection *projection, const ReadRequest *request, const JsonNode *parent_default)
{
	const IceField *field = projection->field;
	const JsonNode *json = field_default_json(field, parent_default);

	if (!ice_type_is_nested(field->type))
		projection->constant = field_default_value(field, json);
	else if (field->type.kind != ICE_STRUCT)
	{
		projection->nested_default = json;
		projection->constant.is_null = json == NULL;
	}
	else if (json != NULL || holds_partition_value(field, request))
	{
		Scope nowhere = {request, NULL, field_index_create(NULL, NULL)};

		projection->constant.is_null = false;
		for (int i = 0; i < field->child_count; i++)
			project_member(&projection->children[i], &field->children[i], &nowhere, json);
	}
}

/* The specification's order: the field id, the partition, the name mapping, the default. */
static void
project_member(Projection *projection, const IceField *field, const Scope *scope,
			   const JsonNode *parent_default)
{
	const FieldConstant *constant = find_constant(scope->request, field->id);
	int index = field_index_by_id(scope->index, field->id);

	CHECK_FOR_INTERRUPTS();
	*projection = (Projection){
		.field = field,
		.children = palloc0(sizeof(Projection) * field->child_count),
		.constant = ICE_NULL,
	};
	if (index < 0 && (constant == NULL || constant->value.is_null))
		index = field_index_by_mapping(scope->index, field->id);

	if (index >= 0)
		project_stored(projection, scope, index, field_index_mapping(scope->index, field->id));
	else if (constant == NULL)
		project_default(projection, scope->request, parent_default);
	else
	{
		projection->constant = constant->value;
		ice_check(ice_type_reads_as(constant->type, field->type) &&
					  ice_value_cast(&projection->constant, constant->type, field->type),
				  "partition value of field \"%s\" does not fit its type %s", field->name,
				  ice_type_name(field->type));
	}
}

Projection *
projection_build(FileField *schema, const ReadRequest *request)
{
	Projection *projections = palloc(sizeof(Projection) * request->column_count);
	Scope scope = {request, schema, field_index_create(schema, request->name_mapping)};

	if (request->column_count > 0)
		require_identifiable(schema, request);
	schema->wanted = true;
	for (int i = 0; i < request->column_count; i++)
	{
		Projection *projection = &projections[i];
		const IceField *field = request->columns[i];

		ice_field_require_supported(field);
		project_member(projection, field, &scope, NULL);

		/* One vector for the whole file lets its users keep what they derive from it. */
		if (projection->stored == NULL && !ice_type_is_nested(field->type))
			projection->constant_batch =
				vector_constant(field->type, projection->constant, ICE_BATCH_ROWS);
	}
	return projections;
}

/* A struct's child, with the struct's NULLs among its own. */
static const Vector *
inherit_nulls(const Vector *child, const Vector *parent)
{
	Vector *copy;

	if (parent->type.kind != ICE_STRUCT || parent->nulls == NULL)
		return child;
	copy = palloc(sizeof(Vector));
	*copy = *child;
	copy->nulls = palloc(child->count);
	for (int row = 0; row < child->count; row++)
		copy->nulls[row] = parent->nulls[row] || vector_is_null(child, row);
	return copy;
}

static const Vector *
apply_nested(const Projection *projection, const Vector *stored, int count)
{
	const IceField *field = projection->field;
	Vector *result = vector_create(field->type, count);
	int child_rows = count;

	if (stored != NULL)
	{
		result->nulls = stored->nulls;
		result->offsets = stored->offsets;
		if (field->type.kind != ICE_STRUCT)
			child_rows = stored->offsets[count];
	}
	result->child_count = field->child_count;
	result->children = palloc(sizeof(Vector *) * field->child_count);
	for (int i = 0; i < field->child_count; i++)
	{
		const Projection *child = &projection->children[i];
		const Vector *input = NULL;

		/* A field that the file lacks takes memory for each row too. */
		read_memory_check(child_rows * sizeof(uint32));
		if (stored != NULL && child->stored != NULL)
			input = inherit_nulls(stored->children[child->stored_index], stored);
		result->children[i] = (Vector *) projection_apply(
			child, input, input != NULL ? input->count : child_rows, NULL);
	}
	return result;
}

static const Vector *
apply_missing(const Projection *projection, int count)
{
	const IceField *field = projection->field;

	if (projection->constant_batch != NULL)
	{
		projection->constant_batch->count = count;
		return projection->constant_batch;
	}
	if (projection->constant.is_null || !ice_type_is_nested(field->type))
		return vector_constant(field->type, projection->constant, count);
	if (field->type.kind == ICE_STRUCT)
		return apply_nested(projection, NULL, count);
	return field_default_vector(field, projection->nested_default, count);
}

const Vector *
projection_apply(const Projection *projection, const Vector *stored, int count,
				 const Selection *rows)
{
	if (stored == NULL)
		return apply_missing(projection, count);
	if (projection->field->type.kind == ICE_VARIANT)
		return variant_assemble(projection->stored, stored, rows);
	if (ice_type_is_nested(projection->field->type))
		return apply_nested(projection, stored, count);
	return projection->cast != NULL ? vector_cast(projection->cast, stored, rows) : stored;
}
