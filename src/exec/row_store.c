/*
 * row_store.c
 *		A run of rows in the order of their hashes, with a directory of where each bucket starts.
 *
 * A row is a minimal tuple behind a RecordHeader.  The run stays in memory while it
 * fits, and otherwise moves to a temporary file as a whole; a look-up then costs about one read.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "commands/tablespace.h"
#include "executor/tuptable.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "storage/buffile.h"
#include "utils/memutils.h"

#include "exec/hash_sort.h"
#include "exec/row_store.h"

#define HASH_BITS 32

#define ROWS_PER_BUCKET 2

/* The directory's share of work_mem is one in this many. */
#define DIRECTORY_SHARE 4

struct RowStore
{
	MemoryContext context;
	int column_count;
	int *positions;		  /* of each kept attribute in the caller's arrays */
	TupleTableSlot *slot; /* of those attributes */
	HashSort *sort;		  /* until the store is finished, if it is hashed */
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
	kept = CreateTemplateTupleDesc(store->column_count);
	for (int i = 0; i < store->column_count; i++)
		TupleDescInitEntry(kept, (AttrNumber) (i + 1), NULL,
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

	store->context = context;
	store->slot = MakeSingleTupleTableSlot(kept, &TTSOpsMinimalTuple);
	initStringInfo(&store->memory);
	if (is_hashed)
		store->sort = hash_sort_create();
	MemoryContextSwitchTo(caller);
	return store;
}

static void
move_to_file(RowStore *store)
{
	MemoryContext caller = MemoryContextSwitchTo(store->context);

	PrepareTempTablespaces();
	store->file = BufFileCreateTemp(false);
	for (int done = 0; done < store->memory.len; done += BLCKSZ)
	{
		CHECK_FOR_INTERRUPTS();
		BufFileWrite(store->file, store->memory.data + done, Min(store->memory.len - done, BLCKSZ));
	}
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

static void
append_row(RowStore *store, uint32 hash, void *tuple, size_t length)
{
	char padding[MAXIMUM_ALIGNOF] = {0};
	RecordHeader header = {hash, (uint32) MAXALIGN(length)};

	if (store->file == NULL && store->length + sizeof(header) + header.length >=
								   Min((size_t) work_mem * 1024, MaxAllocSize / 2))
		move_to_file(store);
	append_bytes(store, &header, sizeof(header));
	append_bytes(store, tuple, length);
	append_bytes(store, padding, header.length - length);
}

void
row_store_add(RowStore *store, uint32 hash, const Datum *values, const bool *nulls)
{
	TupleTableSlot *slot = ExecClearTuple(store->slot);
	MinimalTuple tuple;

	for (int i = 0; i < store->column_count; i++)
	{
		slot->tts_values[i] = values[store->positions[i]];
		slot->tts_isnull[i] = nulls[store->positions[i]];
	}
	tuple = ExecFetchSlotMinimalTuple(ExecStoreVirtualTuple(slot), NULL);
	if (store->sort != NULL)
		hash_sort_add(store->sort, hash, tuple, tuple->t_len);
	else
		append_row(store, 0, tuple, tuple->t_len);
	store->row_count++;
}

static int
bucket_of(const RowStore *store, uint32 hash)
{
	return (int) ((uint64) hash >> (HASH_BITS - store->bucket_bits));
}

/* Returns how many buckets have got their start. */
static int
append_sorted_rows(RowStore *store)
{
	int started = 0;
	RecordHeader *row;

	while ((row = hash_sort_next(store->sort)) != NULL)
	{
		while (started <= bucket_of(store, row->hash))
			store->bucket_starts[started++] = store->length;
		append_row(store, row->hash, row + 1, row->length);
	}
	hash_sort_end(store->sort);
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
	int bucket = bucket_of(store, hash);

	store->hash = hash;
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
		RecordHeader header = *(RecordHeader *) take_bytes(store, sizeof(RecordHeader));
		MinimalTuple tuple = (MinimalTuple) take_bytes(store, header.length);

		if (header.hash == store->hash)
		{
			slot_getallattrs(ExecStoreMinimalTuple(tuple, store->slot, false));
			for (int i = 0; i < store->column_count; i++)
			{
				values[store->positions[i]] = store->slot->tts_values[i];
				nulls[store->positions[i]] = store->slot->tts_isnull[i];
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
		hash_sort_end(store->sort);
	if (store->file != NULL)
		BufFileClose(store->file);
	MemoryContextDelete(store->context);
}
