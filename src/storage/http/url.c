/*
 * url.c
 *		Building HTTP URLs and taking them apart.
 */
#include "postgres.h"

#include <ctype.h>

#include "lib/stringinfo.h"

#include "storage/http/url.h"

bool
url_parse(const char *text, Url *url)
{
	const char *own_port;
	size_t length;

	url->is_https = pg_strncasecmp(text, "https://", strlen("https://")) == 0;
	if (!url->is_https && pg_strncasecmp(text, "http://", strlen("http://")) != 0)
		return false;
	for (const char *c = text; *c != '\0'; c++)
		if ((unsigned char) *c <= ' ' || *c == '#' || *c == '\\')
			return false;
	text = strchr(text, ':') + strlen("://");
	length = strcspn(text, "/?");
	if (length == 0 || memchr(text, '@', length) != NULL)
		return false;
	url->path = pnstrdup(text + length, strcspn(text + length, "?"));
	url->query = strchr(text, '?') != NULL ? strchr(text, '?') + 1 : "";

	own_port = url->is_https ? ":443" : ":80";
	if (length > strlen(own_port) &&
		strncmp(text + length - strlen(own_port), own_port, strlen(own_port)) == 0)
		length -= strlen(own_port);
	url->host = pnstrdup(text, length);
	return true;
}

bool
url_same_origin(const char *a, const char *b)
{
	Url first;
	Url second;

	return url_parse(a, &first) && url_parse(b, &second) && first.is_https == second.is_https &&
		   pg_strcasecmp(first.host, second.host) == 0;
}

bool
url_has_address(const Url *url)
{
	return url->host[0] == '[' || url->host[strspn(url->host, "0123456789.:")] == '\0';
}

static bool
is_unreserved(char c)
{
	return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
		   strchr("-._~", c) != NULL;
}

static bool
is_escape(const char *text)
{
	return text[0] == '%' && isxdigit((unsigned char) text[1]) && isxdigit((unsigned char) text[2]);
}

static char *
encode(const char *text, const char *keep, bool keep_escapes)
{
	StringInfoData out;

	initStringInfo(&out);
	for (const char *c = text; *c != '\0'; c++)
	{
		if ((keep_escapes && is_escape(c)) || is_unreserved(*c) || strchr(keep, *c) != NULL)
			appendStringInfoChar(&out, *c);
		else
			appendStringInfo(&out, "%%%02X", (unsigned char) *c);
	}
	return out.data;
}

char *
url_encode(const char *text, const char *keep)
{
	return encode(text, keep, false);
}

char *
url_encode_once(const char *text, const char *keep)
{
	return encode(text, keep, true);
}

char *
url_decode(const char *text)
{
	StringInfoData out;

	initStringInfo(&out);
	for (const char *c = text; *c != '\0'; c++)
	{
		char digits[3] = "";

		if (is_escape(c))
			memcpy(digits, c + 1, 2);
		appendStringInfoChar(&out, (char) (digits[0] != '\0' ? strtol(digits, NULL, 16) : *c));
		c += strlen(digits);
	}
	return out.data;
}

NameValue *
name_value(const char *name, const char *value)
{
	NameValue *pair = palloc(sizeof(NameValue));

	*pair = (NameValue){name, value};
	return pair;
}

List *
url_query_split(const char *query)
{
	List *pairs = NIL;

	while (*query != '\0')
	{
		size_t length = strcspn(query, "&");
		size_t name = strcspn(query, "=&");
		size_t value = Min(name + 1, length);

		if (length > 0)
			pairs = lappend(
				pairs, name_value(pnstrdup(query, name), pnstrdup(query + value, length - value)));
		query += length + (query[length] == '&');
	}
	return pairs;
}

List *
header_lines_split(const List *lines, const char *prefix)
{
	List *pairs = NIL;
	ListCell *cell;

	foreach (cell, lines)
	{
		const char *line = lfirst(cell);
		char *name = pnstrdup(line, strcspn(line, ":"));
		const char *value = line + strlen(name);

		for (char *c = name; *c != '\0'; c++)
			*c = (char) pg_ascii_tolower(*c);
		value += *value == ':';
		if (strncmp(name, prefix, strlen(prefix)) == 0)
			pairs = lappend(pairs, name_value(name, value + strspn(value, " ")));
	}
	return pairs;
}

static int
name_value_compare(const ListCell *a, const ListCell *b)
{
	const NameValue *first = lfirst(a);
	const NameValue *second = lfirst(b);
	int order = strcmp(first->name, second->name);

	return order != 0 ? order : strcmp(first->value, second->value);
}

List *
name_values_sort(List *pairs)
{
	list_sort(pairs, name_value_compare);
	return pairs;
}
