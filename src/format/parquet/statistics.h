/*
 * statistics.h
 *		What a Parquet column chunk's or page's statistics prove.
 */
#ifndef ICE_PARQUET_STATISTICS_H
#define ICE_PARQUET_STATISTICS_H

#include "format/parquet/schema.h"

/* Fills in the zeroed `stats` of a top-level field. */
extern void parquet_statistics_get(const ParquetFooter *footer, const RowGroup *group,
								   const FileField *field, FieldStats *stats);

/* The same from the statistics of any `row_count` rows. */
extern void parquet_statistics_interpret(const ParquetFooter *footer, const FileField *field,
										 const ChunkStatistics *stored, int64 row_count,
										 FieldStats *stats);

#endif
