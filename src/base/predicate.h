/*
 * predicate.h
 *		The one predicate tree that prunes manifests, files and row groups, and filters batches.
 *
 * There is no NOT: negation is pushed into the leaves, so a row passes exactly when SQL would
 * say true.  Comparisons follow ice_value_compare(), and none holds for NULL.
 */
#ifndef ICE_PREDICATE_H
#define ICE_PREDICATE_H

#include "base/value.h"

typedef enum PredicateOp
{
	PRED_TRUE,
	PRED_FALSE,
	PRED_AND,
	PRED_OR,
	PRED_IS_NULL,
	PRED_NOT_NULL,
	PRED_LT,
	PRED_LE,
	PRED_GT,
	PRED_GE,
	PRED_IN, /* equality is IN with one value */
	PRED_NOT_IN,
	PRED_STARTS_WITH,

	/* These only filter batches.  For pruning, they say no more than NOT NULL. */
	PRED_LIKE,
	PRED_NOT_LIKE,
	PRED_FIELDS /* compares two fields of one integral type */
} PredicateOp;

/* How a field may compare with another. */
#define ORDER_LESS 1
#define ORDER_EQUAL 2
#define ORDER_GREATER 4

typedef struct Predicate
{
	PredicateOp op;

	/* AND, OR */
	int child_count;
	const struct Predicate **children;

	/* Leaves.  The field is a top-level one, or a field of a partition tuple. */
	int32 field_id;
	IceType type;
	int value_count;
	const IceValue *values; /* of `type`, within its layout, not null, ascending, distinct */

	/* PRED_FIELDS, which has no values */
	int32 other_field_id;
	int orders;
} Predicate;

extern const Predicate *predicate_constant(bool value);

/* AND or OR of any number of predicates, flattened and with constants folded. */
extern const Predicate *predicate_join(PredicateOp op, const Predicate *const *operands, int count);

/* Likewise, of two.  Each call copies their children, so a long chain is for the above. */
extern const Predicate *predicate_combine(PredicateOp op, const Predicate *a, const Predicate *b);

/* A leaf.  Copies, sorts and deduplicates the array, but not the bytes that it points to. */
extern const Predicate *predicate_leaf(PredicateOp op, int32 field_id, IceType type,
									   const IceValue *values, int value_count);

/* A copy that owns all its memory. */
extern const Predicate *predicate_copy(const Predicate *predicate);

/* Whether a leaf holds for one value, which may be null; for PRED_FIELDS, whether it can. */
extern bool predicate_leaf_holds(const Predicate *leaf, const IceValue *value);

/*
 * What is known about one field over some rows, in the type of the leaf that asks.  All false
 * means that nothing is known.  Bounds are inclusive, cover the values that are neither NULL nor
 * NaN, and need not occur.  Bounds that are NaN or inverted are ignored.
 */
typedef struct FieldStats
{
	bool no_nulls;
	bool only_nulls;
	bool no_nans;
	bool only_nans; /* apart from NULLs */
	bool has_lower;
	bool has_upper;
	IceValue lower;
	IceValue upper;
} FieldStats;

/* The statistics of rows that all hold `value`, which may be null or NaN. */
extern FieldStats field_stats_of_value(IceType type, IceValue value);

/* Fills in what it knows about the leaf's field; `stats` arrives zeroed. */
typedef void (*FieldStatsLookup)(const Predicate *leaf, void *arg, FieldStats *stats);

/* False only if the statistics prove that no row passes. */
extern bool predicate_might_match(const Predicate *predicate, FieldStatsLookup lookup, void *arg);

/* True only if they prove that every row passes. */
extern bool predicate_must_match(const Predicate *predicate, FieldStatsLookup lookup, void *arg);

#endif
