/*
 * log_writer.h
 *		The background worker that moves the logs' events from their queues into tables.
 */
#ifndef ICE_LOG_WRITER_H
#define ICE_LOG_WRITER_H

/* Has events start it.  Called once, when the library is loaded. */
extern void log_writer_install(void);

#endif
