/*
 * join_filter.c
 *		Making a scan's filters from the keys on the other side of its hash joins.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "executor/executor.h"
#include "executor/hashjoin.h"
#include "miscadmin.h"

#include "fdw/join_filter.h"
#include "fdw/key_source.h"
#include "fdw/scan_work.h"

typedef struct HashedKeys
{
	TupleDesc desc; /* of the hashed rows */
	AttrNumber attribute;
	Oid type;
	KeyList keys;
} HashedKeys;

bool
join_filter_is_worthwhile(const TableScan *scan, double keys)
{
	return keys * 2 <= scan->plan->scan.plan.plan_rows;
}

static void
add_key(HashedKeys *list, HashJoinTuple hashed)
{
	MinimalTuple minimal = HJTUPLE_MINTUPLE(hashed);
	HeapTupleData tuple = {.t_len = minimal->t_len + MINIMAL_TUPLE_OFFSET,
						   .t_data = (HeapTupleHeader) ((char *) minimal - MINIMAL_TUPLE_OFFSET)};
	bool is_null;
	Datum key = heap_getattr(&tuple, list->attribute, list->desc, &is_null);

	CHECK_FOR_INTERRUPTS();
	if (!is_null)
		key_list_add(&list->keys, key_of_datum(key, list->type));
}

/* In the order of memory, which is much faster than following the buckets' chains. */
static void
add_private_keys(HashedKeys *list, HashJoinTable table)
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
add_shared_keys(HashedKeys *list, HashJoinTable table)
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

static KeyFilter *
filter_of_join(const TableScan *scan, const JoinKey *key)
{
	HashJoinTable table = key->join->hj_HashTable;
	HashedKeys list = {ExecGetResultType(innerPlanState(key->join)), key->inner_attribute};

	if (!holds_all_keys(table) || !join_filter_is_worthwhile(scan, table->totalTuples))
		return NULL;
	list.type = TupleDescAttr(list.desc, list.attribute - 1)->atttypid;
	if (table->parallel_state != NULL)
		add_shared_keys(&list, table);
	else
		add_private_keys(&list, table);
	return key_filter_create(&list.keys);
}

void
join_filters_prepare(TableScan *scan)
{
	const WantedKeys *wanted = scan->wanted_keys;

	if (wanted != NULL && wanted->parameter == NULL &&
		key_pass_work(wanted->source) < scan->plan->scan.plan.plan_rows * WORK_PER_ROW_HASHED / 2)
		scan->wanted_filter = key_pass_run(wanted->source).filter;
}

List *
join_filters_create(const TableScan *scan, ScanSpec *spec)
{
	List *filters = NIL;
	ListCell *cell;

	if (scan->wanted_filter != NULL)
		filters = key_filters_add(filters, scan->wanted_filter, scan->wanted_keys->attribute, spec);
	foreach (cell, scan->join_keys)
	{
		const JoinKey *key = lfirst(cell);

		if (key_column_find(spec->columns, key->attribute) != NULL)
			filters = key_filters_add(filters, filter_of_join(scan, key), key->attribute, spec);
	}
	return filters;
}
