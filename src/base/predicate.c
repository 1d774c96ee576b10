/*
 * predicate.c
 *		Building predicates, and judging them by statistics.
 */
#include "postgres.h"

#include "miscadmin.h"

#include <math.h>

#include "base/like.h"
#include "base/predicate.h"

const Predicate *
predicate_constant(bool value)
{
	static const Predicate always = {.op = PRED_TRUE};
	static const Predicate never = {.op = PRED_FALSE};

	return value ? &always : &never;
}

static void
add_operands(Predicate *parent, const Predicate *operand)
{
	if (operand->op != parent->op)
		parent->children[parent->child_count++] = operand;
	else
	{
		for (int i = 0; i < operand->child_count; i++)
			parent->children[parent->child_count++] = operand->children[i];
	}
}

const Predicate *
predicate_join(PredicateOp op, const Predicate *const *operands, int count)
{
	PredicateOp neutral = op == PRED_AND ? PRED_TRUE : PRED_FALSE;
	PredicateOp decisive = op == PRED_AND ? PRED_FALSE : PRED_TRUE;
	const Predicate *last = predicate_constant(op == PRED_AND);
	size_t child_count = 0;
	int kept = 0;
	Predicate *result;

	for (int i = 0; i < count; i++)
	{
		if (operands[i]->op == decisive)
			return operands[i];
		if (operands[i]->op == neutral)
			continue;
		last = operands[i];
		child_count += last->op == op ? last->child_count : 1;
		kept++;
	}
	if (kept <= 1)
		return last;
	result = palloc0(sizeof(Predicate));
	result->op = op;
	result->children = palloc(sizeof(Predicate *) * child_count);
	for (int i = 0; i < count; i++)
	{
		if (operands[i]->op != neutral)
			add_operands(result, operands[i]);
	}
	return result;
}

const Predicate *
predicate_combine(PredicateOp op, const Predicate *a, const Predicate *b)
{
	const Predicate *operands[] = {a, b};

	return predicate_join(op, operands, lengthof(operands));
}

static int
compare_for_sort(const void *a, const void *b, void *type)
{
	CHECK_FOR_INTERRUPTS();
	return ice_value_compare(*(IceType *) type, a, b);
}

const Predicate *
predicate_leaf(PredicateOp op, int32 field_id, IceType type, const IceValue *values,
			   int value_count)
{
	Predicate *leaf = palloc(sizeof(Predicate));
	IceValue *sorted = palloc(sizeof(IceValue) * value_count);
	int distinct = 0;

	if (value_count == 0 && op == PRED_IN)
		return predicate_constant(false);
	if (value_count == 0 && op == PRED_NOT_IN)
		op = PRED_NOT_NULL;
	for (int i = 0; i < value_count; i++)
		sorted[i] = values[i];
	qsort_arg(sorted, value_count, sizeof(IceValue), compare_for_sort, &type);
	for (int i = 0; i < value_count; i++)
	{
		if (distinct == 0 || ice_value_compare(type, &sorted[distinct - 1], &sorted[i]) != 0)
			sorted[distinct++] = sorted[i];
	}
	*leaf = (Predicate){
		.op = op, .field_id = field_id, .type = type, .value_count = distinct, .values = sorted};
	return leaf;
}

