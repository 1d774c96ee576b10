/*
 * option_table.h
 *		Inside options/: lists of options, checked and stored into the structs of options.h.
 */
#ifndef ICE_OPTION_TABLE_H
#define ICE_OPTION_TABLE_H

#include "nodes/parsenodes.h"

#include "options/options.h"

/*
 * Stores each DefElem of `options` in `target`, which is the struct for the kind of object whose
 * system catalog is `object`.  Returns a hash of the options that decide what is reached.
 */
extern uint64 option_list_apply(const List *options, Oid object, void *target);

/* The values of option "catalog", by CatalogKind. */
extern const char *const catalog_kind_names[];

/* Values of each kind.  An error quotes the value, unless it could hold a secret. */
extern void option_refuse(DefElem *option, const char *hint) __attribute__((noreturn));
extern void option_refuse_unseen(DefElem *option, const char *hint) __attribute__((noreturn));
extern char *option_text(DefElem *option);
extern const char *option_name(DefElem *option);
extern const char *option_secret(DefElem *option);
extern const char *option_url(DefElem *option);
extern List *option_thrift_addresses(DefElem *option);
extern const char *option_region(DefElem *option);
extern const char *option_path(DefElem *option, bool may_be_remote, bool may_be_relative);
extern const char *option_service(DefElem *option);
extern List *option_hosts(DefElem *option);
extern List *option_headers(DefElem *option);
extern bool option_boolean(DefElem *option);
extern int64 option_duration(DefElem *option);
extern int64 option_integer(DefElem *option, int64 least, int64 most);
extern int64 option_timestamp(DefElem *option);

/* The index of the value in `choices`, which ends with NULL. */
extern int option_choice(DefElem *option, const char *const *choices);

/* For a catalog whose calls are signed: fills in the regions, and Glue's service. */
extern void server_complete_aws(ServerOptions *server);

#endif
