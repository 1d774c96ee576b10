/*
 * deleted_rows.c
 *		Setting and testing the bits of deleted rows.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "exec/deleted_rows.h"

#define BITS_PER_WORD 64

/* The bitmap grows with the positions met, since a file's row count is only its own claim. */
void
deleted_rows_mark(void *arg, int64 first, int64 count)
{
	RowMarker *marker = arg;
	DeletedRows *deleted = &marker->deleted;
	int64 end;

	if (first >= marker->row_count)
		return;
	end = first + Min(count, marker->row_count - first);
	if ((end - 1) / BITS_PER_WORD >= deleted->word_count)
	{
		int64 word_count =
			Min((end / BITS_PER_WORD + 1) * 2, marker->row_count / BITS_PER_WORD + 1);
		size_t size = sizeof(uint64) * word_count;

		delete_store_reserve(marker->store, size);
		deleted->words = repalloc_huge(deleted->words, size);
		memset(deleted->words + deleted->word_count, 0,
			   sizeof(uint64) * (word_count - deleted->word_count));
		deleted->word_count = word_count;
	}
	CHECK_FOR_INTERRUPTS();
	for (int64 row = first; row < end; row++)
		deleted->words[row / BITS_PER_WORD] |= UINT64CONST(1) << (row % BITS_PER_WORD);
}

void
deleted_rows_select(const DeletedRows *deleted, RowSpan span, Selection *rows)
{
	int kept = 0;

	if (span.first / BITS_PER_WORD >= deleted->word_count)
	{
		selection_fill(rows, span.count);
		return;
	}
	for (int row = 0; row < span.count; row++)
	{
		uint64 position = span.first + row;
		int64 word = (int64) (position / BITS_PER_WORD);

		rows->rows[kept] = (uint16) row;
		kept += word >= deleted->word_count ||
				(deleted->words[word] >> (position % BITS_PER_WORD) & 1) == 0;
	}
	rows->count = kept;
}
