/*
 * fiber.h
 *		Tasks with stacks of their own, which take turns in one process.  They are not threads.
 */
#ifndef ICE_FIBER_H
#define ICE_FIBER_H

typedef struct Fiber Fiber;

/*
 * A task that will call `body` as `user`.  It lives, and allocates, in the current memory context,
 * which must outlast transactions and must not be reset while the fiber is unfinished.
 */
extern Fiber *fiber_create(void (*body)(void *arg), void *arg, Oid user);

extern bool fiber_is_ready(const Fiber *fiber);

/* Runs it, in a transaction of its own, until it waits or ends.  True if it has ended. */
extern bool fiber_run(Fiber *fiber);

/* The same, but in a subtransaction of the current transaction. */
extern bool fiber_run_nested(Fiber *fiber);

/*
 * Ends an unfinished fiber by an error where it waits, so that its handlers run.  No error may be
 * in the course of being handled.
 */
extern void fiber_abandon(Fiber *fiber);

/* What ended it, or NULL if its body returned. */
extern const ErrorData *fiber_error(const Fiber *fiber);

#endif
