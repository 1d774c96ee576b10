/*
 * link.h
 *		A link: its settings, whose it is, and how its passes over the catalog went.
 *
 * All of this is called within a step.
 */
#ifndef ICE_LINK_H
#define ICE_LINK_H

#include "datatype/timestamp.h"

#include "options/options.h"

/* Strings are in the database's encoding. */
typedef struct LinkSettings
{
	List *include; /* patterns; none includes all */
	List *exclude;
	const char *schema_prefix;
	const char *separator;
	int64 interval_ms; /* 0: no background sync */
	MetadataViewSet views;
} LinkSettings;

typedef struct Link
{
	int64 id;
	Oid server;
	const char *server_name;
	Oid role; /* InvalidOid if it is gone */
	const char *role_name;
	LinkSettings settings;
	bool is_unlinking;
} Link;

/* What the worker needs to know of a link that has an interval. */
typedef struct LinkSchedule
{
	int64 id;
	Oid server;
	int64 interval_ms;
	TimestampTz attempted_at; /* or 0 */
	bool has_retries;		  /* that are due */
} LinkSchedule;

/* The same, but an error if there is none. */
extern Link *link_require(Oid server);

/* Makes the server's link for the current user, or changes its settings.  True if it is new. */
extern bool link_define(Oid server, const LinkSettings *settings);

/* An error unless the current user may sync, change or remove the link. */
extern void link_require_control(const Link *link);

/* An error unless the link's role exists and may use the server. */
extern void link_require_usable(const Link *link);

/* An error if the link has been removed, or is being removed. */
extern void link_require_active(const Link *link);

extern void link_mark_unlinking(const Link *link);

/* Deletes the link's rows, and none of its objects. */
extern void link_forget(int64 id);

extern void link_note_attempt(const Link *link);
extern void link_note_outcome(const Link *link, const ErrorData *error);

/* How many tables and namespaces have a problem. */
extern int64 link_count_problems(const Link *link);

/* Of LinkSchedule.  *has_any says whether the database has a link of any kind. */
extern List *links_schedule(bool *has_any);

#endif
