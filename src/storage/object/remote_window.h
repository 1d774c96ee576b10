/*
 * remote_window.h
 *		A range of an object that has been requested, and is waited for when it is first read.
 */
#ifndef ICE_REMOTE_WINDOW_H
#define ICE_REMOTE_WINDOW_H

#include "storage/object/object_cache.h"
#include "storage/object/object_store.h"

typedef struct RemoteObject
{
	Location location;
	MemoryContext context; /* of its requests */
	int64 expected_size;
	ObjectCache *cache; /* or NULL */

	/* From the first reply, and required of every window. */
	int64 size;
	const char *etag;
} RemoteObject;

typedef struct Window
{
	ByteRange range;		/* empty if the window is unused */
	ObjectRequest *request; /* owns the data */
	const uint8 *data;		/* NULL until it has arrived */
} Window;

static inline bool
window_holds(const Window *window, int64 offset)
{
	return offset >= window->range.offset && offset < range_end(window->range);
}

extern ObjectRequest *remote_request(const RemoteObject *object, ByteRange range, size_t max_body);

/* Both let go of what the window held. */
extern void window_start(const RemoteObject *object, Window *window, ByteRange range);
extern void window_clear(Window *window);

/* Copies what the window has of the wanted range, which starts inside it.  Returns how much. */
extern int64 window_copy(const RemoteObject *object, Window *window, ByteRange wanted, uint8 *into);

#endif
