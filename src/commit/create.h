/*
 * create.h
 *		Creating an Iceberg table in any kind of catalog.
 */
#ifndef ICE_CREATE_H
#define ICE_CREATE_H

#include "resolve/resolve.h"
#include "table/new_table.h"

/*
 * Creates the table that a foreign table names, and its namespace if that is missing: at once, or
 * on jdbc with the transaction.  An error if it exists.  Returns its state.
 */
extern const TableState *table_create_in_catalog(const IceTable *table, const NewTable *definition);

#endif
