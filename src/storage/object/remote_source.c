/*
 * remote_source.c
 *		A ByteSource over an object, which turns many small reads into few requests.
 *
 * A read is served by the first of these that has its bytes: the file's tail; the windows of an
 * announced range, which are fetched ahead of need; early windows, which were started before their
 * announcement; the data cache; a few spare windows, which grow as long as reading moves straight
 * on.  Every window that is read goes into the data cache.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "storage/object/remote_stream.h"

#define SMALL_FILE_SIZE ((int64) 512 * 1024)
#define MIN_TAIL_SIZE ((int64) 64 * 1024)
#define MIN_SPARE_SIZE ((int64) 64 * 1024)
#define SPARE_WINDOWS 2

/* What is fetched of ranges that are only foreseen. */
#define EARLY_BUDGET ((int64) 8 * 1024 * 1024)
#define MAX_EARLY_WINDOWS 16

/* A store may answer a range with the whole file; up to this size that does no harm. */
#define MAX_UNASKED_SIZE ((size_t) 32 * 1024 * 1024)

/* How often reads that need no waiting let the other requests advance. */
#define POLL_INTERVAL_MS 1.0

typedef struct EarlyWindows
{
	int count;
	Window windows[MAX_EARLY_WINDOWS];
} EarlyWindows;

typedef struct RemoteFile
{
	ByteSource source;
	RemoteObject object;
	bool was_cached;

	/* An announcement that waits until the data cache lacks a part of it. */
	ByteRange *deferred;
	int deferred_count;

	ObjectRequest *tail_request; /* until the size is known */
	Bytes tail;

	StreamSet streams;

	EarlyWindows early;	   /* for the current announcement */
	EarlyWindows foreseen; /* for the next */

	Window spares[SPARE_WINDOWS];
	int last_spare;
	int64 spare_size;
	int64 run_end; /* where the last spare window, or the last announcement, ended */

	double last_poll;
} RemoteFile;

static int64
tail_offset(const RemoteFile *file)
{
	return file->source.size - (int64) file->tail.length;
}

/* A spare or early window that holds the offset. */
static Window *
spare_find(RemoteFile *file, int64 offset)
{
	for (int i = 0; i < SPARE_WINDOWS; i++)
		if (window_holds(&file->spares[i], offset))
			return &file->spares[i];
	for (int i = 0; i < file->early.count; i++)
		if (window_holds(&file->early.windows[i], offset))
			return &file->early.windows[i];
	return NULL;
}

static bool
continues_run(const RemoteFile *file, int64 offset)
{
	return file->run_end > 0 && offset >= file->run_end - file->spare_size &&
		   offset <= file->run_end + MAX_MERGED_GAP;
}

/* Starts a spare window over the wanted range and more: twice as much as before, in a run. */
static Window *
spare_start(RemoteFile *file, ByteRange wanted)
{
	int64 size = continues_run(file, wanted.offset) ? 2 * Max(file->spare_size, wanted.length) : 0;
	Window *window;

	file->spare_size = Min(Max(Max(size, wanted.length), MIN_SPARE_SIZE), MAX_WINDOW_SIZE);
	file->last_spare = (file->last_spare + 1) % SPARE_WINDOWS;
	window = &file->spares[file->last_spare];
	wanted.length = file->spare_size;
	if (file->object.cache != NULL)
		ranges_align(&wanted, 1);
	wanted.length = Min(wanted.length, tail_offset(file) - wanted.offset);
	window_start(&file->object, window, wanted);
	file->run_end = range_end(wanted);
	return window;
}

/* The part of a range that neither the tail, a window at its start nor the data cache holds. */
static ByteRange
range_to_fetch(RemoteFile *file, ByteRange range)
{
	int64 end = Min(range_end(range), tail_offset(file));
	const Window *spare = spare_find(file, range.offset);

	if (spare != NULL)
		range.offset = range_end(spare->range);
	range.length = end - range.offset;
	return file->object.cache != NULL ? object_cache_trim(file->object.cache, range) : range;
}

/* Plans what is missing of the ranges, and of each only the first `limit` bytes. */
static StreamPlan *
plan_missing(RemoteFile *file, const ByteRange *ranges, int count, int64 limit, int *plan_count)
{
	ByteRange *missing = palloc(count * sizeof(ByteRange));
	StreamPlan *plans;

	for (int i = 0; i < count; i++)
		missing[i] = ranges[i];
	if (file->object.cache != NULL)
		ranges_align(missing, count);
	for (int i = 0; i < count; i++)
	{
		missing[i].length = Min(missing[i].length, limit);
		missing[i] = range_to_fetch(file, missing[i]);
	}
	plans = read_plan_make(missing, count, file->object.cache != NULL, plan_count);
	pfree(missing);
	return plans;
}

