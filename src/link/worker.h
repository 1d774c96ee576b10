/*
 * worker.h
 *		The background worker that keeps a database's links current.
 */
#ifndef ICE_LINK_WORKER_H
#define ICE_LINK_WORKER_H

/* Called once, when the library is loaded, after prefetch_install(). */
extern void link_worker_install(void);

/* Starts this database's worker if need be.  False if no process can be had for it. */
extern bool link_worker_wake(void);

#endif
