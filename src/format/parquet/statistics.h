/*
 * statistics.h
 *		What a Parquet column chunk's statistics prove.
 */
#ifndef ICE_PARQUET_STATISTICS_H
#define ICE_PARQUET_STATISTICS_H

#include "format/parquet/schema.h"

/* Fills in the zeroed `stats` of a top-level field. */
extern void parquet_statistics_get(const ParquetFooter *footer, const RowGroup *group,
								   const FileField *field, FieldStats *stats);

#endif
