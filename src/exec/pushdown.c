/*
 * pushdown.c
 *		Binding clauses to predicates, once their parameters are known.
 *
 * Whatever cannot be translated becomes TRUE, and makes the result inexact.  That is safe under
 * AND and OR alike, since NOT is pushed down to the conditions first.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

#include "base/like.h"
#include "exec/condition.h"
#include "exec/operand.h"
#include "exec/pushdown.h"

/* Most elements of an array that become predicates of their own, not members of one list. */
#define MAX_EXPANDED_ELEMENTS 500

typedef struct Binder
{
	const PushdownContext *context;
	bool exact;
} Binder;

/* A condition on its way to becoming a predicate. */
typedef struct Leaf
{
	Binder *binder;
	Condition condition;
	const IceField *field;
	Oid operand_type; /* of an array's elements */
} Leaf;

static const Predicate *bind_expression(Binder *binder, Expr *expression, bool negate);

static Pushability
classify(Expr *expression)
{
	Condition condition;
	int whole = 0;
	int some = 0;
	ListCell *cell;

	check_stack_depth();
	if (IsA(expression, BooleanTest))
		return classify(((BooleanTest *) expression)->arg);
	if (!IsA(expression, BoolExpr))
		return expression_is_scan_constant(expression) ||
					   condition_parse(expression, false, &condition)
				   ? PUSH_WHOLE
				   : PUSH_NOTHING;
	foreach (cell, ((BoolExpr *) expression)->args)
	{
		Pushability part = classify(lfirst(cell));

		whole += part == PUSH_WHOLE;
		some += part != PUSH_NOTHING;
	}
	if (whole == list_length(((BoolExpr *) expression)->args))
		return PUSH_WHOLE;
	return some > 0 ? PUSH_PART : PUSH_NOTHING;
}

Pushability
pushdown_classify(Expr *clause)
{
	if (contain_subplans((Node *) clause) || contain_volatile_functions((Node *) clause))
		return PUSH_NOTHING;
	return classify(clause);
}

static const Predicate *
give_up(Binder *binder)
{
	binder->exact = false;
	return predicate_constant(true);
}

static const Predicate *
null_test(const Leaf *leaf, PredicateOp op)
{
	return predicate_leaf(op, leaf->field->id, leaf->field->type, NULL, 0);
}

/* -1 or 1 if the value is below or above all that the field's layout can hold, else 0. */
static int
side_of_layout(IceType type, const IceValue *value)
{
	int128 greatest;

	switch (ice_type_layout(type))
	{
		case LAYOUT_INT32:
			greatest = PG_INT32_MAX;
			break;
		case LAYOUT_INT64:
			greatest = PG_INT64_MAX;
			break;
		default:
			return 0;
	}
	return (value->integer > greatest) - (value->integer < -greatest - 1);
}

static const Predicate *
bound(const Leaf *leaf, PredicateOp op, const IceValue *value)
{
	int side = side_of_layout(leaf->field->type, value);

	if (side == 0)
		return predicate_leaf(op, leaf->field->id, leaf->field->type, value, 1);
	if ((side > 0) == (op == PRED_LT || op == PRED_LE))
		return null_test(leaf, PRED_NOT_NULL);
	return predicate_constant(false);
}

static bool
is_single_value(const Leaf *leaf, const OperandRange *range)
{
	return range->exact && ice_value_compare(leaf->field->type, &range->low, &range->high) == 0 &&
		   side_of_layout(leaf->field->type, &range->low) == 0;
}

static const Predicate *
membership(const Leaf *leaf, const IceValue *values, int count)
{
	return predicate_leaf(leaf->condition.kind == CONDITION_EQ ? PRED_IN : PRED_NOT_IN,
						  leaf->field->id, leaf->field->type, values, count);
}

static const Predicate *
bind_comparison(const Leaf *leaf, const OperandRange *range)
{
	const IceValue *low = &range->low;
	const IceValue *high = &range->high;
	bool exact = range->exact;

	leaf->binder->exact &= exact;
	switch (leaf->condition.kind)
	{
		case CONDITION_LT:
			return exact ? bound(leaf, PRED_LT, low) : bound(leaf, PRED_LE, high);
		case CONDITION_LE:
			return bound(leaf, PRED_LE, high);
		case CONDITION_GT:
			return exact ? bound(leaf, PRED_GT, high) : bound(leaf, PRED_GE, low);
		case CONDITION_GE:
			return bound(leaf, PRED_GE, low);
		default:
			break;
	}
	if (is_single_value(leaf, range))
		return membership(leaf, low, 1);
	if (exact && ice_value_compare(leaf->field->type, low, high) > 0)
		return membership(leaf, NULL, 0);
	if (leaf->condition.kind == CONDITION_EQ)
		return predicate_combine(PRED_AND, bound(leaf, PRED_GE, low), bound(leaf, PRED_LE, high));
	if (!exact)
		return give_up(leaf->binder);
	return predicate_combine(PRED_OR, bound(leaf, PRED_LT, low), bound(leaf, PRED_GT, high));
}

