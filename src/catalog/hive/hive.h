/*
 * hive.h
 *		What the files of the Hive Metastore catalog share.
 */
#ifndef ICE_HIVE_H
#define ICE_HIVE_H

#include "catalog/catalog_internal.h"
#include "catalog/hive/hive_client.h"
#include "catalog/hive/hive_table.h"

#define HIVE_NAMESPACE_RULE "A Hive namespace has one level, which does not start with \"@\"."

/* The database that a namespace stands for.  NULL if none can: databases do not nest. */
extern const char *hive_database_of(const List *namespace_levels);

/* Both return a call that has been tried.  If it was answered, its result is the struct. */
extern HiveCall *hive_get_table(const Catalog *catalog, const TableOptions *table);
extern HiveCall *hive_get_database(const ServerOptions *server, const char *database);

/* Whether such a call was answered.  False if there is no such thing, and else an error. */
extern bool hive_call_found(const HiveCall *call);

/* The metastore's exclusive lock on a table, which Iceberg's writers hold while they commit. */
typedef struct HiveLock
{
	const ServerOptions *server;
	const char *subject;
	const char *database; /* both in lower case, as the metastore keeps them */
	const char *table;
	const char *user;
	const char *agent; /* unique, so that the lock is found should its id never arrive */
	bool may_exist;
	int64 id; /* or -1 */
} HiveLock;

extern HiveLock *hive_lock_create(const ServerOptions *server, const TableOptions *table);

/* False if another writer has kept it for all of request_timeout. */
extern bool hive_lock_acquire(HiveLock *lock);

/* Whether it is held still.  That also renews it. */
extern bool hive_lock_is_held(const HiveLock *lock);

/* Also withdraws a request.  Takes a few seconds at most; it cannot fail or be canceled. */
extern void hive_lock_release(HiveLock *lock);

/* hive_commit.c, as in CatalogOps */
extern CommitOutcome hive_swap_pointer(const Catalog *catalog, const TableOptions *table,
									   const PointerSwap *swap);
extern const char *hive_create_namespace(const Catalog *catalog, const List *namespace_levels);

#endif
