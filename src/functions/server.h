/*
 * server.h
 *		What the functions that look at a whole server share.
 */
#ifndef ICE_FUNCTIONS_SERVER_H
#define ICE_FUNCTIONS_SERVER_H

#include "fmgr.h"

#include "options/options.h"

/* The server that a call's first argument names.  The caller must have USAGE on it. */
extern const ServerOptions *server_of_call(FunctionCallInfo fcinfo);

#endif
