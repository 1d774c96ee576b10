/*
 * partition.c
 *		Turning a predicate on rows into one on partitions.
 *
 * The result must hold for whatever partition a writer gave a passing row.  That is not always
 * the specification's: Java's writers overflow at the ends of a range, and some of them are one
 * period off before 1970.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "table/transform.h"

/* Beyond this width, the specification's own formula for truncate overflows in 32 bits. */
#define MAX_SAFE_TRUNCATE_WIDTH (1 << 30)

/* Hours past 32 bits, which lie 245,000 years away, wrap around to at least this magnitude. */
#define LEAST_WRAPPED_HOUR 1732919507

/* Most partitions that a row of one value may have been put in. */
#define MAX_CANDIDATES 3

bool
partition_spec_is_unpartitioned(const IcePartitionSpec *spec)
{
	for (int i = 0; i < spec->field_count; i++)
	{
		if (spec->fields[i].transform != TRANSFORM_VOID)
			return false;
	}
	return true;
}

static bool
value_fits(IceType type, int128 value)
{
	if (ice_type_layout(type) == LAYOUT_INT32)
		return value == (int32) value;
	return ice_type_layout(type) != LAYOUT_INT64 || value == (int64) value;
}

static bool
is_integer(IceType type)
{
	return type.kind == ICE_INT || type.kind == ICE_LONG;
}

static bool
is_range(PredicateOp op)
{
	return op == PRED_LT || op == PRED_LE || op == PRED_GT || op == PRED_GE;
}

/* Whether every value of `narrow` is, unchanged, the same value of `wide`. */
static bool
type_widens_to(IceType narrow, IceType wide)
{
	if (narrow.kind == ICE_DECIMAL && wide.kind == ICE_DECIMAL)
		return narrow.scale == wide.scale && narrow.precision <= wide.precision;
	return ice_type_equal(narrow, wide) || (narrow.kind == ICE_INT && wide.kind == ICE_LONG) ||
		   (narrow.kind == ICE_FLOAT && wide.kind == ICE_DOUBLE);
}

static const Predicate *
partition_test(const PartitionField *field, PredicateOp op, IceValue value)
{
	return predicate_leaf(op, field->id, field->result_type, &value, 1);
}

static const Predicate *
partition_not_null(const PartitionField *field)
{
	return predicate_leaf(PRED_NOT_NULL, field->id, field->result_type, NULL, 0);
}

static IceValue
partition_of(const PartitionField *field, IceValue value)
{
	return transform_apply(field->transform, field->argument, field->source_type, value);
}

/* The last integer that a range leaf lets pass, or its constant if no value does. */
static int128
inclusive_limit(const Predicate *leaf)
{
	int128 limit = leaf->values->integer + (leaf->op == PRED_GT) - (leaf->op == PRED_LT);

	return value_fits(leaf->type, limit) ? limit : leaf->values->integer;
}

static PredicateOp
inclusive_op(const Predicate *leaf)
{
	return leaf->op == PRED_LT || leaf->op == PRED_LE ? PRED_LE : PRED_GE;
}

/* IN through any transform that has one answer.  Answers that overflow are left out. */
static const Predicate *
project_list(const PartitionField *field, const Predicate *leaf)
{
	IceValue *partitions = palloc(sizeof(IceValue) * leaf->value_count);
	int count = 0;

	for (int i = 0; i < leaf->value_count; i++)
	{
		partitions[count] = partition_of(field, leaf->values[i]);
		count += value_fits(field->result_type, partitions[count].integer);
	}
	return predicate_leaf(PRED_IN, field->id, field->result_type, partitions, count);
}

static const Predicate *
project_truncated_bytes(const PartitionField *field, const Predicate *leaf)
{
	IceValue cut = partition_of(field, leaf->values[0]);

	if (leaf->op == PRED_IN)
		return project_list(field, leaf);
	if (leaf->op == PRED_STARTS_WITH)
		return partition_test(field, PRED_STARTS_WITH, cut);
	return partition_test(field, inclusive_op(leaf), cut);
}

static void
stats_given(const Predicate *leaf, void *arg, FieldStats *stats)
{
	*stats = *(const FieldStats *) arg;
}

/*
 * Truncating the lowest few integers of `bits` bits wraps around to a large partition value.
 * Returns a test for that partition if one of those integers passes the leaf.
 */
static const Predicate *
project_wrapped_integers(const PartitionField *field, const Predicate *leaf, int bits)
{
	int128 least = -((int128) 1 << (bits - 1));
	int128 partition = partition_of(field, ICE_INTEGER(least)).integer;
	FieldStats affected = field_stats_of_value(leaf->type, ICE_INTEGER(least));

	affected.upper = ICE_INTEGER(partition + field->argument - 1);
	if (partition == least || !predicate_might_match(leaf, stats_given, &affected))
		return predicate_constant(false);
	return partition_test(field, PRED_IN, ICE_INTEGER(partition - 2 * least));
}

