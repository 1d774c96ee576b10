/*
 * aws_ambient.c
 *		Reading the environment and the files in which AWS's tools keep their settings.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "storage/fd.h"

#include "storage/aws/aws_ambient.h"

#define MAX_FILE_SIZE (1024 * 1024)

const char *
aws_environment(const char *name)
{
	const char *value = getenv(name);

	return value != NULL && value[0] != '\0' ? value : NULL;
}

/* False, with errno set, if it is no regular file of a fitting size. */
static bool
descriptor_read(int descriptor, uint8 *into, size_t *length)
{
	struct stat status;
	ssize_t count;

	if (fstat(descriptor, &status) != 0)
		return false;
	errno = S_ISREG(status.st_mode) ? EFBIG : EINVAL;
	if (!S_ISREG(status.st_mode) || status.st_size > MAX_FILE_SIZE)
		return false;
	while ((count = read(descriptor, into + *length, MAX_FILE_SIZE - *length)) > 0)
		*length += count;
	return count == 0;
}

Bytes
aws_read_file(const char *path, bool missing_ok)
{
	uint8 *data = palloc(MAX_FILE_SIZE);
	size_t length = 0;
	int descriptor = BasicOpenFile(path, O_RDONLY | O_NONBLOCK);
	bool is_read = descriptor >= 0 && descriptor_read(descriptor, data, &length);
	int cause = errno;

	if (descriptor >= 0)
		close(descriptor);
	errno = cause;
	if (!is_read && !(missing_ok && (cause == ENOENT || cause == ENOTDIR)))
		ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
				errmsg("could not read AWS credentials from file \"%s\": %m",
					   string_for_message(path)));
	return bytes_make(data, length);
}

char *
aws_read_token_file(const char *path)
{
	Bytes content = aws_read_file(path, false);

	while (content.length > 0 && content.data[content.length - 1] <= ' ')
		content.length--;
	return bytes_to_string(content);
}
