/*
 * mutate.c
 *		Mutations that leave a file's offsets right.
 */
#include "postgres.h"

#include "fuzz/fuzz.h"

#define MAX_WINDOW 48

size_t
fuzz_mutate_part(Mutator mutate, uint8 *data, size_t length, size_t capacity, size_t start,
				 size_t end)
{
	size_t rest = length - end;
	size_t room = capacity - rest - start;

	if (room == 0)
		return length;
	memmove(data + capacity - rest, data + end, rest);
	end = start + mutate(data + start, end - start, room);
	memmove(data + end, data + capacity - rest, rest);
	return end + rest;
}

size_t
fuzz_mutate_in_place(uint8 *data, size_t length)
{
	size_t start = length > 0 ? random() % length : 0;
	size_t wanted = 1 + random() % MAX_WINDOW;
	size_t window = Min(length - start, wanted);

	if (window > 0)
		fuzz_mutate_bytes(data + start, window, window);
	return length;
}
