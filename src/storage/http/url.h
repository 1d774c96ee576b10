/*
 * url.h
 *		Building HTTP URLs and taking them apart.
 */
#ifndef ICE_URL_H
#define ICE_URL_H

#include "nodes/pg_list.h"

typedef struct Url
{
	bool is_https;
	const char *host;  /* with the port, unless that is the scheme's own */
	const char *path;  /* may be empty */
	const char *query; /* without the `?`; may be empty */
} Url;

/* False unless the text is an http or https URL without credentials, spaces or a fragment. */
extern bool url_parse(const char *text, Url *url);

/* Whether two URLs are valid, and have the same scheme, host and port. */
extern bool url_same_origin(const char *a, const char *b);

/* Whether the host is an IP address rather than a name. */
extern bool url_has_address(const Url *url);

/* Percent-encodes every byte but letters, digits, `-._~` and those in `keep`. */
extern char *url_encode(const char *text, const char *keep);

/* Likewise, for text that may be encoded already: what looks like an escape stays. */
extern char *url_encode_once(const char *text, const char *keep);

/* The inverse; a `+`, and a `%` that starts no escape, stay as they are. */
extern char *url_decode(const char *text);

/* A parameter of a query, or a header. */
typedef struct NameValue
{
	const char *name;
	const char *value;
} NameValue;

extern NameValue *name_value(const char *name, const char *value);

/* The NameValues of a query, still encoded. */
extern List *url_query_split(const char *query);

/* The NameValues of the header lines whose names start with `prefix`; names are in lower case. */
extern List *header_lines_split(const List *lines, const char *prefix);

/* Sorts the list in place by name, then by value, and returns it. */
extern List *name_values_sort(List *pairs);

#endif
