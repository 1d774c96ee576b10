/*
 * number_compile.c
 *		From an expression to a tree of loops.
 *
 * A decimal's scale is known before any row is read, and is the one that PostgreSQL gives its
 * result: the greater of two for a sum, and their sum for a product.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "base/value_text.h"
#include "exec/aggregate/numbers.h"
#include "exec/condition.h"

#define DECIMAL_LIMIT_BITS 126

typedef enum Operation
{
	OPERATION_NONE,
	OPERATION_ADD = NUMBER_ADD,
	OPERATION_SUBTRACT = NUMBER_SUBTRACT,
	OPERATION_MULTIPLY = NUMBER_MULTIPLY,
	OPERATION_DIVIDE = NUMBER_DIVIDE,
	OPERATION_NEGATE,
	OPERATION_WIDEN
} Operation;

static Operation
operation_of(Oid function)
{
	switch (function)
	{
		case F_INT4PL:
		case F_INT8PL:
		case F_INT48PL:
		case F_INT84PL:
		case F_FLOAT4PL:
		case F_FLOAT8PL:
		case F_FLOAT48PL:
		case F_FLOAT84PL:
		case F_NUMERIC_ADD:
			return OPERATION_ADD;
		case F_INT4MI:
		case F_INT8MI:
		case F_INT48MI:
		case F_INT84MI:
		case F_FLOAT4MI:
		case F_FLOAT8MI:
		case F_FLOAT48MI:
		case F_FLOAT84MI:
		case F_NUMERIC_SUB:
			return OPERATION_SUBTRACT;
		case F_INT4MUL:
		case F_INT8MUL:
		case F_INT48MUL:
		case F_INT84MUL:
		case F_FLOAT4MUL:
		case F_FLOAT8MUL:
		case F_FLOAT48MUL:
		case F_FLOAT84MUL:
		case F_NUMERIC_MUL:
			return OPERATION_MULTIPLY;
		case F_FLOAT4DIV:
		case F_FLOAT8DIV:
		case F_FLOAT48DIV:
		case F_FLOAT84DIV:
			return OPERATION_DIVIDE;
		case F_INT4UM:
		case F_INT8UM:
		case F_FLOAT4UM:
		case F_FLOAT8UM:
		case F_NUMERIC_UMINUS:
			return OPERATION_NEGATE;
		case F_INT8_INT4:
		case F_NUMERIC_INT4:
		case F_NUMERIC_INT8:
		case F_FLOAT8_INT4:
		case F_FLOAT8_INT8:
		case F_FLOAT8_FLOAT4:
			return OPERATION_WIDEN;
		default:
			return OPERATION_NONE;
	}
}

static Operation
parse_call(Expr *expression, List **arguments)
{
	if (IsA(expression, OpExpr))
	{
		*arguments = ((OpExpr *) expression)->args;
		return operation_of(get_opcode(((OpExpr *) expression)->opno));
	}
	if (IsA(expression, FuncExpr))
	{
		*arguments = ((FuncExpr *) expression)->args;
		return operation_of(((FuncExpr *) expression)->funcid);
	}
	return OPERATION_NONE;
}

static bool
is_number_type(Oid type)
{
	return type == INT4OID || type == INT8OID || type == NUMERICOID || type == FLOAT4OID ||
		   type == FLOAT8OID;
}

bool
number_is_supported(Expr *expression)
{
	List *arguments = NIL;
	ListCell *cell;

	check_stack_depth();
	if (!is_number_type(exprType((Node *) expression)))
		return false;
	if (IsA(expression, Var) || expression_is_scan_constant(expression))
		return true;
	if (parse_call(expression, &arguments) == OPERATION_NONE)
		return false;
	foreach (cell, arguments)
	{
		if (!number_is_supported(lfirst(cell)))
			return false;
	}
	return true;
}

static NumberNode *
node_create(NumberOp op, Oid type, NumberNode *left, NumberNode *right)
{
	NumberNode *node = palloc0(sizeof(NumberNode));

	node->op = op;
	node->left = left;
	node->right = right;
	node->is_real = type == FLOAT4OID || type == FLOAT8OID;
	node->is_float4 = type == FLOAT4OID;
	node->limit_bits = type == INT4OID ? 31 : type == INT8OID ? 63 : DECIMAL_LIMIT_BITS;
	if (node->is_real)
		node->values.reals = palloc(sizeof(double) * ICE_BATCH_ROWS);
	else
		node->values.narrow = palloc(sizeof(int64) * ICE_BATCH_ROWS);
	return node;
}

static NumberNode *
integer_constant(int128 value, int scale)
{
	NumberNode *node;

	if (value != (int64) value)
		return NULL;
	node = node_create(NUMBER_CONSTANT, NUMERICOID, NULL, NULL);
	node->scale = scale;
	while ((value < 0 ? ~value : value) >> node->values.bits != 0)
		node->values.bits++;
	for (int i = 0; i < ICE_BATCH_ROWS; i++)
		node->values.narrow[i] = (int64) value;
	return node;
}

static NumberNode *
real_constant(double value)
{
	NumberNode *node = node_create(NUMBER_CONSTANT, FLOAT8OID, NULL, NULL);

	for (int i = 0; i < ICE_BATCH_ROWS; i++)
		node->values.reals[i] = value;
	return node;
}

static NumberNode *
decimal_constant(Datum value)
{
	const char *text = DatumGetCString(DirectFunctionCall1(numeric_out, value));
	const char *point = strchr(text, '.');
	size_t scale = point != NULL ? strlen(point + 1) : 0;
	IceType type = {ICE_DECIMAL, ICE_MAX_DECIMAL_PRECISION, (int16) scale};
	IceValue parsed;

	if (scale > ICE_MAX_DECIMAL_PRECISION || !ice_value_parse(type, bytes_of_string(text), &parsed))
		return NULL;
	return integer_constant(parsed.integer, type.scale);
}

static NumberNode *
compile_constant(const AggregateInput *input, Expr *expression)
{
	Datum value;
	bool is_null;

	if (!input->pushdown.evaluate(input->pushdown.arg, expression, &value, &is_null) || is_null)
		return NULL;
	switch (exprType((Node *) expression))
	{
		case INT4OID:
			return integer_constant(DatumGetInt32(value), 0);
		case INT8OID:
			return integer_constant(DatumGetInt64(value), 0);
		case FLOAT4OID:
			return real_constant(DatumGetFloat4(value));
		case FLOAT8OID:
			return real_constant(DatumGetFloat8(value));
		default:
			return decimal_constant(value);
	}
}

/* Accepts and passes on NULL, as do the next ones. */
static NumberNode *
with_scale(NumberNode *node, int scale)
{
	NumberNode *factor;

	if (node == NULL || node->scale == scale)
		return node;
	if (scale < node->scale || scale > ICE_MAX_DECIMAL_PRECISION ||
		(factor = integer_constant(power_of_ten(scale - node->scale), 0)) == NULL)
		return NULL;
	if (node->op == NUMBER_CONSTANT)
		return integer_constant((int128) node->values.narrow[0] * factor->values.narrow[0], scale);
	node = node_create(NUMBER_MULTIPLY, NUMERICOID, node, factor);
	node->scale = scale;
	return node;
}

