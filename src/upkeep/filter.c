/*
 * filter.c
 *		From the text of a condition to a predicate.  Only its constants are ever evaluated.
 */
#include "postgres.h"

#include "access/table.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_clause.h"
#include "parser/parse_collate.h"
#include "parser/parse_relation.h"
#include "parser/parser.h"
#include "utils/rel.h"

#include "exec/condition.h"
#include "exec/pushdown.h"
#include "upkeep/filter.h"

static void refuse_filter(const char *text) pg_attribute_cold __attribute__((noreturn));

static void
refuse_filter(const char *text)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("filter \"%s\" cannot choose files", text),
			errhint("Compare columns with constants, as in \"day >= current_date - 7\"."));
}

static Node *
parse_expression(const char *text)
{
	RawStmt *statement = linitial_node(RawStmt, raw_parser(text, RAW_PARSE_PLPGSQL_EXPR));
	SelectStmt *select = castNode(SelectStmt, statement->stmt);
	SelectStmt *bare = makeNode(SelectStmt);

	/* This mode of the parser also takes the clauses of a SELECT. */
	bare->targetList = select->targetList;
	if (list_length(select->targetList) != 1 || !equal(select, bare) ||
		linitial_node(ResTarget, select->targetList)->name != NULL)
		refuse_filter(text);
	return linitial_node(ResTarget, select->targetList)->val;
}

static List *
analyze_clauses(Relation relation, const char *text)
{
	ParseState *parse = make_parsestate(NULL);
	Node *condition;

	addNSItemToQuery(
		parse, addRangeTableEntryForRelation(parse, relation, AccessShareLock, NULL, false, true),
		false, true, true);
	condition = transformWhereClause(parse, parse_expression(text), EXPR_KIND_WHERE, "filter");
	if (parse->p_hasSubLinks)
		refuse_filter(text);
	assign_expr_collations(parse, condition);
	free_parsestate(parse);
	return make_ands_implicit(expression_planner((Expr *) condition));
}

static bool
evaluate_constant(void *state, Expr *expression, Datum *value, bool *is_null)
{
	*value = ExecEvalExpr(ExecInitExpr(expression, NULL), state, is_null);
	return true;
}

/* A position in an error refers to the filter, not to the statement that holds it. */
static void
report_filter(void *text)
{
	int position = geterrposition();

	if (position > 0)
	{
		errposition(0);
		internalerrposition(position);
		internalerrquery(text);
	}
}

const Predicate *
filter_bind(const IceTable *table, const TableVersion *version, const char *text)
{
	ErrorContextCallback callback = {error_context_stack, report_filter, (void *) text};
	Relation relation = table_open(table->relid, NoLock);
	TupleDesc desc = RelationGetDescr(relation);
	PushdownContext context = {NULL, evaluate_constant, CreateStandaloneExprContext()};
	const Predicate *predicate = predicate_constant(true);
	List *clauses;
	ListCell *cell;

	error_context_stack = &callback;
	clauses = analyze_clauses(relation, text);
	error_context_stack = callback.previous;
	context.columns =
		scan_columns_bind(table, version, desc, attributes_used((Node *) clauses, 0, desc->natts));
	foreach (cell, clauses)
	{
		const Predicate *part = predicate_constant(true);
		bool is_exact = false;

		if (IsA(lfirst(cell), Const))
			part = predicate_constant(false);
		else if (pushdown_classify(lfirst(cell)) != PUSH_NOTHING)
			part = pushdown_bind(lfirst(cell), &context, &is_exact);
		if (part->op == PRED_TRUE && !is_exact)
			refuse_filter(text);
		predicate = predicate_combine(PRED_AND, predicate, part);
	}
	table_close(relation, NoLock);
	return predicate;
}
