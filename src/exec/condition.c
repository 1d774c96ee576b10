/*
 * condition.c
 *		The shapes of expressions that can be pushed down.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "access/transam.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "exec/condition.h"

bool
expression_is_scan_constant(Expr *expression)
{
	return !contain_var_clause((Node *) expression) && !contain_subplans((Node *) expression) &&
		   !contain_volatile_functions((Node *) expression);
}

/* Casts that change neither a value nor the order of values. */
static bool
is_widening_cast(Oid function)
{
	switch (function)
	{
		case F_INT8_INT4:
		case F_NUMERIC_INT4:
		case F_NUMERIC_INT8:
		case F_FLOAT8_INT4:
		case F_FLOAT8_FLOAT4:
			return true;
		default:
			return false;
	}
}

/* A relabeling may also reinterpret, as from integer to oid: that one ends the search. */
static bool
keeps_meaning(const RelabelType *relabel)
{
	Oid from = getBaseType(exprType((Node *) relabel->arg));
	Oid to = getBaseType(relabel->resulttype);

	return from == to || (from == VARCHAROID && to == TEXTOID);
}

static bool
parse_column(Expr *expression, Condition *condition)
{
	for (;;)
	{
		if (IsA(expression, RelabelType) && keeps_meaning((RelabelType *) expression))
			expression = ((RelabelType *) expression)->arg;
		else if (IsA(expression, FuncExpr) && is_widening_cast(((FuncExpr *) expression)->funcid))
			expression = linitial(((FuncExpr *) expression)->args);
		else
			break;
	}
	if (!IsA(expression, Var) || ((Var *) expression)->varattno <= 0)
		return false;
	condition->attribute = ((Var *) expression)->varattno;
	return true;
}

/* Only the built-in operators of a type's default order are known to compare as we do. */
static bool
parse_comparison(Oid operator_id, Condition *condition)
{
	static const ConditionKind kinds[] = {
		[BTLessStrategyNumber] = CONDITION_LT,	  [BTLessEqualStrategyNumber] = CONDITION_LE,
		[BTEqualStrategyNumber] = CONDITION_EQ,	  [BTGreaterEqualStrategyNumber] = CONDITION_GE,
		[BTGreaterStrategyNumber] = CONDITION_GT,
	};
	Oid family = lookup_type_cache(condition->column_type, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
	int strategy;

	if (operator_id >= FirstGenbkiObjectId || !OidIsValid(family))
		return false;
	strategy = get_op_opfamily_strategy(operator_id, family);
	if (strategy > 0)
		condition->kind = kinds[strategy];
	else if (get_op_opfamily_strategy(get_negator(operator_id), family) == BTEqualStrategyNumber)
		condition->kind = CONDITION_NE;
	else
		return false;
	return true;
}

static bool
parse_pattern_function(Oid function, Condition *condition)
{
	condition->kind = function == F_STARTS_WITH ? CONDITION_STARTS_WITH : CONDITION_LIKE;
	condition->negated = function == F_TEXTNLIKE;
	return function == F_STARTS_WITH || function == F_TEXTLIKE || function == F_TEXTNLIKE;
}

static bool
parse_sides(Expr *column, Expr *operand, Condition *condition)
{
	condition->column_type = getBaseType(exprType((Node *) column));
	condition->operand = operand;
	return parse_column(column, condition) && expression_is_scan_constant(operand);
}

static bool
parse_operator(Oid operator_id, Expr *column, Expr *operand, Condition *condition)
{
	return OidIsValid(operator_id) && parse_sides(column, operand, condition) &&
		   (parse_comparison(operator_id, condition) ||
			parse_pattern_function(get_opcode(operator_id), condition));
}

static bool
parse_two_columns(const OpExpr *call, Condition *condition)
{
	const Var *left = linitial(call->args);
	const Var *right = lsecond(call->args);

	if (!IsA(left, Var) || !IsA(right, Var) || left->varattno <= 0 || right->varattno <= 0 ||
		left->vartype != right->vartype || type_is_collatable(left->vartype))
		return false;
	condition->column_type = left->vartype;
	condition->attribute = left->varattno;
	condition->other_attribute = right->varattno;
	return parse_comparison(call->opno, condition);
}

static bool
parse_op_expr(const OpExpr *call, Condition *condition)
{
	if (list_length(call->args) != 2)
		return false;
	condition->collation = call->inputcollid;
	return parse_operator(call->opno, linitial(call->args), lsecond(call->args), condition) ||
		   parse_operator(get_commutator(call->opno), lsecond(call->args), linitial(call->args),
						  condition) ||
		   parse_two_columns(call, condition);
}

static bool
parse_shape(Expr *expression, Condition *condition)
{
	switch (nodeTag(expression))
	{
		case T_OpExpr:
			return parse_op_expr((OpExpr *) expression, condition);
		case T_ScalarArrayOpExpr:
		{
			const ScalarArrayOpExpr *call = (ScalarArrayOpExpr *) expression;

			condition->collation = call->inputcollid;
			condition->is_array = true;
			condition->for_any = call->useOr;
			return parse_operator(call->opno, linitial(call->args), lsecond(call->args), condition);
		}
		case T_FuncExpr:
		{
			const FuncExpr *call = (FuncExpr *) expression;

			condition->collation = call->inputcollid;
			return parse_pattern_function(call->funcid, condition) &&
				   parse_sides(linitial(call->args), lsecond(call->args), condition);
		}
		case T_NullTest:
		{
			const NullTest *test = (NullTest *) expression;

			condition->kind = CONDITION_IS_NULL;
			condition->negated = test->nulltesttype == IS_NOT_NULL;
			return !test->argisrow && parse_column(test->arg, condition);
		}
		default:
			/* A boolean column by itself. */
			condition->kind = CONDITION_EQ;
			return parse_sides(expression, (Expr *) makeBoolConst(true, false), condition);
	}
}

bool
condition_parse(Expr *expression, bool negate, Condition *condition)
{
	static const ConditionKind opposites[] = {
		[CONDITION_LT] = CONDITION_GE, [CONDITION_LE] = CONDITION_GT, [CONDITION_EQ] = CONDITION_NE,
		[CONDITION_GE] = CONDITION_LT, [CONDITION_GT] = CONDITION_LE, [CONDITION_NE] = CONDITION_EQ,
	};

	*condition = (Condition){0};
	if (!parse_shape(expression, condition))
		return false;
	if (negate)
	{
		condition->for_any = !condition->for_any;
		if (condition->kind <= CONDITION_NE)
			condition->kind = opposites[condition->kind];
		else
			condition->negated = !condition->negated;
	}
	return true;
}

Bitmapset *
attributes_used(Node *expression, Index relid, int attribute_count)
{
	List *columns = pull_var_clause(expression, PVC_RECURSE_AGGREGATES | PVC_RECURSE_PLACEHOLDERS);
	Bitmapset *attributes = NULL;
	ListCell *cell;

	foreach (cell, columns)
	{
		const Var *column = lfirst(cell);

		if (relid != 0 && column->varno != relid)
			continue;
		if (column->varattno > 0)
			attributes = bms_add_member(attributes, column->varattno);
		else if (column->varattno == 0)
			attributes = bms_add_range(attributes, 1, attribute_count);
	}
	return attributes;
}
