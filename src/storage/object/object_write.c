/*
 * object_write.c
 *		Writing files to any object store: small ones whole, large ones in parts.
 *
 * One part is sent while the next is filled, so a file takes two parts of memory at most.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "options/settings.h"
#include "storage/object/object_store.h"
#include "storage/object/xml.h"

/* Parts have one size, as some stores demand, and no store takes more than this many. */
#define PART_SIZE (8 * 1024 * 1024)
#define MAX_PARTS 10000

/* A part advances only when it is polled, which is done each time this much more is written. */
#define POLL_STEP (64 * 1024)

#define MAX_OPEN_UPLOADS 1024

/* A part, and all that its request needs, in a memory context of its own. */
typedef struct Part
{
	MemoryContext context;
	uint8 *data;
	size_t length;
	size_t capacity;
	ObjectRequest *request; /* once it is on its way */
} Part;

typedef struct ObjectSink
{
	ByteSink sink;
	Location location;
	MemoryContext context;
	const char *upload; /* the store's id for it, or NULL */
	List *etags;		/* of the parts that have arrived */
	Part filling;
	Part sending;
} ObjectSink;

/*
 * An upload that the store keeps, and charges for, until it is completed or aborted.  A sink that
 * is abandoned can make no request, so the abort is left to the deletion of its path.
 */
typedef struct OpenUpload
{
	Oid server;
	char *path;
	char *id;
} OpenUpload;

static List *open_uploads;

static void
open_upload_remove(OpenUpload *upload)
{
	open_uploads = list_delete_ptr(open_uploads, upload);
	pfree(upload->path);
	pfree(upload->id);
	pfree(upload);
}

static void
open_upload_add(const Location *location, const char *id)
{
	MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);
	OpenUpload *upload = palloc(sizeof(OpenUpload));

	*upload = (OpenUpload){location->storage->server->oid, pstrdup(location->path), pstrdup(id)};
	open_uploads = lappend(open_uploads, upload);
	MemoryContextSwitchTo(previous);
	if (list_length(open_uploads) > MAX_OPEN_UPLOADS)
		open_upload_remove(linitial(open_uploads));
}

/* Forgets the path's open upload, and returns its id; NULL if it has none. */
static char *
open_upload_take(const Location *location)
{
	ListCell *cell;

	foreach (cell, open_uploads)
	{
		OpenUpload *upload = lfirst(cell);

		if (upload->server == location->storage->server->oid &&
			strcmp(upload->path, location->path) == 0)
		{
			char *id = pstrdup(upload->id);

			open_upload_remove(upload);
			return id;
		}
	}
	return NULL;
}

/* Starts to abort the upload that this process left unfinished there; NULL if there is none. */
ObjectRequest *
object_start_abort(const Location *location)
{
	const char *id = open_upload_take(location);

	if (id == NULL)
		return NULL;
	return object_start(location, (ObjectCall){OBJECT_DELETE, HTTP_DELETE,
											   location->store->protocol->abort_query(id)});
}

static ObjectCall
whole_file_call(const Location *location, Bytes content)
{
	const char *header = location->store->protocol->whole_file_header;

	return (ObjectCall){OBJECT_WRITE, HTTP_PUT, NULL,
						header != NULL ? list_make1(pstrdup(header)) : NIL, content};
}

void
object_write(const Location *location, Bytes content)
{
	ObjectRequest *request = object_start(location, whole_file_call(location, content));

	object_wait(request, false);
	object_release(request);
}

static bool
object_holds(const Location *location, Bytes content)
{
	ObjectRequest *request = object_start(location, (ObjectCall){.max_body = MaxAllocSize});
	bool is_same = bytes_equal(object_wait(request, false)->body, content);

	object_release(request);
	return is_same;
}

static bool
reply_means_present(const HttpReply *reply)
{
	return reply->status == HTTP_PRECONDITION_FAILED ||
		   (reply->status == HTTP_CONFLICT &&
			strcmp(either(store_error_parse(reply->body).code, ""), "BlobAlreadyExists") == 0);
}

/*
 * Repeating the request is safe, but the file that it then finds may be its own.  libcurl and
 * proxies repeat requests without telling, so the file is always compared.
 */
static bool
conditional_write_finish(ObjectRequest *request, volatile bool *is_in_doubt)
{
	const HttpReply *reply = object_try_wait(request);

	if (reply != NULL && reply_means_present(reply))
	{
		*is_in_doubt = true;
		return object_holds(&request->location, request->call.body);
	}
	if (reply == NULL)
		reply = http_wait(request->http);
	if (reply->status / 100 != 2)
		object_refuse(request, reply);
	return true;
}

bool
object_write_if_absent(const Location *location, Bytes content, volatile bool *is_in_doubt)
{
	ObjectCall call = whole_file_call(location, content);
	ObjectRequest *request;
	volatile bool is_created = false;

	call.headers = lappend(call.headers, pstrdup(location->store->if_absent_header));
	request = object_start(location, call);
	PG_TRY();
	{
		is_created = conditional_write_finish(request, is_in_doubt);
	}
	PG_CATCH();
	{
		*is_in_doubt = *is_in_doubt || object_is_in_doubt(request);
		PG_RE_THROW();
	}
	PG_END_TRY();
	object_release(request);
	return is_created;
}

