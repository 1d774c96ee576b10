/*
 * foreign_tables.c
 *		Finding foreign tables by their options, without parsing those or filling the caches.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_class.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_foreign_table.h"
#include "catalog/pg_namespace.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "options/foreign_tables.h"

typedef struct Search
{
	Relation catalog;
	const char *required;
	const List *forbidden;
	MemoryContext scratch;
	List *found;
} Search;

/* Each element is "name=value". */
static bool
options_have(ArrayType *options, const char *name)
{
	size_t length = strlen(name);
	ArrayIterator elements;
	Datum element;
	bool is_null;

	if (options == NULL)
		return false;
	elements = array_create_iterator(options, 0, NULL);
	while (array_iterate(elements, &element, &is_null))
	{
		const char *option = VARDATA_ANY(DatumGetPointer(element));

		if (VARSIZE_ANY_EXHDR(DatumGetPointer(element)) > length && option[length] == '=' &&
			memcmp(option, name, length) == 0)
			return true;
	}
	return false;
}

static bool
table_matches(const Search *search, HeapTuple table)
{
	MemoryContext caller = MemoryContextSwitchTo(search->scratch);
	bool is_null;
	Datum value = heap_getattr(table, Anum_pg_foreign_table_ftoptions,
							   RelationGetDescr(search->catalog), &is_null);
	ArrayType *options = is_null ? NULL : DatumGetArrayTypeP(value);
	bool matches = search->required == NULL || options_have(options, search->required);
	ListCell *cell;

	foreach (cell, search->forbidden)
		matches = matches && !options_have(options, lfirst(cell));
	MemoryContextSwitchTo(caller);
	MemoryContextReset(search->scratch);
	return matches;
}

/* Looks at one relation, or at all for InvalidOid. */
static void
search_tables(Search *search, Oid relid)
{
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_foreign_table_ftrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	scan = systable_beginscan(search->catalog, ForeignTableRelidIndexId, OidIsValid(relid), NULL,
							  OidIsValid(relid) ? 1 : 0, &key);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		CHECK_FOR_INTERRUPTS();
		if (table_matches(search, tuple))
			search->found =
				lappend_oid(search->found, ((Form_pg_foreign_table) GETSTRUCT(tuple))->ftrelid);
	}
	systable_endscan(scan);
}

/* pg_class has no index by schema, but what is in a schema depends on it. */
static void
search_schema(Search *search, Oid schema)
{
	Relation dependencies = table_open(DependRelationId, AccessShareLock);
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(NamespaceRelationId));
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(schema));
	scan = systable_beginscan(dependencies, DependReferenceIndexId, true, NULL, 2, keys);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_depend dependency = (Form_pg_depend) GETSTRUCT(tuple);

		if (dependency->classid == RelationRelationId)
			search_tables(search, dependency->objid);
	}
	systable_endscan(scan);
	table_close(dependencies, AccessShareLock);
}

List *
foreign_tables_find(Oid schema, const char *required, const List *forbidden)
{
	Search search = {
		table_open(ForeignTableRelationId, AccessShareLock), required, forbidden,
		AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw search", ALLOCSET_DEFAULT_SIZES)};

	if (OidIsValid(schema))
		search_schema(&search, schema);
	else
		search_tables(&search, InvalidOid);
	MemoryContextDelete(search.scratch);
	table_close(search.catalog, AccessShareLock);
	return search.found;
}
