/*
 * path.c
 *		Spellings of paths, and where local ones really lead.
 */
#include "postgres.h"

#include <limits.h>

#include "storage/path.h"

#define SCHEME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+-."

/* What follows a prefix of any case, or NULL. */
static const char *
after_prefix(const char *text, const char *prefix)
{
	return pg_strncasecmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

size_t
path_scheme_length(const char *path)
{
	size_t length = strspn(path, SCHEME_CHARACTERS);

	return strncmp(path + length, ":/", 2) == 0 ? length : 0;
}

/* A `file:` URL that names another host stays as it is. */
static const char *
strip_file_scheme(const char *path)
{
	const char *rest = after_prefix(path, "file://localhost/");

	if (rest == NULL)
		rest = after_prefix(path, "file:///");
	if (rest != NULL)
		return rest - 1;
	rest = after_prefix(path, "file:");
	return rest != NULL && strncmp(rest, "//", 2) != 0 ? rest : path;
}

const char *
path_normalize(const char *path)
{
	static const char *const s3_schemes[] = {"s3://", "s3a://", "s3n://"};

	if (strncmp(path, "s3://", strlen("s3://")) == 0)
		return path;
	for (size_t i = 0; i < lengthof(s3_schemes); i++)
		if (after_prefix(path, s3_schemes[i]) != NULL)
			return psprintf("s3://%s", path + strlen(s3_schemes[i]));
	path = strip_file_scheme(path);
	while (strncmp(path, "./", 2) == 0)
		path += 1 + strspn(path + 1, "/");
	return path;
}

bool
path_is_local(const char *path)
{
	return strip_file_scheme(path)[0] == '/';
}

bool
path_is_relative(const char *path)
{
	return path[0] != '/' && path_scheme_length(path) == 0;
}

char *
path_join(const char *folder, const char *name)
{
	size_t length = strlen(folder);

	return psprintf("%s%s%s", folder, length > 0 && folder[length - 1] == '/' ? "" : "/", name);
}

const char *
path_last_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash != NULL ? slash + 1 : path;
}

char *
path_sibling(const char *path, const char *name)
{
	return psprintf("%.*s%s", (int) (path_last_name(path) - path), path, name);
}

const char *
path_below(const char *path, const char *folder)
{
	size_t length = strlen(folder);

	if (length == 0 || strcmp(folder, ".") == 0)
		return path_is_relative(path) ? psprintf("/%s", path) : NULL;
	while (length > 0 && folder[length - 1] == '/')
		length--;
	if (strncmp(path, folder, length) != 0 || (path[length] != '/' && path[length] != '\0'))
		return NULL;
	return path + length;
}

bool
path_has_dots(const char *path)
{
	while (*path != '\0')
	{
		size_t length = strcspn(path, "/");

		if ((length == 1 || length == 2) && strspn(path, ".") == length)
			return true;
		path += length + (path[length] == '/');
	}
	return false;
}

/*
 * `..` goes first, by the text alone, and a path that cannot be followed to its end is followed as
 * far as possible.  So the result tells whether a path lies in a folder, without telling what
 * exists outside it.
 */
char *
path_resolve_local(const char *path)
{
	char *plain = pstrdup(path);
	char resolved[PATH_MAX];
	size_t length;

	canonicalize_path(plain);
	if (strlen(plain) >= PATH_MAX)
		ereport(ERROR, errcode(ERRCODE_NAME_TOO_LONG),
				errmsg("local path of %zu bytes is too long", strlen(plain)));
	for (length = strlen(plain); length > 0; length--)
	{
		char next = plain[length];
		bool exists;

		if (next != '/' && next != '\0')
			continue;
		plain[length] = '\0';
		exists = realpath(plain, resolved) != NULL;
		plain[length] = next;
		if (exists)
			return next == '\0' ? pstrdup(resolved) : path_join(resolved, plain + length + 1);
	}
	return plain;
}
