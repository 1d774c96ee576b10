/*
 * table_key.c
 *		The keys under which a table's pointer and files are cached.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"

#include "resolve/table_key.h"

/* No two sequences of strings, absent ones included, give the same bytes. */
static void
key_append_string(StringInfo key, const char *text)
{
	appendStringInfoChar(key, text != NULL ? '+' : '-');
	if (text != NULL)
		appendBinaryStringInfo(key, text, (int) strlen(text) + 1);
}

/* Some catalogs and file systems ignore case. */
static uint64
hash_ignoring_case(uint64 seed, const char *text)
{
	char *lower = pstrdup(text);

	for (char *c = lower; *c != '\0'; c++)
		*c = (char) pg_ascii_tolower((unsigned char) *c);
	return hash_bytes_extended((const unsigned char *) lower, (int) strlen(lower), seed);
}

/* The names (char *) along a path, without "." and with ".." applied. */
static List *
path_components(const char *path)
{
	List *components = NIL;
	char *position;

	for (char *name = strtok_r(pstrdup(path), "/", &position); name != NULL;
		 name = strtok_r(NULL, "/", &position))
	{
		if (strcmp(name, "..") == 0)
			components = list_delete_last(components);
		else if (strcmp(name, ".") != 0)
			components = lappend(components, name);
	}
	return components;
}

/* "sales" for each of "sales", "sales.db" and "europe.sales". */
static const char *
innermost_namespace(const char *folder)
{
	char *name = pstrdup(folder);
	char *dot = strrchr(name, '.');

	if (dot != NULL && strcmp(dot, ".db") == 0)
	{
		*dot = '\0';
		dot = strrchr(name, '.');
	}
	return dot != NULL ? dot + 1 : name;
}

/*
 * A folder can be named by namespace and table, or by a location in several forms.  All of them
 * end in the same two names.  Other tables may too, and then merely share their refreshes.
 */
static uint64
folder_group(uint64 seed, const TableOptions *options)
{
	List *names;

	if (options->location != NULL)
		names = path_components(options->location);
	else if (options->table != NULL)
		names = lappend(list_copy(options->namespace_levels), pstrdup(options->table));
	else
		names = path_components(options->metadata_location);

	if (list_length(names) >= 2)
		seed =
			hash_ignoring_case(seed, innermost_namespace(list_nth(names, list_length(names) - 2)));
	return names != NIL ? hash_ignoring_case(seed, llast(names)) : seed;
}

static uint64
table_group(const IceTable *table)
{
	const TableOptions *options = table->options;
	uint64 group = hash_bytes_uint32_extended(table->server->oid, MyDatabaseId);
	ListCell *cell;

	if (table->server->catalog == CATALOG_FILESYSTEM || options->table == NULL)
		return folder_group(group, options);
	foreach (cell, options->namespace_levels)
		group = hash_ignoring_case(group, lfirst(cell));
	return hash_ignoring_case(group, options->table);
}

CacheKey
table_key(const IceTable *table)
{
	const TableOptions *options = table->options;
	uint64 reached_by[] = {MyDatabaseId, table->server->oid, table->server->hash,
						   table->mapping->oid, table->mapping->hash};
	StringInfoData key;
	ListCell *cell;

	initStringInfo(&key);
	appendBinaryStringInfo(&key, (const char *) reached_by, sizeof(reached_by));
	key_append_string(&key, options->location);
	key_append_string(&key, options->metadata_location);
	key_append_string(&key, options->original_location);
	key_append_string(&key, options->table);
	foreach (cell, options->namespace_levels)
		key_append_string(&key, lfirst(cell));
	return cache_key(bytes_make(key.data, key.len), table_group(table));
}

CacheKey
table_file_key(const CacheKey *table, CachedFileKind kind, const char *generation, const char *path)
{
	StringInfoData key;

	initStringInfo(&key);
	appendBinaryStringInfo(&key, (const char *) table->bytes.data, (int) table->bytes.length);
	appendStringInfoChar(&key, (char) kind);
	key_append_string(&key, generation);
	key_append_string(&key, path);
	return cache_key(bytes_make(key.data, key.len), table->group);
}
