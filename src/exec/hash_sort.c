/*
 * hash_sort.c
 *		Runs that are sorted in memory, and merged from a temporary file if there are several.
 */
#include "postgres.h"

#include "commands/tablespace.h"
#include "lib/binaryheap.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "nodes/pg_list.h"
#include "storage/buffile.h"
#include "utils/memutils.h"

#include "exec/hash_sort.h"

#define RADIX_BITS 8
#define HASH_SHIFT 32
#define PREFETCH_DISTANCE 16

/* Sorting takes two keys for each record. */
#define KEY_BYTES (2 * sizeof(uint64))

typedef struct Run
{
	int64 position; /* in the file, of what has not been read into `window` */
	int64 end;
	uint32 hash;		   /* of the current record */
	StringInfoData window; /* its cursor is at the current record */
} Run;

struct HashSort
{
	MemoryContext context;

	/* The records that are not in a run yet, and once sorted their hashes and offsets. */
	StringInfoData records;
	size_t record_count;
	uint64 *keys;
	size_t next_key;

	BufFile *file;
	int64 file_length;
	List *runs;
	binaryheap *merge;
	int window_size;
};

HashSort *
hash_sort_create(void)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw sort", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	HashSort *sort = palloc0(sizeof(HashSort));

	sort->context = context;
	initStringInfo(&sort->records);
	MemoryContextSwitchTo(caller);
	return sort;
}

static RecordHeader *
record_at(const StringInfoData *bytes, uint32 offset)
{
	return (RecordHeader *) (bytes->data + offset);
}

static int
record_size(const RecordHeader *record)
{
	return (int) (sizeof(RecordHeader) + record->length);
}

static void
radix_pass(const uint64 *from, uint64 *to, size_t count, int shift)
{
	size_t places[1 << RADIX_BITS] = {0};
	size_t total = 0;

	CHECK_FOR_INTERRUPTS();
	for (size_t i = 0; i < count; i++)
		places[(uint8) (from[i] >> shift)]++;
	for (int digit = 0; digit < lengthof(places); digit++)
	{
		total += places[digit];
		places[digit] = total - places[digit];
	}
	for (size_t i = 0; i < count; i++)
		to[places[(uint8) (from[i] >> shift)]++] = from[i];
}

static void
sort_records(HashSort *sort)
{
	size_t count = sort->record_count;
	uint64 *keys = MemoryContextAlloc(sort->context, KEY_BYTES * count);
	uint32 offset = 0;

	for (size_t i = 0; i < count; i++)
	{
		keys[i] = (uint64) record_at(&sort->records, offset)->hash << HASH_SHIFT | offset;
		offset += record_size(record_at(&sort->records, offset));
	}
	for (int shift = HASH_SHIFT; shift < 64; shift += 2 * RADIX_BITS)
	{
		radix_pass(keys, keys + count, count, shift);
		radix_pass(keys + count, keys, count, shift + RADIX_BITS);
	}
	sort->keys = keys;
}

/* The record of a sorted key.  Later ones are fetched meanwhile, since they lie all over. */
static RecordHeader *
sorted_record(const HashSort *sort, size_t index)
{
	if (index + PREFETCH_DISTANCE < sort->record_count)
		__builtin_prefetch(
			record_at(&sort->records, (uint32) sort->keys[index + PREFETCH_DISTANCE]));
	return record_at(&sort->records, (uint32) sort->keys[index]);
}

static void
write_run(HashSort *sort)
{
	MemoryContext caller = MemoryContextSwitchTo(sort->context);
	Run *run = palloc0(sizeof(Run));

	if (sort->file == NULL)
	{
		PrepareTempTablespaces();
		sort->file = BufFileCreateTemp(false);
	}
	sort_records(sort);
	for (size_t i = 0; i < sort->record_count; i++)
	{
		RecordHeader *record = sorted_record(sort, i);

		CHECK_FOR_INTERRUPTS();
		BufFileWrite(sort->file, record, record_size(record));
	}
	run->position = sort->file_length;
	run->end = sort->file_length += sort->records.len;
	sort->runs = lappend(sort->runs, run);

	pfree(sort->keys);
	sort->keys = NULL;
	sort->record_count = 0;
	resetStringInfo(&sort->records);
	MemoryContextSwitchTo(caller);
}

