/*
 * row_marks.h
 *		The rows that an UPDATE or DELETE has seen, and those among them that it takes away.
 *
 * A row travels from the scan to the change as a ctid, which means something only to the statement.
 */
#ifndef ICE_ROW_MARKS_H
#define ICE_ROW_MARKS_H

#include "storage/itemptr.h"

#include "base/bytes_map.h"
#include "exec/deletes/deleted_rows.h"
#include "exec/row_scan.h"

typedef struct MarkedFile
{
	const char *path;
	int number;
	List *blocks; /* the block number, plus one, of each run of its positions that was seen */

	bool is_whole; /* it goes without having been read */
	int64 count;
	DeletedRows rows;

	/* From its manifest entry, once that has been looked up: */
	bool is_found;
	ScanFile file;
	int64 first_row_id;
} MarkedFile;

typedef struct RowMarks
{
	MemoryContext context;
	const Predicate *filter; /* which all seen rows pass; NULL until the scan starts */
	List *files;			 /* of MarkedFile, by number */
	BytesMap *files_by_path;
	MarkedFile *last_file;
	List *blocks;

	/* Whether all that the scan returns is marked, and nothing else is done with it. */
	bool takes_every_row;
	ScanAdvisor advisor;
	uint64 *unread_rows; /* if not NULL, a counter of the rows in whole files */
} RowMarks;

/* In the current memory context. */
extern RowMarks *row_marks_create(void);

/*
 * To be called before each pass of the scan.  `is_exact` if it returns all that pass its predicate.
 */
extern void row_marks_watch_scan(RowMarks *marks, ScanSpec *spec, bool is_exact);

/* The id of the row that the scan has just returned. */
extern ItemPointerData row_marks_identify(RowMarks *marks, const RowScan *scan);

/* Returns the row's file and position, or NULL if it was marked already. */
extern const MarkedFile *row_marks_mark(RowMarks *marks, const ItemPointerData *id,
										int64 *position);

/* Makes the set long enough for that many words, in the memory context that it lies in. */
extern void deleted_rows_extend(DeletedRows *rows, int64 word_count);

#endif