static const Predicate *
project_truncated_number(const PartitionField *field, const Predicate *leaf)
{
	const Predicate *result;

	if (is_integer(field->source_type) && field->argument > MAX_SAFE_TRUNCATE_WIDTH)
		return partition_not_null(field);
	if (leaf->op == PRED_IN)
		result = project_list(field, leaf);
	else
	{
		IceValue limit = partition_of(field, ICE_INTEGER(inclusive_limit(leaf)));

		if (!value_fits(field->result_type, limit.integer))
			return partition_not_null(field);
		result = partition_test(field, inclusive_op(leaf), limit);
	}

	/* A long may have been an int when a file was written. */
	if (is_integer(field->source_type))
		result = predicate_combine(PRED_OR, result, project_wrapped_integers(field, leaf, 32));
	if (field->source_type.kind == ICE_LONG)
		result = predicate_combine(PRED_OR, result, project_wrapped_integers(field, leaf, 64));
	return result;
}

/* Before 1970, Java puts some times in a period's first second into the period before. */
static int128
earliest_period(const PartitionField *field, int128 time)
{
	int128 second = ice_type_is_nanosecond(field->source_type) ? 1000000000 : 1000000;

	if (time < 0 && field->source_type.kind != ICE_DATE)
		time = Max(time - second, PG_INT64_MIN);
	return partition_of(field, ICE_INTEGER(time)).integer;
}

/* Before 1970, Java up to 0.10 rounded towards zero, into the period after. */
static int128
latest_period(const PartitionField *field, int128 time)
{
	bool is_exact = field->source_type.kind == ICE_DATE && field->transform == TRANSFORM_DAY;

	return partition_of(field, ICE_INTEGER(time)).integer + (time < 0 && !is_exact);
}

static const Predicate *
project_time_list(const PartitionField *field, const Predicate *leaf)
{
	IceValue *periods = palloc(sizeof(IceValue) * MAX_CANDIDATES * leaf->value_count);
	int count = 0;

	for (int i = 0; i < leaf->value_count; i++)
	{
		int128 last = latest_period(field, leaf->values[i].integer);

		for (int128 at = earliest_period(field, leaf->values[i].integer); at <= last; at++)
		{
			if (!value_fits(field->result_type, at))
				return partition_not_null(field);
			periods[count++] = ICE_INTEGER(at);
		}
	}
	return predicate_leaf(PRED_IN, field->id, field->result_type, periods, count);
}

static const Predicate *
project_time_range(const PartitionField *field, const Predicate *leaf)
{
	bool is_upper = inclusive_op(leaf) == PRED_LE;
	int128 limit = is_upper ? latest_period(field, inclusive_limit(leaf))
							: earliest_period(field, inclusive_limit(leaf));
	const Predicate *result;

	if (!value_fits(field->result_type, limit))
		return partition_not_null(field);
	result = partition_test(field, inclusive_op(leaf), ICE_INTEGER(limit));
	if (field->transform != TRANSFORM_HOUR)
		return result;
	return predicate_combine(
		PRED_OR, result,
		is_upper ? partition_test(field, PRED_GE, ICE_INTEGER(LEAST_WRAPPED_HOUR))
				 : partition_test(field, PRED_LE, ICE_INTEGER(-LEAST_WRAPPED_HOUR)));
}

static const Predicate *
project_leaf(const PartitionField *field, const Predicate *leaf)
{
	if (field->result_type.kind == ICE_UNKNOWN || field->transform == TRANSFORM_VOID ||
		!type_widens_to(leaf->type, field->source_type))
		return predicate_constant(true);
	if (leaf->op > PRED_STARTS_WITH)
		return partition_not_null(field);
	if (field->transform == TRANSFORM_IDENTITY || leaf->op == PRED_IS_NULL ||
		leaf->op == PRED_NOT_NULL)
		return predicate_leaf(leaf->op, field->id, field->result_type, leaf->values,
							  leaf->value_count);
	if (leaf->op == PRED_NOT_IN)
		return partition_not_null(field);
	if (field->transform == TRANSFORM_BUCKET)
		return leaf->op == PRED_IN ? project_list(field, leaf) : partition_not_null(field);
	if (ice_type_layout(field->source_type) == LAYOUT_BYTES)
		return project_truncated_bytes(field, leaf);
	if (field->transform == TRANSFORM_TRUNCATE)
		return project_truncated_number(field, leaf);
	return is_range(leaf->op) ? project_time_range(field, leaf) : project_time_list(field, leaf);
}

const Predicate *
partition_spec_project(const IcePartitionSpec *spec, const Predicate *rows)
{
	const Predicate *result = predicate_constant(true);

	CHECK_FOR_INTERRUPTS();
	if (rows->op == PRED_TRUE || rows->op == PRED_FALSE)
		return rows;
	if (rows->op == PRED_AND || rows->op == PRED_OR)
	{
		const Predicate **children = palloc(sizeof(Predicate *) * rows->child_count);

		for (int i = 0; i < rows->child_count; i++)
			children[i] = partition_spec_project(spec, rows->children[i]);
		return predicate_join(rows->op, children, rows->child_count);
	}
	for (int i = 0; i < spec->field_count; i++)
	{
		if (spec->fields[i].source_id == rows->field_id)
			result = predicate_combine(PRED_AND, result, project_leaf(&spec->fields[i], rows));
	}
	return result;
}
