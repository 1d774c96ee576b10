/*
 * local.c
 *		Files and folders on the database server.
 *
 * Files are fd.c's virtual descriptors, so any number can be open, and they belong to a memory
 * context instead of a subtransaction.  Paths arrive resolved and checked.
 */
#include "postgres.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "miscadmin.h"
#include "base/limits.h"
#include "storage/fd.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "storage/path.h"
#include "storage/storage_internal.h"

/* Interrupts are checked between reads of this size. */
#define READ_STEP ((size_t) 8 * 1024 * 1024)

#ifdef __APPLE__
#define st_mtim st_mtimespec
#endif

typedef struct LocalFile
{
	ByteSource source;
	Location location;
	MemoryContext context;
	MemoryContextCallback release;
	File file; /* -1 until the first read */
	dev_t device;
	ino_t inode;
} LocalFile;

static bool
errno_is_missing(void)
{
	return errno == ENOENT || errno == ENOTDIR;
}

static void __attribute__((noreturn)) local_fail(const Location *location, const char *action)
{
	bool is_missing = errno_is_missing();
	int failure = errno;

	if (is_missing)
		storage_note_missing(location);
	errno = failure;
	ereport(ERROR, is_missing ? errcode(ERRCODE_UNDEFINED_FILE) : errcode_for_file_access(),
			errmsg("could not %s \"%s\": %m", action, location->shown),
			failure == EACCES
				? errhint("The system user that runs PostgreSQL must be able to read it.")
				: 0);
}

static void __attribute__((noreturn)) local_fail_changed(const Location *location)
{
	ereport(ERROR, errcode(ERRCODE_IO_ERROR),
			errmsg("file \"%s\" changed while it was being read", location->shown));
}

/* False if there is no such file.  A link that is left in a resolved path leads nowhere. */
static bool
local_examine(const Location *location, struct stat *status)
{
	if (lstat(location->path, status) != 0)
	{
		if (!errno_is_missing())
			local_fail(location, "open file");
		return false;
	}
	errno = ENOENT;
	if (S_ISLNK(status->st_mode))
		return false;
	if (!S_ISREG(status->st_mode))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a regular file", location->shown));
	return true;
}

/* Where the system can tell: no folder on the way was swapped for a link since the check. */
static void
local_check_opened_path(const LocalFile *local)
{
	char link[32];
	char target[PATH_MAX];
	ssize_t length;

	snprintf(link, sizeof(link), "/proc/self/fd/%d", FileGetRawDesc(local->file));
	length = readlink(link, target, sizeof(target) - 1);
	if (length < 0)
		return;
	target[length] = '\0';
	if (!storage_holds_local(local->location.storage, target))
		local_fail_changed(&local->location);
}

static void
local_close(void *arg)
{
	LocalFile *local = arg;
	File file = local->file;

	local->file = -1;
	if (file >= 0)
		FileClose(file);
}

static int64
status_modified(const struct stat *status)
{
	return (int64) status->st_mtim.tv_sec * 1000000 + status->st_mtim.tv_nsec / 1000;
}

static char *
status_version(const struct stat *status)
{
	return psprintf(UINT64_FORMAT "-" INT64_FORMAT "-" INT64_FORMAT, (uint64) status->st_ino,
					(int64) status->st_size, status_modified(status));
}

/* False, with errno set, if there is no such file. */
static bool
local_try_open(LocalFile *local)
{
	struct stat status;

	if (!local_examine(&local->location, &status))
		return false;
	local->file = PathNameOpenFile(local->location.path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW);
	if (local->file < 0 && errno_is_missing())
		return false;
	if (local->file < 0 || fstat(FileGetRawDesc(local->file), &status) != 0)
		local_fail(&local->location, "open file");
	local_check_opened_path(local);
	if (!S_ISREG(status.st_mode))
		local_fail_changed(&local->location);
	local->device = status.st_dev;
	local->inode = status.st_ino;
	local->source.version = MemoryContextStrdup(local->context, status_version(&status));
	local->source.size = status.st_size;
	return true;
}

static void
local_ensure_open(LocalFile *local)
{
	if (local->source.size >= 0)
		return;
	local_close(local);
	if (!local_try_open(local))
		local_fail(&local->location, "open file");
}

/* One read.  fd.c may have closed the descriptor, and then opens whatever has its name now. */
static size_t
local_read_some(LocalFile *local, int64 offset, size_t length, uint8 *into)
{
	ssize_t count = FileRead(local->file, (char *) into, (int) Min(length, READ_STEP), offset,
							 PG_WAIT_EXTENSION);
	struct stat status;

	if (count < 0)
		local_fail(&local->location, "read file");
	if (count == 0 || fstat(FileGetRawDesc(local->file), &status) != 0 ||
		status.st_dev != local->device || status.st_ino != local->inode)
		local_fail_changed(&local->location);
	return count;
}

