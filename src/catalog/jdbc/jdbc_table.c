/*
 * jdbc_table.c
 *		Finds the JDBC catalog's tables, and reads their rows.
 *
 * Rows come straight from the table or its index.  No query is planned, so no search_path, view,
 * policy or operator has a say, and no user's code runs, in whatever mode the transaction is.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/relscan.h"
#include "access/tableam.h"
#include "catalog/namespace.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "base/task.h"
#include "catalog/jdbc/jdbc.h"

#define KEY_COLUMNS 3

typedef struct JdbcLayout
{
	const char *name;
	const char *columns[JDBC_COLUMN_COUNT];
} JdbcLayout;

typedef struct RowFilter
{
	const char *key[KEY_COLUMNS]; /* its leading values, and then NULL */
	const char *parent;			  /* or NULL; if set, the key is only the catalog's name */
} RowFilter;

static const JdbcLayout layouts[] = {
	[JDBC_TABLES] = {"iceberg_tables",
					 {"catalog_name", "table_namespace", "table_name", "metadata_location",
					  "iceberg_type"}},
	[JDBC_NAMESPACES] = {"iceberg_namespace_properties",
						 {"catalog_name", "namespace", "property_key", "property_value"}},
};

const char *
jdbc_table_name(JdbcTableKind kind)
{
	return layouts[kind].name;
}

/* By the system's caches, since the caller needs no right to the schema. */
static Oid
table_look_up(const ServerOptions *server, const char *name)
{
	Oid schema = get_namespace_oid(server->catalog_schema, true);
	Oid relid = get_relname_relid(name, schema);

	if (!OidIsValid(relid))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("the catalog of server \"%s\" has not been created", server->name),
			errdetail("There is no table \"%s\" in schema \"%s\".", name, server->catalog_schema),
			errhint("Run SELECT iceberg_create_catalog(%s), or set the server's option "
					"\"catalog_schema\".",
					quote_literal_cstr(server->name)));
	return relid;
}

/* The name may lead to another table by the time that a lock is granted. */
static Oid
table_lock(const ServerOptions *server, const char *name, LOCKMODE lock)
{
	Oid wanted = table_look_up(server, name);
	Oid locked = InvalidOid;

	for (; locked != wanted; wanted = table_look_up(server, name))
	{
		/* A task that waited here would stop all others of its process. */
		if (current_task == NULL)
			LockRelationOid(wanted, lock);
		else if (!ConditionalLockRelationOid(wanted, lock))
			ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
					errmsg("table \"%s\" of server \"%s\" is locked", name, server->name));
		locked = wanted;
	}
	return locked;
}

/* Why a relation cannot be one of the catalog's tables, or NULL.  Finds its columns on the way. */
static const char *
table_examine(JdbcTable *table, const JdbcLayout *layout, Oid owner)
{
	Form_pg_class class = table->relation->rd_rel;

	if (class->relkind != RELKIND_RELATION || class->relpersistence == RELPERSISTENCE_TEMP)
		return "It is not a plain table.";
	if (class->relowner != owner)
		return psprintf("It belongs to \"%s\", but the server to \"%s\".",
						GetUserNameFromId(class->relowner, false), GetUserNameFromId(owner, false));
	if (class->relrowsecurity && class->relforcerowsecurity)
		return "It forces row-level security on its owner.";
	for (int i = 0; i < JDBC_COLUMN_COUNT && layout->columns[i] != NULL; i++)
	{
		Oid type;

		table->columns[i] = get_attnum(RelationGetRelid(table->relation), layout->columns[i]);
		if (table->columns[i] == InvalidAttrNumber && i == JDBC_TYPE)
			continue;
		type = get_atttype(RelationGetRelid(table->relation), table->columns[i]);
		if (type != VARCHAROID && type != TEXTOID)
			return psprintf("It has no column \"%s\" of type varchar or text.", layout->columns[i]);
	}
	return NULL;
}

JdbcTable
jdbc_table_open(const ServerOptions *server, JdbcTableKind kind, LOCKMODE lock)
{
	const JdbcLayout *layout = &layouts[kind];
	JdbcTable table = {relation_open(table_lock(server, layout->name, lock), NoLock)};
	const char *problem = table_examine(&table, layout, server->owner);

	if (problem == NULL)
		return table;
	relation_close(table.relation, lock);
	ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("\"%s.%s\" cannot serve as the catalog of server \"%s\"", server->catalog_schema,
				   layout->name, server->name),
			errdetail("%s", problem),
			errhint("The catalog's tables must be plain tables of the server's owner, as "
					"iceberg_create_catalog() makes them."));
}

/* Whether it finds every row, for any snapshot, by the key's columns in their order. */
static bool
index_serves_key(Relation index, const JdbcTable *table)
{
	if (!index->rd_index->indisvalid || index->rd_index->indcheckxmin ||
		index->rd_index->indnkeyatts < KEY_COLUMNS || RelationGetIndexPredicate(index) != NIL)
		return false;
	for (int i = 0; i < KEY_COLUMNS; i++)
		if (index->rd_index->indkey.values[i] != table->columns[i] ||
			index->rd_opfamily[i] != TEXT_BTREE_FAM_OID)
			return false;
	return true;
}

