/*
 * scan_columns.h
 *		The columns that a query uses, bound to the fields of one state of the table.
 */
#ifndef ICE_SCAN_COLUMNS_H
#define ICE_SCAN_COLUMNS_H

#include "access/tupdesc.h"
#include "nodes/bitmapset.h"

#include "exec/type_map.h"
#include "resolve/resolve.h"

typedef struct ScanColumn
{
	AttrNumber attribute;
	const char *name;
	SqlType type;
	const IceField *field; /* for a metadata column, one that describes its values */
	MetadataColumn metadata;
} ScanColumn;

typedef struct ScanColumns
{
	int count;
	ScanColumn *columns;
} ScanColumns;

/*
 * Binds the given attribute numbers of the table's `desc`.  A column without a field, or whose
 * type cannot read its field, is an error.
 */
extern ScanColumns *scan_columns_bind(const IceTable *table, const TableVersion *version,
									  TupleDesc desc, const Bitmapset *attributes);

/* NULL if that attribute was not bound. */
extern const ScanColumn *scan_columns_find(const ScanColumns *columns, AttrNumber attribute);

/* Raises the WARNING that a table's stored field ids no longer apply, if that is so. */
extern void scan_columns_warn_if_recreated(const IceTable *table, const TableMetadata *metadata);

#endif