static void
local_read(ByteSource *source, int64 offset, size_t length, uint8 *into)
{
	LocalFile *local = (LocalFile *) source;

	local_ensure_open(local);
	io_counters.storage_requests++;
	io_counters.bytes_read += (int64) length;
	for (size_t done = 0; done < length;)
	{
		CHECK_FOR_INTERRUPTS();
		done += local_read_some(local, offset + (int64) done, length - done, into + done);
	}
}

static Bytes
local_tail(ByteSource *source, size_t length)
{
	LocalFile *local = (LocalFile *) source;
	uint8 *data;

	local_ensure_open(local);
	length = Min(length, (size_t) source->size);
	if (length >= MaxAllocSize)
		ice_too_large("%zu bytes of file \"%s\" pass the limit of 1 GB", length, source->path);
	data = MemoryContextAlloc(local->context, length + 1);
	data[length] = '\0';
	local_read(source, source->size - (int64) length, length, data);
	return bytes_make(data, length);
}

ByteSource *
local_open(const Location *location)
{
	LocalFile *local = palloc0(sizeof(LocalFile));

	local->source = (ByteSource){location->shown, -1, local_tail, local_read, NULL};
	local->location = *location;
	local->context = CurrentMemoryContext;
	local->file = -1;
	local->release.func = local_close;
	local->release.arg = local;
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &local->release);
	return &local->source;
}

bool
local_read_file(const Location *location, bool missing_ok, Bytes *content)
{
	LocalFile *local = (LocalFile *) local_open(location);

	if (missing_ok && !local_try_open(local))
		return false;
	local_ensure_open(local);
	limit_check_metadata(local->source.size, psprintf("file \"%s\"", local->source.path));
	*content = local_tail(&local->source, SIZE_MAX);
	local_close(local);
	return true;
}

StorageEntry *
local_stat(const Location *location)
{
	struct stat status;
	StorageEntry *entry;

	if (!local_examine(location, &status))
		return NULL;
	entry = palloc0(sizeof(StorageEntry));
	entry->modified = status_modified(&status);
	entry->version = status_version(&status);
	return entry;
}

static bool
entry_is_folder(const Location *folder, const struct dirent *found)
{
	struct stat status;

	if (found->d_type != DT_UNKNOWN && found->d_type != DT_LNK)
		return found->d_type == DT_DIR;
	return stat(path_join(folder->path, found->d_name), &status) == 0 && S_ISDIR(status.st_mode);
}

Listing
local_list(const Location *folder)
{
	DIR *directory = AllocateDir(folder->path);
	Listing listing = {.exists = directory != NULL};
	const struct dirent *found;

	if (directory == NULL && errno_is_missing())
		return listing;
	if (directory == NULL)
		local_fail(folder, "list folder");
	io_counters.storage_requests++;
	while ((found = ReadDir(directory, folder->shown)) != NULL)
	{
		StorageEntry *entry;

		CHECK_FOR_INTERRUPTS();
		if (path_has_dots(found->d_name))
			continue;
		entry = palloc0(sizeof(StorageEntry));
		entry->name = pstrdup(found->d_name);
		entry->is_folder = entry_is_folder(folder, found);
		listing.entries = lappend(listing.entries, entry);
	}
	FreeDir(directory);
	return listing;
}

static void
walk_entry(const Location *entry, const char *as_given, StorageVisitor visit, void *arg)
{
	struct stat status;

	if (lstat(entry->path, &status) != 0)
	{
		if (!errno_is_missing())
			local_fail(entry, "open file");
	}
	else if (S_ISDIR(status.st_mode))
		local_walk(entry, as_given, visit, arg);
	else if (S_ISREG(status.st_mode))
		visit(&(StorageFile){as_given, status.st_size, status_modified(&status)}, arg);
}

/* A folder is read to its end first, so that no descriptor is held while the visitor runs. */
void
local_walk(const Location *folder, const char *as_given, StorageVisitor visit, void *arg)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch =
		AllocSetContextCreate(caller, "iceberg_fdw listing", ALLOCSET_SMALL_SIZES);
	List *entries;
	ListCell *cell;

	check_stack_depth();
	MemoryContextSwitchTo(scratch);
	entries = local_list(folder).entries;
	foreach (cell, entries)
	{
		const char *name = ((StorageEntry *) lfirst(cell))->name;
		const char *path = path_join(as_given, name);
		Location entry = {folder->storage, NULL, path_join(folder->path, name),
						  string_for_message(path)};

		CHECK_FOR_INTERRUPTS();
		MemoryContextSwitchTo(caller);
		walk_entry(&entry, path, visit, arg);
		MemoryContextSwitchTo(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}