static const Predicate *
text_test(const Leaf *leaf, PredicateOp op, Bytes text)
{
	if (op == PRED_STARTS_WITH && text.length == 0)
		return null_test(leaf, PRED_NOT_NULL);
	return predicate_leaf(op, leaf->field->id, leaf->field->type, &ICE_BYTES(text), 1);
}

/* A pattern's literal start prunes, and the whole pattern filters. */
static const Predicate *
bind_pattern(const Leaf *leaf, Bytes pattern)
{
	bool negated = leaf->condition.negated;
	Bytes rest = pattern;
	Bytes prefix;

	if (leaf->field->type.kind != ICE_STRING)
		return give_up(leaf->binder);
	if (leaf->condition.kind == CONDITION_STARTS_WITH)
		return negated ? give_up(leaf->binder) : text_test(leaf, PRED_STARTS_WITH, pattern);

	/* Without an encoding, PostgreSQL takes each byte for a character. */
	if (!like_is_complete(pattern) || GetDatabaseEncoding() == PG_SQL_ASCII)
		return give_up(leaf->binder);
	if (negated)
		return text_test(leaf, PRED_NOT_LIKE, pattern);
	prefix = like_take_prefix(&rest);
	if (rest.length == 0 || bytes_equal(rest, bytes_of_string("%")))
		return text_test(leaf, rest.length == 0 ? PRED_IN : PRED_STARTS_WITH, prefix);
	return predicate_combine(PRED_AND, text_test(leaf, PRED_STARTS_WITH, prefix),
							 text_test(leaf, PRED_LIKE, pattern));
}

/* Nanoseconds are compared after flooring, and as text or JSON values are in another order. */
static const Predicate *
bind_two_columns(const Leaf *leaf, const ScanColumn *other)
{
	static const int orders[] = {
		[CONDITION_LT] = ORDER_LESS,	[CONDITION_LE] = ORDER_LESS | ORDER_EQUAL,
		[CONDITION_EQ] = ORDER_EQUAL,	[CONDITION_GE] = ORDER_GREATER | ORDER_EQUAL,
		[CONDITION_GT] = ORDER_GREATER, [CONDITION_NE] = ORDER_LESS | ORDER_GREATER,
	};
	IceType type = leaf->field->type;
	Predicate *predicate;

	if (other == NULL || other->metadata != METADATA_COLUMN_NONE ||
		!ice_type_equal(type, other->field->type) || !ice_type_is_integral(type) ||
		ice_type_is_nanosecond(type) ||
		leaf->condition.column_type != type_map_default(leaf->field).oid)
		return give_up(leaf->binder);
	predicate = palloc(sizeof(Predicate));
	*predicate = (Predicate){.op = PRED_FIELDS,
							 .field_id = leaf->field->id,
							 .type = type,
							 .other_field_id = other->field->id,
							 .orders = orders[leaf->condition.kind]};
	return predicate;
}

static bool
locate(const Leaf *leaf, Datum operand, OperandRange *range)
{
	return operand_locate(leaf->field->type, leaf->condition.column_type, operand,
						  leaf->operand_type, range);
}

static const Predicate *
bind_located(const Leaf *leaf, const OperandRange *range)
{
	if (leaf->condition.kind <= CONDITION_NE)
		return bind_comparison(leaf, range);
	return bind_pattern(leaf, range->low.bytes);
}

static const Predicate *
bind_array(const Leaf *leaf, ArrayType *array)
{
	bool for_any = leaf->condition.for_any;
	bool is_list = leaf->condition.kind == (for_any ? CONDITION_EQ : CONDITION_NE);
	PredicateOp junction = for_any ? PRED_OR : PRED_AND;
	const Predicate *result = predicate_constant(!for_any);
	ArrayIterator elements = array_create_iterator(array, 0, NULL);
	IceValue *members = palloc(sizeof(IceValue) * ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)));
	int member_count = 0;
	int expanded = 0;
	Datum element;
	bool is_null;

	while (array_iterate(elements, &element, &is_null))
	{
		OperandRange range;

		CHECK_FOR_INTERRUPTS();
		if (is_null)
			result = predicate_combine(junction, result, predicate_constant(false));
		else if (!locate(leaf, element, &range) || expanded == MAX_EXPANDED_ELEMENTS)
			return give_up(leaf->binder);
		else if (is_list && is_single_value(leaf, &range))
			members[member_count++] = range.low;
		else
		{
			result = predicate_combine(junction, result, bind_located(leaf, &range));
			expanded++;
		}
	}
	if (member_count > 0)
		result = predicate_combine(junction, result, membership(leaf, members, member_count));
	return result;
}

