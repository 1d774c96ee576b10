/*
 * column_match.h
 *		Which Iceberg field a foreign table's column stands for.
 */
#ifndef ICE_COLUMN_MATCH_H
#define ICE_COLUMN_MATCH_H

#include "resolve/resolve.h"

/* Whether the table was dropped and created again since its columns' field ids were stored. */
extern bool table_was_recreated(const IceTable *table, const TableMetadata *metadata);
extern bool table_has_other_uuid(const IceTable *table, const char *uuid);

/*
 * The top-level field of `schema` for a column: by its field id, unless it has none or
 * `by_name` is set; else by its exact name; else by its name in any case, if only one has that.
 * NULL if there is none.
 */
extern const IceField *column_match(const IceField *schema, const ColumnOptions *column,
									bool by_name);

#endif
