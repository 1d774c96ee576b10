/*
 * local_names.h
 *		The PostgreSQL names of Iceberg's tables and fields.
 */
#ifndef ICE_LOCAL_NAMES_H
#define ICE_LOCAL_NAMES_H

#include "nodes/pg_list.h"

/* UTF-8 text in the database's encoding, with "?" for each character that this lacks. */
extern char *local_text(const char *utf8);

/* `stem` and `suffix` joined.  If that is too long, the stem ends in a hash of the whole. */
extern char *local_name_fit(const char *stem, const char *suffix);

/*
 * A name (char *) for each of `iceberg_names` (UTF-8), distinct from each other and from `taken`.
 * A name that folding would make collide keeps its case; one that still does gets underscores.
 */
extern List *local_names_choose(const List *iceberg_names, const List *taken, bool preserve_case);

/*
 * For a name that is given on its own, beside names that must stay: `wanted`, or else what
 * local_names_choose() falls back on, whichever is free first.
 */
extern const char *local_name_first_free(const char *wanted, const char *iceberg_name,
										 bool (*is_free)(const char *name, void *arg), void *arg);

/* Whether local_names_choose() might have given `name` for `iceberg_name`. */
extern bool local_name_stands_for(const char *name, const char *iceberg_name);

/* Lower case as for an unquoted identifier, in which only ASCII letters change. */
extern char *local_name_fold(const char *name);

#endif