/* Such an index or InvalidOid, and the collations by which keys are compared. */
static Oid
table_key_index(const JdbcTable *table, Oid *collations)
{
	Oid found = InvalidOid;
	ListCell *cell;

	for (int i = 0; i < KEY_COLUMNS; i++)
		collations[i] = C_COLLATION_OID;
	foreach (cell, RelationGetIndexList(table->relation))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		if (index_serves_key(index, table))
		{
			found = lfirst_oid(cell);
			memcpy(collations, index->rd_indcollation, KEY_COLUMNS * sizeof(Oid));
		}
		index_close(index, NoLock);
		if (OidIsValid(found))
			break;
	}
	return found;
}

static JdbcRow *
row_copy(const JdbcTable *table, HeapTuple tuple)
{
	JdbcRow *row = palloc0(sizeof(JdbcRow));

	for (int i = 0; i < JDBC_COLUMN_COUNT; i++)
	{
		bool is_null = true;
		Datum value = table->columns[i] == InvalidAttrNumber
						  ? (Datum) 0
						  : heap_getattr(tuple, table->columns[i],
										 RelationGetDescr(table->relation), &is_null);

		row->values[i] = is_null ? NULL : string_to_utf8(TextDatumGetCString(value));
	}
	row->written_by = HeapTupleHeaderGetRawXmin(tuple->t_data);
	return row;
}

static void
condition_set(ScanKey condition, AttrNumber column, StrategyNumber strategy, Oid collation,
			  const char *value)
{
	static const RegProcedure comparisons[] = {[BTLessStrategyNumber] = F_TEXT_LT,
											   [BTEqualStrategyNumber] = F_TEXTEQ,
											   [BTGreaterEqualStrategyNumber] = F_TEXT_GE};

	ScanKeyEntryInitialize(condition, 0, column, strategy, InvalidOid, collation,
						   comparisons[strategy], CStringGetTextDatum(string_from_utf8(value)));
}

static SysScanDesc
table_scan_begin(const JdbcTable *table, const RowFilter *filter)
{
	Oid collations[KEY_COLUMNS];
	Oid index = table_key_index(table, collations);
	ScanKey conditions = palloc(KEY_COLUMNS * sizeof(ScanKeyData));
	int count = 0;

	for (; count < KEY_COLUMNS && filter->key[count] != NULL; count++)
		condition_set(&conditions[count], table->columns[count], BTEqualStrategyNumber,
					  collations[count], filter->key[count]);
	if (filter->parent != NULL)
	{
		AttrNumber column = table->columns[JDBC_NAMESPACE];

		/* Only in bytewise order do a namespace's children lie together, "/" following ".". */
		if (collations[JDBC_NAMESPACE] != C_COLLATION_OID)
			index = InvalidOid;
		condition_set(&conditions[count++], column, BTGreaterEqualStrategyNumber, C_COLLATION_OID,
					  filter->parent);
		condition_set(&conditions[count++], column, BTLessStrategyNumber, C_COLLATION_OID,
					  psprintf("%s/", filter->parent));
	}
	return systable_beginscan(table->relation, index, OidIsValid(index), GetActiveSnapshot(), count,
							  conditions);
}

static List *
table_scan(const JdbcTable *table, const RowFilter *filter)
{
	SysScanDesc scan = table_scan_begin(table, filter);
	List *rows = NIL;
	HeapTuple tuple;

	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		JdbcRow *row = row_copy(table, tuple);

		CHECK_FOR_INTERRUPTS();
		row->is_outdated =
			!table_tuple_satisfies_snapshot(table->relation, scan->slot, SnapshotSelf);
		if (row->values[JDBC_NAMESPACE] != NULL && row->values[JDBC_NAME] != NULL)
			rows = lappend(rows, row);
	}
	systable_endscan(scan);
	return rows;
}

/* Under the running statement's snapshot or, outside of any, a new one. */
static List *
rows_read(const ServerOptions *server, JdbcTableKind kind, RowFilter filter)
{
	JdbcTable table = jdbc_table_open(server, kind, AccessShareLock);
	bool needs_snapshot = !ActiveSnapshotSet();
	List *rows;

	if (needs_snapshot)
		PushActiveSnapshot(GetTransactionSnapshot());
	rows = table_scan(&table, &filter);
	if (needs_snapshot)
		PopActiveSnapshot();
	relation_close(table.relation, NoLock);
	return rows;
}

List *
jdbc_rows(const ServerOptions *server, JdbcTableKind kind, const char *namespace_name,
		  const char *name)
{
	return rows_read(server, kind, (RowFilter){{server->catalog_name, namespace_name, name}});
}

List *
jdbc_rows_around(const ServerOptions *server, JdbcTableKind kind, const char *parent)
{
	return rows_read(server, kind,
					 (RowFilter){{server->catalog_name}, parent[0] != '\0' ? parent : NULL});
}
