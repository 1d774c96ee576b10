/*
 * numbers.h
 *		Arithmetic on batches: integers and decimals in 64 or 128 bits, and floats.
 */
#ifndef ICE_AGGREGATE_NUMBERS_H
#define ICE_AGGREGATE_NUMBERS_H

#include "exec/aggregate/input.h"

typedef enum NumberOp
{
	NUMBER_COLUMN,
	NUMBER_CONSTANT,
	NUMBER_ADD,
	NUMBER_SUBTRACT,
	NUMBER_MULTIPLY,
	NUMBER_DIVIDE, /* floats only */
	NUMBER_TO_REAL /* from an integer */
} NumberOp;

/* The values of some rows, in their order.  None is NULL. */
typedef struct Numbers
{
	int bits; /* integers lie from -2^bits up to 2^bits; above 63 they are `wide` */
	int64 *narrow;
	int128 *wide;
	double *reals;
} Numbers;

#define NUMBERS_NARROW_BITS 63

typedef struct NumberNode
{
	NumberOp op;
	struct NumberNode *left;
	struct NumberNode *right;
	int column;

	bool is_real;
	bool is_float4;
	int scale;		/* of a decimal */
	int limit_bits; /* beyond which the type overflows */

	Expr *expression; /* that it stands for, or NULL */
	uint64 stamp;	  /* of the rows that `values` are for */
	Numbers values;
} NumberNode;

/* Whether the expression is made of what number_compile() knows. */
extern bool number_is_supported(Expr *expression);

/*
 * NULL if a column's field, or a constant's value, does not allow it after all.  A column by
 * itself may also be a date or a time, and then gives its field's own integers.
 */
extern NumberNode *number_compile(AggregateInput *input, Expr *expression);

/* Whether PostgreSQL might raise an error on the way to a result of NULL. */
extern bool number_may_fail_before_null(const NumberNode *node);

/*
 * Computes node->values for rows in which none of its columns is NULL.  Equal stamps mean equal
 * rows.  False if a result is beyond these loops, which PostgreSQL may or may not call an error.
 */
extern bool number_evaluate(AggregateInput *input, NumberNode *node, const Selection *rows,
							uint64 stamp);

#endif
