/*
 * operand.h
 *		Where a constant of SQL falls among the values that a field can store.
 */
#ifndef ICE_OPERAND_H
#define ICE_OPERAND_H

#include "base/value.h"

/*
 * Stored values below `low` are less than the constant, and those above `high` are greater.  If
 * `exact`, the values from `low` to `high` equal it; there are none when `low` is the greater.
 * Otherwise nothing is known about them.  Integers may lie outside the field's range.
 */
typedef struct OperandRange
{
	IceValue low;
	IceValue high;
	bool exact;
} OperandRange;

/*
 * `column_type` is the type in which the operator takes the column.  False if the constant's
 * type, or the column's, does not order values as the field does.  The result owns its bytes.
 */
extern bool operand_locate(IceType field, Oid column_type, Datum constant, Oid constant_type,
						   OperandRange *range);

/* Whether strings are equal, and whether they are ordered, as their UTF-8 bytes are. */
extern bool collation_equals_bytewise(Oid collation);
extern bool collation_orders_bytewise(Oid collation);

#endif
