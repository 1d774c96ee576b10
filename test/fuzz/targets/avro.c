/*
 * avro.c
 *		Fuzzes Avro's framing, schemas and records.
 */
#include "postgres.h"

#include "fuzz/data_file.h"

void
fuzz_target(Bytes input)
{
	fuzz_data_file(FORMAT_AVRO, input);
}

size_t
fuzz_mutate(uint8 *data, size_t length, size_t capacity)
{
	return fuzz_mutate_avro(data, length, capacity);
}
