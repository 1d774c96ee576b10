/*
 * rescan_keys.c
 *		Finding and hashing the keys of a rescanned table.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "common/hashfn.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "exec/condition.h"
#include "fdw/rescan.h"

typedef enum KeySide
{
	SIDE_ROW,
	SIDE_PARAMETERS,
	SIDE_COUNT
} KeySide;

typedef struct RescanKey
{
	const OpExpr *clause;
	ExprState *sides[SIDE_COUNT];
	FmgrInfo hash_functions[SIDE_COUNT];
} RescanKey;

struct RescanKeys
{
	int count;
	RescanKey keys[FLEXIBLE_ARRAY_MEMBER];
};

static bool
find_parameter(Node *expression, void *parameters)
{
	if (expression == NULL)
		return false;
	if (IsA(expression, Param))
		return ((Param *) expression)->paramkind == PARAM_EXEC &&
			   bms_is_member(((Param *) expression)->paramid, parameters);
	return expression_tree_walker(expression, find_parameter, parameters);
}

bool
uses_parameters(Node *expression, const Bitmapset *parameters)
{
	return find_parameter(expression, unconstify(Bitmapset *, parameters));
}

static bool
find_system_column(Node *expression, void *unused)
{
	if (expression == NULL)
		return false;
	if (IsA(expression, Var))
		return ((Var *) expression)->varattno <= 0;
	return expression_tree_walker(expression, find_system_column, NULL);
}

/* It is computed for every row, also for those that another clause would hide or guard it from. */
static bool
is_row_side(Node *expression, const Bitmapset *changing)
{
	return contain_var_clause(expression) && !uses_parameters(expression, changing) &&
		   !find_system_column(expression, NULL) && !contain_leaked_vars(expression) &&
		   !contain_subplans(expression) && !contain_volatile_functions(expression);
}

static bool
key_parse(RescanKey *key, const OpExpr *clause, const Bitmapset *changing)
{
	RegProcedure functions[2];
	int row;
	Node *parameters;

	if (!IsA(clause, OpExpr) || list_length(clause->args) != 2)
		return false;
	row = is_row_side(linitial(clause->args), changing) ? 0 : 1;
	parameters = list_nth(clause->args, 1 - row);
	if (!is_row_side(list_nth(clause->args, row), changing) ||
		!expression_is_scan_constant((Expr *) parameters) ||
		!uses_parameters(parameters, changing) || !op_strict(clause->opno) ||
		!op_hashjoinable(clause->opno, exprType(linitial(clause->args))) ||
		!get_op_hash_functions(clause->opno, &functions[0], &functions[1]))
		return false;
	key->clause = clause;
	key->sides[SIDE_ROW] = ExecInitExpr(list_nth(clause->args, row), NULL);
	key->sides[SIDE_PARAMETERS] = ExecInitExpr((Expr *) parameters, NULL);
	fmgr_info(functions[row], &key->hash_functions[SIDE_ROW]);
	fmgr_info(functions[1 - row], &key->hash_functions[SIDE_PARAMETERS]);
	return true;
}

RescanKeys *
rescan_keys_find(List *clauses, const Bitmapset *changing)
{
	RescanKeys *keys =
		palloc0(offsetof(RescanKeys, keys) + sizeof(RescanKey) * list_length(clauses));
	ListCell *cell;

	foreach (cell, clauses)
		keys->count += key_parse(&keys->keys[keys->count], lfirst(cell), changing);
	return keys->count > 0 ? keys : NULL;
}

bool
rescan_keys_include(const RescanKeys *keys, const Expr *clause)
{
	for (int i = 0; keys != NULL && i < keys->count; i++)
	{
		if (&keys->keys[i].clause->xpr == clause)
			return true;
	}
	return false;
}

static bool
hash_side(RescanKeys *keys, KeySide side, ExprContext *context, uint32 *hash)
{
	*hash = 0;
	for (int i = 0; keys != NULL && i < keys->count; i++)
	{
		RescanKey *key = &keys->keys[i];
		bool is_null;
		Datum value = ExecEvalExpr(key->sides[side], context, &is_null);

		if (is_null)
			return false;
		value = FunctionCall1Coll(&key->hash_functions[side], key->clause->inputcollid, value);
		*hash = murmurhash32(*hash) ^ DatumGetUInt32(value);
	}
	return true;
}

bool
rescan_keys_hash_row(RescanKeys *keys, ExprContext *context, uint32 *hash)
{
	return hash_side(keys, SIDE_ROW, context, hash);
}

bool
rescan_keys_hash_parameters(RescanKeys *keys, ExprContext *context, uint32 *hash)
{
	return hash_side(keys, SIDE_PARAMETERS, context, hash);
}
