/*
 * remote_source.c
 *		A ByteSource over an object, which turns many small reads into few requests.
 *
 * A read is served by the first of these that has its bytes: the file's tail; the windows of an
 * announced range, which are fetched ahead of need; a few spare windows, which grow as long as
 * reading moves straight on.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "storage/read_plan.h"
#include "storage/storage_internal.h"

#define SMALL_FILE_SIZE ((int64) 512 * 1024)
#define MIN_TAIL_SIZE ((int64) 64 * 1024)
#define MIN_SPARE_SIZE ((int64) 64 * 1024)
#define SPARE_WINDOWS 2

/* A store may answer a range with the whole file; up to this size that does no harm. */
#define MAX_UNASKED_SIZE ((size_t) 32 * 1024 * 1024)

/* How often reads that need no waiting let the other requests advance. */
#define POLL_INTERVAL_MS 1.0

typedef struct Window
{
	ByteRange range;		/* empty if the window is unused */
	ObjectRequest *request; /* owns the data */
	const uint8 *data;		/* NULL until it has arrived */
} Window;

typedef struct Stream
{
	StreamPlan plan;
	int64 current;						/* the number of the furthest window that was read */
	Window windows[MAX_STREAM_WINDOWS]; /* window n is at n % plan.window_count */
} Stream;

typedef struct RemoteFile
{
	ByteSource source;
	Location location;
	MemoryContext context;
	int64 expected_size;
	const char *etag;

	ObjectRequest *tail_request; /* until the size is known */
	Bytes tail;

	Stream *streams;
	int stream_count;

	Window spares[SPARE_WINDOWS];
	int last_spare;
	int64 spare_size;
	int64 run_end; /* where the last spare window, or the last announcement, ended */

	double last_poll;
} RemoteFile;

static ObjectRequest *
remote_request(RemoteFile *file, ByteRange range, size_t max_body)
{
	MemoryContext previous = MemoryContextSwitchTo(file->context);
	ObjectRequest *request = object_start(&file->location, range, max_body, NULL);

	MemoryContextSwitchTo(previous);
	return request;
}

static int64
tail_offset(const RemoteFile *file)
{
	return file->source.size - (int64) file->tail.length;
}

static bool
window_holds(const Window *window, int64 offset)
{
	return offset >= window->range.offset && offset < range_end(window->range);
}

static void
window_clear(Window *window)
{
	if (window->request != NULL)
		object_release(window->request);
	*window = (Window){0};
}

static void
window_start(RemoteFile *file, Window *window, ByteRange range)
{
	window_clear(window);
	window->request = remote_request(file, range, range.length);
	window->range = range;
}

static void
window_wait(RemoteFile *file, Window *window)
{
	const HttpReply *reply = object_wait(window->request, false);

	if (reply->file_size != file->source.size ||
		(reply->etag[0] != '\0' && file->etag[0] != '\0' && strcmp(reply->etag, file->etag) != 0))
		ereport(ERROR, errcode(ERRCODE_IO_ERROR),
				errmsg("file \"%s\" changed while it was being read", file->source.path));

	/* The limit on the body leaves a whole file possible only where that was asked for. */
	Assert(reply->body.length == window->range.length);
	window->data = reply->body.data;
}

/* Copies what the window has of the wanted range, which starts inside it.  Returns how much. */
static int64
window_copy(RemoteFile *file, Window *window, ByteRange wanted, uint8 *into)
{
	int64 length = Min(wanted.length, range_end(window->range) - wanted.offset);

	if (window->data == NULL)
		window_wait(file, window);
	memcpy(into, window->data + (wanted.offset - window->range.offset), length);
	return length;
}

/* Reads the start of a long range with a request of its own, and keeps nothing. */
static int64
read_directly(RemoteFile *file, ByteRange wanted, uint8 *into)
{
	Window window = {0};
	int64 length;

	window_start(file, &window, (ByteRange){wanted.offset, Min(wanted.length, MAX_WINDOW_SIZE)});
	length = window_copy(file, &window, wanted, into);
	window_clear(&window);
	return length;
}

static Window *
spare_find(RemoteFile *file, int64 offset)
{
	for (int i = 0; i < SPARE_WINDOWS; i++)
		if (window_holds(&file->spares[i], offset))
			return &file->spares[i];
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
	wanted.length = Min(file->spare_size, tail_offset(file) - wanted.offset);
	window_start(file, window, wanted);
	file->run_end = range_end(wanted);
	return window;
}

static Stream *
stream_find(const RemoteFile *file, int64 offset)
{
	int low = 0;
	int high = file->stream_count;

	while (low < high)
	{
		int middle = low + (high - low) / 2;
		ByteRange range = file->streams[middle].plan.range;

		if (offset < range.offset)
			high = middle;
		else if (offset >= range_end(range))
			low = middle + 1;
		else
			return &file->streams[middle];
	}
	return NULL;
}

/* Starts a stream's window of that number, if there is one and it is not held yet. */
static void
stream_request(RemoteFile *file, Stream *stream, int64 number)
{
	const StreamPlan *plan = &stream->plan;
	Window *window = &stream->windows[number % plan->window_count];
	int64 offset = plan->range.offset + number * plan->window_size;
	int64 length = Min(plan->window_size, range_end(plan->range) - offset);

	if (length > 0 && !window_holds(window, offset))
		window_start(file, window, (ByteRange){offset, length});
}

