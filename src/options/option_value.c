/*
 * option_value.c
 *		Checking and converting the value of one option.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/guc.h"

#include "options/option_table.h"

#define PATH_HINT "Give an absolute path, or an s3://, abfss://, wasbs:// or gs:// URL."

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

char *
string_trim(const char *text)
{
	size_t length;

	while (scanner_isspace(*text))
		text++;
	length = strlen(text);
	while (length > 0 && scanner_isspace(text[length - 1]))
		length--;
	return pnstrdup(text, length);
}

void
option_refuse(DefElem *option, const char *hint)
{
	ereport(
		ERROR, errcode(ERRCODE_FDW_INVALID_ATTRIBUTE_VALUE),
		errmsg("invalid value for option \"%s\": \"%s\"", option->defname, defGetString(option)),
		errhint("%s", hint));
}

/* Refuses a value without showing it. */
void
option_refuse_unseen(DefElem *option, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_FDW_INVALID_ATTRIBUTE_VALUE),
			errmsg("invalid value for option \"%s\"", option->defname), errhint("%s", hint));
}

const char *
option_name(DefElem *option)
{
	const char *name = defGetString(option);

	if (name[0] == '\0')
		option_refuse(option, "Give a value, or leave the option out.");
	return name;
}

char *
option_text(DefElem *option)
{
	char *text = string_trim(defGetString(option));

	if (text[0] == '\0')
		option_refuse(option, "Give a value, or leave the option out.");
	return text;
}

const char *
option_secret(DefElem *option)
{
	const char *text = option_text(option);

	for (const char *c = text; *c != '\0'; c++)
		if ((unsigned char) *c < ' ' || *c == 0x7f)
			option_refuse_unseen(option, "It must not hold line breaks or control characters.");
	return string_to_utf8(text);
}

static void
strip_trailing_slashes(char *text)
{
	size_t length = strlen(text);
	size_t kept = length;

	while (kept > 0 && text[kept - 1] == '/')
		kept--;

	/* `/` and `file:///` are folders. */
	if (kept > 0 && text[kept - 1] != ':')
		text[kept] = '\0';
}

/* The length of a leading `scheme:/`'s scheme, or 0. */
static size_t
scheme_length(const char *text)
{
	size_t length = strspn(text, LETTERS DIGITS "+-.");

	return strncmp(text + length, ":/", 2) == 0 ? length : 0;
}

static bool
scheme_is(const char *text, const char *scheme)
{
	return scheme_length(text) == strlen(scheme) &&
		   pg_strncasecmp(text, scheme, strlen(scheme)) == 0;
}

/* Nessie's URLs hold a bar, which HTTP does not allow as it is. */
static char *
url_escape_bars(char *url)
{
	for (const char *bar; (bar = strchr(url, '|')) != NULL;)
		url = psprintf("%.*s%%7C%s", (int) (bar - url), url, bar + 1);
	return url;
}

const char *
option_url(DefElem *option)
{
	char *url = option_text(option);
	const char *host = url + scheme_length(url) + strlen("://");

	if ((!scheme_is(url, "http") && !scheme_is(url, "https")) || host[-1] != '/' ||
		strcspn(host, "/?#:") == 0)
		option_refuse_unseen(option, "Give a URL that starts with http:// or https://.");
	if (memchr(host, '@', strcspn(host, "/")) != NULL)
		option_refuse_unseen(option, "Put credentials in the user mapping, not in the URL.");
	for (const char *c = url; *c != '\0'; c++)
		if ((unsigned char) *c <= ' ' || *c == '#' || *c == '\\')
			option_refuse_unseen(option, "A URL must not hold spaces, \"\\\" or \"#\".");
	if (strchr(url, '?') != NULL && strcmp(option->defname, "oauth2_server_uri") != 0)
		option_refuse_unseen(option, "Give the URL without a query string.");
	if (strcmp(option->defname, "oauth2_server_uri") != 0)
		strip_trailing_slashes(url);
	return string_to_utf8(url_escape_bars(url));
}

/* "host:port" for one thrift://host[:port], or NULL. */
static char *
thrift_address(char *uri)
{
	const char *host;
	const char *port;

	strip_trailing_slashes(uri);
	if (!scheme_is(uri, "thrift") || uri[strlen("thrift:/")] != '/')
		return NULL;
	host = uri + strlen("thrift://");
	port = host[0] == '[' ? host + 1 + strspn(host + 1, DIGITS "abcdefABCDEF:.")
						  : host + strspn(host, LETTERS DIGITS "-_.");
	if (port == host || (host[0] == '[' && *port++ != ']'))
		return NULL;
	if (*port == '\0')
		return psprintf("%s:9083", host);
	if (*port++ != ':' || port[strspn(port, DIGITS)] != '\0' || strtol(port, NULL, 10) < 1 ||
		strtol(port, NULL, 10) > PG_UINT16_MAX)
		return NULL;
	return pstrdup(host);
}

List *
option_thrift_addresses(DefElem *option)
{
	const char *rest = option_text(option);
	List *addresses = NIL;

	do
	{
		size_t length = strcspn(rest, ",");
		char *address = thrift_address(string_trim(pnstrdup(rest, length)));

		if (address == NULL)
			option_refuse_unseen(option,
								 "Give thrift://host:port, or several with commas between.");
		addresses = lappend(addresses, address);
		rest += length;
	} while (*rest++ == ',');
	return addresses;
}

