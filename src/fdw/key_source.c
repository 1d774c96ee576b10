/*
 * key_source.c
 *		Following a column of a started plan down to the scan that it comes from.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"

#include "fdw/key_source.h"

/*
 * A source has at most this many limits, with those of its limits.  In a chain of joins on several
 * keys their number would multiply at each join.
 */
#define MAX_LIMITS 32

/* A hash join on the way down, and the side by which it was left. */
typedef struct Passage
{
	HashJoinState *join;
	bool is_outer;
} Passage;

static KeySource *find_source(PlanState *node, const Node *expression, int *limits_left);

TableScan *
row_scan_of(const PlanState *node)
{
	TableScan *scan;

	if (!IsA(node, ForeignScanState) ||
		((const ForeignScanState *) node)->fdwroutine->IterateForeignScan != table_scan_next)
		return NULL;
	scan = ((const ForeignScanState *) node)->fdw_state;
	if (scan->reading.view != VIEW_NONE || table_scan_aggregates(scan) ||
		list_nth(scan->plan->fdw_private, PLAN_TOP_ROWS) != NIL)
		return NULL;
	return scan;
}

bool
clause_compares_keys(const Node *clause)
{
	switch (IsA(clause, OpExpr) ? ((const OpExpr *) clause)->opfuncid : InvalidOid)
	{
		case F_INT4EQ:
		case F_INT8EQ:
		case F_INT42EQ:
		case F_INT48EQ:
		case F_INT82EQ:
		case F_INT84EQ:
		case F_DATE_EQ:
			return true;
		default:
			return false;
	}
}

bool
drops_unmatched_outer_rows(JoinType type)
{
	return type != JOIN_LEFT && type != JOIN_FULL && type != JOIN_ANTI;
}

bool
drops_unmatched_inner_rows(JoinType type)
{
	return type == JOIN_INNER || type == JOIN_SEMI || type == JOIN_LEFT || type == JOIN_ANTI;
}

/*
 * The child that a column of the node comes from, if the node can only drop or repeat that child's
 * rows, or add NULLs.  Otherwise NULL.
 */
static PlanState *
child_behind(const PlanState *node, const Var *column)
{
	/* A one-time filter may be what keeps the scan's own clauses from failing. */
	if (IsA(node, ResultState) && ((const ResultState *) node)->resconstantqual != NULL)
		return NULL;
	switch (nodeTag(node))
	{
		case T_SubqueryScanState:
			return ((const SubqueryScanState *) node)->subplan;
		case T_HashJoinState:
		case T_MergeJoinState:
		case T_NestLoopState:
		case T_HashState:
		case T_SortState:
		case T_IncrementalSortState:
		case T_MaterialState:
		case T_MemoizeState:
		case T_GatherState:
		case T_GatherMergeState:
		case T_UniqueState:
		case T_AggState:
		case T_LimitState:
		case T_ResultState:
			return column->varno == OUTER_VAR	? outerPlanState(node)
				   : column->varno == INNER_VAR ? innerPlanState(node)
												: NULL;
		default:
			return NULL;
	}
}

/* The source, without limits.  Unless `passages` is NULL, the hash joins passed are added to it. */
static KeySource
follow_column(PlanState *node, const Node *expression, List **passages)
{
	while (IsA(expression, Var) && ((const Var *) expression)->varattno > 0)
	{
		const Var *column = (const Var *) expression;
		TableScan *scan = row_scan_of(node);
		const TargetEntry *entry;

		/* iceberg_at() may choose another snapshot at each rescan. */
		if (scan != NULL && scan->at == NULL)
			return (KeySource){scan, column->varattno};
		node = child_behind(node, column);
		entry = node != NULL ? get_tle_by_resno(node->plan->targetlist, column->varattno) : NULL;
		if (entry == NULL)
			break;
		expression = (const Node *) entry->expr;
		if (passages != NULL && IsA(node, HashJoinState) && IsA(expression, Var))
		{
			Passage *passage = palloc(sizeof(Passage));

			*passage = (Passage){(HashJoinState *) node, ((Var *) expression)->varno == OUTER_VAR};
			*passages = lappend(*passages, passage);
		}
	}
	return (KeySource){0};
}

static void
add_limits(KeySource *source, const Passage *passage, int *limits_left)
{
	PlanState *join = &passage->join->js.ps;
	JoinType type = passage->join->js.jointype;
	ListCell *cell;

	if (!(passage->is_outer ? drops_unmatched_outer_rows(type) : drops_unmatched_inner_rows(type)))
		return;
	foreach (cell, ((HashJoin *) join->plan)->hashclauses)
	{
		const List *sides = lfirst_node(OpExpr, cell)->args;
		KeySource own = follow_column(join, list_nth(sides, passage->is_outer ? 0 : 1), NULL);
		WantedKeys limit = {own.attribute};

		if (*limits_left == 0 || own.scan != source->scan || !clause_compares_keys(lfirst(cell)))
			continue;
		(*limits_left)--;
		limit.source = find_source(join, list_nth(sides, passage->is_outer ? 1 : 0), limits_left);
		if (limit.source != NULL)
			source->limits =
				lappend(source->limits, memcpy(palloc(sizeof(limit)), &limit, sizeof(limit)));
	}
}

static KeySource *
find_source(PlanState *node, const Node *expression, int *limits_left)
{
	List *passages = NIL;
	KeySource source = follow_column(node, expression, &passages);
	ListCell *cell;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (source.scan == NULL)
		return NULL;
	foreach (cell, passages)
		add_limits(&source, lfirst(cell), limits_left);
	return memcpy(palloc(sizeof(source)), &source, sizeof(source));
}

KeySource *
key_source_find(PlanState *node, const Node *expression)
{
	int limits_left = MAX_LIMITS;

	return find_source(node, expression, &limits_left);
}

bool
key_sources_equal(const KeySource *one, const KeySource *other)
{
	if (one->scan != other->scan || one->attribute != other->attribute ||
		list_length(one->limits) != list_length(other->limits))
		return false;
	for (int i = 0; i < list_length(one->limits); i++)
	{
		const WantedKeys *first = list_nth(one->limits, i);
		const WantedKeys *second = list_nth(other->limits, i);

		if (first->attribute != second->attribute ||
			!key_sources_equal(first->source, second->source))
			return false;
	}
	return true;
}