void
hash_sort_add(HashSort *sort, uint32 hash, const void *record, size_t length)
{
	RecordHeader header = {hash, (uint32) MAXALIGN(length)};
	size_t needed = sort->records.len + record_size(&header) + KEY_BYTES * sort->record_count;
	RecordHeader *copy;

	if (sort->record_count > 0 && needed >= Min((size_t) work_mem * 1024, MaxAllocSize / 4))
		write_run(sort);
	enlargeStringInfo(&sort->records, record_size(&header));
	copy = record_at(&sort->records, sort->records.len);
	*copy = header;
	memcpy(copy + 1, record, length);
	memset((char *) (copy + 1) + length, 0, header.length - length);
	sort->records.len += record_size(&header);
	sort->record_count++;
}

/* Makes sure of that many bytes after the window's cursor. */
static void
run_fill(const HashSort *sort, Run *run, int length)
{
	StringInfo window = &run->window;
	int amount;

	if (window->len - window->cursor >= length)
		return;
	window->len -= window->cursor;
	memmove(window->data, window->data + window->cursor, window->len);
	window->cursor = 0;
	amount = (int) Min(Max(length, sort->window_size) - window->len, run->end - run->position);
	enlargeStringInfo(window, amount);
	if (BufFileSeek(sort->file, 0, run->position, SEEK_SET) != 0 ||
		BufFileRead(sort->file, window->data + window->len, amount) != amount)
		ereport(ERROR, errcode(ERRCODE_IO_ERROR),
				errmsg("could not read the temporary file of an Iceberg scan"));
	window->len += amount;
	run->position += amount;
}

static RecordHeader *
run_record(const Run *run)
{
	return record_at(&run->window, run->window.cursor);
}

/* Reads the record at the cursor.  False at the run's end. */
static bool
run_load(const HashSort *sort, Run *run)
{
	if (run->window.cursor == run->window.len && run->position == run->end)
		return false;
	run_fill(sort, run, sizeof(RecordHeader));
	run_fill(sort, run, record_size(run_record(run)));
	run->hash = run_record(run)->hash;
	return true;
}

/* The heap has its greatest on top, so the order is reversed. */
static int
compare_runs(Datum a, Datum b, void *unused)
{
	uint32 first = ((const Run *) DatumGetPointer(a))->hash;
	uint32 second = ((const Run *) DatumGetPointer(b))->hash;

	return (first < second) - (first > second);
}

static void
start_merge(HashSort *sort)
{
	MemoryContext caller = MemoryContextSwitchTo(sort->context);
	int run_count = list_length(sort->runs) + 1;
	ListCell *cell;

	write_run(sort);
	pfree(sort->records.data);
	sort->window_size = (int) Min(Max((int64) work_mem * 512 / run_count, 1024), 16 * BLCKSZ);
	sort->merge = binaryheap_allocate(run_count, compare_runs, NULL);
	foreach (cell, sort->runs)
	{
		Run *run = lfirst(cell);

		initStringInfo(&run->window);
		if (run_load(sort, run))
			binaryheap_add(sort->merge, PointerGetDatum(run));
	}
	MemoryContextSwitchTo(caller);
}

static void
advance_merge(HashSort *sort)
{
	Run *run = (Run *) DatumGetPointer(binaryheap_first(sort->merge));

	run->window.cursor += record_size(run_record(run));
	if (run_load(sort, run))
		binaryheap_replace_first(sort->merge, PointerGetDatum(run));
	else
		binaryheap_remove_first(sort->merge);
}

RecordHeader *
hash_sort_next(HashSort *sort)
{
	CHECK_FOR_INTERRUPTS();
	if (sort->file == NULL)
	{
		if (sort->keys == NULL)
			sort_records(sort);
		if (sort->next_key == sort->record_count)
			return NULL;
		return sorted_record(sort, sort->next_key++);
	}
	if (sort->merge == NULL)
		start_merge(sort);
	else if (!binaryheap_empty(sort->merge))
		advance_merge(sort);
	if (binaryheap_empty(sort->merge))
		return NULL;
	return run_record((const Run *) DatumGetPointer(binaryheap_first(sort->merge)));
}

void
hash_sort_end(HashSort *sort)
{
	if (sort->file != NULL)
		BufFileClose(sort->file);
	MemoryContextDelete(sort->context);
}
