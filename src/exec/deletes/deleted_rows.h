/*
 * deleted_rows.h
 *		The positions that are deleted from one data file.
 */
#ifndef ICE_DELETED_ROWS_H
#define ICE_DELETED_ROWS_H

#include "exec/deletes/delete_files.h"

/* A bit for each deleted row of one data file. */
typedef struct DeletedRows
{
	int64 word_count;
	uint64 *words;
} DeletedRows;

typedef struct RowMarker
{
	const DeleteStore *store;
	int64 row_count;
	bool again;			 /* the file's rows may be asked for once more */
	DeletedRows deleted; /* whose words are allocated, even if there are none */
} RowMarker;

/* Adds a run of positions to a RowMarker.  Those beyond the file's rows are ignored. */
extern void deleted_rows_mark(void *arg, int64 first, int64 count);

/* Selects the rows of the span that are not deleted. */
extern void deleted_rows_select(const DeletedRows *deleted, RowSpan span, Selection *rows);

#endif
