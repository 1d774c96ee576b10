/*
 * running.h
 *		The commands as of which the queries that are still running read.  For this folder only.
 */
#ifndef ICE_RUNNING_H
#define ICE_RUNNING_H

/* To be called once, before the first write.  Queries that began earlier see no write at all. */
extern void running_queries_watch(void);

/* Whether one of them sees the writes of only one of the two commands. */
extern bool running_query_tells_apart(CommandId one, CommandId other);

#endif
