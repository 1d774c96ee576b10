/*
 * run.c
 *		Runs an input, and tells a clean error from a fault.
 */
#include "postgres.h"

#include <sanitizer/asan_interface.h>

#include "base/limits.h"
#include "fuzz/fuzz.h"
#include "shim/shim.h"

/*
 * With so low a limit, small inputs find any allocation that escapes it.  The cap leaves room for
 * arrays that double after they were checked.
 */
#define READ_MEMORY_MB 8
#define MEMORY_CAP (ICE_MEGABYTE * 5 * READ_MEMORY_MB)

void
fuzz_step(void (*step)(void *arg), void *arg)
{
	int sqlstate = shim_try(step, arg);

	if (sqlstate != ERRCODE_INTERNAL_ERROR && sqlstate != ERRCODE_OUT_OF_MEMORY)
		return;
	shim_print_error();
	fflush(stdout);
	abort();
}

static void
run_target(void *input)
{
	fuzz_target(*(Bytes *) input);
}

void
fuzz_run(Bytes input)
{
	read_limits.memory = READ_MEMORY_MB * 1024;
	shim_memory_cap = MEMORY_CAP;
	fuzz_step(run_target, &input);
}

void
fuzz_use_bytes(Bytes bytes)
{
	const uint8 *bad = __asan_region_is_poisoned((void *) bytes.data, bytes.length);

	/* Reading it brings the report. */
	if (bad != NULL)
		elog(ERROR, "byte %d is not ours to read", *bad);
}

void
fuzz_use_string(const char *text)
{
	if (text != NULL)
		fuzz_use_bytes(bytes_of_string(text));
}
