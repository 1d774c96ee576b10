/*
 * local_write.c
 *		Writing and deleting files on the database server.
 *
 * Other engines read these files, so a new file or folder takes its permissions from the folder
 * that it is in, whatever the server's umask.  Paths arrive resolved and checked.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/pg_prng.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "utils/wait_event.h"

#include "storage/storage_internal.h"

#define BUFFER_SIZE ((size_t) 32 * 1024)

/* Interrupts are checked between writes of this size. */
#define WRITE_STEP ((size_t) 8 * 1024 * 1024)

#define FILE_MODES (S_IRUSR | S_IWUSR | S_IRGRP | S_IWGRP | S_IROTH)
#define FOLDER_MODES (S_ISGID | S_ISVTX | S_IRWXU | S_IRWXG | S_IRWXO)

typedef struct LocalSink
{
	ByteSink sink;
	MemoryContextCallback release;
	const char *unfinished; /* the path to remove if the sink is abandoned, or NULL */
	File file;				/* or -1 */
	int64 written;
	size_t buffered;
	uint8 buffer[BUFFER_SIZE];
} LocalSink;

static void __attribute__((noreturn)) write_fail(const char *action, const char *shown)
{
	bool is_denied = errno == EACCES;

	ereport(ERROR, errcode_for_file_access(), errmsg("could not %s \"%s\": %m", action, shown),
			is_denied ? errhint("The system user that runs PostgreSQL must be able to write there.")
					  : 0);
}

static char *
folder_of(const char *path)
{
	char *folder = pstrdup(path);

	get_parent_directory(folder);
	return folder;
}

/* PostgreSQL's own fsync_fname() would stop the server on a failure. */
static void
folder_sync(const char *folder)
{
	File file = PathNameOpenFile(folder, O_RDONLY | O_DIRECTORY);
	bool is_synced = file >= 0 && (FileSync(file, PG_WAIT_EXTENSION) == 0 || errno == EINVAL);
	int cause = errno;

	if (file >= 0)
		FileClose(file);
	errno = cause;
	if (!is_synced)
		write_fail("fsync folder", string_for_message(folder));
}

/* Makes the folder, and those above it, if they are missing.  Returns its permissions. */
static mode_t
folder_ensure(const char *folder)
{
	struct stat status;
	const char *parent;
	mode_t mode;

	check_stack_depth();
	if (stat(folder, &status) == 0)
		return status.st_mode & FOLDER_MODES;
	if (errno != ENOENT)
		write_fail("open folder", string_for_message(folder));
	parent = folder_of(folder);
	mode = folder_ensure(parent) | S_IRWXU;
	if (mkdir(folder, mode) == 0)
		(void) chmod(folder, mode);
	else if (errno != EEXIST)
		write_fail("create folder", string_for_message(folder));
	folder_sync(parent);
	return mode;
}

static void
sink_close(LocalSink *local)
{
	File file = local->file;

	local->file = -1;
	if (file >= 0)
		FileClose(file);
}

static void
sink_abandon(void *arg)
{
	LocalSink *local = arg;

	sink_close(local);
	if (local->unfinished != NULL)
		(void) unlink(local->unfinished);
	local->unfinished = NULL;
}

static void
sink_put(LocalSink *local, Bytes bytes)
{
	for (size_t done = 0; done < bytes.length;)
	{
		ssize_t count;

		CHECK_FOR_INTERRUPTS();
		count = FileWrite(local->file, (char *) bytes.data + done,
						  (int) Min(bytes.length - done, WRITE_STEP), local->written,
						  PG_WAIT_EXTENSION);
		if (count <= 0)
			write_fail("write file", local->sink.path);
		done += count;
		local->written += count;
	}
}

static void
sink_flush(LocalSink *local)
{
	sink_put(local, bytes_make(local->buffer, local->buffered));
	local->buffered = 0;
}

static void
sink_write(ByteSink *sink, Bytes bytes)
{
	LocalSink *local = (LocalSink *) sink;

	if (bytes.length > BUFFER_SIZE - local->buffered)
		sink_flush(local);
	if (bytes.length >= BUFFER_SIZE)
		sink_put(local, bytes);
	else
	{
		memcpy(local->buffer + local->buffered, bytes.data, bytes.length);
		local->buffered += bytes.length;
	}
}

static void
sink_sync(LocalSink *local)
{
	sink_flush(local);
	if (FileSync(local->file, PG_WAIT_EXTENSION) != 0)
		write_fail("fsync file", local->sink.path);
	sink_close(local);
}

static void
sink_finish(ByteSink *sink)
{
	LocalSink *local = (LocalSink *) sink;

	sink_sync(local);
	folder_sync(folder_of(local->unfinished));
	local->unfinished = NULL;
}

static LocalSink *
sink_open(const char *path, const char *shown)
{
	mode_t mode = (folder_ensure(folder_of(path)) & FILE_MODES) | S_IRUSR | S_IWUSR;
	LocalSink *local = palloc0(sizeof(LocalSink));

	local->sink = (ByteSink){shown, 0, sink_write, sink_finish};
	local->file = PathNameOpenFile(path, O_WRONLY | O_CREAT | O_EXCL | O_NOFOLLOW);
	if (local->file < 0)
		write_fail("create file", shown);
	local->unfinished = path;
	local->release = (MemoryContextCallback){sink_abandon, local};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &local->release);
	io_counters.storage_requests++;

	/* Some file systems have no permissions to set. */
	(void) fchmod(FileGetRawDesc(local->file), mode);
	return local;
}

ByteSink *
local_create(const Location *location)
{
	return &sink_open(location->path, location->shown)->sink;
}

/* The content in a hidden file beside its place, so that no reader sees a part of it. */
static LocalSink *
draft_write(const Location *location, Bytes content)
{
	const char *path = psprintf("%s/.%d-" UINT64_FORMAT ".tmp", folder_of(location->path),
								MyProcPid, pg_prng_uint64(&pg_global_prng_state));
	LocalSink *draft = sink_open(path, location->shown);

	sink_put(draft, content);
	sink_sync(draft);
	return draft;
}

void
local_write(const Location *location, Bytes content)
{
	LocalSink *draft = draft_write(location, content);

	if (rename(draft->unfinished, location->path) != 0)
		write_fail("write file", location->shown);
	draft->unfinished = NULL;
	folder_sync(folder_of(location->path));
}

/* Over NFS, a link can be made although the call fails. */
static bool
draft_is_linked(const LocalSink *draft)
{
	int cause = errno;
	struct stat status;
	bool is_linked = stat(draft->unfinished, &status) == 0 && status.st_nlink > 1;

	errno = cause;
	return is_linked;
}

bool
local_write_if_absent(const Location *location, Bytes content, volatile bool *is_in_doubt)
{
	LocalSink *draft = draft_write(location, content);
	bool is_created = link(draft->unfinished, location->path) == 0 || draft_is_linked(draft);

	if (!is_created && errno != EEXIST)
		write_fail("create file", location->shown);
	sink_abandon(draft);
	*is_in_doubt = is_created;
	if (is_created)
		folder_sync(folder_of(location->path));
	*is_in_doubt = false;
	return is_created;
}

/* False if the file is still there, which is an error unless `may_fail`. */
bool
local_delete(const Location *location, bool may_fail)
{
	io_counters.storage_requests++;
	if (unlink(location->path) == 0 || errno == ENOENT || errno == ENOTDIR)
		return true;
	if (!may_fail)
		write_fail("delete file", location->shown);
	return false;
}