/* Small row groups that follow each other are fetched several at a time. */
static bool
suits_spare_window(const RemoteFile *file, const StreamPlan *plans, int count)
{
	return count == 1 && plans[0].range.length <= MAX_WINDOW_SIZE / 4 &&
		   continues_run(file, plans[0].range.offset);
}

static void
announcement_start(RemoteFile *file, const ByteRange *ranges, int count)
{
	int plan_count;
	StreamPlan *plans = plan_missing(file, ranges, count, PG_INT64_MAX, &plan_count);

	if (suits_spare_window(file, plans, plan_count))
		spare_start(file, plans[0].range);
	else if (plan_count > 0)
	{
		streams_start(&file->streams, &file->object, plans, plan_count);
		file->run_end = range_end(plans[plan_count - 1].range);
	}
	pfree(plans);
	http_poll();
}

static void
deferred_clear(RemoteFile *file)
{
	if (file->deferred != NULL)
		pfree(file->deferred);
	file->deferred = NULL;
	file->deferred_count = 0;
}

/* Starts a deferred announcement that covers the offset.  False if there is none. */
static bool
deferred_start(RemoteFile *file, int64 offset)
{
	for (int i = 0; i < file->deferred_count; i++)
	{
		if (offset >= file->deferred[i].offset && offset < range_end(file->deferred[i]))
		{
			announcement_start(file, file->deferred, file->deferred_count);
			deferred_clear(file);
			return true;
		}
	}
	return false;
}

static void
early_clear(EarlyWindows *early)
{
	while (early->count > 0)
		window_clear(&early->windows[--early->count]);
}

/*
 * Readers announce more than they may come to read, and what they do not read is not cached.  So
 * for a file that has been read before, nothing is requested until something is missed.
 */
static void
remote_expect(ByteSource *source, const ByteRange *ranges, int count)
{
	RemoteFile *file = (RemoteFile *) source;

	streams_clear(&file->streams);
	deferred_clear(file);
	early_clear(&file->early);
	file->early = file->foreseen;
	file->foreseen = (EarlyWindows){0};
	if (!file->was_cached)
		announcement_start(file, ranges, count);
	else if (count > 0)
	{
		file->deferred = MemoryContextAlloc(file->object.context, count * sizeof(ByteRange));
		memcpy(file->deferred, ranges, count * sizeof(ByteRange));
		file->deferred_count = count;
	}
}

static void
remote_foresee(ByteSource *source, const ByteRange *ranges, int count)
{
	RemoteFile *file = (RemoteFile *) source;
	EarlyWindows *foreseen = &file->foreseen;
	int64 limit = block_round_down(Min(EARLY_BUDGET / Max(count, 1), MAX_WINDOW_SIZE));
	StreamPlan *plans;
	int plan_count;

	if (file->deferred != NULL || foreseen->count > 0)
		return;
	plans = plan_missing(file, ranges, count, limit, &plan_count);
	if (!suits_spare_window(file, plans, plan_count))
	{
		for (int i = 0; i < Min(plan_count, MAX_EARLY_WINDOWS); i++)
			window_start(&file->object, &foreseen->windows[foreseen->count++], plans[i].range);
	}
	pfree(plans);
	http_poll();
}

/* Reads from the start of the range what has been requested or cached, and returns how much. */
static int64
read_available(RemoteFile *file, ByteRange wanted, uint8 *into)
{
	int64 length = streams_read(&file->streams, &file->object, wanted, into);
	Window *spare = length == 0 ? spare_find(file, wanted.offset) : NULL;

	if (spare != NULL)
		return window_copy(&file->object, spare, wanted, into);
	if (length == 0 && file->object.cache != NULL)
		return object_cache_read(file->object.cache, wanted, into);
	return length;
}

/* Reads at least one byte from the start of a range that lies before the tail. */
static int64
read_some(RemoteFile *file, ByteRange wanted, uint8 *into)
{
	int64 length = read_available(file, wanted, into);

	if (length == 0 && deferred_start(file, wanted.offset))
		length = read_available(file, wanted, into);
	return length > 0 ? length
					  : window_copy(&file->object, spare_start(file, wanted), wanted, into);
}

