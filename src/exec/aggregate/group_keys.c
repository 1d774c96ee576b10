/*
 * group_keys.c
 *		Recognizing the expressions of a GROUP BY.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "optimizer/optimizer.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/fmgroids.h"

#include "exec/aggregate/group_keys.h"

/* The seconds within which a field of a timestamp does not change, or 0. */
static int
seconds_of_unit(const Expr *argument, bool truncates)
{
	const Const *name = (const Const *) argument;
	const char *word;
	int unit;

	if (!IsA(argument, Const) || name->constisnull)
		return 0;
	word = TextDatumGetCString(name->constvalue);
	if (DecodeUnits(0, downcase_truncate_identifier(word, (int) strlen(word), false), &unit) !=
		UNITS)
		return 0;
	switch (unit)
	{
		case DTK_SECOND:
			return truncates;
		case DTK_MINUTE:
			return SECS_PER_MINUTE;
		case DTK_HOUR:
			return SECS_PER_HOUR;
		case DTK_DAY:
		case DTK_WEEK:
		case DTK_MONTH:
		case DTK_QUARTER:
		case DTK_YEAR:
		case DTK_DECADE:
		case DTK_CENTURY:
		case DTK_MILLENNIUM:
			return SECS_PER_DAY;
		default:
			return 0;
	}
}

/* For a call whose last argument is a timestamp: the unit by which its result changes, or 0. */
static int
seconds_of_call(const FuncExpr *call)
{
	switch (call->funcid)
	{
		case F_DATE_TIMESTAMP:
		case F_DATE_TIMESTAMPTZ:
			return SECS_PER_DAY;
		case F_DATE_TRUNC_TEXT_TIMESTAMP:
		case F_DATE_TRUNC_TEXT_TIMESTAMPTZ:
			return seconds_of_unit(linitial(call->args), true);
		case F_EXTRACT_TEXT_TIMESTAMP:
		case F_EXTRACT_TEXT_TIMESTAMPTZ:
		case F_DATE_PART_TEXT_TIMESTAMP:
		case F_DATE_PART_TEXT_TIMESTAMPTZ:
			return seconds_of_unit(linitial(call->args), false);
		default:
			return 0;
	}
}

static bool
add_key(List **keys, const Var *column, int seconds)
{
	*keys = lappend_int(lappend_int(*keys, column->varattno), seconds);
	return true;
}

bool
group_keys_add(List **keys, Expr *expression)
{
	const FuncExpr *call = (FuncExpr *) expression;
	List *columns;
	ListCell *cell;

	if (IsA(expression, RelabelType))
		return group_keys_add(keys, ((RelabelType *) expression)->arg);
	if (IsA(expression, Var))
		return add_key(keys, (Var *) expression, 0);
	if (IsA(expression, FuncExpr) && seconds_of_call(call) > 0 && IsA(llast(call->args), Var))
		return add_key(keys, llast(call->args), seconds_of_call(call));

	/* These types have few values, so any function of them will do. */
	columns = pull_var_clause((Node *) expression, 0);
	foreach (cell, columns)
	{
		const Var *column = lfirst(cell);

		if (column->vartype != DATEOID && column->vartype != BOOLOID)
			return false;
		add_key(keys, column, 0);
	}
	return true;
}
