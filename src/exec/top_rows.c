/*
 * top_rows.c
 *		A heap of the best keys so far, whose worst is the bar for all further rows.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/typcache.h"

#include "exec/top_rows.h"

enum
{
	DESCRIBED_ATTRIBUTE,
	DESCRIBED_DESCENDING,
	DESCRIBED_NULLS_FIRST,
	DESCRIBED_LIMIT
};

/* Keys are held as scores, which are greater when better, as goal_promise() gives them. */
struct TopRows
{
	ScanAdvisor advisor;
	ScanGoal goal;
	int column;
	int128 null_score;
	int128 slack; /* stored values that differ by no more than this may be equal in PostgreSQL */
	int limit;
	int count;
	int128 *heap;
};

List *
top_rows_describe(Expr *key, Oid sort_operator, bool nulls_first, int limit)
{
	const Var *column = (Var *) key;
	const TypeCacheEntry *type;

	if (!IsA(key, Var) || column->varattno <= 0 || column->varlevelsup != 0)
		return NIL;
	switch (column->vartype)
	{
		case INT4OID:
		case INT8OID:
		case NUMERICOID:
		case DATEOID:
		case TIMEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			break;
		default:
			return NIL;
	}
	type = lookup_type_cache(column->vartype, TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);
	if (sort_operator != type->lt_opr && sort_operator != type->gt_opr)
		return NIL;
	return list_make4_int(column->varattno, sort_operator == type->gt_opr, nulls_first, limit);
}

static inline bool
passes_bar(const TopRows *top, int128 score)
{
	return top->count < top->limit || score >= top->heap[0] - top->slack;
}

static bool
settle_file(void *arg, const FileSummary *summary)
{
	const TopRows *top = arg;

	return !passes_bar(top, goal_promise(&top->goal, summary->goal_stats));
}

static const Predicate *
current_bar(void *arg)
{
	const TopRows *top = arg;
	const IceField *field = top->goal.field;
	const Predicate *nulls = predicate_leaf(PRED_IS_NULL, field->id, field->type, NULL, 0);
	const Predicate *values;
	IceValue bar;

	if (top->count < top->limit)
		return predicate_constant(true);
	if (top->heap[0] == top->null_score)
		return top->goal.nulls_first ? nulls : predicate_constant(true);
	bar = ICE_INTEGER(top->goal.greatest ? top->heap[0] - top->slack : top->slack - top->heap[0]);
	if (top->slack > 0 && bar.integer != (int64) bar.integer)
		return predicate_constant(true);
	values =
		predicate_leaf(top->goal.greatest ? PRED_GE : PRED_LE, field->id, field->type, &bar, 1);
	return top->goal.nulls_first ? predicate_combine(PRED_OR, values, nulls) : values;
}

TopRows *
top_rows_create(const List *description, ScanSpec *spec)
{
	const ScanColumn *column = scan_columns_find(
		spec->columns, (AttrNumber) list_nth_int(description, DESCRIBED_ATTRIBUTE));
	FieldStats all_null = {.only_nulls = true};
	TopRows *top;

	if (column == NULL || column->metadata != METADATA_COLUMN_NONE ||
		!ice_type_is_integral(column->field->type))
		return NULL;
	top = palloc0(sizeof(TopRows));
	top->goal = (ScanGoal){column->field, list_nth_int(description, DESCRIBED_DESCENDING),
						   list_nth_int(description, DESCRIBED_NULLS_FIRST)};
	top->advisor = (ScanAdvisor){1, &top->goal, settle_file, current_bar, top};
	top->column = (int) (column - spec->columns->columns);
	top->null_score = goal_promise(&top->goal, &all_null);
	top->slack = ice_type_is_nanosecond(column->field->type) ? ICE_NANOS_PER_MICRO - 1 : 0;
	top->limit = list_nth_int(description, DESCRIBED_LIMIT);
	top->heap = palloc(sizeof(int128) * top->limit);
	spec->advisor = &top->advisor;
	return top;
}

static void
heap_add(TopRows *top, int128 score)
{
	int place = top->count++;

	for (; place > 0 && top->heap[(place - 1) / 2] > score; place = (place - 1) / 2)
		top->heap[place] = top->heap[(place - 1) / 2];
	top->heap[place] = score;
}

static void
heap_replace_worst(TopRows *top, int128 score)
{
	int place = 0;

	for (int child = 1; child < top->count; child = 2 * place + 1)
	{
		child += child + 1 < top->count && top->heap[child + 1] < top->heap[child];
		if (top->heap[child] >= score)
			break;
		top->heap[place] = top->heap[child];
		place = child;
	}
	top->heap[place] = score;
}

static inline int128
score_of(const TopRows *top, const Vector *keys, int row)
{
	int128 value;

	if (vector_is_null(keys, row))
		return top->null_score;
	value = vector_integer(keys, row);
	return top->goal.greatest ? value : -value;
}

void
top_rows_narrow(TopRows *top, BatchScan *scan, Selection *rows)
{
	const Vector *keys = batch_scan_column(scan, top->column);
	int kept = 0;

	/* Files tend to ascend, and the heap changes least when the best rows come first. */
	for (int i = 0; i < rows->count; i++)
	{
		int128 score =
			score_of(top, keys, rows->rows[top->goal.greatest ? rows->count - 1 - i : i]);

		if (top->count < top->limit)
			heap_add(top, score);
		else if (score > top->heap[0])
			heap_replace_worst(top, score);
	}
	for (int i = 0; i < rows->count; i++)
	{
		uint16 row = rows->rows[i];

		rows->rows[kept] = row;
		kept += passes_bar(top, score_of(top, keys, row));
	}
	rows->count = kept;
}
