/*
 * url.c
 *		Building HTTP URLs and taking them apart.
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "storage/url.h"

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

static bool
is_unreserved(char c)
{
	return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
		   strchr("-._~", c) != NULL;
}

static char *
encode(const char *text, const char *keep, bool keep_escapes)
{
	StringInfoData out;

	initStringInfo(&out);
	for (const char *c = text; *c != '\0'; c++)
	{
		bool is_escape = keep_escapes && *c == '%' && strspn(c + 1, "0123456789abcdefABCDEF") >= 2;

		if (is_escape || is_unreserved(*c) || strchr(keep, *c) != NULL)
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
