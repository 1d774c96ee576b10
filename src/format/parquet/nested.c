/*
 * nested.c
 *		Building the vectors of structs, lists and maps from the levels of their leaves.
 *
 * Every leaf below a node tells the node's whole shape, so the first that is read is used, and
 * the others must agree with it.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/limits.h"
#include "format/parquet/column.h"
#include "format/parquet/nested.h"

static void
shape_struct(const ParquetNode *node, const Levels *levels, Vector *vector)
{
	bool *nulls;
	bool any_null = false;
	int count = 0;

	vector->count = levels->count;
	if (levels->definitions == NULL)
		return;
	nulls = read_memory_allocate(levels->count);
	for (int i = 0; i < levels->count; i++)
	{
		uint8 definition = levels->definitions[i];

		if (definition < node->row_definition ||
			(levels->repetitions != NULL && levels->repetitions[i] > node->repetition))
			continue;
		nulls[count] = definition < node->definition;
		any_null |= nulls[count++];
	}
	vector->count = count;
	vector->nulls = any_null ? nulls : NULL;
}

/* A list or map has an element where the definition level passes its own. */
static void
shape_list(const ParquetNode *node, const Levels *levels, Vector *vector)
{
	bool *nulls = palloc(levels->count);
	int32 *offsets = read_memory_allocate(sizeof(int32) * (levels->count + 1));
	bool any_null = false;
	bool in_element = false;
	int elements = 0;
	int count = 0;

	for (int i = 0; i < levels->count; i++)
	{
		uint8 definition = levels->definitions[i];
		uint8 repetition = levels->repetitions[i];

		if (repetition > node->repetition)
		{
			ice_check(in_element && definition > node->definition,
					  "Parquet levels continue a list that is empty or null");
			elements += repetition == node->repetition + 1;
			continue;
		}
		in_element = definition > node->definition;
		if (definition < node->row_definition)
			continue;
		offsets[count] = elements;
		nulls[count] = definition < node->definition;
		any_null |= nulls[count++];
		elements += in_element;
	}
	offsets[count] = elements;
	vector->count = count;
	vector->offsets = offsets;
	vector->nulls = any_null ? nulls : NULL;
}

/* Checks the children's lengths, and makes those that are wanted but not stored. */
static void
complete_children(const FileField *field, Vector *vector)
{
	int expected = vector->offsets != NULL ? vector->offsets[vector->count] : vector->count;

	for (int i = 0; i < field->child_count; i++)
	{
		const FileField *child = &field->children[i];

		if (!child->wanted)
			vector->children[i] = NULL;
		else if (vector->children[i] == NULL)
		{
			read_memory_check(expected);
			vector->children[i] = vector_constant(child->type, ICE_NULL, expected);
		}
		else
			ice_check(vector->children[i]->count == expected,
					  "Parquet columns of one nested field disagree: found %d values, expected %d",
					  vector->children[i]->count, expected);
	}
}

/* NULL if no leaf at or below the field is being read; else also gives one leaf's levels. */
static Vector *
read_node(const FileField *field, const Selection *rows, Levels *levels)
{
	const ParquetNode *node = parquet_node(field);
	Vector **children;
	Vector *vector;
	bool has_levels = false;

	if (field->child_count == 0)
		return node->column != NULL ? column_read(node->column, rows, levels) : NULL;

	children = palloc(sizeof(Vector *) * field->child_count);
	for (int i = 0; i < field->child_count; i++)
	{
		Levels unused;

		children[i] = read_node(&field->children[i], rows, has_levels ? &unused : levels);
		has_levels |= children[i] != NULL;

		/* A leaf takes little, but a struct may have thousands. */
		read_memory_check(0);
	}
	if (!has_levels)
		return NULL;

	CHECK_FOR_INTERRUPTS();
	vector = palloc(sizeof(Vector));
	*vector =
		(Vector){.type = field->type, .child_count = field->child_count, .children = children};
	if (field->type.kind == ICE_STRUCT)
		shape_struct(node, levels, vector);
	else
		shape_list(node, levels, vector);
	complete_children(field, vector);
	return vector;
}

Vector *
parquet_field_read(const FileField *field, const Selection *rows)
{
	Levels levels;

	return read_node(field, rows, &levels);
}
