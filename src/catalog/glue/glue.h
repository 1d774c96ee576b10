/*
 * glue.h
 *		What the files of the AWS Glue catalog share.
 *
 * glue_call.c speaks Glue's protocol, glue.c reads the catalog and glue_commit.c changes it.
 */
#ifndef ICE_GLUE_H
#define ICE_GLUE_H

#include "lib/stringinfo.h"

#include "catalog/glue/glue_reply.h"
#include "catalog/request.h"

typedef struct GlueCall
{
	const char *action;	 /* such as "GetTable" */
	const char *subject; /* as in HttpRequest */
	StringInfoData members;
	bool must_not_repeat;
} GlueCall;

/* glue_call.c */
extern GlueCall glue_call_make(const Catalog *catalog, const char *action, const char *subject);

/* These add a member to the request: a string unless it is NULL, and any JSON text. */
extern void glue_call_add(GlueCall *call, const char *key, const char *text);
extern void glue_call_add_json(GlueCall *call, const char *key, const char *json);

/* A finished request, whatever its status, or without a reply: see http_try_wait(). */
extern HttpRequest *glue_send(const Catalog *catalog, const GlueCall *call);

/* Whether it was refused with that type of error. */
extern bool glue_failed_with(HttpRequest *request, const char *type);

/* As http_refuse(), in Glue's own words. */
extern void glue_refuse(HttpRequest *request, int sqlstate, const char *hint)
	__attribute__((noreturn));

/* The reply to a request that succeeded, or else an error. */
extern JsonNode *glue_result(HttpRequest *request);

extern const char *glue_connect(const Catalog *catalog);

/* glue.c.  The database that a namespace stands for, or that error if there can be none. */
extern const char *glue_database(const List *namespace_levels, int sqlstate);
extern HttpRequest *glue_get_table(const Catalog *catalog, const TableOptions *table);
extern HttpRequest *glue_get_database(const Catalog *catalog, const List *levels, int sqlstate);

/* glue_commit.c */
extern CommitOutcome glue_swap_pointer(const Catalog *catalog, const TableOptions *table,
									   const PointerSwap *swap);
extern const char *glue_create_namespace(const Catalog *catalog, const List *namespace_levels);

#define GLUE_NOT_FOUND "EntityNotFoundException"

#endif
