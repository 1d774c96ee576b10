/*
 * condition.h
 *		Recognizing the conditions on one column that a predicate can stand for.
 */
#ifndef ICE_CONDITION_H
#define ICE_CONDITION_H

#include "nodes/primnodes.h"

typedef enum ConditionKind
{
	CONDITION_LT,
	CONDITION_LE,
	CONDITION_EQ,
	CONDITION_GE,
	CONDITION_GT,
	CONDITION_NE,
	CONDITION_LIKE,
	CONDITION_STARTS_WITH,
	CONDITION_IS_NULL
} ConditionKind;

/* `column <kind> operand`, or the same with ANY or ALL of an array. */
typedef struct Condition
{
	ConditionKind kind;
	bool negated; /* for the last three kinds; comparisons are negated by their kind */

	AttrNumber attribute;
	Oid column_type; /* in which the operator takes it */
	Oid collation;

	AttrNumber other_attribute; /* that it is compared with, in place of an operand; or 0 */
	Expr *operand;				/* constant during a scan; NULL for IS NULL */
	bool is_array;
	bool for_any; /* else for all */
} Condition;

/* False for an expression of any other shape.  With `negate`, describes its negation. */
extern bool condition_parse(Expr *expression, bool negate, Condition *condition);

/* Whether the expression has one value throughout a scan. */
extern bool expression_is_scan_constant(Expr *expression);

/* The attribute numbers used of a relation, or of any if `relid` is 0.  A whole row is all. */
extern Bitmapset *attributes_used(Node *expression, Index relid, int attribute_count);

#endif