/* The index of the leaf's first value that is not below `value`. */
static int
first_at_least(const Predicate *leaf, const IceValue *value)
{
	int low = 0;
	int high = leaf->value_count;

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (ice_value_compare(leaf->type, &leaf->values[middle], value) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool
is_listed(const Predicate *leaf, const IceValue *value)
{
	int index = first_at_least(leaf, value);

	return index < leaf->value_count &&
		   ice_value_compare(leaf->type, &leaf->values[index], value) == 0;
}

bool
predicate_leaf_holds(const Predicate *leaf, const IceValue *value)
{
	if (value->is_null)
		return leaf->op == PRED_IS_NULL;
	switch (leaf->op)
	{
		case PRED_NOT_NULL:
		case PRED_FIELDS:
			return true;
		case PRED_LIKE:
		case PRED_NOT_LIKE:
			return like_matches(value->bytes, leaf->values->bytes) == (leaf->op == PRED_LIKE);
		case PRED_LT:
			return ice_value_compare(leaf->type, value, leaf->values) < 0;
		case PRED_LE:
			return ice_value_compare(leaf->type, value, leaf->values) <= 0;
		case PRED_GT:
			return ice_value_compare(leaf->type, value, leaf->values) > 0;
		case PRED_GE:
			return ice_value_compare(leaf->type, value, leaf->values) >= 0;
		case PRED_IN:
			return is_listed(leaf, value);
		case PRED_NOT_IN:
			return !is_listed(leaf, value);
		case PRED_STARTS_WITH:
			return bytes_start_with(value->bytes, leaf->values->bytes);
		default:
			return false;
	}
}

FieldStats
field_stats_of_value(IceType type, IceValue value)
{
	if (value.is_null)
		return (FieldStats){.only_nulls = true, .no_nans = true};
	if (ice_type_is_floating(type) && isnan(value.real))
		return (FieldStats){.no_nulls = true, .only_nans = true};
	return (FieldStats){.no_nulls = true,
						.no_nans = true,
						.has_lower = true,
						.has_upper = true,
						.lower = value,
						.upper = value};
}

/* Whether the leaf might hold for a value between the bounds; a NULL bound is open. */
static bool
range_might_match(const Predicate *leaf, const IceValue *lower, const IceValue *upper)
{
	int first;

	switch (leaf->op)
	{
		case PRED_LT:
		case PRED_LE:
			return lower == NULL || predicate_leaf_holds(leaf, lower);
		case PRED_GT:
		case PRED_GE:
			return upper == NULL || predicate_leaf_holds(leaf, upper);
		case PRED_IN:
			first = lower != NULL ? first_at_least(leaf, lower) : 0;
			return first < leaf->value_count &&
				   (upper == NULL ||
					ice_value_compare(leaf->type, &leaf->values[first], upper) <= 0);
		case PRED_NOT_IN:
			return lower == NULL || upper == NULL ||
				   ice_value_compare(leaf->type, lower, upper) != 0 || !is_listed(leaf, lower);
		case PRED_STARTS_WITH:
			if (upper != NULL && bytes_compare(upper->bytes, leaf->values->bytes) < 0)
				return false;
			return lower == NULL || bytes_compare(lower->bytes, leaf->values->bytes) <= 0 ||
				   bytes_start_with(lower->bytes, leaf->values->bytes);
		default:
			return true;
	}
}

static bool
leaf_might_match(const Predicate *leaf, const FieldStats *stats)
{
	const IceValue *lower = stats->has_lower ? &stats->lower : NULL;
	const IceValue *upper = stats->has_upper ? &stats->upper : NULL;

	if (leaf->op == PRED_IS_NULL)
		return !stats->no_nulls;
	if (stats->only_nulls)
		return false;
	if (ice_type_is_floating(leaf->type))
	{
		if (!stats->no_nans && predicate_leaf_holds(leaf, &ICE_REAL(NAN)))
			return true;
		if (stats->only_nans)
			return false;

		/* A writer that let NaN into one bound may have spoilt the other. */
		if ((lower != NULL && isnan(lower->real)) || (upper != NULL && isnan(upper->real)))
			return true;
	}
	if (lower != NULL && upper != NULL && ice_value_compare(leaf->type, lower, upper) > 0)
		return true;
	return range_might_match(leaf, lower, upper);
}

static bool
leaf_must_match(const Predicate *leaf, const FieldStats *stats)
{
	static const PredicateOp opposites[] = {
		[PRED_LT] = PRED_GE, [PRED_LE] = PRED_GT,	  [PRED_GT] = PRED_LE,
		[PRED_GE] = PRED_LT, [PRED_IN] = PRED_NOT_IN, [PRED_NOT_IN] = PRED_IN,
	};
	Predicate opposite = *leaf;

	if (leaf->op == PRED_IS_NULL)
		return stats->only_nulls;
	if (!stats->no_nulls || stats->only_nulls || leaf->op >= PRED_STARTS_WITH)
		return false;
	if (leaf->op == PRED_NOT_NULL)
		return true;
	opposite.op = opposites[leaf->op];
	return !leaf_might_match(&opposite, stats);
}

typedef bool (*LeafJudge)(const Predicate *leaf, const FieldStats *stats);

static bool
judge(const Predicate *predicate, LeafJudge leaf_judge, FieldStatsLookup lookup, void *arg)
{
	FieldStats stats = {0};
	bool decisive = predicate->op == PRED_OR;

	switch (predicate->op)
	{
		case PRED_TRUE:
		case PRED_FALSE:
			return predicate->op == PRED_TRUE;
		case PRED_AND:
		case PRED_OR:
			for (int i = 0; i < predicate->child_count; i++)
			{
				if (judge(predicate->children[i], leaf_judge, lookup, arg) == decisive)
					return decisive;
			}
			return !decisive;
		default:
			lookup(predicate, arg, &stats);
			return leaf_judge(predicate, &stats);
	}
}

bool
predicate_might_match(const Predicate *predicate, FieldStatsLookup lookup, void *arg)
{
	return judge(predicate, leaf_might_match, lookup, arg);
}

bool
predicate_must_match(const Predicate *predicate, FieldStatsLookup lookup, void *arg)
{
	return judge(predicate, leaf_must_match, lookup, arg);
}

const Predicate *
predicate_copy(const Predicate *predicate)
{
	Predicate *copy = palloc(sizeof(Predicate));
	const Predicate **children = palloc(sizeof(Predicate *) * predicate->child_count);
	IceValue *values = palloc(sizeof(IceValue) * predicate->value_count);

	*copy = *predicate;
	for (int i = 0; i < predicate->child_count; i++)
		children[i] = predicate_copy(predicate->children[i]);
	for (int i = 0; i < predicate->value_count; i++)
		values[i] = ice_value_copy(predicate->type, predicate->values[i]);
	copy->children = children;
	copy->values = values;
	return copy;
}
