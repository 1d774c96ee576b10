/*
 * namespaces.c
 *		The rows that a link keeps of its namespaces.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "link/namespaces.h"
#include "link/store.h"

#define SELECT_NAMESPACES                                                                          \
	"SELECT namespace, schema_name, tables, (SELECT retry_at FROM @iceberg_linked_tables t"        \
	"  WHERE t.link = n.link AND t.namespace = n.namespace AND table_name = ''"                    \
	"  AND problem = 'failing')"                                                                   \
	" FROM @iceberg_linked_namespaces n "

static List *
namespaces_from(StoreRows rows)
{
	List *namespaces = NIL;

	for (int i = 0; i < rows.count; i++)
	{
		LinkedNamespace *namespace = palloc(sizeof(LinkedNamespace));

		*namespace = (LinkedNamespace){store_text(rows, i, 0), store_text(rows, i, 1),
									   DatumGetInt32(store_value(rows, i, 2)),
									   DatumGetTimestampTz(store_value(rows, i, 3))};
		namespaces = lappend(namespaces, namespace);
	}
	return namespaces;
}

List *
namespaces_of_link(const Link *link)
{
	static StoreQuery query = {"l", SELECT_NAMESPACES "WHERE link = $1 ORDER BY namespace"};

	return namespaces_from(store_run(&query, link->id));
}

static LinkedNamespace *
namespace_from(StoreRows rows)
{
	return rows.count > 0 ? linitial(namespaces_from(rows)) : NULL;
}

LinkedNamespace *
namespace_find(const Link *link, const char *key)
{
	static StoreQuery query = {"lt", SELECT_NAMESPACES "WHERE link = $1 AND namespace = $2"};

	return namespace_from(store_run(&query, link->id, key));
}

LinkedNamespace *
namespace_of_schema(const Link *link, const char *schema_name)
{
	static StoreQuery query = {"lt",
							   SELECT_NAMESPACES "WHERE link = $1 AND schema_name = $2::name"};

	return namespace_from(store_run(&query, link->id, schema_name));
}

const char *
namespace_add_tables(const Link *link, const char *key, int count)
{
	static StoreQuery query = {
		"lti", "INSERT INTO @iceberg_linked_namespaces AS n (link, namespace, tables)"
			   " VALUES ($1, $2, greatest($3, 0)) ON CONFLICT (link, namespace)"
			   " DO UPDATE SET tables = greatest(n.tables + $3, 0) RETURNING schema_name"};

	return store_text(store_run(&query, link->id, key, count), 0, 0);
}

void
namespace_set_tables(const Link *link, const char *key, int count)
{
	static StoreQuery query = {"lti", "UPDATE @iceberg_linked_namespaces SET tables = $3"
									  " WHERE link = $1 AND namespace = $2 AND tables <> $3"};

	(void) store_run(&query, link->id, key, count);
}

/* Another row has the name if its schema was left out of a dump. */
void
namespace_set_schema(const Link *link, const char *key, const char *schema_name)
{
	static StoreQuery release = {"t", "UPDATE @iceberg_linked_namespaces SET schema_name = NULL"
									  " WHERE schema_name = $1::name"};
	static StoreQuery take = {"ltt", "UPDATE @iceberg_linked_namespaces SET schema_name = $3"
									 " WHERE link = $1 AND namespace = $2"};

	(void) store_run(&release, schema_name);
	(void) store_run(&take, link->id, key, schema_name);
}

void
namespace_delete(const Link *link, const char *key)
{
	static StoreQuery query = {
		"lt", "WITH t AS (DELETE FROM @iceberg_linked_tables WHERE link = $1 AND namespace = $2)"
			  " DELETE FROM @iceberg_linked_namespaces WHERE link = $1 AND namespace = $2"};

	(void) store_run(&query, link->id, key);
}
