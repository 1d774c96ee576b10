/*
 * step.h
 *		The transactions in which a link does its work, in a worker or in a procedure.
 */
#ifndef ICE_LINK_STEP_H
#define ICE_LINK_STEP_H

#include "datatype/timestamp.h"

/* So many subtransactions fit into a transaction without slowing other connections' snapshots. */
#define MAX_TRIES_PER_STEP 62

typedef void (*StepBody)(void *arg);

/*
 * Runs the body as the role, in a restricted operation with a safe search_path, and returns its
 * error, or NULL.  An error undoes the step, and is copied into the current memory context; all
 * else that the body allocates there is freed.  A cancellation is raised.
 *
 * A worker's step is a transaction.  A procedure's is followed by a commit if `commits` is set.
 */
extern ErrorData *step_run(Oid role, bool commits, StepBody body, void *arg);

/* The same, but raises the error. */
extern void step_run_or_fail(Oid role, bool commits, StepBody body, void *arg);

/* Within a step: the same for a part of it, whose memory stays. */
extern ErrorData *step_try(StepBody body, void *arg);

/* For the rest of the innermost step or try, gives up on a lock before readers notice the wait. */
extern void step_limit_lock_waits(void);

/* Lets the current transaction commit without waiting for the disk or a standby. */
extern void step_commit_lazily(void);

/* Says that a table was created, altered or dropped, so that PostgreSQL's caches stay small. */
extern void step_count_relation(void);

#endif
