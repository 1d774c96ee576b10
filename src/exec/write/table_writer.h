/*
 * table_writer.h
 *		From rows to data files: partitioned, sorted and sized as the table asks, in bounded memory.
 */
#ifndef ICE_TABLE_WRITER_H
#define ICE_TABLE_WRITER_H

#include "base/vector.h"
#include "commit/write.h"

typedef struct TableWriter TableWriter;

/*
 * The fields of the rows to write: the table's current ones.  For rows that are `rewritten` in a
 * table of version 3, _row_id and _last_updated_sequence_number follow.
 */
extern const IceField *table_writer_schema(const TableWrite *write, bool rewritten);

/* It lives in a child of the current memory context, and keeps the pointers. */
extern TableWriter *table_writer_begin(TableWrite *write, const IceField *schema);

/* Takes some rows of a vector for each field of the schema, in that field's type and shape. */
extern void table_writer_add(TableWriter *writer, const Vector *const *columns,
							 const Selection *rows);

/* Adds the last files to the write, and frees the writer. */
extern void table_writer_finish(TableWriter *writer);

/* Raises now what the table's spec or properties would make a writer of these rows raise. */
extern void table_writer_check(TableWrite *write, const IceField *schema,
							   const Vector *const *columns, const Selection *rows);

#endif
