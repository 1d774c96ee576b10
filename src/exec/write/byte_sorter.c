/*
 * byte_sorter.c
 *		PostgreSQL's sort, on values of type bytea.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/tuplesort.h"
#include "utils/typcache.h"
#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#include "exec/write/byte_sorter.h"

/* The sort writes out all that it holds at once, and nothing interrupts that. */
#define MAX_MEMORY_KB (16 * 1024)

struct ByteSorter
{
	MemoryContext context;
	Tuplesortstate *sort;
	StringInfoData item;
	bool is_sorted;
	bytea *last; /* a copy that is ours to free */
};

ByteSorter *
byte_sorter_create(void)
{
	ByteSorter *sorter = palloc0(sizeof(ByteSorter));

	sorter->context = CurrentMemoryContext;
	sorter->sort = tuplesort_begin_datum(
		BYTEAOID, lookup_type_cache(BYTEAOID, TYPECACHE_LT_OPR)->lt_opr, InvalidOid, false,
		Min(maintenance_work_mem, MAX_MEMORY_KB), NULL, TUPLESORT_NONE);
	initStringInfo(&sorter->item);
	return sorter;
}

StringInfo
byte_sorter_begin_item(ByteSorter *sorter)
{
	sorter->item.len = VARHDRSZ;
	return &sorter->item;
}

void
byte_sorter_add_item(ByteSorter *sorter)
{
	SET_VARSIZE(sorter->item.data, sorter->item.len);
	tuplesort_putdatum(sorter->sort, PointerGetDatum(sorter->item.data), false);
}

static bool
fetch(ByteSorter *sorter, Datum *value)
{
	bool is_null;
#if PG_VERSION_NUM >= 160000
	return tuplesort_getdatum(sorter->sort, true, false, value, &is_null, NULL);
#else
	MemoryContext caller = MemoryContextSwitchTo(sorter->context);
	bool found = tuplesort_getdatum(sorter->sort, true, value, &is_null, NULL);

	MemoryContextSwitchTo(caller);
	if (sorter->last != NULL)
		pfree(sorter->last);
	sorter->last = found ? (bytea *) DatumGetPointer(*value) : NULL;
	return found;
#endif
}

bool
byte_sorter_next(ByteSorter *sorter, Bytes *item)
{
	Datum value;

	CHECK_FOR_INTERRUPTS();
	if (!sorter->is_sorted)
		tuplesort_performsort(sorter->sort);
	sorter->is_sorted = true;
	if (!fetch(sorter, &value))
	{
		tuplesort_end(sorter->sort);
		return false;
	}
	*item = bytes_make(VARDATA(DatumGetPointer(value)), VARSIZE(DatumGetPointer(value)) - VARHDRSZ);
	return true;
}
