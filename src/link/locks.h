/*
 * locks.h
 *		The locks that only links take.  None of them holds up a query.
 */
#ifndef ICE_LINK_LOCKS_H
#define ICE_LINK_LOCKS_H

/* Shared by all that changes a link's objects; exclusive to set up or remove the link. */
extern bool lock_link(Oid server, bool exclusive, bool wait);

/* Taken to change a namespace's objects and rows, and kept to the transaction's end. */
extern bool lock_namespace(Oid server, const char *namespace, bool wait);

/* Held across commits by a procedure that syncs the whole link, so that the worker does not too. */
extern void lock_pass(Oid server);
extern void unlock_pass(Oid server);
extern bool pass_is_locked(Oid server);

#endif
