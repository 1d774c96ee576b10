/*
 * scan_work.h
 *		The measure by which a running scan chooses its way: a row that a filter examines is 1.
 */
#ifndef ICE_SCAN_WORK_H
#define ICE_SCAN_WORK_H

#include "exec/estimate.h"

#define WORK_PER_SCAN 2000.0
#define WORK_PER_LOCAL_FILE 10000.0
#define WORK_PER_REMOTE_FILE 500000.0
#define WORK_PER_BYTE_READ 0.5
#define WORK_PER_ROW_STORED 10.0
#define WORK_PER_ROW_SERVED 20.0
#define WORK_PER_ROW_HASHED 20.0

static inline double
work_per_file(const TableVersion *version)
{
	return version_is_local(version) ? WORK_PER_LOCAL_FILE : WORK_PER_REMOTE_FILE;
}

/* Of reading and filtering, before any row is handed out. */
static inline double
work_of_pass(const TableVersion *version, const ScanEstimate *estimate)
{
	return estimate->files_read * work_per_file(version) + estimate->rows_read;
}

#endif
