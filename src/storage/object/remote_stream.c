/*
 * remote_stream.c
 *		Moving a few windows along each announced range, ahead of its reader.
 */
#include "postgres.h"

#include "storage/object/remote_stream.h"

typedef struct Stream
{
	StreamPlan plan;
	int64 current;						/* the number of the furthest window that was read */
	Window windows[MAX_STREAM_WINDOWS]; /* window n is at n % plan.window_count */
} Stream;

/* Reads the start of a long range with a request of its own, and keeps nothing. */
static int64
read_directly(const RemoteObject *object, ByteRange wanted, uint8 *into)
{
	Window window = {0};
	int64 length;

	window_start(object, &window, (ByteRange){wanted.offset, Min(wanted.length, MAX_WINDOW_SIZE)});
	length = window_copy(object, &window, wanted, into);
	window_clear(&window);
	return length;
}

static Stream *
stream_find(const StreamSet *set, int64 offset)
{
	int low = 0;
	int high = set->count;

	while (low < high)
	{
		int middle = low + (high - low) / 2;
		ByteRange range = set->streams[middle].plan.range;

		if (offset < range.offset)
			high = middle;
		else if (offset >= range_end(range))
			low = middle + 1;
		else
			return &set->streams[middle];
	}
	return NULL;
}

/* Starts a stream's window of that number, if there is one and it is not held yet. */
static void
stream_request(const RemoteObject *object, Stream *stream, int64 number)
{
	const StreamPlan *plan = &stream->plan;
	Window *window = &stream->windows[number % plan->window_count];
	int64 offset = plan->range.offset + number * plan->window_size;
	int64 length = Min(plan->window_size, range_end(plan->range) - offset);

	if (length > 0 && !window_holds(window, offset))
		window_start(object, window, (ByteRange){offset, length});
}

/* Moves on to a window: those after it are started, in place of all but one of those before. */
static void
stream_advance(const RemoteObject *object, Stream *stream, int64 number)
{
	stream->current = number;
	for (int i = 0; i < stream->plan.window_count - 1; i++)
		stream_request(object, stream, number + i);
}

/* Returns how much it has read from the start of the wanted range; 0 if that lies behind. */
static int64
stream_read(const RemoteObject *object, Stream *stream, ByteRange wanted, uint8 *into)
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
			return window_copy(object, window, wanted, into);
		return read_directly(object, (ByteRange){wanted.offset, left - 1}, into);
	}
	if (number > stream->current)
		stream_advance(object, stream, number);
	return window_copy(object, window, wanted, into);
}

int64
streams_read(StreamSet *set, const RemoteObject *object, ByteRange wanted, uint8 *into)
{
	Stream *stream = stream_find(set, wanted.offset);

	return stream != NULL ? stream_read(object, stream, wanted, into) : 0;
}

void
streams_clear(StreamSet *set)
{
	for (int i = 0; i < set->count; i++)
		for (int j = 0; j < MAX_STREAM_WINDOWS; j++)
			window_clear(&set->streams[i].windows[j]);
	if (set->streams != NULL)
		pfree(set->streams);
	*set = (StreamSet){0};
}

/* Every stream's first window is queued before any second one. */
void
streams_start(StreamSet *set, const RemoteObject *object, const StreamPlan *plans, int count)
{
	set->streams = MemoryContextAllocZero(object->context, count * sizeof(Stream));
	for (int i = 0; i < count; i++)
		set->streams[i].plan = plans[i];
	set->count = count;
	for (int number = 0; number < MAX_STREAM_WINDOWS; number++)
		for (int i = 0; i < count; i++)
			if (number < Max(plans[i].window_count - 1, 1))
				stream_request(object, &set->streams[i], number);
}
