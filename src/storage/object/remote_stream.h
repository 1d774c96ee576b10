/*
 * remote_stream.h
 *		The ranges of an object that a reader has announced, fetched ahead of need.
 */
#ifndef ICE_REMOTE_STREAM_H
#define ICE_REMOTE_STREAM_H

#include "storage/object/read_plan.h"
#include "storage/object/remote_window.h"

/* Empty when zeroed. */
typedef struct StreamSet
{
	struct Stream *streams;
	int count;
} StreamSet;

/* Fills an empty set, and requests the first windows of each plan. */
extern void streams_start(StreamSet *set, const RemoteObject *object, const StreamPlan *plans,
						  int count);
extern void streams_clear(StreamSet *set);

/* Returns how much it has read from the start of the range; 0 if no stream has or will have that.
 */
extern int64 streams_read(StreamSet *set, const RemoteObject *object, ByteRange wanted,
						  uint8 *into);

#endif
