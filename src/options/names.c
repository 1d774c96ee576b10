/*
 * names.c
 *		Namespaces and lists of `$` views as options spell them, and the encoding of names.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"

#include "base/bytes.h"
#include "options/option_table.h"

static const char *const view_names[METADATA_VIEW_COUNT] = {
	"snapshots", "files", "partitions", "history",
	"manifests", "refs",  "properties", "metadata_log_entries"};

const char *
metadata_view_name(MetadataView view)
{
	Assert(view > VIEW_NONE && view < METADATA_VIEW_COUNT);
	return view_names[view];
}

MetadataView
metadata_view_by_name(const char *name)
{
	if (name[0] == '$')
		name++;
	for (int view = 0; view < METADATA_VIEW_COUNT; view++)
		if (pg_strcasecmp(name, view_names[view]) == 0)
			return view;
	return VIEW_NONE;
}

MetadataViewSet
metadata_views_parse(const char *text)
{
	const char *rest = string_trim(text);
	MetadataViewSet views = 0;

	if (pg_strcasecmp(rest, "all") == 0)
		return ALL_METADATA_VIEWS;
	if (pg_strcasecmp(rest, "none") == 0)
		return 0;
	do
	{
		size_t length = strcspn(rest, ",");
		const char *name = string_trim(pnstrdup(rest, length));
		MetadataView view = metadata_view_by_name(name);

		if (view == VIEW_NONE)
			ereport(ERROR, errcode(ERRCODE_FDW_INVALID_ATTRIBUTE_VALUE),
					errmsg("unknown metadata view \"%s\"", name),
					errhint("Give \"all\", \"none\" or a list of these: %s.",
							metadata_views_format(ALL_METADATA_VIEWS)));
		views |= 1 << view;
		rest += length + (rest[length] == ',');
	} while (*rest != '\0');
	return views;
}

char *
metadata_views_format(MetadataViewSet views)
{
	StringInfoData out;

	initStringInfo(&out);
	for (int view = 0; view < METADATA_VIEW_COUNT; view++)
		if (views & (1 << view))
			appendStringInfo(&out, "%s%s", out.len > 0 ? "," : "", view_names[view]);
	return out.len > 0 ? out.data : pstrdup("none");
}

/* Reads one level and returns where it ends, or NULL if a quote is not closed. */
static const char *
namespace_read_level(const char *next, StringInfo level)
{
	if (*next != '"')
	{
		size_t length = strcspn(next, ".");

		appendBinaryStringInfo(level, next, (int) length);
		return next + length;
	}
	for (next++; *next != '\0'; next++)
	{
		if (*next == '"' && *++next != '"')
			return next;
		appendStringInfoChar(level, *next);
	}
	return NULL;
}

List *
namespace_parse(const char *text)
{
	List *levels = NIL;
	const char *next = text;

	do
	{
		StringInfoData level;

		initStringInfo(&level);
		next = namespace_read_level(next, &level);
		if (next == NULL || level.len == 0 || (*next != '.' && *next != '\0'))
			ereport(ERROR, errcode(ERRCODE_FDW_INVALID_ATTRIBUTE_VALUE),
					errmsg("invalid namespace \"%s\"", string_for_message(text)),
					errhint("Separate levels with dots, and double-quote a level that holds one."));
		levels = lappend(levels, level.data);
	} while (*next++ == '.');
	return levels;
}

char *
namespace_format(const List *levels)
{
	StringInfoData out;
	ListCell *cell;

	initStringInfo(&out);
	foreach (cell, levels)
	{
		const char *level = lfirst(cell);

		if (foreach_current_index(cell) > 0)
			appendStringInfoChar(&out, '.');
		if (strpbrk(level, ".\"") == NULL)
		{
			appendStringInfoString(&out, level);
			continue;
		}
		appendStringInfoChar(&out, '"');
		for (const char *c = level; *c != '\0'; c++)
			appendBinaryStringInfo(&out, *c == '"' ? "\"\"" : c, *c == '"' ? 2 : 1);
		appendStringInfoChar(&out, '"');
	}
	return out.data;
}

const char *
string_to_utf8(const char *text)
{
	return pg_server_to_any(text, (int) strlen(text), PG_UTF8);
}

const char *
string_from_utf8(const char *text)
{
	return pg_any_to_server(text, (int) strlen(text), PG_UTF8);
}

const char *
string_for_message(const char *text)
{
	Bytes bytes = bytes_of_string(text);
	bool is_plain =
		GetDatabaseEncoding() == PG_UTF8 && bytes.length < 2000 && bytes_are_text(bytes);

	for (size_t i = 0; is_plain && i < bytes.length; i++)
		is_plain = bytes.data[i] >= ' ';
	return is_plain ? text : error_printable(text, bytes.length);
}
