/*
 * names.h
 *		The keys under which a link stores names from the catalog, and its PostgreSQL names.
 *
 * A key is the name in the database's encoding, as a foreign table's option has it.  A name that no
 * option or index can hold is unusable.  Its key is made up, and serves only to report it.
 */
#ifndef ICE_LINK_NAMES_H
#define ICE_LINK_NAMES_H

#include "link/link.h"

/* Both take UTF-8.  The result may be the argument. */
extern const char *table_key_of(const char *name, bool *is_usable);
extern const char *namespace_key_of(const List *levels, bool *is_usable);

extern void name_refuse_unusable(const char *key) __attribute__((noreturn));

/* The namespace's prefix and levels as one name, in UTF-8, which is yet to be folded and cut. */
extern const char *schema_name_flatten(const LinkSettings *settings, const List *levels);

/*
 * Both give a name that nothing has: `wanted`, which local_names_choose() gave among the others of
 * a listing, or else another for the UTF-8 name.  Without a listing, `wanted` is NULL.
 */
extern const char *schema_name_choose(const ServerOptions *server, const char *wanted,
									  const char *flattened);

/* The name of the relation `self`, if that is given, counts as free. */
extern const char *table_name_choose(const ServerOptions *server, const char *wanted,
									 const char *name, Oid schema, Oid self);

#endif
