/*
 * updater.h
 *		The new versions of the rows that one statement updates.
 */
#ifndef ICE_UPDATER_H
#define ICE_UPDATER_H

#include "commit/write.h"
#include "exec/write/row_marks.h"

typedef struct Updater Updater;

/* It lives in the current memory context. */
extern Updater *updater_begin(const IceTable *table, TableWrite *write, TupleDesc desc,
							  const Bitmapset *assigned);

/*
 * Takes the values of the columns that are `assigned`, by attribute number; the other fields will
 * be copied from the data file.  Metadata columns that only the commit settles become NULL.
 */
extern void updater_add(Updater *updater, const MarkedFile *file, int64 position,
						const Bitmapset *assigned, const Datum *values, bool *nulls);

/* Writes the rows.  To be called after delete_marked_rows(). */
extern void updater_finish(Updater *updater, const RowMarks *marks);

#endif
