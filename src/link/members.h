/*
 * members.h
 *		The rows that a link keeps of its tables, and of problems.  For this folder only.
 *
 * They go by keys (see link/names.h).  Changing a row needs the lock of its namespace.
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

/* NULL if there is none. */
extern Member *member_find(const Link *link, const char *namespace, const char *name);

/*
 * What a table that the catalog now denies may have been renamed to: a name that could not be
 * linked, or a namespace that could not be listed, since the pass that missed the table.  NULL if
 * there is none, or the table has waited for about a day.
 */
extern Member *member_possible_successor(const Link *link, const Member *member);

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

#endif
