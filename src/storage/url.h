/*
 * url.h
 *		Building HTTP URLs and taking them apart.
 */
#ifndef ICE_URL_H
#define ICE_URL_H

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

/* Percent-encodes every byte but letters, digits, `-._~` and those in `keep`. */
extern char *url_encode(const char *text, const char *keep);

/* Likewise, for text that may be encoded already: what looks like an escape stays. */
extern char *url_encode_once(const char *text, const char *keep);

#endif
