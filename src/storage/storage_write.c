/*
 * storage_write.c
 *		What storage.h has for changing files, passed on to local files or to an object store.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "storage/object/object_store.h"

/* So many deletions are queued at a time. */
#define DELETE_BATCH 256

typedef struct Deletion
{
	Storage *storage;
	const List *paths;
	bool may_fail;
	bool has_given_up; /* the store does not answer, so the rest would only be waited for */
	int gone;
} Deletion;

void
storage_check_writable(Storage *storage, const char *path)
{
	(void) location_find_writable(storage, path);
}

ByteSink *
storage_create_file(Storage *storage, const char *path)
{
	Location location = location_find_writable(storage, path);

	return location.store != NULL ? object_create(&location) : local_create(&location);
}

void
storage_write_file(Storage *storage, const char *path, Bytes content)
{
	Location location = location_find_writable(storage, path);

	if (location.store != NULL)
		object_write(&location, content);
	else
		local_write(&location, content);
}

bool
storage_write_if_absent(Storage *storage, const char *path, Bytes content,
						volatile bool *is_in_doubt)
{
	Location location;

	*is_in_doubt = false;
	location = location_find_writable(storage, path);
	return location.store != NULL ? object_write_if_absent(&location, content, is_in_doubt)
								  : local_write_if_absent(&location, content, is_in_doubt);
}

/* A path whose upload was never completed has no file, only that upload. */
static List *
deletion_start(Deletion *deletion, const char *path, List *requests)
{
	Location location = location_find_writable(deletion->storage, path);
	ObjectRequest *abort;

	if (location.store == NULL)
	{
		deletion->gone += local_delete(&location, deletion->may_fail);
		return requests;
	}
	abort = object_start_abort(&location);
	if (abort != NULL)
		requests = lappend(requests, abort);
	return lappend(requests, object_start(&location, (ObjectCall){OBJECT_DELETE, HTTP_DELETE}));
}

static void
deletion_finish(Deletion *deletion, ObjectRequest *request)
{
	const HttpReply *reply =
		deletion->may_fail ? object_try_wait(request) : object_wait(request, true);

	if (deletion->may_fail && (reply == NULL || reply->status >= 500))
		deletion->has_given_up = true;
	else if (request->call.query == NULL)
		deletion->gone += reply == NULL || reply->status / 100 == 2 || reply_is_missing(reply);
}

/* Works in the current memory context, which it resets. */
static void
deletion_run(Deletion *deletion)
{
	int count = list_length(deletion->paths);

	for (int first = 0; first < count && !deletion->has_given_up; first += DELETE_BATCH)
	{
		List *requests = NIL;

		CHECK_FOR_INTERRUPTS();
		for (int i = first; i < Min(first + DELETE_BATCH, count); i++)
			requests = deletion_start(deletion, list_nth(deletion->paths, i), requests);
		for (int i = 0; i < list_length(requests) && !deletion->has_given_up; i++)
			deletion_finish(deletion, list_nth(requests, i));
		MemoryContextReset(CurrentMemoryContext);
	}
}

static MemoryContext
deletion_context(void)
{
	return AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw deletion",
								 ALLOCSET_DEFAULT_SIZES);
}

void
storage_delete_files(Storage *storage, const List *paths)
{
	MemoryContext caller = MemoryContextSwitchTo(deletion_context());

	deletion_run(&(Deletion){storage, paths});
	MemoryContextDelete(MemoryContextSwitchTo(caller));
}

/* Only a refused path, or credentials that cannot be renewed, come as far as an error. */
int
storage_try_delete_files(Storage *storage, const List *paths)
{
	uint32 holdoff = InterruptHoldoffCount;
	uint32 cancel_holdoff = QueryCancelHoldoffCount;
	Deletion *deletion = palloc(sizeof(Deletion));
	MemoryContext work = deletion_context();
	MemoryContext caller = MemoryContextSwitchTo(work);

	*deletion = (Deletion){storage, paths, true};
	PG_TRY();
	{
		deletion_run(deletion);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		if (geterrcode() == ERRCODE_QUERY_CANCELED)
			PG_RE_THROW();
		FlushErrorState();
		InterruptHoldoffCount = holdoff;
		QueryCancelHoldoffCount = cancel_holdoff;
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(work);
	return list_length(paths) - deletion->gone;
}
