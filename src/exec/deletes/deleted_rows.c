/*
 * deleted_rows.c
 *		Setting and testing the bits of deleted rows.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"

#include "exec/deletes/deleted_rows.h"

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

/* The first deleted position from `from` on, or `end` if there is none before that. */
static int64
next_deleted(const DeletedRows *deleted, int64 from, int64 end)
{
	while (from < end && from / BITS_PER_WORD < deleted->word_count)
	{
		uint64 rest = deleted->words[from / BITS_PER_WORD] >> (from % BITS_PER_WORD);

		if (rest != 0)
			return Min(from + pg_rightmost_one_pos64(rest), end);
		from += BITS_PER_WORD - from % BITS_PER_WORD;
	}
	return end;
}

void
deleted_rows_select(const DeletedRows *deleted, RowSpan span, Selection *rows)
{
	uint16 *next = rows->rows;

	for (int row = 0; row < span.count; row++)
	{
		int stop =
			(int) (next_deleted(deleted, span.first + row, span.first + span.count) - span.first);

		for (; row < stop; row++)
			*next++ = (uint16) row;
	}
	rows->count = (int) (next - rows->rows);
}
