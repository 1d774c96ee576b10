/*
 * jdbc.h
 *		The two tables of Iceberg's JDBC catalog, in this very database.
 */
#ifndef ICE_JDBC_H
#define ICE_JDBC_H

#include "storage/lockdefs.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

#include "catalog/catalog_internal.h"

typedef enum JdbcTableKind
{
	JDBC_TABLES,
	JDBC_NAMESPACES
} JdbcTableKind;

/* The first three are the key.  In JDBC_NAMESPACES, the name is that of a property. */
typedef enum JdbcColumn
{
	JDBC_CATALOG,
	JDBC_NAMESPACE,
	JDBC_NAME,
	JDBC_VALUE, /* the metadata's location, or the property's value */
	JDBC_TYPE,	/* only in version 1 of JDBC_TABLES */
	JDBC_COLUMN_COUNT
} JdbcColumn;

typedef struct JdbcTable
{
	Relation relation;
	AttrNumber columns[JDBC_COLUMN_COUNT]; /* InvalidAttrNumber if absent */
} JdbcTable;

/* Strings are UTF-8, or NULL. */
typedef struct JdbcRow
{
	const char *values[JDBC_COLUMN_COUNT];
	TransactionId written_by;
	bool is_outdated; /* by a transaction that the snapshot does not see */
} JdbcRow;

extern const char *jdbc_table_name(JdbcTableKind kind);

/* An error unless it is a plain table of the server's owner, with the catalog's columns. */
extern JdbcTable jdbc_table_open(const ServerOptions *server, JdbcTableKind kind, LOCKMODE lock);

/*
 * The server's JdbcRows, in one namespace and, unless that is NULL, of one name.  Both are UTF-8.
 */
extern List *jdbc_rows(const ServerOptions *server, JdbcTableKind kind, const char *namespace_name,
					   const char *name);

/* Those in and below a namespace ("": all), and perhaps others whose names begin alike. */
extern List *jdbc_rows_around(const ServerOptions *server, JdbcTableKind kind, const char *parent);

/* A namespace as the tables spell it. */
extern const char *jdbc_namespace_name(const List *levels);

/* jdbc_commit.c, as in CatalogOps */
extern CommitOutcome jdbc_swap_pointer(const Catalog *catalog, const TableOptions *table,
									   const PointerSwap *swap);
extern const char *jdbc_create_namespace(const Catalog *catalog, const List *namespace_levels);

#endif
