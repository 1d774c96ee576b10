/*
 * scope.h
 *		Which statement or transaction holds which states.  For this folder only.
 */
#ifndef ICE_SCOPE_H
#define ICE_SCOPE_H

#include "resolve/state.h"

typedef struct Scope
{
	List *states; /* of HeldState *, in the order of their loading */
} Scope;

/* The scope that takes a statement's states; `statement` is as in resolve.h. */
extern Scope *scope_of_statement(Snapshot statement);

/* Whether the scope is the one that the planner fills for the execution that follows. */
extern bool scope_is_planned(const Scope *scope);

/* The scope of the statement under whose snapshot the planner runs, or NULL. */
extern Scope *scope_around_planner(void);

/* NULL under READ COMMITTED. */
extern Scope *scope_of_transaction(void);

/* The scope takes a reference. */
extern void scope_add(Scope *scope, HeldState *held);

#endif
