/*
 * remote_window.c
 *		Fetching one range of an object, and checking that the object has not changed.
 */
#include "postgres.h"

#include "storage/object/remote_window.h"

ObjectRequest *
remote_request(const RemoteObject *object, ByteRange range, size_t max_body)
{
	MemoryContext previous = MemoryContextSwitchTo(object->context);
	ObjectCall call = {
		.range = range, .expected_size = object->expected_size, .max_body = max_body};
	ObjectRequest *request = object_start(&object->location, call);

	MemoryContextSwitchTo(previous);
	return request;
}

void
window_clear(Window *window)
{
	if (window->request != NULL)
		object_release(window->request);
	*window = (Window){0};
}

void
window_start(const RemoteObject *object, Window *window, ByteRange range)
{
	window_clear(window);
	window->request = remote_request(object, range, range.length);
	window->range = range;
}

static void
window_wait(const RemoteObject *object, Window *window)
{
	const HttpReply *reply = object_wait(window->request, false);

	if (reply->file_size != object->size || (reply->etag[0] != '\0' && object->etag[0] != '\0' &&
											 strcmp(reply->etag, object->etag) != 0))
	{
		if (object->cache != NULL)
			object_cache_forget(object->cache);
		ereport(ERROR, errcode(ERRCODE_IO_ERROR),
				errmsg("file \"%s\" changed while it was being read", object->location.shown));
	}

	/* The limit on the body leaves a whole file possible only where that was asked for. */
	Assert(reply->body.length == window->range.length);
	window->data = reply->body.data;
	if (object->cache != NULL)
		object_cache_store(object->cache, window->range, window->data);
}

int64
window_copy(const RemoteObject *object, Window *window, ByteRange wanted, uint8 *into)
{
	int64 length = Min(wanted.length, range_end(window->range) - wanted.offset);

	if (window->data == NULL)
		window_wait(object, window);
	memcpy(into, window->data + (wanted.offset - window->range.offset), length);
	return length;
}
