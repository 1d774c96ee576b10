/*
 * row_store.c
 *		A run of rows in the order of their hashes, with a directory of where each bucket starts.
 *
 * A row is a minimal tuple whose first attribute is the hash.  The run stays in memory while it
 * fits, and otherwise moves to a temporary file as a whole; a look-up then costs about one read.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "commands/tablespace.h"
#include "executor/tuptable.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "storage/buffile.h"
#include "utils/memutils.h"
#include "utils/tuplesort.h"

#include "exec/row_store.h"

/* Hashes lose a bit, so that they sort as integers. */
#define HASH_BITS 31

#define ROWS_PER_BUCKET 2

/* The directory's share of work_mem is one in this many. */
#define DIRECTORY_SHARE 4

/* Precedes each tuple of the run, which is padded to a multiple of MAXIMUM_ALIGNOF. */
typedef struct RowHeader
{
	uint32 hash;
	uint32 length; /* with the padding */
} RowHeader;

struct RowStore
{
	MemoryContext context;
	int column_count;
	int *positions;		  /* of each kept attribute in the caller's arrays */
	TupleTableSlot *slot; /* the hash, and then those attributes */
	Tuplesortstate *sort; /* until the store is finished, if it is hashed */
	int64 row_count;

	/* The run is in `file`, if there is one; `memory` then holds the current row. */
	StringInfoData memory;
	BufFile *file;
	int64 length;

	int bucket_bits;
	int64 *bucket_starts; /* and the run's end */

	/* The look-up under way: */
	uint32 hash;
	int64 position;
	int64 end;
};

static TupleDesc
describe_rows(RowStore *store, TupleDesc desc, const Bitmapset *attributes)
{
	TupleDesc kept;
	int attribute = 0;

	store->positions = palloc(sizeof(int) * bms_num_members(attributes));
	while ((attribute = bms_next_member(attributes, attribute)) >= 0)
	{
		if (!TupleDescAttr(desc, attribute - 1)->attisdropped)
			store->positions[store->column_count++] = attribute - 1;
	}
	kept = CreateTemplateTupleDesc(store->column_count + 1);
	TupleDescInitEntry(kept, 1, NULL, INT4OID, -1, 0);
	for (int i = 0; i < store->column_count; i++)
		TupleDescInitEntry(kept, (AttrNumber) (i + 2), NULL,
						   TupleDescAttr(desc, store->positions[i])->atttypid, -1, 0);
	return kept;
}

RowStore *
row_store_create(TupleDesc desc, const Bitmapset *attributes, bool is_hashed)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw row store",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	RowStore *store = palloc0(sizeof(RowStore));
	TupleDesc kept = describe_rows(store, desc, attributes);
	AttrNumber key = 1;
	Oid order = Int4LessOperator;
	Oid collation = InvalidOid;
	bool nulls_first = false;

	store->context = context;
	store->slot = MakeSingleTupleTableSlot(kept, &TTSOpsMinimalTuple);
	initStringInfo(&store->memory);
	if (is_hashed)
		store->sort = tuplesort_begin_heap(kept, 1, &key, &order, &collation, &nulls_first,
										   work_mem, NULL, TUPLESORT_NONE);
	MemoryContextSwitchTo(caller);
	return store;
}

static void
move_to_file(RowStore *store)
{
	MemoryContext caller = MemoryContextSwitchTo(store->context);

	PrepareTempTablespaces();
	store->file = BufFileCreateTemp(false);
	BufFileWrite(store->file, store->memory.data, store->memory.len);
	pfree(store->memory.data);
	initStringInfo(&store->memory);
	MemoryContextSwitchTo(caller);
}

static void
append_bytes(RowStore *store, void *bytes, size_t length)
{
	if (store->file != NULL)
		BufFileWrite(store->file, bytes, length);
	else
		appendBinaryStringInfo(&store->memory, bytes, (int) length);
	store->length += (int64) length;
}

/* Appends the slot's row to the run. */
static void
append_row(RowStore *store, uint32 hash)
{
	char padding[MAXIMUM_ALIGNOF] = {0};
	bool is_copy;
	MinimalTuple tuple = ExecFetchSlotMinimalTuple(store->slot, &is_copy);
	RowHeader header = {hash, MAXALIGN(tuple->t_len)};

	Assert(!is_copy);
	if (store->file == NULL && store->length + sizeof(header) + header.length >=
								   Min((size_t) work_mem * 1024, MaxAllocSize / 2))
		move_to_file(store);
	append_bytes(store, &header, sizeof(header));
	append_bytes(store, tuple, tuple->t_len);
	append_bytes(store, padding, header.length - tuple->t_len);
}

