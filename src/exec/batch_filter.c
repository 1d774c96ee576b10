/*
 * batch_filter.c
 *		A predicate compiled into loops that narrow a selection.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "exec/batch_filter.h"
#include "exec/range_filter.h"

/* What is known about a dictionary's entry. */
enum
{
	VERDICT_FAILS = 0,
	VERDICT_PASSES = 1,
	VERDICT_UNKNOWN = 2
};

struct BatchFilter
{
	const Predicate *predicate;
	int child_count;
	BatchFilter **children;

	/* Leaves: */
	int column;
	int other_column; /* of PRED_FIELDS; else -1 */
	bool is_range;
	ValueRange range; /* may stand for several leaves */

	MemoryContext context;
	uint64 dictionary_id;
	uint8 *verdicts;
};

static int
column_of(int32 field_id, const IceField *const *fields, int field_count)
{
	for (int i = 0; i < field_count; i++)
	{
		if (fields[i]->id == field_id)
			return i;
	}
	elog(ERROR, "filter uses field %d, which is not read", field_id);
}

/* Under AND, ranges on one column become one. */
static bool
merge_range(BatchFilter *parent, const BatchFilter *range)
{
	if (parent->predicate->op != PRED_AND || !range->is_range)
		return false;
	for (int i = 0; i < parent->child_count; i++)
	{
		BatchFilter *sibling = parent->children[i];

		if (sibling->is_range && sibling->column == range->column)
		{
			sibling->range.low = Max(sibling->range.low, range->range.low);
			sibling->range.high = Min(sibling->range.high, range->range.high);
			return true;
		}
	}
	return false;
}

BatchFilter *
batch_filter_create(const Predicate *predicate, const IceField *const *fields, int field_count)
{
	BatchFilter *filter = palloc0(sizeof(BatchFilter));

	check_stack_depth();
	filter->predicate = predicate;
	filter->context = CurrentMemoryContext;
	filter->children = palloc(sizeof(BatchFilter *) * predicate->child_count);
	filter->column = filter->other_column = -1;
	for (int i = 0; i < predicate->child_count; i++)
	{
		BatchFilter *child = batch_filter_create(predicate->children[i], fields, field_count);

		if (!merge_range(filter, child))
			filter->children[filter->child_count++] = child;
	}
	if (predicate->op <= PRED_OR)
		return filter;
	filter->column = column_of(predicate->field_id, fields, field_count);
	if (predicate->op == PRED_FIELDS)
		filter->other_column = column_of(predicate->other_field_id, fields, field_count);
	filter->is_range = value_range_of_leaf(predicate, &filter->range);
	return filter;
}

static bool
slot_passes(const BatchFilter *filter, const Vector *vector, uint32 slot)
{
	IceValue value = vector_slot_value(vector, slot);

	return predicate_leaf_holds(filter->predicate, &value);
}

/* Each entry of a dictionary is judged once, when a row first has it. */
static void
keep_by_dictionary(BatchFilter *filter, const Vector *vector, Selection *rows)
{
	int kept = 0;

	if (filter->verdicts == NULL || filter->dictionary_id != vector->dictionary_id)
	{
		uint8 *verdicts = MemoryContextAlloc(filter->context, vector->dictionary_size);

		if (filter->verdicts != NULL)
			pfree(filter->verdicts);
		filter->verdicts = memset(verdicts, VERDICT_UNKNOWN, vector->dictionary_size);
		filter->dictionary_id = vector->dictionary_id;
	}
	for (int i = 0; i < rows->count; i++)
	{
		uint16 row = rows->rows[i];
		uint8 *verdict = &filter->verdicts[vector->codes[row]];

		if (unlikely(*verdict == VERDICT_UNKNOWN))
			*verdict = slot_passes(filter, vector, vector->codes[row]);
		rows->rows[kept] = row;
		kept += *verdict;
	}
	rows->count = kept;
}

static void
keep_by_value(const BatchFilter *filter, const Vector *vector, Selection *rows)
{
	int kept = 0;

	for (int i = 0; i < rows->count; i++)
	{
		uint16 row = rows->rows[i];

		rows->rows[kept] = row;
		kept += slot_passes(filter, vector, row);
	}
	rows->count = kept;
}

static void
apply_leaf(BatchFilter *filter, FileReader *reader, Selection *rows)
{
	const Vector *vector = file_reader_column(reader, filter->column, rows);
	PredicateOp op = filter->predicate->op;

	selection_keep_by_nullness(rows, vector, op == PRED_IS_NULL);
	if (op == PRED_IS_NULL || op == PRED_NOT_NULL || rows->count == 0)
		return;
	if (filter->is_range)
		keep_in_range(filter->range, vector, rows);
	else if (op == PRED_FIELDS)
	{
		const Vector *other = file_reader_column(reader, filter->other_column, rows);

		selection_keep_by_nullness(rows, other, false);
		keep_by_order(vector, other, filter->predicate->orders, rows);
	}
	else if (vector->codes != NULL)
		keep_by_dictionary(filter, vector, rows);
	else
		keep_by_value(filter, vector, rows);
}

void
batch_filter_decode(const BatchFilter *filter, FileReader *reader, const Selection *rows)
{
	if (filter->column >= 0)
		file_reader_column(reader, filter->column, rows);
	if (filter->other_column >= 0)
		file_reader_column(reader, filter->other_column, rows);
	for (int i = 0; i < filter->child_count; i++)
		batch_filter_decode(filter->children[i], reader, rows);
}

/* Keeps the rows whose flag is `wanted`. */
static void
keep_by_flag(const Selection *from, const bool *flags, bool wanted, Selection *to)
{
	int kept = 0;

	for (int i = 0; i < from->count; i++)
	{
		uint16 row = from->rows[i];

		to->rows[kept] = row;
		kept += flags[row] == wanted;
	}
	to->count = kept;
}

static pg_noinline void
apply_or(BatchFilter *filter, FileReader *reader, Selection *rows)
{
	bool passed[ICE_BATCH_ROWS] = {0};
	Selection rest = {0};

	/* A column is decoded once per batch, so it must not be for one branch's rows only. */
	batch_filter_decode(filter, reader, rows);
	for (int i = 0; i < filter->child_count; i++)
	{
		keep_by_flag(rows, passed, false, &rest);
		batch_filter_apply(filter->children[i], reader, &rest);
		for (int r = 0; r < rest.count; r++)
			passed[rest.rows[r]] = true;
	}
	keep_by_flag(rows, passed, true, rows);
}

void
batch_filter_apply(BatchFilter *filter, FileReader *reader, Selection *rows)
{
	if (rows->count == 0)
		return;
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	switch (filter->predicate->op)
	{
		case PRED_TRUE:
			break;
		case PRED_FALSE:
			rows->count = 0;
			break;
		case PRED_AND:
			for (int i = 0; i < filter->child_count; i++)
				batch_filter_apply(filter->children[i], reader, rows);
			break;
		case PRED_OR:
			apply_or(filter, reader, rows);
			break;
		default:
			apply_leaf(filter, reader, rows);
	}
}
