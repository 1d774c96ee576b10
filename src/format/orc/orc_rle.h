/*
 * orc_rle.h
 *		ORC's run-length encodings of bytes, booleans and integers.
 *
 * A decoder starts as zeros with its stream, and for integers its two flags, set.
 */
#ifndef ICE_ORC_RLE_H
#define ICE_ORC_RLE_H

#include "format/orc/orc_stream.h"

#define ORC_MAX_RUN 512

typedef struct ByteRuns
{
	OrcStream stream;
	int left; /* in the current run */
	bool repeats;
	uint8 value;

	/* For booleans: the byte that is being taken apart, from the top. */
	uint8 bits;
	int bits_left;
} ByteRuns;

typedef struct IntegerRuns
{
	OrcStream stream;
	bool is_signed;
	bool is_version_2;
	int used;
	int length;
	uint64 *run; /* the latest run, if only a part of it was asked for */
} IntegerRuns;

extern void byte_runs_read(ByteRuns *runs, uint8 *into, size_t count);
extern void byte_runs_skip(ByteRuns *runs, uint64 count);

/* Both return how many were true. */
extern int boolean_runs_read(ByteRuns *runs, bool *into, int count);
extern uint64 boolean_runs_skip(ByteRuns *runs, uint64 count);

extern void integer_runs_read(IntegerRuns *runs, int64 *into, int count);
extern void integer_runs_skip(IntegerRuns *runs, uint64 count);

/* Skips lengths, and returns their sum. */
extern uint64 integer_runs_sum(IntegerRuns *runs, uint64 count);

#endif
