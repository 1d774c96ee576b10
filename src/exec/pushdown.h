/*
 * pushdown.h
 *		From the clauses of a WHERE to the predicate tree.
 */
#ifndef ICE_PUSHDOWN_H
#define ICE_PUSHDOWN_H

#include "nodes/primnodes.h"

#include "base/predicate.h"
#include "exec/scan_columns.h"

typedef enum Pushability
{
	PUSH_NOTHING,
	PUSH_PART, /* it implies a predicate, but PostgreSQL must still judge each row */
	PUSH_WHOLE /* it may turn out equal to a predicate */
} Pushability;

/* Judges by shape alone.  All the clause's columns are of the scanned table. */
extern Pushability pushdown_classify(Expr *clause);

/* Computes an expression without columns, or returns false if it is not known yet. */
typedef bool (*ConstantEvaluator)(void *arg, Expr *expression, Datum *value, bool *is_null);

typedef struct PushdownContext
{
	const ScanColumns *columns; /* has those of the clause */
	ConstantEvaluator evaluate;
	void *arg;
} PushdownContext;

/*
 * A predicate that holds for every row that passes the clause.  *exact says that it holds for no
 * other, so that the clause need not be evaluated.
 */
extern const Predicate *pushdown_bind(Expr *clause, const PushdownContext *context, bool *exact);

#endif
