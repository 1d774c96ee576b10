/*
 * variant.c
 *		Fuzzes variants: one encoded value, or shredded ones in a Parquet file.
 */
#include "postgres.h"

#include "format/variant.h"
#include "fuzz/data_file.h"

static bool
is_parquet(Bytes input)
{
	return bytes_start_with(input, bytes_of_string("PAR1"));
}

void
fuzz_target(Bytes input)
{
	StringInfoData json;

	initStringInfo(&json);
	if (is_parquet(input))
		fuzz_data_file(FORMAT_PARQUET, input);
	else
		variant_append_json(&json, input);
}

size_t
fuzz_mutate(uint8 *data, size_t length, size_t capacity)
{
	if (is_parquet(bytes_make(data, length)))
		return fuzz_mutate_parquet(data, length, capacity);
	return fuzz_mutate_bytes(data, length, capacity);
}
