/*
 * sample.h
 *		A random sample of a table's live rows.
 */
#ifndef ICE_SAMPLE_H
#define ICE_SAMPLE_H

#include "access/htup.h"

#include "exec/batch_scan.h"

typedef struct Sample
{
	/* Given: */
	TupleDesc desc;
	MemoryContext context; /* for the rows */
	int capacity;
	HeapTuple *rows; /* filled in the order of a scan */

	int count;
	double rows_seen;  /* live ones, in the row groups that were read */
	double table_rows; /* extrapolated from them */
} Sample;

/* A table with more than this many rows for each one wanted may be read only in part. */
#define ROWS_READ_PER_SAMPLE_ROW 100

/* The spec has every column, and no predicate.  Leaves garbage in the current memory context. */
extern void sample_take(Sample *sample, const ScanSpec *spec);

#endif
