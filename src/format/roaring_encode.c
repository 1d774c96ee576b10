/*
 * roaring_encode.c
 *		Encoding a set of bits as a portable 64-bit Roaring bitmap.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"

#include "base/append.h"
#include "format/roaring.h"

#define WORD_BITS 64
#define CONTAINER_WORDS (CONTAINER_SPAN / WORD_BITS)
#define BITMAP_WORDS ((int64) CONTAINER_WORDS * CONTAINER_SPAN)

/* Positions that share all but their lowest 16 bits. */
typedef struct Container
{
	int key;
	const uint64 *words;
	int word_count;
	int cardinality;
	int run_count;
} Container;

static bool
has_bit(const Container *container, int bit)
{
	return bit < container->word_count * WORD_BITS &&
		   (container->words[bit / WORD_BITS] >> bit % WORD_BITS & 1) != 0;
}

static Container
container_over(int key, const uint64 *words, int word_count)
{
	Container container = {key, words, word_count};
	uint64 carry = 0;

	for (int i = 0; i < word_count; i++)
	{
		container.cardinality += pg_popcount64(words[i]);
		container.run_count += pg_popcount64(words[i] & ~(words[i] << 1 | carry));
		carry = words[i] >> (WORD_BITS - 1);
	}
	return container;
}

static int
size_as_runs(const Container *container)
{
	return (int) sizeof(uint16) * (1 + 2 * container->run_count);
}

static int
size_without_runs(const Container *container)
{
	return (int) sizeof(uint16) * Min(container->cardinality, MAX_ARRAY_CARDINALITY);
}

static bool
uses_runs(const Container *container)
{
	return size_as_runs(container) < size_without_runs(container);
}

static void
append_runs(StringInfo out, const Container *container)
{
	append_uint(out, container->run_count, sizeof(uint16));
	for (int left = container->run_count, bit = 0; left > 0; left--)
	{
		int first;

		while (!has_bit(container, bit))
			bit++;
		for (first = bit; has_bit(container, bit); bit++)
			;
		append_uint(out, first, sizeof(uint16));
		append_uint(out, bit - first - 1, sizeof(uint16));
	}
}

static void
append_container(StringInfo out, const Container *container)
{
	if (uses_runs(container))
		append_runs(out, container);
	else if (container->cardinality > MAX_ARRAY_CARDINALITY)
	{
		for (int i = 0; i < CONTAINER_WORDS; i++)
			append_uint(out, i < container->word_count ? container->words[i] : 0, sizeof(uint64));
	}
	else
	{
		for (int i = 0; i < container->word_count; i++)
		{
			for (uint64 word = container->words[i]; word != 0; word &= word - 1)
				append_uint(out, i * WORD_BITS + pg_rightmost_one_pos64(word), sizeof(uint16));
		}
	}
}

/* Returns whether any container is one of runs. */
static bool
append_cookie(StringInfo out, const Container *containers, int count)
{
	size_t flag_bytes = (count + 7) / 8;
	bool has_runs = false;
	uint8 *flags;

	for (int i = 0; i < count; i++)
		has_runs |= uses_runs(&containers[i]);
	if (!has_runs)
	{
		append_uint(out, COOKIE_WITHOUT_RUNS, sizeof(uint32));
		append_uint(out, count, sizeof(uint32));
		return false;
	}
	append_uint(out, COOKIE_WITH_RUNS, sizeof(uint16));
	append_uint(out, count - 1, sizeof(uint16));
	flags = memset(append_space(out, flag_bytes), 0, flag_bytes);
	for (int i = 0; i < count; i++)
		flags[i / 8] |= uses_runs(&containers[i]) << i % 8;
	return true;
}

static void
append_header(StringInfo out, const Container *containers, int count)
{
	int start = out->len;
	bool has_runs = append_cookie(out, containers, count);
	size_t offset;

	for (int i = 0; i < count; i++)
	{
		append_uint(out, containers[i].key, sizeof(uint16));
		append_uint(out, containers[i].cardinality - 1, sizeof(uint16));
	}
	if (has_runs && count < MIN_CONTAINERS_FOR_OFFSETS)
		return;
	offset = out->len - start + sizeof(uint32) * count;
	for (int i = 0; i < count; i++)
	{
		append_uint(out, offset, sizeof(uint32));
		offset += Min(size_as_runs(&containers[i]), size_without_runs(&containers[i]));
	}
}

/* A bitmap of 32-bit positions.  Returns its cardinality. */
static int64
append_bitmap(StringInfo out, const uint64 *words, int64 word_count)
{
	Container *containers = palloc(sizeof(Container) * (word_count / CONTAINER_WORDS + 1));
	int64 cardinality = 0;
	int count = 0;

	for (int64 at = 0; at < word_count; at += CONTAINER_WORDS)
	{
		containers[count] = container_over((int) (at / CONTAINER_WORDS), words + at,
										   (int) Min(word_count - at, CONTAINER_WORDS));
		cardinality += containers[count].cardinality;
		count += containers[count].cardinality > 0;
	}
	append_header(out, containers, count);
	for (int i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		append_container(out, &containers[i]);
	}
	pfree(containers);
	return cardinality;
}

int64
roaring_encode(StringInfo out, const uint64 *words, int64 word_count)
{
	int64 cardinality = 0;

	append_uint(out, (word_count + BITMAP_WORDS - 1) / BITMAP_WORDS, sizeof(uint64));
	for (int64 at = 0; at < word_count; at += BITMAP_WORDS)
	{
		append_uint(out, at / BITMAP_WORDS, sizeof(uint32));
		cardinality += append_bitmap(out, words + at, Min(word_count - at, BITMAP_WORDS));
	}
	return cardinality;
}