static void
remote_read(ByteSource *source, int64 offset, size_t length, uint8 *into)
{
	RemoteFile *file = (RemoteFile *) source;
	int64 end = offset + (int64) length;
	int64 fetched_end = Min(end, tail_offset(file));

	while (offset < fetched_end)
	{
		int64 count = read_some(file, (ByteRange){offset, fetched_end - offset}, into);

		CHECK_FOR_INTERRUPTS();
		offset += count;
		into += count;
	}
	if (offset < end)
		memcpy(into, file->tail.data + (offset - tail_offset(file)), end - offset);
	if (http_clock() - file->last_poll >= POLL_INTERVAL_MS)
	{
		http_poll();
		file->last_poll = http_clock();
	}
}

static void
tail_adopt(RemoteFile *file, const ObjectTail *tail)
{
	MemoryContext previous = MemoryContextSwitchTo(file->object.context);

	file->object.etag = pstrdup(tail->etag);
	file->tail = tail->bytes;
	file->source.version = psprintf(INT64_FORMAT " %s", tail->file_size, tail->etag);
	file->source.size = file->object.size = tail->file_size;
	MemoryContextSwitchTo(previous);
}

static void
tail_start(RemoteFile *file, size_t length)
{
	bool is_small = file->object.expected_size <= SMALL_FILE_SIZE;
	int64 size =
		Max((int64) Min(length, MAX_WINDOW_SIZE), is_small ? SMALL_FILE_SIZE : MIN_TAIL_SIZE);
	ObjectTail tail;

	if (file->source.size >= 0 || file->tail_request != NULL)
		return;
	file->was_cached =
		file->object.cache != NULL && object_cache_load_tail(file->object.cache, &tail);
	if (file->was_cached)
		tail_adopt(file, &tail);
	else
		file->tail_request =
			remote_request(&file->object, (ByteRange){HTTP_RANGE_SUFFIX, size}, MAX_UNASKED_SIZE);
}

/* A file that is not as its manifest says may be damaged, and be mended: it is not cached. */
static void
tail_finish(RemoteFile *file)
{
	const HttpReply *reply = object_wait(file->tail_request, false);
	ObjectTail tail = {0, reply->etag, bytes_make("", 0)};

	if (reply->status != HTTP_RANGE_NOT_SATISFIABLE)
	{
		tail.file_size = reply->file_size;
		tail.bytes = http_take_body(file->tail_request->http);
	}
	tail_adopt(file, &tail);
	if (file->object.expected_size >= 0 && tail.file_size != file->object.expected_size)
		file->object.cache = NULL;
	if (file->object.cache != NULL)
		object_cache_store_tail(file->object.cache, &tail);
	object_release(file->tail_request);
	file->tail_request = NULL;
}

/* The shorter tail stays allocated, since a caller may still hold it. */
static void
tail_extend(RemoteFile *file, size_t length)
{
	int64 offset = file->source.size - (int64) length;
	size_t missing = length - file->tail.length;
	uint8 *data;

	if (!AllocSizeIsValid(length))
		ice_too_large("%zu bytes of file \"%s\" pass the limit of 1 GB", length, file->source.path);
	data = MemoryContextAlloc(file->object.context, length);
	for (size_t done = 0; done < missing;)
		done += read_some(file, (ByteRange){offset + (int64) done, (int64) (missing - done)},
						  data + done);
	memcpy(data + missing, file->tail.data, file->tail.length);
	file->tail = bytes_make(data, length);
}

static Bytes
remote_tail(ByteSource *source, size_t length)
{
	RemoteFile *file = (RemoteFile *) source;

	tail_start(file, length);
	if (source->size < 0)
		tail_finish(file);
	length = Min(length, (size_t) source->size);
	if (length > file->tail.length)
		tail_extend(file, length);
	return bytes_make(file->tail.data + file->tail.length - length, length);
}

ByteSource *
remote_open(const Location *location, int64 expected_size)
{
	RemoteFile *file = palloc0(sizeof(RemoteFile));

	file->source =
		(ByteSource){location->shown, -1, remote_tail, remote_read, remote_expect, remote_foresee};
	file->object = (RemoteObject){.location = *location,
								  .context = CurrentMemoryContext,
								  .expected_size = expected_size,
								  .cache = object_cache_open(location)};
	return &file->source;
}

/* Does nothing for a source of another kind. */
void
remote_warm(ByteSource *source)
{
	if (source->tail != remote_tail)
		return;
	tail_start((RemoteFile *) source, 0);
	http_poll();
}
