/*
 * members.h
 *		The rows that a link keeps of its namespaces and tables.  For this folder only.
 *
 * Both go by keys (see link/names.h).  Changing a row needs the lock of its namespace.
 */
#ifndef ICE_LINK_MEMBERS_H
#define ICE_LINK_MEMBERS_H

#include "link/link.h"

/* In place of a table's key, for the row that holds a namespace's own problem. */
#define NAMESPACE_ITSELF ""

typedef enum Problem
{
	PROBLEM_NONE,
	PROBLEM_FAILING,
	PROBLEM_BLOCKED, /* by a lock, or by something that depends on it */
	PROBLEM_MISSING	 /* not in the catalog, and not dropped yet */
} Problem;

typedef struct Member
{
	const char *namespace;
	const char *name;
	Oid rel;				 /* InvalidOid if none was made, or that has been dropped */
	const char *wanted_name; /* for a table that could not be created yet; or NULL */
	TimestampTz checked_at;	 /* when the last load that was applied was requested, or 0 */
	Problem problem;
	bool awaits_listing; /* only a pass over the catalog can take it further */
	TimestampTz retry_at;
} Member;

typedef struct LinkedNamespace
{
	const char *key;
	const char *schema_name; /* or NULL */
	int tables;
	TimestampTz retry_at; /* 0 unless it is failing */
} LinkedNamespace;

/* NULL if there is none. */
extern Member *member_find(const Link *link, const char *namespace, const char *name);

/* Each gives a List of Member. */
extern List *members_of_namespace(const Link *link, const char *namespace); /* by name */
extern List *members_with_uuid(const Link *link, const char *uuid);			/* and maybe others */
extern List *members_to_retry(const Link *link, int limit);
extern List *members_least_checked(const Link *link, TimestampTz before, int limit);
extern List *members_after(const Link *link, const char *namespace, const char *name, int limit);

/* Clears any problem. */
extern void member_note_success(const Link *link, const char *namespace, const char *name, Oid rel,
								const char *uuid, TimestampTz checked_at);

/*
 * Stores the member's problem, wanted name and awaits_listing.  Unless it has a `retry_at`, that is
 * set by a backoff.
 */
extern void member_note_problem(const Link *link, const Member *member, int sqlstate,
								const char *error);

extern void member_delete(const Link *link, const char *namespace, const char *name);

/* Makes rows for the foreign tables that have the option "linked", as after a restore. */
extern void members_adopt(const Link *link);

/* Of LinkedNamespace, by key. */
extern List *namespaces_of_link(const Link *link);

/* By its key, or else by its schema's name.  NULL if there is none. */
extern LinkedNamespace *namespace_find(const Link *link, const char *key_or_schema);

/* Adds to its count of tables, making its row if need be.  Returns its schema's name, or NULL. */
extern const char *namespace_add_tables(const Link *link, const char *key, int count);

extern void namespace_set_tables(const Link *link, const char *key, int count);
extern void namespace_set_schema(const Link *link, const char *key, const char *schema_name);
extern void namespace_delete(const Link *link, const char *key);

#endif