static void
upload_open(ObjectSink *sink)
{
	ObjectCall call = {OBJECT_WRITE, HTTP_POST, sink->location.store->protocol->open_query};
	ObjectRequest *request = object_start(&sink->location, call);
	const char *id = xml_child_text(xml_parse(object_wait(request, false)->body), "UploadId");

	if (id == NULL || id[0] == '\0')
		http_refuse(request->http, ERRCODE_PROTOCOL_VIOLATION, "the reply has no upload id",
					sink->location.store->endpoint_hint);
	sink->upload = MemoryContextStrdup(sink->context, id);
	open_upload_add(&sink->location, id);
	object_release(request);
}

static void
sending_finish(ObjectSink *sink)
{
	const HttpReply *reply;
	MemoryContext previous;

	if (sink->sending.request == NULL)
		return;
	reply = object_wait(sink->sending.request, false);
	previous = MemoryContextSwitchTo(sink->context);
	sink->etags = lappend(sink->etags, pstrdup(reply->etag));
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(sink->sending.context);
	sink->sending = (Part){0};
}

static void
filling_send(ObjectSink *sink)
{
	const ObjectProtocol *protocol = sink->location.store->protocol;
	Part *part = &sink->filling;
	ObjectCall call = {OBJECT_WRITE, HTTP_PUT, .body = bytes_make(part->data, part->length)};
	MemoryContext previous;

	sending_finish(sink);
	if (list_length(sink->etags) >= MAX_PARTS)
		ice_too_large("file \"%s\" passes the limit of %d parts of %d MB", sink->sink.path,
					  MAX_PARTS, PART_SIZE >> 20);
	previous = MemoryContextSwitchTo(part->context);
	if (sink->upload == NULL && protocol->open_query != NULL)
		upload_open(sink);
	call.query = protocol->part_query(sink->upload, list_length(sink->etags) + 1);
	part->request = object_start(&sink->location, call);
	MemoryContextSwitchTo(previous);
	sink->sending = *part;
	*part = (Part){0};
}

/* Many files may be open that never grow large, so a part's memory grows with it. */
static void
filling_append(ObjectSink *sink, Bytes bytes)
{
	Part *part = &sink->filling;
	size_t length = part->length + bytes.length;

	if (part->context == NULL)
		part->context =
			AllocSetContextCreate(sink->context, "iceberg_fdw part", ALLOCSET_SMALL_SIZES);
	if (length > part->capacity)
	{
		size_t capacity = sink->sink.size >= PART_SIZE
							  ? PART_SIZE
							  : Min(Max(2 * part->capacity, length), PART_SIZE);

		part->data = part->data != NULL ? repalloc(part->data, capacity)
										: MemoryContextAlloc(part->context, capacity);
		part->capacity = capacity;
	}
	memcpy(part->data + part->length, bytes.data, bytes.length);
	part->length = length;
}

static void
sink_write(ByteSink *base, Bytes bytes)
{
	ObjectSink *sink = (ObjectSink *) base;
	bool passes_step = base->size % POLL_STEP + bytes.length >= POLL_STEP;

	while (bytes.length > 0)
	{
		size_t taken;

		if (sink->filling.length == PART_SIZE)
			filling_send(sink);
		taken = Min(bytes.length, PART_SIZE - sink->filling.length);
		filling_append(sink, bytes_make(bytes.data, taken));
		bytes = bytes_make(bytes.data + taken, bytes.length - taken);
	}
	if (passes_step)
		http_poll();
}

static bool
upload_has_arrived(const ObjectSink *sink)
{
	ObjectRequest *request = object_start(&sink->location, (ObjectCall){.range = {0, 1}});
	const HttpReply *reply = object_wait(request, true);

	return reply != NULL && reply->file_size == sink->sink.size;
}

/*
 * S3 sends the status before it has joined the parts, so a failure can come as a reply of 200.  And
 * it no longer knows an upload that an attempt without a reply has completed.
 */
static void
upload_complete(const ObjectSink *sink)
{
	ObjectCall call = sink->location.store->protocol->completion(sink->upload, sink->etags);

	for (int retries = 0;; retries++)
	{
		ObjectRequest *request = object_start(&sink->location, call);
		const HttpReply *reply = object_wait(request, true);
		List *answer;

		if (reply == NULL && upload_has_arrived(sink))
			return;
		if (reply == NULL)
			object_refuse(request, http_wait(request->http));
		answer = xml_parse(bytes_of_string((const char *) reply->body.data +
										   strspn((const char *) reply->body.data, " \t\r\n")));
		if (sink->upload == NULL || xml_root_is(answer, "CompleteMultipartUploadResult"))
			return;
		if (retries >= ice_settings.max_retries)
			object_refuse(request, reply);
	}
}

static void
sink_finish(ByteSink *base)
{
	ObjectSink *sink = (ObjectSink *) base;
	MemoryContext previous = MemoryContextSwitchTo(sink->context);

	if (base->size <= PART_SIZE)
		object_write(&sink->location, bytes_make(sink->filling.data, sink->filling.length));
	else
	{
		filling_send(sink);
		sending_finish(sink);
		upload_complete(sink);
		(void) open_upload_take(&sink->location);
	}
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(sink->context);
}

ByteSink *
object_create(const Location *location)
{
	ObjectSink *sink = palloc0(sizeof(ObjectSink));

	sink->sink = (ByteSink){location->shown, 0, sink_write, sink_finish};
	sink->location = *location;
	sink->context =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw upload", ALLOCSET_SMALL_SIZES);
	return &sink->sink;
}
