/*
 * orc.c
 *		Fuzzes ORC's footers and streams.
 */
#include "postgres.h"

#include "fuzz/data_file.h"

void
fuzz_target(Bytes input)
{
	fuzz_data_file(FORMAT_ORC, input);
}

size_t
fuzz_mutate(uint8 *data, size_t length, size_t capacity)
{
	return fuzz_mutate_orc(data, length, capacity);
}