static bool
collation_allows(const Leaf *leaf)
{
	ConditionKind kind = leaf->condition.kind;

	if (leaf->field->type.kind != ICE_STRING)
		return true;
	if (kind < CONDITION_NE && kind != CONDITION_EQ)
		return collation_orders_bytewise(leaf->condition.collation);
	return collation_equals_bytewise(leaf->condition.collation);
}

static const Predicate *
bind_condition(Binder *binder, Expr *expression, bool negate)
{
	const PushdownContext *context = binder->context;
	Leaf leaf = {binder};
	const ScanColumn *column;
	OperandRange range;
	Datum operand;
	bool is_null;

	if (!condition_parse(expression, negate, &leaf.condition))
		return give_up(binder);
	column = scan_columns_find(context->columns, leaf.condition.attribute);
	if (column == NULL || column->metadata != METADATA_COLUMN_NONE ||
		column->field->type.kind == ICE_VARIANT ||
		ice_type_layout(column->field->type) == LAYOUT_NONE)
		return give_up(binder);
	leaf.field = column->field;
	if (leaf.condition.kind == CONDITION_IS_NULL)
		return null_test(&leaf, leaf.condition.negated ? PRED_NOT_NULL : PRED_IS_NULL);
	if (leaf.condition.other_attribute != 0)
		return bind_two_columns(
			&leaf, scan_columns_find(context->columns, leaf.condition.other_attribute));

	if (!collation_allows(&leaf) ||
		!context->evaluate(context->arg, leaf.condition.operand, &operand, &is_null))
		return give_up(binder);
	if (is_null)
		return predicate_constant(false);
	if (leaf.condition.is_array)
	{
		ArrayType *array = DatumGetArrayTypeP(operand);

		leaf.operand_type = getBaseType(ARR_ELEMTYPE(array));
		return bind_array(&leaf, array);
	}
	leaf.operand_type = getBaseType(exprType((Node *) leaf.condition.operand));
	return locate(&leaf, operand, &range) ? bind_located(&leaf, &range) : give_up(binder);
}

/* Stops where PostgreSQL would, since a later operand may fail to evaluate. */
static const Predicate *
bind_junction(Binder *binder, const BoolExpr *junction, bool negate)
{
	bool is_or = (junction->boolop == OR_EXPR) != negate;
	int count = list_length(junction->args);
	const Predicate **operands = palloc(sizeof(Predicate *) * count);

	for (int i = 0; i < count; i++)
	{
		operands[i] = bind_expression(binder, list_nth(junction->args, i), negate);
		if (operands[i]->op == (is_or ? PRED_TRUE : PRED_FALSE))
			return operands[i];
	}
	return predicate_join(is_or ? PRED_OR : PRED_AND, operands, count);
}

/* IS TRUE and IS FALSE pass the same rows as the bare expression and its negation. */
static const Predicate *
bind_boolean_test(Binder *binder, const BooleanTest *test, bool negate)
{
	if (test->booltesttype == (negate ? IS_NOT_TRUE : IS_TRUE))
		return bind_expression(binder, test->arg, false);
	if (test->booltesttype == (negate ? IS_NOT_FALSE : IS_FALSE))
		return bind_expression(binder, test->arg, true);
	return give_up(binder);
}

static const Predicate *
bind_expression(Binder *binder, Expr *expression, bool negate)
{
	Datum value;
	bool is_null;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (is_notclause(expression))
		return bind_expression(binder, get_notclausearg(expression), !negate);
	if (IsA(expression, BoolExpr))
		return bind_junction(binder, (BoolExpr *) expression, negate);
	if (expression_is_scan_constant(expression))
	{
		if (!binder->context->evaluate(binder->context->arg, expression, &value, &is_null))
			return give_up(binder);
		return predicate_constant(!is_null && DatumGetBool(value) != negate);
	}
	if (IsA(expression, BooleanTest))
		return bind_boolean_test(binder, (BooleanTest *) expression, negate);
	return bind_condition(binder, expression, negate);
}

const Predicate *
pushdown_bind(Expr *clause, const PushdownContext *context, bool *exact)
{
	Binder binder = {context, true};
	const Predicate *predicate = bind_expression(&binder, clause, false);

	*exact = binder.exact;
	return predicate;
}