/* Moves on to a window: those after it are started, in place of all but one of those before. */
static void
stream_advance(RemoteFile *file, Stream *stream, int64 number)
{
	stream->current = number;
	for (int i = 0; i < stream->plan.window_count - 1; i++)
		stream_request(file, stream, number + i);
}

/* Returns how much it has read from the start of the wanted range; 0 if that lies behind. */
static int64
stream_read(RemoteFile *file, Stream *stream, ByteRange wanted, uint8 *into)
{
	const StreamPlan *plan = &stream->plan;
	int64 number = (wanted.offset - plan->range.offset) / plan->window_size;
	Window *window = &stream->windows[number % plan->window_count];
	int64 left = Min(range_end(wanted), range_end(plan->range)) - wanted.offset;

	if (!window_holds(window, wanted.offset) && number <= stream->current)
		return 0;

	/*
	 * A read of many small windows takes those that are there, and the rest in one request.  Its
	 * last byte is left to move the stream on.
	 */
	if (left > plan->window_count * plan->window_size && plan->window_size < MAX_WINDOW_SIZE)
	{
		if (window_holds(window, wanted.offset))
			return window_copy(file, window, wanted, into);
		return read_directly(file, (ByteRange){wanted.offset, left - 1}, into);
	}
	if (number > stream->current)
		stream_advance(file, stream, number);
	return window_copy(file, window, wanted, into);
}

/* Reads at least one byte from the start of a range that lies before the tail. */
static int64
read_some(RemoteFile *file, ByteRange wanted, uint8 *into)
{
	Stream *stream = stream_find(file, wanted.offset);
	int64 length = stream != NULL ? stream_read(file, stream, wanted, into) : 0;
	Window *spare;

	if (length > 0)
		return length;
	spare = spare_find(file, wanted.offset);
	return window_copy(file, spare != NULL ? spare : spare_start(file, wanted), wanted, into);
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
streams_clear(RemoteFile *file)
{
	for (int i = 0; i < file->stream_count; i++)
		for (int j = 0; j < MAX_STREAM_WINDOWS; j++)
			window_clear(&file->streams[i].windows[j]);
	if (file->streams != NULL)
		pfree(file->streams);
	file->streams = NULL;
	file->stream_count = 0;
}

/* Every stream's first window is queued before any second one. */
static void
streams_start(RemoteFile *file, const StreamPlan *plans, int count)
{
	file->streams = MemoryContextAllocZero(file->context, count * sizeof(Stream));
	for (int i = 0; i < count; i++)
		file->streams[i].plan = plans[i];
	file->stream_count = count;
	for (int number = 0; number < MAX_STREAM_WINDOWS; number++)
		for (int i = 0; i < count; i++)
			if (number < Max(plans[i].window_count - 1, 1))
				stream_request(file, &file->streams[i], number);
	file->run_end = range_end(plans[count - 1].range);
}

/* The part of a range that neither the tail nor a spare window at its start holds. */
static ByteRange
range_to_fetch(RemoteFile *file, ByteRange range)
{
	int64 end = Min(range_end(range), tail_offset(file));
	const Window *spare = spare_find(file, range.offset);

	if (spare != NULL)
		range.offset = range_end(spare->range);
	range.length = end - range.offset;
	return range;
}

static void
remote_expect(ByteSource *source, const ByteRange *ranges, int count)
{
	RemoteFile *file = (RemoteFile *) source;
	ByteRange *missing = palloc(count * sizeof(ByteRange));
	StreamPlan *plans;
	int plan_count;

	streams_clear(file);
	for (int i = 0; i < count; i++)
		missing[i] = range_to_fetch(file, ranges[i]);
	plans = read_plan_make(missing, count, &plan_count);

	/* Small row groups that follow each other are fetched several at a time. */
	if (plan_count == 1 && plans[0].range.length <= MAX_WINDOW_SIZE / 4 &&
		continues_run(file, plans[0].range.offset))
		spare_start(file, plans[0].range);
	else if (plan_count > 0)
		streams_start(file, plans, plan_count);
	pfree(plans);
	pfree(missing);
	http_poll();
}

static void
tail_start(RemoteFile *file, size_t length)
{
	bool is_small = file->expected_size <= SMALL_FILE_SIZE;
	int64 size =
		Max((int64) Min(length, MAX_WINDOW_SIZE), is_small ? SMALL_FILE_SIZE : MIN_TAIL_SIZE);

	if (file->source.size < 0 && file->tail_request == NULL)
		file->tail_request =
			remote_request(file, (ByteRange){HTTP_RANGE_SUFFIX, size}, MAX_UNASKED_SIZE);
}

static void
tail_finish(RemoteFile *file)
{
	const HttpReply *reply = object_wait(file->tail_request, false);
	bool is_empty = reply->status == HTTP_RANGE_NOT_SATISFIABLE;

	file->etag = MemoryContextStrdup(file->context, reply->etag);
	file->tail = is_empty ? bytes_make("", 0) : http_take_body(file->tail_request->http);
	file->source.size = is_empty ? 0 : reply->file_size;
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
	data = MemoryContextAlloc(file->context, length);
	for (size_t done = 0; done < missing;)
		done += read_directly(file, (ByteRange){offset + (int64) done, (int64) (missing - done)},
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

	file->source = (ByteSource){location->shown, -1, remote_tail, remote_read, remote_expect};
	file->location = *location;
	file->context = CurrentMemoryContext;
	file->expected_size = expected_size;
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
