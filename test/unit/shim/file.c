/*
 * file.c
 *		A byte source over a local file, which counts what is read.
 */
#include "postgres.h"

#include <fcntl.h>
#include <unistd.h>

#include "shim/shim.h"

static void
read_exactly(const ShimFile *file, int64 offset, size_t length, uint8 *into)
{
	if (pread(file->descriptor, into, length, offset) != (ssize_t) length)
		elog(ERROR, "could not read file \"%s\"", file->source.path);
}

static void
file_read(ByteSource *source, int64 offset, size_t length, uint8 *into)
{
	ShimFile *file = (ShimFile *) source;

	file->bytes_read += (int64) length;
	read_exactly(file, offset, length, into);
}

static Bytes
file_tail(ByteSource *source, size_t length)
{
	uint8 *data;

	length = Min(length, (size_t) source->size);
	data = MemoryContextAlloc(((ShimFile *) source)->context, length);
	read_exactly((ShimFile *) source, source->size - (int64) length, length, data);
	return bytes_make(data, length);
}

static void
file_close(void *arg)
{
	close(((ShimFile *) arg)->descriptor);
}

ShimFile *
shim_file_open(const char *path)
{
	ShimFile *file = palloc0(sizeof(ShimFile));
	MemoryContextCallback *closer = palloc(sizeof(MemoryContextCallback));

	file->context = CurrentMemoryContext;
	file->descriptor = open(path, O_RDONLY);
	if (file->descriptor < 0)
		elog(ERROR, "could not open file \"%s\": %m", path);
	*closer = (MemoryContextCallback){file_close, file};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, closer);
	file->source = (ByteSource){path, lseek(file->descriptor, 0, SEEK_END), file_tail, file_read};
	return file;
}
