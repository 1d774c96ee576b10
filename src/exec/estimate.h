/*
 * estimate.h
 *		How many rows a scan will read and return, by the manifests.
 */
#ifndef ICE_ESTIMATE_H
#define ICE_ESTIMATE_H

#include "resolve/resolve.h"

typedef struct ScanEstimate
{
	double table_rows;
	double files_read;
	double rows_read;
	double rows_passing;
} ScanEstimate;

/* Manifests stay pinned until the current memory context is reset. */
extern ScanEstimate estimate_scan(const TableVersion *version, const Predicate *predicate);

#endif
