/*
 * heap_probe.c
 *		Says how much memory a backend holds, with what its libraries took.
 *
 * Unlike the resident size, this is exact, and falls again when memory is freed.
 */
#include "postgres.h"

#include <malloc.h>

#include "fmgr.h"

PG_MODULE_MAGIC;

/* AddressSanitizer has a heap of its own. */
extern size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));

PG_FUNCTION_INFO_V1(heap_bytes);
Datum
heap_bytes(PG_FUNCTION_ARGS)
{
	struct mallinfo2 heap = mallinfo2();

	if (__sanitizer_get_current_allocated_bytes != NULL)
		PG_RETURN_INT64(__sanitizer_get_current_allocated_bytes());
	PG_RETURN_INT64(heap.uordblks + heap.hblkhd);
}
