/*
 * memory.c
 *		Memory contexts in which each allocation is one of malloc's, so that sanitizers see it.
 */
#include "postgres.h"

#include <sanitizer/asan_interface.h>

#include "lib/ilist.h"
#include "utils/memutils.h"

#include "shim/shim.h"

typedef struct Context
{
	MemoryContextData header;
	dlist_head chunks;
	dlist_head children;
	dlist_node sibling;
} Context;

typedef struct Chunk
{
	dlist_node node;
	MemoryContext context;
	size_t size;
	char fence[16]; /* poisoned, so that an access just before the allocation is seen */
} Chunk;

MemoryContext TopMemoryContext;
MemoryContext CurrentMemoryContext;
size_t shim_peak_memory;
size_t shim_memory_cap = SIZE_MAX;

static size_t memory_in_use;

MemoryContext
AllocSetContextCreateInternal(MemoryContext parent, const char *name, Size minContextSize,
							  Size initBlockSize, Size maxBlockSize)
{
	Context *context = calloc(1, sizeof(Context));

	if (context == NULL)
		abort();
	context->header.parent = parent;
	dlist_init(&context->chunks);
	dlist_init(&context->children);
	if (parent != NULL)
		dlist_push_head(&((Context *) parent)->children, &context->sibling);
	return &context->header;
}

void
MemoryContextRegisterResetCallback(MemoryContext context, MemoryContextCallback *cb)
{
	cb->next = context->reset_cbs;
	context->reset_cbs = cb;
}

void
MemoryContextReset(MemoryContext context)
{
	Context *own = (Context *) context;
	dlist_mutable_iter iter;

	dlist_foreach_modify (iter, &own->children)
		MemoryContextDelete((MemoryContext) dlist_container(Context, sibling, iter.cur));
	while (context->reset_cbs != NULL)
	{
		MemoryContextCallback *callback = context->reset_cbs;

		context->reset_cbs = callback->next;
		callback->func(callback->arg);
	}
	dlist_foreach_modify (iter, &own->chunks)
		pfree(dlist_container(Chunk, node, iter.cur) + 1);
}

void
MemoryContextDelete(MemoryContext context)
{
	MemoryContextReset(context);
	if (context->parent != NULL)
		dlist_delete(&((Context *) context)->sibling);
	free(context);
}

Size
MemoryContextMemAllocated(MemoryContext context, bool recurse)
{
	Size total = context->mem_allocated;
	dlist_iter iter;

	if (!recurse)
		return total;
	dlist_foreach (iter, &((Context *) context)->children)
		total +=
			MemoryContextMemAllocated(&dlist_container(Context, sibling, iter.cur)->header, true);
	return total;
}

void *
MemoryContextAllocExtended(MemoryContext context, Size size, int flags)
{
	Chunk *chunk;

	if (size > (flags & MCXT_ALLOC_HUGE ? MaxAllocHugeSize : MaxAllocSize))
		elog(ERROR, "invalid memory alloc request size %zu", size);
	if (size > shim_memory_cap - memory_in_use)
	{
		fprintf(stderr, "%zu bytes on top of %zu pass the cap on memory\n", size, memory_in_use);
		abort();
	}
	chunk =
		flags & MCXT_ALLOC_ZERO ? calloc(1, sizeof(Chunk) + size) : malloc(sizeof(Chunk) + size);
	if (chunk == NULL && (flags & MCXT_ALLOC_NO_OOM))
		return NULL;
	if (chunk == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
	chunk->context = context;
	chunk->size = size;
	ASAN_POISON_MEMORY_REGION(chunk->fence, sizeof(chunk->fence));
	context->mem_allocated += size;
	dlist_push_head(&((Context *) context)->chunks, &chunk->node);
	memory_in_use += size;
	shim_peak_memory = Max(shim_peak_memory, memory_in_use);
	return chunk + 1;
}

void
pfree(void *pointer)
{
	Chunk *chunk = (Chunk *) pointer - 1;

	memory_in_use -= chunk->size;
	chunk->context->mem_allocated -= chunk->size;
	dlist_delete(&chunk->node);
	free(chunk);
}

static void *
reallocate(void *pointer, Size size, int flags)
{
	const Chunk *chunk = (Chunk *) pointer - 1;
	void *moved = MemoryContextAllocExtended(chunk->context, size, flags);

	memcpy(moved, pointer, Min(size, chunk->size));
	pfree(pointer);
	return moved;
}

void *
repalloc(void *pointer, Size size)
{
	return reallocate(pointer, size, 0);
}

void *
repalloc_huge(void *pointer, Size size)
{
	return reallocate(pointer, size, MCXT_ALLOC_HUGE);
}

void *
MemoryContextAlloc(MemoryContext context, Size size)
{
	return MemoryContextAllocExtended(context, size, 0);
}

void *
MemoryContextAllocZero(MemoryContext context, Size size)
{
	return MemoryContextAllocExtended(context, size, MCXT_ALLOC_ZERO);
}

void *
MemoryContextAllocHuge(MemoryContext context, Size size)
{
	return MemoryContextAllocExtended(context, size, MCXT_ALLOC_HUGE);
}

void *
palloc_extended(Size size, int flags)
{
	return MemoryContextAllocExtended(CurrentMemoryContext, size, flags);
}

void *
palloc(Size size)
{
	return palloc_extended(size, 0);
}

void *
palloc0(Size size)
{
	return palloc_extended(size, MCXT_ALLOC_ZERO);
}

char *
MemoryContextStrdup(MemoryContext context, const char *string)
{
	size_t size = strlen(string) + 1;

	return memcpy(MemoryContextAlloc(context, size), string, size);
}

char *
pstrdup(const char *in)
{
	return MemoryContextStrdup(CurrentMemoryContext, in);
}

char *
pnstrdup(const char *in, Size len)
{
	size_t length = strnlen(in, len);

	return memcpy(palloc0(length + 1), in, length);
}
