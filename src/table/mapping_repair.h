/*
 * mapping_repair.h
 *		Name mappings whose field ids are not the table's.
 */
#ifndef ICE_MAPPING_REPAIR_H
#define ICE_MAPPING_REPAIR_H

#include "table/schema.h"

/*
 * Hive's migration made the mapping before the table gave its fields new ids.  A field never
 * moves to another parent, so an id that the table's first schema has elsewhere proves that.
 * Such a mapping gets, in place, the ids of that schema's fields of the same names.
 */
extern void name_mapping_repair(FlatMapping *root, const FlatField *first_schema);

#endif
