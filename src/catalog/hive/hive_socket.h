/*
 * hive_socket.h
 *		TCP connections whose every wait can be interrupted, and gives way to other tasks.
 *
 * A deadline is a time of http_clock(), or INFINITY.  Failures are returned as a few words about
 * the cause, and success as NULL.
 */
#ifndef ICE_HIVE_SOCKET_H
#define ICE_HIVE_SOCKET_H

#include "base/bytes.h"
#include "lib/stringinfo.h"

typedef struct Socket Socket;

/* Not yet connected.  It is closed with the current memory context, unless it is parked. */
extern Socket *socket_create(void);

/* `address` is "host:port". */
extern const char *socket_connect(Socket *socket, const char *address, double deadline);

/* Takes over a parked connection to that address, if there is one that still seems to be alive. */
extern bool socket_resume(Socket *socket, const char *address);

/* Keeps the connection, on which nothing is under way, for a later socket_resume(). */
extern void socket_park(Socket *socket, const char *address);

extern void socket_disconnect(Socket *socket);

extern const char *socket_send(Socket *socket, Bytes bytes, double deadline);
extern void socket_finish_sending(Socket *socket);

/* Appends at least one byte. */
extern const char *socket_receive(Socket *socket, StringInfo received, double deadline);

extern void socket_pause(double milliseconds);

#endif
