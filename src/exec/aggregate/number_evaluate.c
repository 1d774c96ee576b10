/*
 * number_evaluate.c
 *		The loops of arithmetic on batches.
 *
 * Each result carries a bound on its magnitude.  While the bounds prove that 64 bits are enough,
 * the loops check nothing.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/memutils.h"

#include "exec/aggregate/numbers.h"

static int
bit_length(uint64 value)
{
	return value != 0 ? pg_leftmost_one_pos64(value) + 1 : 0;
}

static void
measure_narrow(Numbers *numbers, int count)
{
	const int64 *values = numbers->narrow;
	uint64 all = 0;

	/* The highest bit that differs from the one below it is where the sign begins. */
	for (int i = 0; i < count; i++)
		all |= (uint64) values[i] ^ (uint64) values[i] << 1;
	numbers->bits = bit_length(all >> 1);
}

/* Also narrows the values if they allow it. */
static void
measure_wide(Numbers *numbers, int count)
{
	uint128 all = 0;

	for (int i = 0; i < count; i++)
		all |= numbers->wide[i] ^ (numbers->wide[i] >> 127);
	numbers->bits = all >> 64 != 0 ? 64 + bit_length(all >> 64) : bit_length((uint64) all);
	for (int i = 0; numbers->bits <= NUMBERS_NARROW_BITS && i < count; i++)
		numbers->narrow[i] = (int64) numbers->wide[i];
}

static int128 *
wide_values(NumberNode *node)
{
	if (node->values.wide == NULL)
		node->values.wide =
			MemoryContextAlloc(GetMemoryChunkContext(node), sizeof(int128) * ICE_BATCH_ROWS);
	return node->values.wide;
}

static inline int128
integer_at(const Numbers *numbers, int i)
{
	return numbers->bits > NUMBERS_NARROW_BITS ? numbers->wide[i] : numbers->narrow[i];
}

/* Copies the selected rows' values of a vector into an array of a type that is at least as wide. */
#define GATHER(from_type, into, vector, selection)                                                 \
	do                                                                                             \
	{                                                                                              \
		const from_type *from = (vector)->values;                                                  \
		const uint32 *codes = (vector)->codes;                                                     \
		const uint16 *picks = (selection)->rows;                                                   \
		int total = (selection)->count;                                                            \
                                                                                                   \
		if (codes != NULL)                                                                         \
			for (int i = 0; i < total; i++)                                                        \
				(into)[i] = from[codes[picks[i]]];                                                 \
		else if (total == (vector)->count)                                                         \
			for (int i = 0; i < total; i++)                                                        \
				(into)[i] = from[i];                                                               \
		else                                                                                       \
			for (int i = 0; i < total; i++)                                                        \
				(into)[i] = from[picks[i]];                                                        \
	} while (0)

static void
gather_reals(double *reals, const Vector *vector, const Selection *rows)
{
	if (vector->type.kind == ICE_FLOAT)
		GATHER(float, reals, vector, rows);
	else
		GATHER(double, reals, vector, rows);
}

static void
gather_narrow(int64 *narrow, const Vector *vector, const Selection *rows)
{
	if (ice_type_layout(vector->type) == LAYOUT_INT32)
		GATHER(int32, narrow, vector, rows);
	else
		GATHER(int64, narrow, vector, rows);
}

static void
gather(NumberNode *node, const Vector *vector, const Selection *rows)
{
	if (node->is_real)
		gather_reals(node->values.reals, vector, rows);
	else if (ice_type_layout(vector->type) != LAYOUT_INT128)
	{
		gather_narrow(node->values.narrow, vector, rows);
		measure_narrow(&node->values, rows->count);
	}
	else
	{
		int128 *wide = wide_values(node);

		GATHER(int128, wide, vector, rows);
		measure_wide(&node->values, rows->count);
	}
}

static void
compute_narrow(NumberNode *node, int count)
{
	const int64 *a = node->left->values.narrow;
	const int64 *b = node->right->values.narrow;
	int64 *pg_restrict result = node->values.narrow;

	if (node->op == NUMBER_ADD)
		for (int i = 0; i < count; i++)
			result[i] = a[i] + b[i];
	else if (node->op == NUMBER_SUBTRACT)
		for (int i = 0; i < count; i++)
			result[i] = a[i] - b[i];
	else
		for (int i = 0; i < count; i++)
			result[i] = a[i] * b[i];
}

static void
compute_wide(NumberNode *node, int count)
{
	int128 *result = wide_values(node);

	for (int i = 0; i < count; i++)
	{
		int128 a = integer_at(&node->left->values, i);
		int128 b = integer_at(&node->right->values, i);

		if (node->op == NUMBER_MULTIPLY)
			result[i] = a * b;
		else
			result[i] = node->op == NUMBER_ADD ? a + b : a - b;
	}
	measure_wide(&node->values, count);
}

static bool
compute_integers(NumberNode *node, int count)
{
	int left = node->left->values.bits;
	int right = node->right->values.bits;
	int bits = (node->op == NUMBER_MULTIPLY ? left + right : Max(left, right)) + 1;

	if (bits > 127)
		return false;
	if (bits > NUMBERS_NARROW_BITS)
		compute_wide(node, count);
	else
	{
		compute_narrow(node, count);
		node->values.bits = bits;
		if (bits > node->limit_bits)
			measure_narrow(&node->values, count);
	}
	return true;
}

/*
 * A double has enough digits that rounding its result gives exactly the float's.  PostgreSQL
 * refuses to overflow, to underflow and to divide by zero, so such results are left to it.
 */
static bool
compute_reals(NumberNode *node, int count)
{
	const double *a = node->left->values.reals;
	const double *b = node->right->values.reals;
	bool scales = node->op == NUMBER_MULTIPLY || node->op == NUMBER_DIVIDE;
	bool doubtful = false;

	for (int i = 0; i < count; i++)
	{
		double result;

		if (scales)
			result = node->op == NUMBER_MULTIPLY ? a[i] * b[i] : a[i] / b[i];
		else
			result = node->op == NUMBER_ADD ? a[i] + b[i] : a[i] - b[i];
		if (node->is_float4)
			result = (float) result;
		doubtful |= !isfinite(result) || (scales && result == 0 && a[i] != 0 && b[i] != 0);
		node->values.reals[i] = result;
	}
	return !doubtful;
}

static bool
compute(AggregateInput *input, NumberNode *node, const Selection *rows, uint64 stamp)
{
	switch (node->op)
	{
		case NUMBER_CONSTANT:
			return true;
		case NUMBER_COLUMN:
			gather(node, batch_scan_column(input->scan, node->column), rows);
			return true;
		case NUMBER_TO_REAL:
			if (!number_evaluate(input, node->left, rows, stamp))
				return false;
			for (int i = 0; i < rows->count; i++)
				node->values.reals[i] = (double) node->left->values.narrow[i];
			return node->left->values.bits <= NUMBERS_NARROW_BITS;
		default:
			if (!number_evaluate(input, node->left, rows, stamp) ||
				!number_evaluate(input, node->right, rows, stamp))
				return false;
			return node->is_real ? compute_reals(node, rows->count)
								 : compute_integers(node, rows->count);
	}
}

bool
number_evaluate(AggregateInput *input, NumberNode *node, const Selection *rows, uint64 stamp)
{
	if (node->stamp == stamp)
		return true;
	check_stack_depth();
	node->stamp = 0;
	if (!compute(input, node, rows, stamp) || node->values.bits > node->limit_bits)
		return false;
	node->stamp = stamp;
	return true;
}
