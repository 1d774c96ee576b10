/*
 * libfuzzer.c
 *		A target's entry points for libFuzzer.
 */
#include "postgres.h"

#include <time.h>

#include "fuzz/fuzz.h"

/* Processor time, unlike libFuzzer's own time-out, does not depend on the machine's load. */
#define MAX_SECONDS_PER_INPUT 3

extern int LLVMFuzzerTestOneInput(const uint8 *data, size_t length);
extern size_t LLVMFuzzerCustomMutator(uint8 *data, size_t length, size_t capacity, unsigned seed);
extern size_t LLVMFuzzerMutate(uint8 *data, size_t length, size_t capacity);

int
LLVMFuzzerTestOneInput(const uint8 *data, size_t length)
{
	clock_t start = clock();

	fuzz_run(bytes_make(data, length));
	if (clock() - start > MAX_SECONDS_PER_INPUT * CLOCKS_PER_SEC)
	{
		fprintf(stderr, "the input took more than %d seconds\n", MAX_SECONDS_PER_INPUT);
		abort();
	}
	return 0;
}

size_t
fuzz_mutate_bytes(uint8 *data, size_t length, size_t capacity)
{
	return LLVMFuzzerMutate(data, length, capacity);
}

/* One mutation in eight is libFuzzer's own, so that the framing gets damaged too. */
size_t
LLVMFuzzerCustomMutator(uint8 *data, size_t length, size_t capacity, unsigned seed)
{
	srandom(seed);
	if (fuzz_mutate == NULL || random() % 8 == 0)
		return fuzz_mutate_bytes(data, length, capacity);
	return fuzz_mutate(data, length, capacity);
}
