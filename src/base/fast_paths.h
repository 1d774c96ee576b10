/*
 * fast_paths.h
 *		Switches for the readers' shortcuts, none of which may change an answer.
 *
 * They are settings, but lie here because the layers that ask them know nothing of settings.
 */
#ifndef ICE_FAST_PATHS_H
#define ICE_FAST_PATHS_H

typedef struct FastPaths
{
	bool simd; /* AVX2, where the processor has it */
	bool page_skipping;
	bool bloom_filters;
	bool dictionary_pruning;
	bool read_ahead; /* of the next row group */
} FastPaths;

extern FastPaths fast_paths;

#endif
