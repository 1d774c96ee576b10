/*
 * batch_filter.c
 *		A predicate compiled into loops that narrow a selection.
 *
 * The loops write every row and advance only past those that pass, so that they do not branch
 * on the data.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "exec/batch_filter.h"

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
	bool is_range; /* an integer from `low` to `high`, which may stand for several leaves */
	int64 low;
	int64 high;

	MemoryContext context;
	uint64 dictionary_id;
	uint8 *verdicts;
};

static void
compile_range(BatchFilter *filter)
{
	const Predicate *leaf = filter->predicate;
	IceLayout layout = ice_type_layout(leaf->type);
	int128 low = PG_INT64_MIN;
	int128 high = PG_INT64_MAX;

	if ((layout != LAYOUT_INT32 && layout != LAYOUT_INT64) || leaf->value_count != 1)
		return;
	if (leaf->op == PRED_GT || leaf->op == PRED_GE || leaf->op == PRED_IN)
		low = leaf->values->integer + (leaf->op == PRED_GT);
	if (leaf->op == PRED_LT || leaf->op == PRED_LE || leaf->op == PRED_IN)
		high = leaf->values->integer - (leaf->op == PRED_LT);
	filter->is_range = leaf->op != PRED_NOT_IN;
	filter->low = low <= high ? (int64) low : 1;
	filter->high = low <= high ? (int64) high : 0;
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
			sibling->low = Max(sibling->low, range->low);
			sibling->high = Min(sibling->high, range->high);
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
	filter->column = -1;
	for (int i = 0; i < predicate->child_count; i++)
	{
		BatchFilter *child = batch_filter_create(predicate->children[i], fields, field_count);

		if (!merge_range(filter, child))
			filter->children[filter->child_count++] = child;
	}
	if (predicate->op <= PRED_OR)
		return filter;
	for (int i = 0; i < field_count && filter->column < 0; i++)
	{
		if (fields[i]->id == predicate->field_id)
			filter->column = i;
	}
	if (filter->column < 0)
		elog(ERROR, "filter uses field %d, which is not read", predicate->field_id);
	compile_range(filter);
	return filter;
}

/* Inlined with constant flags, which gives a tight loop for each kind of vector. */
static pg_attribute_always_inline void
keep_in_range_loop(const BatchFilter *filter, const Vector *vector, Selection *rows, bool is_wide,
				   bool has_codes)
{
	const int32 *narrow = vector->values;
	const int64 *wide = vector->values;
	const uint32 *codes = vector->codes;
	uint64 low = filter->low;
	uint64 span = (uint64) filter->high - low;
	int count = rows->count;
	size_t kept = 0;

	for (int i = 0; i < count; i++)
	{
		uint16 row = rows->rows[i];
		uint32 slot = has_codes ? codes[row] : row;

		rows->rows[kept] = row;
		kept += (uint64) (is_wide ? wide[slot] : narrow[slot]) - low <= span;
	}
	rows->count = (int) kept;
}

static void
keep_in_range(const BatchFilter *filter, const Vector *vector, Selection *rows)
{
	bool is_wide = ice_type_layout(vector->type) == LAYOUT_INT64;

	if (filter->low > filter->high)
		rows->count = 0;
	else if (is_wide && vector->codes != NULL)
		keep_in_range_loop(filter, vector, rows, true, true);
	else if (is_wide)
		keep_in_range_loop(filter, vector, rows, true, false);
	else if (vector->codes != NULL)
		keep_in_range_loop(filter, vector, rows, false, true);
	else
		keep_in_range_loop(filter, vector, rows, false, false);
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

	if (filter->dictionary_id != vector->dictionary_id)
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
	if (op == PRED_IS_NULL || op == PRED_NOT_NULL)
		return;
	if (filter->is_range)
		keep_in_range(filter, vector, rows);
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
	Selection rest;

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