static NumberNode *
widen(NumberNode *node, Oid type)
{
	if (node == NULL || type != FLOAT8OID || node->is_real)
		return node;
	return node_create(NUMBER_TO_REAL, type, node, NULL);
}

static NumberNode *
combine(NumberOp op, Oid type, NumberNode *left, NumberNode *right)
{
	NumberNode *node;
	int scale;

	if (left == NULL || right == NULL)
		return NULL;
	scale = op == NUMBER_MULTIPLY ? left->scale + right->scale : Max(left->scale, right->scale);
	if (op != NUMBER_MULTIPLY)
	{
		left = with_scale(left, scale);
		right = with_scale(right, scale);
	}
	if (left == NULL || right == NULL || scale > ICE_MAX_DECIMAL_PRECISION)
		return NULL;
	node = node_create(op, type, left, right);
	node->scale = scale;
	return node;
}

static NumberNode *
compile_column(const AggregateInput *input, const Var *reference)
{
	int index = input_column_of(input, reference);
	const ScanColumn *column = &input->columns->columns[index];
	IceType stored = column->field->type;
	SqlType type = column->type;
	NumberNode *node;

	/* Datums are checked, one by one, for a column that is narrower than its promoted field. */
	if (!type_map_accepts(column->field, type) || sql_type_base(type).oid != type.oid ||
		!(ice_type_is_integral(stored) || ice_type_is_floating(stored)))
		return NULL;
	node = node_create(NUMBER_COLUMN, ice_type_is_floating(stored) ? FLOAT8OID : NUMERICOID, NULL,
					   NULL);
	node->column = index;
	node->scale = stored.scale;
	if (type.oid == INT4OID || type.oid == INT8OID)
		node->limit_bits = type.oid == INT4OID ? 31 : 63;
	if (type.oid == NUMERICOID && type.typmod >= 0)
		return with_scale(node, numeric_type_scale(type));
	return widen(node, type.oid);
}

static NumberNode *
compile_call(AggregateInput *input, Expr *expression)
{
	List *arguments = NIL;
	Operation operation = parse_call(expression, &arguments);
	Oid type = exprType((Node *) expression);
	NumberNode *first;

	if (operation == OPERATION_NONE || (first = number_compile(input, linitial(arguments))) == NULL)
		return NULL;
	if (operation == OPERATION_WIDEN)
		return widen(first, type);
	if (operation == OPERATION_NEGATE)
		return combine(NUMBER_MULTIPLY, type, first,
					   first->is_real ? real_constant(-1) : integer_constant(-1, 0));
	return combine((NumberOp) operation, type, first, number_compile(input, lsecond(arguments)));
}

NumberNode *
number_compile(AggregateInput *input, Expr *expression)
{
	NumberNode *node;
	ListCell *cell;

	check_stack_depth();
	foreach (cell, input->number_nodes)
	{
		if (equal(((NumberNode *) lfirst(cell))->expression, expression))
			return lfirst(cell);
	}
	if (IsA(expression, Var))
		node = compile_column(input, (Var *) expression);
	else if (expression_is_scan_constant(expression))
		node = compile_constant(input, expression);
	else
		node = compile_call(input, expression);
	if (node != NULL && node->expression == NULL)
	{
		node->expression = expression;
		input->number_nodes = lappend(input->number_nodes, node);
	}
	return node;
}

static bool
may_fail(const NumberNode *node)
{
	if (node == NULL || node->left == NULL)
		return false;
	return (node->right != NULL && (node->is_real || node->limit_bits < DECIMAL_LIMIT_BITS)) ||
		   may_fail(node->left) || may_fail(node->right);
}

bool
number_may_fail_before_null(const NumberNode *node)
{
	return may_fail(node->left) || may_fail(node->right);
}
