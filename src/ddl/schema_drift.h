/*
 * schema_drift.h
 *		How a foreign table's columns differ from its Iceberg table's schema.
 */
#ifndef ICE_SCHEMA_DRIFT_H
#define ICE_SCHEMA_DRIFT_H

#include "resolve/resolve.h"

/* Raises a NOTICE that names the columns that changed upstream, if any did. */
extern void schema_drift_notice(const IceTable *table, const TableMetadata *metadata);

#endif