void
row_store_add(RowStore *store, uint32 hash, const Datum *values, const bool *nulls)
{
	TupleTableSlot *slot = ExecClearTuple(store->slot);

	slot->tts_values[0] = UInt32GetDatum(hash >> 1);
	slot->tts_isnull[0] = false;
	for (int i = 0; i < store->column_count; i++)
	{
		slot->tts_values[i + 1] = values[store->positions[i]];
		slot->tts_isnull[i + 1] = nulls[store->positions[i]];
	}
	ExecStoreVirtualTuple(slot);
	if (store->sort != NULL)
		tuplesort_puttupleslot(store->sort, slot);
	else
		append_row(store, 0);
	store->row_count++;
}

static int
bucket_of(const RowStore *store, uint32 hash)
{
	return (int) (hash >> (HASH_BITS - store->bucket_bits));
}

/* Returns how many buckets have got their start. */
static int
append_sorted_rows(RowStore *store)
{
	int started = 0;

	tuplesort_performsort(store->sort);
	while (tuplesort_gettupleslot(store->sort, true, false, store->slot, NULL))
	{
		bool is_null;
		uint32 hash = DatumGetUInt32(slot_getattr(store->slot, 1, &is_null));

		CHECK_FOR_INTERRUPTS();
		while (started <= bucket_of(store, hash))
			store->bucket_starts[started++] = store->length;
		append_row(store, hash);
	}
	tuplesort_end(store->sort);
	store->sort = NULL;
	return started;
}

void
row_store_finish(RowStore *store)
{
	size_t room = Min((size_t) work_mem * 1024 / DIRECTORY_SHARE, MaxAllocSize / 2);
	int64 wanted = Min(store->row_count / ROWS_PER_BUCKET, (int64) (room / sizeof(int64)));
	int started = 1;

	while (store->sort != NULL && (INT64CONST(2) << store->bucket_bits) <= wanted)
		store->bucket_bits++;
	store->bucket_starts =
		MemoryContextAllocZero(store->context, sizeof(int64) * ((1 << store->bucket_bits) + 1));
	if (store->sort != NULL)
		started = append_sorted_rows(store);
	while (started <= 1 << store->bucket_bits)
		store->bucket_starts[started++] = store->length;
}

double
row_store_seek(RowStore *store, uint32 hash)
{
	int bucket = bucket_of(store, hash >> 1);

	store->hash = hash >> 1;
	store->position = store->bucket_starts[bucket];
	store->end = store->bucket_starts[bucket + 1];
	if (store->position == store->end)
		return 0;
	if (store->file != NULL && BufFileSeek(store->file, 0, store->position, SEEK_SET) != 0)
		ereport(ERROR, errcode(ERRCODE_IO_ERROR),
				errmsg("could not seek in the temporary file of an Iceberg scan"));
	return (double) store->row_count * (double) (store->end - store->position) /
		   (double) store->length;
}

/* The run's next bytes, which last until the next call. */
static char *
take_bytes(RowStore *store, uint32 length)
{
	store->position += length;
	if (store->file == NULL)
		return store->memory.data + store->position - length;
	enlargeStringInfo(&store->memory, (int) length);
	if (BufFileRead(store->file, store->memory.data, length) != length)
		ereport(ERROR, errcode(ERRCODE_IO_ERROR),
				errmsg("the temporary file of an Iceberg scan ends too early"));
	return store->memory.data;
}

bool
row_store_next(RowStore *store, Datum *values, bool *nulls)
{
	while (store->position < store->end)
	{
		RowHeader header = *(RowHeader *) take_bytes(store, sizeof(RowHeader));
		MinimalTuple tuple = (MinimalTuple) take_bytes(store, header.length);

		if (header.hash == store->hash)
		{
			slot_getallattrs(ExecStoreMinimalTuple(tuple, store->slot, false));
			for (int i = 0; i < store->column_count; i++)
			{
				values[store->positions[i]] = store->slot->tts_values[i + 1];
				nulls[store->positions[i]] = store->slot->tts_isnull[i + 1];
			}
			return true;
		}
		if (header.hash > store->hash)
			store->position = store->end;
		CHECK_FOR_INTERRUPTS();
	}
	return false;
}

void
row_store_end(RowStore *store)
{
	if (store->sort != NULL)
		tuplesort_end(store->sort);
	if (store->file != NULL)
		BufFileClose(store->file);
	MemoryContextDelete(store->context);
}
