/*
 * join_filter.c
 *		Reading the keys out of a hash join's table.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "executor/executor.h"
#include "executor/hashjoin.h"
#include "miscadmin.h"

#include "exec/datum.h"
#include "exec/key_filter.h"
#include "fdw/join_filter.h"

#define FIRST_CAPACITY 1024

typedef struct KeyList
{
	TupleDesc desc; /* of the hashed rows */
	AttrNumber attribute;
	int64 offset; /* from a Datum to the value in a file */
	int64 *keys;
	int64 count;
	int64 capacity;
} KeyList;

bool
join_filter_is_worthwhile(const TableScan *scan, double keys)
{
	return keys * 2 <= scan->plan->scan.plan.plan_rows;
}

static void
add_key(KeyList *list, HashJoinTuple hashed)
{
	MinimalTuple minimal = HJTUPLE_MINTUPLE(hashed);
	HeapTupleData tuple = {.t_len = minimal->t_len + MINIMAL_TUPLE_OFFSET,
						   .t_data = (HeapTupleHeader) ((char *) minimal - MINIMAL_TUPLE_OFFSET)};
	int length = TupleDescAttr(list->desc, list->attribute - 1)->attlen;
	bool is_null;
	Datum key = heap_getattr(&tuple, list->attribute, list->desc, &is_null);

	CHECK_FOR_INTERRUPTS();
	if (is_null)
		return;
	if (list->count == list->capacity)
	{
		list->capacity *= 2;
		list->keys = repalloc_huge(list->keys, sizeof(int64) * list->capacity);
	}
	list->keys[list->count++] = list->offset + (length == sizeof(int64)	  ? DatumGetInt64(key)
												: length == sizeof(int32) ? DatumGetInt32(key)
																		  : DatumGetInt16(key));
}

/* In the order of memory, which is much faster than following the buckets' chains. */
static void
add_private_keys(KeyList *list, HashJoinTable table)
{
	for (HashMemoryChunk chunk = table->chunks; chunk != NULL; chunk = chunk->next.unshared)
	{
		for (size_t offset = 0; offset < chunk->used;)
		{
			HashJoinTuple tuple = (HashJoinTuple) (HASH_CHUNK_DATA(chunk) + offset);

			add_key(list, tuple);
			offset += MAXALIGN(HJTUPLE_OVERHEAD + HJTUPLE_MINTUPLE(tuple)->t_len);
		}
	}
}

static void
add_shared_keys(KeyList *list, HashJoinTable table)
{
	for (int bucket = 0; bucket < table->nbuckets; bucket++)
	{
		dsa_pointer next = dsa_pointer_atomic_read(&table->buckets.shared[bucket]);

		while (DsaPointerIsValid(next))
		{
			HashJoinTuple tuple = dsa_get_address(table->area, next);

			add_key(list, tuple);
			next = tuple->next.shared;
		}
	}
}

/*
 * A join reads its outer side only before it has a table, or once that is complete.  But the table
 * holds all keys only if it has one batch.
 */
static bool
holds_all_keys(HashJoinTable table)
{
	return table != NULL && table->nbatch == 1 && table->curbatch == 0 && !table->skewEnabled;
}

/* Whether the column's Datums are the field's values, or for a date differ by the epoch. */
static bool
reads_as_stored(const ScanColumn *column)
{
	IceKind kind = column->field->type.kind;

	return column->metadata == METADATA_COLUMN_NONE &&
		   (kind == ICE_INT || kind == ICE_LONG || kind == ICE_DATE);
}

static KeyFilter *
filter_of_join(const TableScan *scan, const JoinKey *key, const ScanColumn *column)
{
	HashJoinTable table = key->join->hj_HashTable;
	KeyList list = {.desc = ExecGetResultType(innerPlanState(key->join)),
					.attribute = key->inner_attribute,
					.offset = column->field->type.kind == ICE_DATE ? EPOCH_DIFFERENCE_DAYS : 0,
					.capacity = FIRST_CAPACITY};
	KeyFilter *filter = NULL;

	if (!holds_all_keys(table) || !reads_as_stored(column) ||
		!join_filter_is_worthwhile(scan, table->totalTuples))
		return NULL;
	list.keys = palloc(sizeof(int64) * list.capacity);
	if (table->parallel_state != NULL)
		add_shared_keys(&list, table);
	else
		add_private_keys(&list, table);
	if (list.count > 0)
		filter = key_filter_create(list.keys, list.count);
	pfree(list.keys);
	return filter;
}

List *
join_filters_create(const TableScan *scan, ScanSpec *spec)
{
	List *filters = NIL;
	ListCell *cell;

	foreach (cell, scan->join_keys)
	{
		const JoinKey *key = lfirst(cell);
		const ScanColumn *column = scan_columns_find(spec->columns, key->attribute);
		KeyFilter *filter = column != NULL ? filter_of_join(scan, key, column) : NULL;

		if (filter == NULL)
			continue;
		filter->column = (int) (column - spec->columns->columns);
		filters = lcons(filter, filters);
		spec->predicate =
			predicate_combine(PRED_AND, spec->predicate, key_filter_range(filter, column->field));
	}
	return filters;
}
