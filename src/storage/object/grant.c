/*
 * grant.c
 *		Looking up what a catalog has vended for a path.
 */
#include "postgres.h"

#include "storage/object/object_store.h"
#include "storage/path.h"

/* The value that the grant gives a key under exactly that prefix, or NULL. */
const char *
grant_lookup(const StorageGrant *grant, const char *prefix, const char *key)
{
	for (int i = list_length(grant->properties) - 1; i >= 0; i--)
	{
		const StorageProperty *property = list_nth(grant->properties, i);

		if (strcmp(property->key, key) == 0 && strcmp(property->prefix, prefix) == 0)
			return property->value[0] != '\0' ? property->value : NULL;
	}
	return NULL;
}

/* The longest prefix of a normalized path that has a key starting with `key_start`, or "". */
const char *
grant_longest_prefix(const StorageGrant *grant, const char *path, const char *key_start)
{
	const char *longest = "";
	size_t longest_length = 0;
	ListCell *cell;

	foreach (cell, grant->properties)
	{
		const StorageProperty *property = lfirst(cell);
		Bytes prefix = bytes_of_string(path_normalize(property->prefix));

		if (prefix.length > longest_length && bytes_start_with(bytes_of_string(path), prefix) &&
			strncmp(property->key, key_start, strlen(key_start)) == 0)
		{
			longest = property->prefix;
			longest_length = prefix.length;
		}
	}
	return longest;
}

/* The value that the longest prefix with such a key gives it, or NULL. */
const char *
grant_setting(const Location *location, const char *key)
{
	const StorageGrant *grant = &location->storage->grant;

	return either(grant_lookup(grant, grant_longest_prefix(grant, location->path, key), key),
				  grant_lookup(grant, "", key));
}
