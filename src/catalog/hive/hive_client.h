/*
 * hive_client.h
 *		Calls to a server's Hive Metastores, with failover and retries.
 */
#ifndef ICE_HIVE_CLIENT_H
#define ICE_HIVE_CLIENT_H

#include "catalog/hive/hive_thrift.h"
#include "options/options.h"

typedef enum HiveOutcome
{
	HIVE_ANSWERED,
	HIVE_THREW,		   /* one of the exceptions that the method declares */
	HIVE_FAILED,	   /* an exception that it does not declare */
	HIVE_UNKNOWN_CALL, /* this version of the metastore has no such method */
	HIVE_UNREACHED,	   /* nothing was sent */
	HIVE_LOST,		   /* no whole reply came */
	HIVE_GARBLED,	   /* what came is no reply */
	HIVE_TOO_LONG,	   /* the reply was given up at its limit */
	HIVE_WANTS_SASL
} HiveOutcome;

typedef struct HiveCall
{
	const ServerOptions *server;
	const char *method;
	const char *subject;	  /* what follows "could not" in an error */
	StringInfoData arguments; /* the caller appends their fields, but no stop */
	int absence;			  /* the field id of its exception for "no such thing", or 0 */
	bool is_single;			  /* it must not be sent twice */
	int brief_ms;			  /* if not 0, no metastore is waited for longer, and none retried */

	HiveOutcome outcome;
	const char *address; /* of the metastore that was tried last */
	bool was_hung_up_on; /* by it, without a byte */
	WireValue result;
	int exception;		 /* the field id of the one that was thrown, or 0 */
	const char *message; /* the metastore's own, or the cause; safe to show */
} HiveCall;

extern HiveCall *hive_call_create(const ServerOptions *server, const char *method,
								  const char *subject);

/* Whether it was answered.  Raises no error of its own; it can be canceled. */
extern bool hive_call_try(HiveCall *call);

/* Raises the error for any other outcome. */
extern void hive_call_refuse(const HiveCall *call) __attribute__((noreturn));

/* Raises the error for a result that lacks a part. */
extern void hive_call_refuse_result(const HiveCall *call, const char *part)
	__attribute__((noreturn));

/*
 * Whether to use the methods that take a request struct.  Hive 2.3 added them, and 4.0.1 removed
 * their forerunners.  hive_call_try() changes the answer when a metastore does not know a method.
 */
extern bool hive_has_request_methods(const ServerOptions *server);

#endif
