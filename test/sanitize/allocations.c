/*
 * allocations.c
 *		Lets AddressSanitizer see the extension's palloc() chunks in a stock server.
 *
 * Only the library of `make test-sanitized` has this file: the linker sends the extension's calls
 * here.  A memory context gives a large chunk a malloc() block of its own, and frees that with the
 * chunk.  So every chunk is made large, and what was added to it is poisoned.  That finds overruns
 * to the byte, and use after pfree() or a reset.  It misses an access just before a chunk, and the
 * chunks that the server allocates for us, such as those of a List or a StringInfo.
 */
#include "postgres.h"

#include <sanitizer/asan_interface.h>

#include "utils/memutils.h"

/*
 * In the extension's own contexts, blocks are so small that a chunk of 16 bytes is large, so that
 * they hold about as much as they do otherwise.  A server with assertions would refuse that.
 */
#define OWN_BLOCK_SIZE 104
#define OWN_FIRST_BLOCK_SIZE 512
#define OWN_LARGE_CHUNK 16
#define LARGE_CHUNK (ALLOCSET_SEPARATE_THRESHOLD + 1)

/* The linker's names for this library's bounds. */
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char _end[] __attribute__((visibility("hidden")));

/* Declares the server's function and our wrapper, and begins the wrapper's definition. */
#define WRAP(name, ...)                                                                            \
	extern void *__real_##name(__VA_ARGS__);                                                       \
	extern void *__wrap_##name(__VA_ARGS__);                                                       \
	void *__wrap_##name(__VA_ARGS__)

static size_t
padded(MemoryContext context, size_t size)
{
#ifndef USE_ASSERT_CHECKING
	if (context->name >= __ehdr_start && context->name < _end)
		return Max(size, OWN_LARGE_CHUNK);
#endif
	return Max(size, LARGE_CHUNK);
}

static void *
fenced(MemoryContext context, void *chunk, size_t size)
{
	if (chunk != NULL && IsA(context, AllocSetContext))
		ASAN_POISON_MEMORY_REGION((char *) chunk + size, MAXALIGN(padded(context, size)) - size);
	return chunk;
}

WRAP(AllocSetContextCreateInternal, MemoryContext parent, const char *name, Size least,
	 Size first_block, Size largest_block)
{
#ifndef USE_ASSERT_CHECKING
	least = 0;
	first_block = OWN_FIRST_BLOCK_SIZE;
	largest_block = OWN_BLOCK_SIZE;
#endif
	return __real_AllocSetContextCreateInternal(parent, name, least, first_block, largest_block);
}

WRAP(MemoryContextAllocExtended, MemoryContext context, Size size, int flags)
{
	void *chunk =
		__real_MemoryContextAllocExtended(context, padded(context, size), flags & ~MCXT_ALLOC_ZERO);

	if (chunk != NULL && (flags & MCXT_ALLOC_ZERO))
		memset(chunk, 0, size);
	return fenced(context, chunk, size);
}

WRAP(MemoryContextAlloc, MemoryContext context, Size size)
{
	return __wrap_MemoryContextAllocExtended(context, size, 0);
}

WRAP(MemoryContextAllocZero, MemoryContext context, Size size)
{
	return __wrap_MemoryContextAllocExtended(context, size, MCXT_ALLOC_ZERO);
}

WRAP(MemoryContextAllocHuge, MemoryContext context, Size size)
{
	return __wrap_MemoryContextAllocExtended(context, size, MCXT_ALLOC_HUGE);
}

WRAP(palloc, Size size)
{
	return __wrap_MemoryContextAllocExtended(CurrentMemoryContext, size, 0);
}

WRAP(palloc0, Size size)
{
	return __wrap_MemoryContextAllocExtended(CurrentMemoryContext, size, MCXT_ALLOC_ZERO);
}

WRAP(palloc_extended, Size size, int flags)
{
	return __wrap_MemoryContextAllocExtended(CurrentMemoryContext, size, flags);
}

WRAP(pstrdup, const char *text)
{
	return strcpy(__wrap_palloc(strlen(text) + 1), text);
}

WRAP(repalloc, void *chunk, Size size)
{
	MemoryContext context = GetMemoryChunkContext(chunk);

	return fenced(context, __real_repalloc(chunk, padded(context, size)), size);
}

WRAP(repalloc_huge, void *chunk, Size size)
{
	MemoryContext context = GetMemoryChunkContext(chunk);

	return fenced(context, __real_repalloc_huge(chunk, padded(context, size)), size);
}
