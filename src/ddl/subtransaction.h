/*
 * subtransaction.h
 *		Running work that may fail without failing the transaction.
 */
#ifndef ICE_SUBTRANSACTION_H
#define ICE_SUBTRANSACTION_H

/*
 * Runs the body in the current memory context.  An error undoes its work and is returned; else
 * NULL.  The caller must raise again what it does not expect, such as a cancellation.
 */
extern ErrorData *subtransaction_try(void (*body)(void *arg), void *arg);

#endif
