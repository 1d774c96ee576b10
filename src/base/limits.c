/*
 * limits.c
 *		Checks of the common limits, and the account of memory for reading.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "base/limits.h"

/* Up to this length any ratio is accepted: ordinary pages of one repeated value reach 30,000. */
#define ANY_RATIO_MB 128

/* The most that jsonb holds. */
#define MAX_JSON_MB 256

struct ReadMemory
{
	MemoryContextCallback release;
	MemoryContext context; /* NULL for a reservation */
	size_t counted;
};

ReadLimits read_limits = {DEFAULT_READ_MEMORY, DEFAULT_COMPRESSION_RATIO};

static size_t total_counted;
static ReadMemory *focus;

void
limit_check_fields(int64 count, const char *what)
{
	if (count > ICE_MAX_FIELDS)
		ice_too_large("%s passes the limit of %d fields", what, ICE_MAX_FIELDS);
}

void
limit_check_metadata(size_t length, const char *what)
{
	if (length > ICE_MAX_METADATA_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("%s passes the limit of %d MB", what, ICE_MAX_METADATA_MB),
				errhint("Expire the table's old snapshots, or rewrite its manifests."));
}

size_t
limit_of_plain_length(size_t stored)
{
	if (read_limits.compression_ratio == 0)
		return SIZE_MAX;
	return Max(stored * read_limits.compression_ratio, ANY_RATIO_MB * ICE_MEGABYTE);
}

void
limit_check_ratio(size_t stored, size_t plain)
{
	if (plain > limit_of_plain_length(stored))
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("compressed data passes the limit of %d times its stored size",
				   read_limits.compression_ratio),
			errdetail("%zu bytes stand for more than %zu.", stored, limit_of_plain_length(stored)),
			errhint("If the file is sound, raise iceberg_fdw.max_compression_ratio."));
}

static void
memory_release(void *arg)
{
	total_counted -= ((ReadMemory *) arg)->counted;
	if (focus == arg)
		focus = NULL;
}

static ReadMemory *
memory_create(MemoryContext owner)
{
	ReadMemory *memory = MemoryContextAllocZero(owner, sizeof(ReadMemory));

	memory->release = (MemoryContextCallback){memory_release, memory};
	MemoryContextRegisterResetCallback(owner, &memory->release);
	return memory;
}

static void
memory_count(ReadMemory *memory, size_t size)
{
	total_counted += size - memory->counted;
	memory->counted = size;
}

static void
count_focus(void)
{
	if (focus != NULL)
		memory_count(focus, MemoryContextMemAllocated(focus->context, true));
}

ReadMemory *
read_memory_watch(MemoryContext context)
{
	ReadMemory *memory = memory_create(context);

	memory->context = context;
	return memory;
}

void
read_memory_focus(ReadMemory *memory)
{
	count_focus();
	focus = memory;
}

void
read_memory_check(size_t more)
{
	size_t limit = (size_t) read_limits.memory * 1024;

	count_focus();
	if (more > limit || total_counted > limit - more)
		ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("reading needs more memory than iceberg_fdw.max_read_memory (%d kB)",
					   read_limits.memory),
				errdetail("This process holds %zu kB for the files that it reads, and needs %zu "
						  "kB more.",
						  total_counted / 1024, more / 1024),
				errhint("Read fewer columns or tables at once or, if the file is sound, raise the "
						"setting."));
}

void
read_memory_reserve(size_t size)
{
	read_memory_check(size);
	memory_count(memory_create(CurrentMemoryContext), size);
}

void *
read_memory_allocate(size_t size)
{
	read_memory_check(size);
	return palloc_extended(size, MCXT_ALLOC_HUGE);
}

void
limit_check_long_json(const StringInfoData *json)
{
	if (json->len > MAX_JSON_MB * ICE_MEGABYTE)
		ice_too_large("value passes the limit of %d MB of JSON", MAX_JSON_MB);
	read_memory_check(json->maxlen);
}
