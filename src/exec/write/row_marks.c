/*
 * row_marks.c
 *		Identifying and marking the rows that a statement changes, at a bit for each row.
 */
#include "postgres.h"

#include "exec/write/row_marks.h"

#define ROWS_PER_BLOCK 32768
#define WORD_BITS 64

/* What the block number of a ctid stands for. */
typedef struct RowBlock
{
	MarkedFile *file;
	int64 first;
} RowBlock;

RowMarks *
row_marks_create(void)
{
	RowMarks *marks = palloc0(sizeof(RowMarks));

	marks->context = CurrentMemoryContext;
	marks->files_by_path = bytes_map_create();
	return marks;
}

static MarkedFile *
file_at(RowMarks *marks, const char *path)
{
	void **slot;

	if (marks->last_file != NULL && strcmp(marks->last_file->path, path) == 0)
		return marks->last_file;
	slot = bytes_map_slot(marks->files_by_path, bytes_of_string(path));
	if (*slot == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(marks->context);
		MarkedFile *file = *slot = palloc(sizeof(MarkedFile));

		*file = (MarkedFile){pstrdup(path), list_length(marks->files), .rows = {0, palloc(0)}};
		marks->files = lappend(marks->files, file);
		MemoryContextSwitchTo(caller);
	}
	return marks->last_file = *slot;
}

static bool
take_whole_file(void *arg, const FileSummary *summary)
{
	RowMarks *marks = arg;
	MarkedFile *file;

	if (!summary->all_rows_count)
		return false;
	file = file_at(marks, summary->path);
	if (!file->is_whole && marks->unread_rows != NULL)
		*marks->unread_rows += summary->record_count;
	file->is_whole = true;
	return true;
}

/* A second pass may have other parameters. */
void
row_marks_watch_scan(RowMarks *marks, ScanSpec *spec, bool is_exact)
{
	MemoryContext caller = MemoryContextSwitchTo(marks->context);

	if (marks->filter == NULL)
		marks->filter = predicate_copy(spec->predicate);
	else if (marks->filter->op != PRED_TRUE)
		marks->filter = predicate_constant(true);
	MemoryContextSwitchTo(caller);
	if (marks->takes_every_row && is_exact && spec->advisor == NULL)
	{
		marks->advisor = (ScanAdvisor){.settle = take_whole_file, .arg = marks};
		spec->advisor = &marks->advisor;
	}
}

static void
add_block(RowMarks *marks, MarkedFile *file, int index)
{
	MemoryContext caller = MemoryContextSwitchTo(marks->context);
	RowBlock *block = palloc(sizeof(RowBlock));

	*block = (RowBlock){file, (int64) index * ROWS_PER_BLOCK};
	marks->blocks = lappend(marks->blocks, block);
	while (list_length(file->blocks) <= index)
		file->blocks = lappend_int(file->blocks, 0);
	lfirst_int(list_nth_cell(file->blocks, index)) = list_length(marks->blocks);
	MemoryContextSwitchTo(caller);
}

ItemPointerData
row_marks_identify(RowMarks *marks, const RowScan *scan)
{
	int64 position;
	const char *path = row_scan_file(scan, &position);
	MarkedFile *file = file_at(marks, path);
	int index = (int) (position / ROWS_PER_BLOCK);
	ItemPointerData id;

	if (position > PG_UINT32_MAX)
		ice_too_large("cannot change rows of file \"%s\", which has more than %u", path,
					  PG_UINT32_MAX);
	if (index >= list_length(file->blocks) || list_nth_int(file->blocks, index) == 0)
		add_block(marks, file, index);
	ItemPointerSet(&id, list_nth_int(file->blocks, index) - 1, position % ROWS_PER_BLOCK + 1);
	return id;
}

void
deleted_rows_extend(DeletedRows *rows, int64 word_count)
{
	if (word_count <= rows->word_count)
		return;
	rows->words = repalloc(rows->words, sizeof(uint64) * word_count);
	memset(rows->words + rows->word_count, 0, sizeof(uint64) * (word_count - rows->word_count));
	rows->word_count = word_count;
}

const MarkedFile *
row_marks_mark(RowMarks *marks, const ItemPointerData *id, int64 *position)
{
	const RowBlock *block;
	MarkedFile *file;
	int64 word;
	uint64 bit;

	if (!ItemPointerIsValid(id) ||
		ItemPointerGetBlockNumber(id) >= (BlockNumber) list_length(marks->blocks))
		elog(ERROR, "the row to change was not returned by the table's scan");
	block = list_nth(marks->blocks, (int) ItemPointerGetBlockNumber(id));
	file = block->file;
	*position = block->first + ItemPointerGetOffsetNumber(id) - 1;
	word = *position / WORD_BITS;
	bit = UINT64CONST(1) << *position % WORD_BITS;
	if (word >= file->rows.word_count)
		deleted_rows_extend(&file->rows, word + word / 2 + 1);
	if (file->rows.words[word] & bit)
		return NULL;
	file->rows.words[word] |= bit;
	file->count++;
	return file;
}
