/*
 * patterns.c
 *		Which namespaces and tables a link's include and exclude patterns take.
 *
 * A pattern is matched against a path: the levels of a namespace and a table's name, with dots
 * between them.  It takes what it matches and all that lies below.  Each is rewritten for LIKE.
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "base/like.h"
#include "link/patterns.h"

typedef struct Pattern
{
	Bytes like;
	Bytes prefix; /* its literal start */
	bool is_open; /* it ends in a wildcard for any text */
} Pattern;

struct Patterns
{
	List *include;
	List *exclude;
};

static Pattern *
pattern_compile(const char *text)
{
	Pattern *pattern = palloc0(sizeof(Pattern));
	StringInfoData like;
	Bytes rest;

	initStringInfo(&like);
	for (const char *c = string_to_utf8(text); *c != '\0'; c++)
	{
		pattern->is_open = *c == '*' || *c == '%';
		if (pattern->is_open || *c == '?')
		{
			appendStringInfoChar(&like, pattern->is_open ? '%' : '_');
			continue;
		}
		if (*c == '\\' && *++c == '\0')
			ereport(ERROR, errcode(ERRCODE_INVALID_ESCAPE_SEQUENCE),
					errmsg("pattern \"%s\" ends in a backslash", text),
					errhint("Write two backslashes to match one."));
		if (strchr("%_\\", *c) != NULL)
			appendStringInfoChar(&like, '\\');
		appendStringInfoChar(&like, *c);
	}
	pattern->like = rest = bytes_make(like.data, like.len);
	pattern->prefix = like_take_prefix(&rest);
	return pattern;
}

Patterns *
patterns_compile(const LinkSettings *settings)
{
	Patterns *patterns = palloc0(sizeof(Patterns));
	ListCell *cell;

	foreach (cell, settings->include)
		patterns->include = lappend(patterns->include, pattern_compile(lfirst(cell)));
	foreach (cell, settings->exclude)
		patterns->exclude = lappend(patterns->exclude, pattern_compile(lfirst(cell)));
	return patterns;
}

/* Ends in a dot. */
static StringInfoData
path_of(const List *levels)
{
	StringInfoData path;
	ListCell *cell;

	initStringInfo(&path);
	foreach (cell, levels)
		appendStringInfo(&path, "%s.", (const char *) lfirst(cell));
	return path;
}

/* Whether it matches the namespace, one above it, or whatever may follow. */
static bool
pattern_takes_all(const Pattern *pattern, const List *levels, const char *path)
{
	size_t length = 0;
	ListCell *cell;

	foreach (cell, levels)
	{
		length += strlen(lfirst(cell));
		if (like_matches(bytes_make(path, length), pattern->like))
			return true;
		length++;
	}
	return pattern->is_open && like_matches(bytes_make(path, length), pattern->like);
}

static bool
pattern_may_take_some(const Pattern *pattern, Bytes path)
{
	return bytes_start_with(path, pattern->prefix) || bytes_start_with(pattern->prefix, path);
}

Coverage
patterns_cover(const Patterns *patterns, const List *levels)
{
	const char *path = path_of(levels).data;
	Coverage coverage = patterns->include == NIL ? COVERS_NAMESPACE : COVERS_NOTHING;
	ListCell *cell;

	foreach (cell, patterns->exclude)
		if (pattern_takes_all(lfirst(cell), levels, path))
			return COVERS_NOTHING;
	foreach (cell, patterns->include)
	{
		if (pattern_takes_all(lfirst(cell), levels, path))
			return COVERS_NAMESPACE;
		if (pattern_may_take_some(lfirst(cell), bytes_of_string(path)))
			coverage = COVERS_PART;
	}
	return coverage;
}

static bool
any_takes_table(const List *patterns, const List *levels, const char *table)
{
	bool takes = false;
	StringInfoData path;
	ListCell *cell;

	if (patterns == NIL)
		return false;
	path = path_of(levels);
	appendStringInfoString(&path, table);
	foreach (cell, patterns)
	{
		const Pattern *pattern = lfirst(cell);

		takes = takes || like_matches(bytes_make(path.data, path.len), pattern->like) ||
				pattern_takes_all(pattern, levels, path.data);
	}
	pfree(path.data);
	return takes;
}

bool
patterns_take_table(const Patterns *patterns, const List *levels, const char *table)
{
	return (patterns->include == NIL || any_takes_table(patterns->include, levels, table)) &&
		   !any_takes_table(patterns->exclude, levels, table);
}