const char *
option_region(DefElem *option)
{
	const char *region = option_text(option);

	if (region[strspn(region, LETTERS DIGITS "-_")] != '\0')
		option_refuse(option, "Give a region's name, such as \"us-east-1\".");
	return region;
}

/* What comes before an `@` is a container on Azure, and would be credentials elsewhere. */
static void
check_remote_path(DefElem *option, char *path)
{
	size_t scheme = scheme_length(path);
	const char *bucket = path + scheme + strlen("://");
	bool is_azure = scheme_is(path, "abfss") || scheme_is(path, "abfs") ||
					scheme_is(path, "wasbs") || scheme_is(path, "wasb");
	bool is_s3 = scheme_is(path, "s3") || scheme_is(path, "s3a") || scheme_is(path, "s3n");

	if (!is_azure && !is_s3 && !scheme_is(path, "gs"))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("storage scheme \"%.*s\" in option \"%s\" is not supported", (int) scheme,
					   path, option->defname),
				errhint(PATH_HINT));
	for (size_t i = 0; i < scheme; i++)
		path[i] = (char) pg_ascii_tolower(path[i]);
	if (bucket[-1] != '/' || strcspn(bucket, "/@") == 0 ||
		strcspn(bucket, is_azure ? ":" : ":@") < strcspn(bucket, "/") ||
		(is_azure && strstr(bucket, "sig=") != NULL))
		option_refuse_unseen(
			option,
			psprintf("Write %.*s://%s/folder, without credentials.", is_s3 ? 2 : (int) scheme, path,
					 is_azure ? "container@account.dfs.core.windows.net" : "bucket"));
}

const char *
option_path(DefElem *option, bool may_be_remote, bool may_be_relative)
{
	char *path = option_text(option);
	size_t scheme = scheme_length(path);
	bool is_local = path[0] == '/' || scheme_is(path, "file");

	if (!is_local && !may_be_remote)
		option_refuse_unseen(option, "Give an absolute path on the database server.");
	if (!is_local && scheme == 0 && !may_be_relative)
		option_refuse(option, PATH_HINT);
	if (!is_local && scheme > 0)
		check_remote_path(option, path);
	strip_trailing_slashes(path);
	return string_to_utf8(path);
}

bool
option_boolean(DefElem *option)
{
	bool value = false;

	if (!parse_bool(option_text(option), &value))
		option_refuse(option, "Give \"true\" or \"false\".");
	return value;
}

int64
option_duration(DefElem *option)
{
	int value = 0;

	if (!parse_int(option_text(option), &value, GUC_UNIT_MS, NULL) || value < 0)
		option_refuse(option, "Give a duration from 0 to 24 days, such as \"30s\" or \"5min\"; "
							  "the units are us, ms, s, min, h and d.");
	return value;
}

int64
option_integer(DefElem *option, int64 least, int64 most)
{
	const char *text = option_text(option);
	char *end;
	int64 value;

	errno = 0;
	value = strtoll(text, &end, 10);
	if (errno != 0 || *end != '\0' || value < least || value > most)
		option_refuse(option, psprintf("Give an integer from " INT64_FORMAT " to " INT64_FORMAT ".",
									   least, most));
	return value;
}

/* Whether the text means the same instant whatever the day, DateStyle and TimeZone are. */
static bool
timestamp_is_absolute(const char *text)
{
	char buffer[MAXDATELEN + MAXDATEFIELDS];
	char *fields[MAXDATEFIELDS];
	int kinds[MAXDATEFIELDS];
	int count;
	const char *zone;

	if (strspn(text, DIGITS) != 4 || text[4] != '-' ||
		ParseDateTime(text, buffer, sizeof(buffer), fields, kinds, MAXDATEFIELDS, &count) != 0 ||
		count < 2)
		return false;
	zone = fields[count - 1];
	return kinds[count - 1] == DTK_TZ || strcmp(zone, "z") == 0 || strcmp(zone, "utc") == 0 ||
		   strcmp(zone, "gmt") == 0 || (strspn(zone, LETTERS) > 0 && strchr(zone, '/') != NULL);
}

int64
option_timestamp(DefElem *option)
{
	const char *text = option_text(option);

	if (!timestamp_is_absolute(text))
		option_refuse(option, "Give an absolute time with an offset, such as "
							  "\"2025-01-31 12:00:00+00\".");
	return DatumGetTimestampTz(DirectFunctionCall3(
		timestamptz_in, CStringGetDatum(text), ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
}

/* Case does not matter, and `-` and `_` stand for each other. */
static bool
keyword_matches(const char *given, const char *keyword)
{
	for (; *given != '\0' && *keyword != '\0'; given++, keyword++)
		if ((char) pg_ascii_tolower(*given) != *keyword &&
			(strchr("-_", *given) == NULL || strchr("-_", *keyword) == NULL))
			return false;
	return *given == *keyword;
}

int
option_choice(DefElem *option, const char *const *choices)
{
	const char *text = option_text(option);
	const char *valid = NULL;

	for (int i = 0; choices[i] != NULL; i++)
		if (keyword_matches(text, choices[i]))
			return i;
	for (int i = 0; choices[i] != NULL; i++)
		valid = valid == NULL ? choices[i] : psprintf("%s, %s", valid, choices[i]);
	option_refuse(option, psprintf("Valid values are: %s.", valid));
}
