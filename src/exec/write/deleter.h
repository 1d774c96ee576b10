/*
 * deleter.h
 *		Taking marked rows out of a table.
 */
#ifndef ICE_DELETER_H
#define ICE_DELETER_H

#include "commit/write.h"
#include "exec/write/row_marks.h"

/* Adds delete files to the write or drops data files from it, and looks up each marked file. */
extern void delete_marked_rows(TableWrite *write, RowMarks *marks);

#endif
