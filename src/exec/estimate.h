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

/* A predicate in two parts, for one of which ANALYZE has better grounds than the manifests. */
typedef struct SampledShare
{
	const Predicate *sampled;
	double share; /* of the table's rows that pass it */
	const Predicate *rest;
} SampledShare;

/* Whether the files' bounds and counts tell well how many rows pass. */
extern bool estimate_is_reliable(const Predicate *predicate);

/* `sampled` may be NULL.  Manifests stay pinned until the current memory context is reset. */
extern ScanEstimate estimate_scan(const TableVersion *version, const Predicate *predicate,
								  const SampledShare *sampled);

/* Whether the table lies on a local file system, where opening a file is cheap. */
extern bool version_is_local(const TableVersion *version);

#endif
