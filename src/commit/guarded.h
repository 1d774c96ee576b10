/*
 * guarded.h
 *		Work whose errors must not simply end the transaction.  For this folder only.
 *
 * No subtransaction cleans up, so these are for requests and decoding, which hold only memory.
 */
#ifndef ICE_GUARDED_H
#define ICE_GUARDED_H

/* Whether an error says nothing of a request that was under way: a cancel, or a lack of memory. */
extern bool error_is_interruption(const ErrorData *error);

/*
 * For work after the outcome is decided, also during an abort.  It cannot be interrupted, so its
 * requests get little time.  Returns its error's message, or NULL.
 */
extern const char *best_effort(void (*work)(void *arg), void *arg);

#endif
