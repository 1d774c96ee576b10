/*
 * replay.c
 *		Runs a target on files, without libFuzzer, and prints a line after each.
 *
 * fuzz_NAME FILE...
 */
#include "postgres.h"

#include "fuzz/fuzz.h"
#include "shim/shim.h"

size_t
fuzz_mutate_bytes(uint8 *data, size_t length, size_t capacity)
{
	return length;
}

static void
replay_file(void *path)
{
	ByteSource *source = &shim_file_open(path)->source;

	fprintf(stderr, "running %s\n", (char *) path);
	fuzz_run(byte_source_fetch(source, 0, byte_source_size(source)));
	printf("{\"peak_memory\": %zu}\n", shim_peak_memory);
}

int
main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		shim_run(replay_file, argv[i]);
	return EXIT_SUCCESS;
}
